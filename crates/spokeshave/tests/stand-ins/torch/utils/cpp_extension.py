"""A stand-in for torch's extension builder. It reads the same variables, and calls the compilers without ninja."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext

import torch

WINDOWS = os.name == "nt"
PACKAGE = Path(torch.__file__).parent
# The trap: the fallback is the core package, which has no headers.
ROCM_HOME = os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH") or str(PACKAGE.parent / "_rocm_sdk_core")
CUDA_HOME = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
IS_HIP_EXTENSION = torch.version.hip is not None


def home(*parts):
    return os.path.join(ROCM_HOME if IS_HIP_EXTENSION else CUDA_HOME, *parts)


def hipify(source):
    return shutil.copy(source, source[:-3] + ".hip") if IS_HIP_EXTENSION and source.endswith(".cu") else source


def CUDAExtension(name, sources, **settings):
    return Extension(
        name,
        [hipify(source) for source in sources],
        include_dirs=[str(PACKAGE / "include"), home("include")],
        library_dirs=[home("lib" if IS_HIP_EXTENSION else "lib64")],
        libraries=["amdhip64" if IS_HIP_EXTENSION else "cudart"],
        define_macros=[("TORCH_EXTENSION_NAME", name.split(".")[-1])],
        language="c++",
        **settings,
    )


def device_command(flags):
    compiler = os.environ.get("PYTORCH_NVCC") or home("bin", "hipcc" if IS_HIP_EXTENSION else "nvcc")
    if not IS_HIP_EXTENSION:
        return [compiler, "--compiler-options", "-fPIC", *flags]
    if not any(flag.startswith("--offload-arch") for flag in flags):
        targets = os.environ["PYTORCH_ROCM_ARCH"].replace(" ", ";").split(";")
        flags = flags + [f"--offload-arch={target}" for target in targets]
    return [compiler, *([] if WINDOWS else ["-fPIC"]), "-D__HIP_PLATFORM_AMD__=1", "-fno-gpu-rdc", *flags]


def host_command(flags):
    if WINDOWS:
        return [os.environ.get("CXX", "cl"), "/nologo", "/MD", "/EHsc", *flags]
    return [os.environ.get("CXX", "c++"), "-fPIC", *flags]


class BuildExtension(build_ext):
    def build_extensions(self):
        if "VSCMD_ARG_TGT_ARCH" in os.environ and "DISTUTILS_USE_SDK" not in os.environ:
            raise UserWarning("the VC environment is active, but DISTUTILS_USE_SDK is not set")
        self.compiler.compile = self.compile
        super().build_extensions()

    def compile(self, sources, output_dir, macros, include_dirs, extra_postargs, **_):
        common = [f"-I{folder}" for folder in include_dirs + self.include_dirs]
        common += [f"-D{name}={value}" for name, value in macros]
        objects = []
        for source in map(Path, sources):
            product = Path(output_dir, macros[0][1], source.stem + (".obj" if WINDOWS else ".o")).absolute()
            product.parent.mkdir(parents=True, exist_ok=True)
            on_host = source.suffix == ".cpp"
            command = host_command(extra_postargs["cxx"]) if on_host else device_command(extra_postargs["nvcc"])
            output = [f"/Fo{product}"] if WINDOWS and on_host else ["-o", str(product)]
            command += [*common, "-c", str(source.absolute()), *output]
            print(*command)
            subprocess.run(command, cwd=product.parent, check=True)
            objects.append(str(product))
        return objects
