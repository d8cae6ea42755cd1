"""A stand-in for aiter. Its version comes from git, and its wheel has a platform tag but no native module."""

import importlib.util
import os
import sys

from setuptools import Distribution, find_namespace_packages, setup

if os.getenv("AITER_TRITON_ONLY") != "1":
    sys.exit("here the real setup.py needs ROCm and Composable Kernel")
if os.name != "nt" and not (os.getenv("AITER_USE_SYSTEM_TRITON") == "1" and importlib.util.find_spec("triton")):
    sys.exit("here the real setup.py installs Triton")


class ForOnePlatform(Distribution):
    def has_ext_modules(self):
        return True


setup(
    name="amd-aiter",
    use_scm_version=True,
    packages=find_namespace_packages(include=["aiter*"]),
    install_requires=["einops", "packaging", "psutil"],
    setup_requires=["packaging", "psutil", "ninja", "setuptools_scm"],
    distclass=ForOnePlatform,
)
