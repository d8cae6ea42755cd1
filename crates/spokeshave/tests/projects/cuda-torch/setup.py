"""A torch extension with the habits of real ones: it hard-codes its targets and tries a prebuilt wheel first."""

import os
import urllib.request

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

if os.environ.get("FORCE_BUILD") != "TRUE":
    print("Guessing wheel URL:", os.environ["PREBUILT_URL"])
    urllib.request.urlretrieve(os.environ["PREBUILT_URL"], "prebuilt.whl")

targets = [flag for sm in (75, 80, 120) for flag in ("-gencode", f"arch=compute_{sm},code=sm_{sm}")]
setup(
    name="cuda-torch",
    version="1.0",
    install_requires=["torch"],
    ext_modules=[
        CUDAExtension(
            "cuda_torch",
            ["module.cpp", "fill.cu"],
            extra_compile_args={"cxx": [], "nvcc": ["-lineinfo", "--threads", "4", *targets]},
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
