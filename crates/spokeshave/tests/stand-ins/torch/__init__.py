"""A stand-in for torch. Like the real one, it loads the GPU runtime that extensions need."""

import ctypes
from pathlib import Path

from . import version
from .version import __version__ as __version__

for pattern in ["_rocm_sdk_core/*/*amdhip64*"] if version.hip else ["nvidia/cu13/lib/libcudart.so.13"]:
    for library in Path(__file__).parent.parent.glob(pattern):
        ctypes.CDLL(str(library))
