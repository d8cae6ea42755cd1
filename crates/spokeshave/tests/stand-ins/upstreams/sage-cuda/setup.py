"""A stand-in for SageAttention 2.2.0. It fixes C++17, gives every file every target, and links the driver."""

import os
import re

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

KNOWN = {"8.0": "80", "8.6": "86", "8.9": "89", "9.0": "90a", "12.0": "120"}
flags = {"cxx": ["-g", "-O3", "-fopenmp", "-lgomp", "-std=c++17"], "nvcc": ["-O3", "-std=c++17", "--threads=8"]}
for target in set(re.split("[;,]", os.environ["TORCH_CUDA_ARCH_LIST"])) & set(KNOWN):
    flags["nvcc"] += ["-gencode", f"arch=compute_{KNOWN[target]},code=sm_{KNOWN[target]}"]


def extension(name, kernel, **settings):
    return CUDAExtension(f"sageattention.{name}", ["csrc/pybind.cpp", kernel], extra_compile_args=flags, **settings)


setup(
    name="sageattention",
    version="2.2.0",
    packages=["sageattention"],
    ext_modules=[
        extension("_qattn_sm80", "csrc/qattn/attention_sm80.cu"),
        extension("_qattn_sm89", "csrc/qattn/sm89_attention.cu"),
        extension("_qattn_sm90", "csrc/qattn/attention_sm90.cu", extra_link_args=["-lcuda"]),
        extension("_fused", "csrc/fused/fused.cu"),
    ],
    cmdclass={"build_ext": BuildExtension},
)
