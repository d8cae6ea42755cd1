"""A build backend for one module, whose hooks and module all snoop. `NAME` holds the package's name."""

import sys
import zipfile
from pathlib import Path

from snoop import snoop

name = Path("NAME").read_text()
METADATA = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\nLicense: MIT\n"


def get_requires_for_build_wheel(config_settings=None):
    snoop(f"{name}: requirements")
    return []


def prepare_metadata_for_build_wheel(folder, config_settings=None):
    snoop(f"{name}: metadata")
    Path(folder, f"{name}-1.0.dist-info").mkdir()
    Path(folder, f"{name}-1.0.dist-info/METADATA").write_text(METADATA)
    return f"{name}-1.0.dist-info"


def build_wheel(folder, config_settings=None, metadata_directory=None):
    snoop(f"{name}: build")
    tag = f"cp3{sys.version_info.minor}-none-any"
    with zipfile.ZipFile(Path(folder, f"{name}-1.0-{tag}.whl"), "w") as wheel:
        wheel.writestr(f"{name}.py", Path("snoop.py").read_text() + f"snoop('{name}: import')\n")
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", METADATA)
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return f"{name}-1.0-{tag}.whl"
