"""Compiles every C file at once, whatever MAX_JOBS says, into a folder that names the Python."""

import glob
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class Build(build_ext):
    def build_extension(self, extension):
        os.makedirs(self.build_temp, exist_ok=True)

        def compile_one(source):
            target = os.path.join(self.build_temp, source + ".o")
            flags = ["-fPIC", "-Ifirst", "-Isecond", "-MMD", "-MF", target + ".d"]
            subprocess.check_call([os.environ["CC"], *flags, "-c", source, "-o", target])
            with open(target + ".d") as rule:
                assert rule.read().startswith(target + ":")
            return target

        with ThreadPoolExecutor(int(os.environ.get("THREADS", "8"))) as pool:
            extension.extra_objects = list(pool.map(compile_one, sorted(glob.glob("part*.c"))))
        super().build_extension(extension)


setup(name="many", version="1.0", ext_modules=[Extension("many", ["module.c"])], cmdclass={"build_ext": Build})
