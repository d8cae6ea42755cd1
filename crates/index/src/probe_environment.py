"""Prints what decides which wheel an environment needs, as JSON. With the argument `gpu` it asks torch for the card."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import platform
import runpy
import sys
import sysconfig
from importlib import metadata
from typing import Any


def torch_facts() -> dict[str, Any] | None:
    """Reads torch's version file, because an import takes seconds and fails on a machine whose driver is broken."""
    try:
        installed = metadata.distribution("torch")
        facts = runpy.run_path(str(installed.locate_file("torch/version.py")))
    except (metadata.PackageNotFoundError, OSError):
        return None
    return {"version": installed.version, "cuda": facts.get("cuda"), "hip": facts.get("hip")}


def largest_gpu() -> str | None:
    """Picks the card with the most compute units, because an integrated GPU may be listed first."""
    torch: Any = importlib.import_module("torch")
    cards = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    if not cards:
        return None
    card = max(cards, key=lambda card: int(card.multi_processor_count))
    return str(card.gcnArchName) if torch.version.hip else f"sm_{card.major}{card.minor}"


def environment() -> dict[str, Any]:
    # Reversed so that, of two distributions with one name, the first on the path wins, as it does on import.
    found = reversed(list(metadata.distributions()))
    library, version = platform.libc_ver() if os.name != "nt" else ("", "")
    return {
        "python": ".".join(str(part) for part in sys.version_info[:3]),
        "platform": sysconfig.get_platform(),
        "standard": sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED"),
        "glibc": version if library == "glibc" else None,
        "has_pip": importlib.util.find_spec("pip") is not None,
        "torch": torch_facts(),
        "packages": {one.metadata["Name"]: one.version for one in found if "Name" in (one.metadata or ())},
    }


print("\n" + json.dumps(largest_gpu() if sys.argv[1:] == ["gpu"] else environment()))
