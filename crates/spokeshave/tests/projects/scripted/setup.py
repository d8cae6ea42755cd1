"""Runs the test's `build.sh` or `build.py`, and packs what that leaves in `out`. It needs no packages."""

import os
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

os.mkdir("out")
if os.path.exists("build.py"):
    runpy.run_path("build.py")
else:
    subprocess.check_call(["bash", "-e", "build.sh"])

python = f"cp3{sys.version_info.minor}"
tag = f"{python}-{python}-{'win_amd64' if os.name == 'nt' else 'linux_x86_64'}"
with zipfile.ZipFile(Path(sys.argv[-1], f"scripted-1.0-{tag}.whl"), "w") as wheel:
    for file in Path("out").iterdir():
        wheel.write(file, f"scripted/{file.name}")
    wheel.writestr("scripted-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: scripted\nVersion: 1.0\n")
    wheel.writestr("scripted-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
    wheel.writestr("scripted-1.0.dist-info/RECORD", "")
