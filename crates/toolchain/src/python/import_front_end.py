"""Imports what setuptools and torch import in a build, so that Python writes its bytecode.

The environment is read-only, so the bytecode goes to the folder that the argument names.
"""

import contextlib
import importlib
import importlib.machinery
import importlib.metadata
import sys
from pathlib import Path
from typing import Any


def keep(_loader: Any, path: str, data: bytes, **_options: Any) -> None:
    with contextlib.suppress(OSError, ValueError):
        file = Path(sys.argv[1], Path(path).relative_to(sys.prefix))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


importlib.machinery.SourceFileLoader.set_data = keep  # type: ignore[assignment, method-assign]
MODULES: str = """
    setuptools.build_meta setuptools.compat.py310 setuptools.config._validate_pyproject
    setuptools._distutils.cygwinccompiler setuptools._distutils.compilers.C.msvc
    setuptools._distutils.unixccompiler setuptools._distutils.zosccompiler
"""
for name in MODULES.split():
    with contextlib.suppress(Exception):
        importlib.import_module(name)
# setuptools loads every one of its commands.
with contextlib.suppress(Exception):
    for entry in importlib.metadata.distribution("setuptools").entry_points:
        entry.load()
# Without bytecode, each of a build's imports of torch takes ten seconds more.
with contextlib.suppress(Exception):
    importlib.import_module("torch.utils.cpp_extension")
