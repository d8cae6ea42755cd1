"""A C++ module whose use of the standard library would need a recent libstdc++."""

from setuptools import Extension, setup

setup(name="greeter", version="1.0", ext_modules=[Extension("greeter", ["greeter.cpp"], extra_compile_args=["-g"])])
