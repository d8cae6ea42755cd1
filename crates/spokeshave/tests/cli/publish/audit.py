"""Reads an index as a user would, from its address, and fails unless each wheel's files belong together.

Prints how many wheels it lists, and how many of them as signed.
"""

import base64
import hashlib
import json
import sys
from urllib.parse import urljoin
from urllib.request import urlopen

FILES = [("", "sha256"), (".metadata", "metadata_sha256"), (".provenance.json", "provenance_sha256")]

manifest = sys.argv[1] + "/manifest.json"
wheels = json.load(urlopen(manifest))["wheels"]
for entry in wheels:
    url = urljoin(manifest, entry["url"])
    for ending, field in FILES[:2] if entry.get("foreign") else FILES:
        data = urlopen(url + ending).read()
        assert hashlib.sha256(data).hexdigest() == entry[field], url + ending
    if entry.get("foreign"):
        continue
    assert json.loads(data)["subject"][0]["digest"]["sha256"] == entry["sha256"], url
    if entry["signed"]:
        assert base64.b64decode(json.load(urlopen(url + ".sigstore.json"))["dsseEnvelope"]["payload"]) == data, url
print(len(wheels), "listed,", sum(entry["signed"] for entry in wheels), "signed")
