"""A torch extension of every C++ and CUDA file beside it. Those that are kept here use only the stable interface."""

import glob

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="stable-torch",
    version="1.0",
    install_requires=["torch"],
    ext_modules=[CUDAExtension("stable_torch", sorted(glob.glob("*.cpp") + glob.glob("*.cu")))],
    cmdclass={"build_ext": BuildExtension},
)
