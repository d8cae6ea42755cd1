"""Reads an index over and over as an installer does, until its input ends. Arguments: SITE PAGE.

It fails if a page or the manifest lists a file that is gone, and prints how often it read them.
"""

import html
import json
import re
import sys
import threading
from urllib.parse import urljoin
from urllib.request import urlopen

manifest, page = (f"{sys.argv[1]}/{path}" for path in ("manifest.json", sys.argv[2]))
waiting = threading.Thread(target=sys.stdin.read, daemon=True)
waiting.start()
rounds, earlier = 0, []
while waiting.is_alive():
    links = [urljoin(page, html.unescape(link)) for link in re.findall('href="([^"#]*)', urlopen(page).read().decode())]
    links += [urljoin(manifest, entry["url"]) for entry in json.load(urlopen(manifest))["wheels"]]
    assert links
    # A slow reader still acts on what it saw in the round before.
    for link in {*links, *earlier}:
        for ending in ("", ".metadata", ".provenance.json"):
            urlopen(link + ending).read()
    rounds, earlier = rounds + 1, links
    waiting.join(0.1)
print(rounds)
