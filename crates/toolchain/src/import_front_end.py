"""Imports what pip and setuptools import in a build, so that Python writes its bytecode."""

import contextlib
import importlib

MODULES: str = """
    setuptools.build_meta setuptools.command.bdist_wheel setuptools.command.build setuptools.command.build_ext
    setuptools.command.build_py setuptools.command.dist_info setuptools.command.egg_info setuptools.command.install
    setuptools.command.install_egg_info setuptools.command.install_lib setuptools.command.install_scripts
    setuptools.config._validate_pyproject setuptools._distutils.unixccompiler
    pip._internal.cli.main pip._internal.commands.wheel pip._internal.resolution.resolvelib.resolver
"""
for name in MODULES.split():
    with contextlib.suppress(Exception):
        importlib.import_module(name)
