"""Writes wheels, tarballs, and index pages that have no digests, as AMD's have none."""

import base64
import csv
import hashlib
import io
import os
import re
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import quote


def tree(folder, prefix):
    """A folder's files by their new names. Links to files count as files."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path for path in files}


def as_bytes(contents):
    if isinstance(contents, Path):
        return contents.read_bytes()
    return contents.encode() if isinstance(contents, str) else contents


def pack(path, members, info):
    """Writes a wheel. Its RECORD has digests, since spokeshave unpacks each file that has none a second time."""
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in members.items():
            data = as_bytes(contents)
            add_member(archive, name, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows.writerow([name, f"sha256={digest}", len(data)])
        rows.writerow([f"{info}/RECORD", "", ""])
        add_member(archive, f"{info}/RECORD", record.getvalue())
    return path


def add_member(archive, name, data):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (0o100755 if "/bin/" in name else 0o100644) << 16
    archive.writestr(entry, data)


def wheel(folder, name, version, files=None, platform="any"):
    stem, tag = f"{name.replace('-', '_')}-{version}", f"py3-none-{platform}"
    info = {
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: For tests\n",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    return pack(folder / f"{stem}-{tag}.whl", {**(files or {}), **info}, f"{stem}.dist-info")


def tarball(files, links, mode):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
        for name, contents in files.items():
            entry, data = tarfile.TarInfo(name), as_bytes(contents)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def pages(folder, files, flat=False):
    """A page for each project below `folder`, or one flat page of all."""
    links = {}
    for file in files:
        page = folder if flat else folder / re.sub(r"[_.]", "-", file.name.split("-")[0]).lower()
        links.setdefault(page, []).append(f'<a href="{quote(os.path.relpath(file, page))}">{file.name}</a><br>\n')
    for page, lines in links.items():
        page.mkdir(parents=True, exist_ok=True)
        (page / "index.html").write_text("".join(lines))
