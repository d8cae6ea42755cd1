"""A library from two HIP files. FIRST and SECOND are their flags; without them it only warns, as real projects do."""

import os
import subprocess

from setuptools import setup

if "FIRST" in os.environ:
    for name in ("first", "second"):
        flags = os.environ[name.upper()].split()
        subprocess.check_call(["hipcc", "-fPIC", f"-DNAME={name}", *flags, "-c", "kernel.hip", "-o", f"{name}.o"])
    subprocess.check_call(["hipcc", "-shared", "first.o", "second.o", "-o", "pair/libpair.so"])
else:
    print("warning: no targets, so no kernels")
setup(name="pair", version="1.0", packages=["pair"], package_data={"pair": ["*.so"]})
