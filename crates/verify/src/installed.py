"""Describes, as JSON, the installed distributions that have a name or provide a package of that name. Imports none."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def listed(distribution: metadata.Distribution) -> list[list[str]]:
    # Not `files`, which leaves out those that are gone.
    rows = (distribution.read_text("RECORD") or "").splitlines()
    return [row.rsplit(",", 2) for row in rows if row.count(",") >= 2]


def digest(path: Path, algorithm: str) -> str:
    hasher = hashlib.new(algorithm)
    with path.open("rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            hasher.update(chunk)
    return f"{algorithm}={base64.urlsafe_b64encode(hasher.digest()).decode().rstrip('=')}"


def describe(distribution: metadata.Distribution) -> dict[str, Any]:
    site = Path(str(distribution.locate_file("")))
    hashes = {name.strip('"'): expected for name, expected, _ in listed(distribution)}
    faults = []
    for name, expected in hashes.items():
        if expected and not (site / name).is_file():
            faults.append(f"`{name}` is missing")
        elif expected and digest(site / name, expected.split("=")[0]) != expected:
            faults.append(f"`{name}` was changed")
    # A folder with no __init__.py is a namespace, which others may add to.
    for package in sorted(name.split("/")[0] for name in hashes if name.split("/")[1:] == ["__init__.py"]):
        present = (path.relative_to(site).as_posix() for path in sorted((site / package).rglob("*")) if path.is_file())
        faults += [f"`{name}` was added" for name in present if name not in hashes and "/__pycache__/" not in name]
    return {
        "name": distribution.metadata["Name"],
        "version": distribution.version,
        "record": distribution.read_text("spokeshave.json"),
        "files": len(hashes),
        "faults": faults,
    }


wanted: str = normal(sys.argv[1])
found: dict[str, dict[str, Any]] = {}
for candidate in metadata.distributions():
    name: str = normal(candidate.metadata["Name"] or "")
    provided = {normal(re.split(r"[/.]", row[0])[0]) for row in listed(candidate)}
    if name not in found and (name == wanted or wanted in provided):
        found[name] = describe(candidate)
print(json.dumps(list(found.values())))
