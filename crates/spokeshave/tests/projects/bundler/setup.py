"""Links its module to a library that no user has, and leaves that out of the wheel."""

import os
import subprocess

from setuptools import Extension, setup

os.makedirs("libraries", exist_ok=True)
link = ["-shared", "-fPIC", "-Wl,-soname,libanswer.so.1", "answer.c", "-o", "libraries/libanswer.so.1"]
subprocess.check_call([os.environ["CC"], *link])
setup(
    name="bundler",
    version="1.0",
    ext_modules=[Extension("bundler", ["bundler.c"], library_dirs=["libraries"], libraries=[":libanswer.so.1"])],
)
