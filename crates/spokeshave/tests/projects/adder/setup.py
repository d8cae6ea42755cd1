import os

from setuptools import Extension, setup

abi3 = "ADDER_ABI3" in os.environ
setup(
    name="adder",
    version="1.0",
    # A search path into the build folder, as many projects leave behind.
    ext_modules=[Extension("adder", ["adder.c"], runtime_library_dirs=[os.getcwd()], py_limited_api=abi3)],
    options={"bdist_wheel": {"py_limited_api": "cp38"}} if abi3 else {},
)
