"""Writes a PEP 517 backend's answer as JSON. Arguments: requires|metadata OUTPUT BACKEND [BACKEND_PATH ...]"""

import functools
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

question, output, backend, *backend_path = sys.argv[1:]
sys.path[:] = [os.path.abspath(folder) for folder in backend_path] + [entry for entry in sys.path if entry]
module, _, attributes = backend.partition(":")
hooks: Any = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
answer: Any
if question == "requires":
    answer = getattr(hooks, "get_requires_for_build_wheel", list)()
else:
    folder = tempfile.mkdtemp()
    answer = Path(folder, hooks.prepare_metadata_for_build_wheel(folder), "METADATA").read_text(encoding="utf-8")
Path(output).write_text(json.dumps(answer), encoding="utf-8")
