"""Prints a PEP 517 backend's answer as JSON. Arguments: requires|metadata|wheel PACKAGES BACKEND [BACKEND_PATH ...]"""

import email
import functools
import importlib
import json
import os
import re
import site
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

question, packages, backend, *backend_path = sys.argv[1:]
sys.path[:0] = [os.path.abspath(folder) for folder in backend_path]
site.addsitedir(packages)
# A backend may start Python again.
os.environ["PYTHONPATH"] = packages
module, _, attributes = backend.partition(":")
hooks: Any = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))


def metadata() -> bytes:
    folder = tempfile.mkdtemp()
    if hasattr(hooks, "prepare_metadata_for_build_wheel"):
        return Path(folder, hooks.prepare_metadata_for_build_wheel(folder), "METADATA").read_bytes()
    with zipfile.ZipFile(Path(folder, hooks.build_wheel(folder))) as wheel:
        return next(wheel.read(name) for name in wheel.namelist() if name.partition("/")[2] == "METADATA")


def mended(line: str) -> str:
    """Respells the ranges that installers forgive in a package's metadata, and uv does not in its settings."""
    wanted, separator, marker = line.partition(";")
    if "@" in wanted:
        return line
    for slip, right in [
        (r"""["']""", ""),
        (r"([<>=]\s*[\d.]*\d)(?:\.[xX]|\*)", r"\1.*"),
        (r"([<>~]=?\s*[\d.]+)\.\*", r"\1"),
        (r"!=~\s*([\d.]*\d)", r"!=\1.*"),
        (r"([<>=]\s*v?\d[\w.*+-]*)\s*(?=[<>]|[=!~]=)", r"\1,"),
        (r",\s*(\)?)\s*$", r"\1"),
    ]:
        wanted = re.sub(slip, right, wanted)
    return wanted + separator + marker


answer: Any
if question == "requires":
    answer = getattr(hooks, "get_requires_for_build_wheel", list)()
elif question == "wheel":
    answer = hooks.build_wheel(os.getcwd())
else:
    fields = email.message_from_string(metadata().decode())
    answer = {
        "name": fields["Name"],
        "version": fields["Version"],
        "requires-python": fields["Requires-Python"] and mended(fields["Requires-Python"]),
        "requires-dist": [mended(line) for line in fields.get_all("Requires-Dist", [])],
        "provides-extra": fields.get_all("Provides-Extra", []),
    }
print("\n" + json.dumps(answer))
