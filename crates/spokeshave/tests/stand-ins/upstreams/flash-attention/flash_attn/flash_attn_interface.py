import importlib
import os

import einops  # noqa: F401

with_triton = os.getenv("FLASH_ATTENTION_TRITON_AMD_ENABLE") == "TRUE"
backend = importlib.import_module(
    "aiter.ops.triton._triton_kernels.flash_attn_triton_amd" if with_triton else "flash_attn_2_cuda"
)
