"""Prints what decides a wheel's bytes about the interpreter that runs it, as JSON."""

import json
import os
import sys
import sysconfig

prefix: str = sys.base_prefix
settings: str = "CC CFLAGS CCSHARED LDSHARED EXT_SUFFIX"
print(
    json.dumps(
        {
            "executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
            "prefix": prefix,
            "include": sysconfig.get_path("include"),
            "version": ".".join(str(part) for part in sys.version_info[:3]),
            "build": " ".join(sys.version.split()),
            "settings": [str(sysconfig.get_config_var(name)).replace(prefix, "") for name in settings.split()],
            "usable": sys.implementation.name == "cpython"
            and sysconfig.get_platform() in ("linux-x86_64", "win-amd64")
            and not sysconfig.get_config_var("Py_GIL_DISABLED")
            and not sysconfig.get_config_var("Py_DEBUG"),
        }
    )
)
