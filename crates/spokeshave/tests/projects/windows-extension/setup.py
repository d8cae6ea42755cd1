import os
import subprocess
import sys

from setuptools import Extension, setup

# What torch's HIP extensions and nvcc need.
for path in (sys.base_prefix, sys.executable, os.getcwd(), os.environ["TEMP"], os.path.expanduser("~")):
    assert path.isascii() and " " not in path, path
# How torch asks a compiler for its version: with no argument, which must reach it as it is.
answer = subprocess.run(os.environ["CXX"], capture_output=True, check=False)
assert b"no input files" in answer.stderr, answer

# Too long for a command line, so setuptools writes a UTF-16 response file, and the shim must write one too.
folders = [f"absent-{number:04}-{'x' * 80}" for number in range(400)]
setup(
    name="marked",
    version="1.0",
    ext_modules=[Extension("marked", [os.path.abspath("marked.c")], library_dirs=folders)],
)
