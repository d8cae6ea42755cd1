"""Copies a wheel under another name, changed by a line of Python, with a RECORD that is right again.

Arguments: FROM TO CHANGE. The change sees `files` (name to bytes), `info` (the .dist-info folder) and `edit`.
"""

import base64
import hashlib
import sys
import zipfile

source, target, change = sys.argv[1:]
with zipfile.ZipFile(source) as wheel:
    files = {name: wheel.read(name) for name in wheel.namelist()}
info = next(name for name in files if name.endswith("/RECORD")).split("/")[0]
# Written over the members after RECORD is made.
afterwards = {}
# Extra fields, by member.
extras = {}


def edit(ending, old, new):
    (name,) = (name for name in files if name.endswith(ending))
    assert old in files[name], (name, old)
    files[name] = files[name].replace(old, new)


exec(change)
del files[f"{info}/RECORD"]
rows = [
    f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
    for name, data in files.items()
]
files[f"{info}/RECORD"] = ("".join(rows) + f"{info}/RECORD,,\n").encode()
with zipfile.ZipFile(target, "w") as wheel:
    for name, data in {**files, **afterwards}.items():
        entry = zipfile.ZipInfo(name)
        entry.extra = extras.get(name, b"")
        wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
