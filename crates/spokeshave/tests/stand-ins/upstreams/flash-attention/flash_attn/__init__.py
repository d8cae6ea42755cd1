from . import flash_attn_interface  # noqa: F401
