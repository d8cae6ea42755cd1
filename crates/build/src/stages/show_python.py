"""Prints where the interpreter that runs it takes its code from, as JSON."""

import json
import sys

print(json.dumps({"executable": sys.executable, "prefixes": [sys.prefix, sys.base_prefix], "path": sys.path}))
