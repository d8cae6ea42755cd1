"""Leaks all that it can into its module: the environment, a temporary folder, and folder and set order."""

import os
import shutil
import tempfile
import time

from setuptools import Extension, setup

scratch = tempfile.mkdtemp()
source = shutil.copy2("awkward.c", scratch)
leaks = [scratch, *os.listdir("."), *{"a", "b", "c", "d"}, time.tzname[0], oct(os.umask(0o22)), os.path.expanduser("~")]
setup(
    name="awkward",
    version="1.0",
    ext_modules=[
        Extension(
            "awkward",
            [source],
            define_macros=[("LEAKS", '"' + " ".join(leaks) + '"')],
            extra_compile_args=["-g", "-flto"],
            extra_link_args=["-g", "-flto"],
            runtime_library_dirs=["/opt/elsewhere/lib", os.getcwd()],
        )
    ],
)
