"""Prints where the interpreter that runs it takes its code and its packages' data from, as JSON."""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import sys

path: list[str] = list(sys.path)
# A package that is installed as editable is found by a hook, in its project's folder.
for package in importlib.metadata.distributions():
    with contextlib.suppress(Exception):
        if json.loads(package.read_text("direct_url.json") or "")["dir_info"]["editable"]:
            for name in (package.read_text("top_level.txt") or package.metadata["Name"].replace("-", "_")).split():
                if found := importlib.util.find_spec(name):
                    path += found.submodule_search_locations or [found.origin or ""]
# Only in a prefix that is the environment's alone does `share` hold nothing but its packages' data.
if sys.prefix != sys.base_prefix or os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
    path.append(os.path.join(sys.prefix, "share"))
print(json.dumps({"executable": sys.executable, "prefixes": [sys.prefix, sys.base_prefix], "path": path}))
