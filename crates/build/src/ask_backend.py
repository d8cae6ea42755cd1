"""Writes what a PEP 517 backend needs beyond `build-system.requires`. Arguments: OUTPUT BACKEND [BACKEND_PATH ...]"""

import functools
import importlib
import json
import os
import sys
from typing import Any

output, backend, *backend_path = sys.argv[1:]
sys.path[:] = [os.path.abspath(folder) for folder in backend_path] + [entry for entry in sys.path if entry]
module, _, attributes = backend.partition(":")
hooks: Any = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
with open(output, "w", encoding="utf-8") as file:
    json.dump(getattr(hooks, "get_requires_for_build_wheel", list)(), file)
