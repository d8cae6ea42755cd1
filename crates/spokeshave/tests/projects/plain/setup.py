"""Packs the source's text files into a wheel. It needs no package, so a build takes a moment and no index."""

import os
import sys
import zipfile
from pathlib import Path

INFO = "plain-1.0.dist-info"

print("the build's environment:", dict(os.environ))
with zipfile.ZipFile(Path(sys.argv[-1], "plain-1.0-py3-none-any.whl"), "w") as wheel:
    for path in sorted(Path().rglob("*.txt")):
        wheel.write(path, f"plain/{path}")
    wheel.writestr(f"{INFO}/METADATA", "Metadata-Version: 2.1\nName: plain\nVersion: 1.0\n")
    wheel.writestr(f"{INFO}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(f"{INFO}/RECORD", "")
