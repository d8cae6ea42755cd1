"""Calls nvcc by its path in CUDA_HOME, once for two files and the link, with targets of its own."""

import os
import subprocess

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class Build(build_ext):
    def build_extension(self, extension):
        output = self.get_ext_fullpath(extension.name)
        os.makedirs(os.path.dirname(output), exist_ok=True)
        subprocess.check_call(
            [os.path.join(os.environ["CUDA_HOME"], "bin", "nvcc"), "--shared", "-Xcompiler", "-fPIC", "-lineinfo"]
            + ["-gencode", "arch=compute_75,code=sm_75", "--threads", "4", "-o", output]
            + [f"-I{folder}" for folder in self.include_dirs]
            + extension.sources
        )


setup(
    name="cuda-plain",
    version="1.0",
    ext_modules=[Extension("cuda_plain", ["module.cpp", "scale.cu"])],
    cmdclass={"build_ext": Build},
)
