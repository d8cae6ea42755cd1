"""A stand-in for FlashAttention's ROCm backends. Where the real one would download or install, it stops."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
from wheel.bdist_wheel import bdist_wheel

ALLOWED = {"gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201"}


def is_on(name):
    return os.getenv(f"FLASH_ATTENTION_{name}") == "TRUE"


class PrebuiltFirst(bdist_wheel):
    def run(self):
        if not is_on("FORCE_BUILD"):
            sys.exit("Guessing wheel URL: here the real setup.py downloads a wheel")
        super().run()


assert os.getenv("BUILD_TARGET", "auto") in ("auto", "rocm")
if is_on("TRITON_AMD_ENABLE"):
    if not is_on("USE_SYSTEM_AITER"):
        sys.exit("here the real setup.py runs `pip install third_party/aiter`")
    (aiter,) = importlib.util.find_spec("aiter").submodule_search_locations
    assert Path(aiter, "ops/triton/_triton_kernels/flash_attn_triton_amd").is_dir()
    extensions, requires = [], ["einops", "triton-windows>=3.6.0" if os.name == "nt" else "triton>=3.6.0"]
else:
    targets = os.getenv("GPU_ARCHS", "native").split(";")
    assert ALLOWED.issuperset(targets), f"Invalid archs: {targets}"
    subprocess.run([sys.executable, "csrc/composable_kernel/generate.py", "build/fmha_fwd.cu"], check=True)
    device = ["-O3", "-std=c++20", *(f"--offload-arch={target}" for target in targets)]
    flags = {"cxx": ["/std:c++20" if os.name == "nt" else "-std=c++20"], "nvcc": device}
    sources = ["csrc/flash_api.cpp", "build/fmha_fwd.cu"]
    extensions, requires = [CUDAExtension("flash_attn_2_cuda", sources, extra_compile_args=flags)], ["torch", "einops"]

setup(
    name="flash_attn",
    version="2.8.4",
    packages=["flash_attn"],
    ext_modules=extensions,
    install_requires=requires,
    setup_requires=["packaging", "psutil", "ninja"],
    cmdclass={"bdist_wheel": PrebuiltFirst, "build_ext": BuildExtension},
)
