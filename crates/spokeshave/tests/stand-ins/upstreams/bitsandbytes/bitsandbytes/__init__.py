import ctypes
from pathlib import Path

import torch

digits = "".join(torch.version.hip.split(".")[:2])
library = ctypes.CDLL(str(Path(__file__).with_name(f"libbitsandbytes_rocm{digits}.so")))
