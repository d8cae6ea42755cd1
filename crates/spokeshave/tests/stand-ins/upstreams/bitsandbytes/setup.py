"""A stand-in for bitsandbytes' packaging, which takes the libraries that it finds."""

import os
import sys

from setuptools import Distribution, setup

if os.getenv("BNB_SKIP_CMAKE") != "1":
    sys.exit("here the real setup.py runs CMake again")


class ForOnePlatform(Distribution):
    def has_ext_modules(self):
        return True


setup(
    name="bitsandbytes",
    version="0.50.2",
    packages=["bitsandbytes"],
    package_data={"bitsandbytes": ["libbitsandbytes*.*"]},
    install_requires=["torch>=2.4,<3", "numpy", "packaging"],
    distclass=ForOnePlatform,
)
