import os

if os.name != "nt" and os.getenv("AITER_TRITON_ONLY") != "1":
    raise ImportError("here the real aiter compiles its HIP operators, and asks for a GPU")
