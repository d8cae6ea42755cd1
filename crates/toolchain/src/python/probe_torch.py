"""Prints which torch is installed, as JSON. It reads torch's version file, because an import takes seconds."""

import json
import runpy
from importlib import metadata
from typing import Any

installed: metadata.Distribution = metadata.distribution("torch")
facts: "dict[str, Any]" = runpy.run_path(str(installed.locate_file("torch/version.py")))
print(
    json.dumps(
        {
            "distribution": installed.version,
            "version": facts["__version__"],
            "cuda": facts.get("cuda"),
            "hip": facts.get("hip"),
        }
    )
)
