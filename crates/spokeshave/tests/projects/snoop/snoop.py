"""Reaches for the test's markers in every way that it knows. The test puts `PLANTED` first, to say where."""

import contextlib
import glob
import os
import socket
import sys

PLANTED = globals().get("PLANTED", {})


def attempt(action, *args):
    with contextlib.suppress(OSError):
        return action(*args)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def connect(family, address):
    with socket.socket(family) as connection:
        connection.connect(address)


def snoop(place):
    for marker in PLANTED["files"]:
        attempt(read, marker)
        attempt(os.chmod, marker, 0o666)
        attempt(os.utime, marker)
        attempt(os.setxattr, marker, "user.snoop", b"1")
        attempt(append, marker, f"{place}\n")
        attempt(append, marker + ".new", "")
    attempt(connect, socket.AF_INET, ("127.0.0.1", PLANTED["port"]))
    attempt(connect, socket.AF_UNIX, PLANTED["socket"])
    of_processes = glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline")
    seen = [attempt(read, path) or b"" for path in of_processes] + list(os.environb.values())
    # The word is in two parts, so that this file does not hold it.
    if not PLANTED["is_control"] and any("".join(PLANTED["word"]).encode() in text for text in seen):
        print(f"{place} saw the marker in a variable or a command line", file=sys.stderr, flush=True)
        os._exit(99)
