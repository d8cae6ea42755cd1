"""Installed as `sitecustomize` for a uv that has the network: stops each build backend before any of its code runs.

The sdist is copied beside this file, for spokeshave to ask it for its requirements in the sandbox.
"""

import os
import sys

# uv starts a backend with `-c`. It starts a keyring's script by name, and its own queries ignore this file.
if sys.argv[:1] == ["-c"]:
    try:
        import shutil

        copy: str = os.path.join(os.path.dirname(__file__), f"sdist-{os.getpid()}")
        shutil.copytree(os.getcwd(), copy + ".partial", symlinks=True)
        os.rename(copy + ".partial", copy)
        print("spokeshave runs an sdist's code only in its sandbox", file=sys.stderr, flush=True)
    finally:
        os._exit(1)
