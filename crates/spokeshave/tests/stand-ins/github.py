"""A stand-in for GitHub's REST API, for the repository `o/r`, and for its Pages. It prints its port.

`POST /stand-in` changes its settings, and `GET /stand-in` shows what it holds.
"""

import hashlib
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

TOKEN = "stand-in-token"
lock, ids = threading.Lock(), itertools.count(1)
releases, trees, commits, refs = {}, {}, {}, {}
# Faults to play, each once: "secondary", "primary" and "bad-gateway".
settings = {"faults": [], "writes": 0}


def new_asset(tag, name, data, state="uploaded"):
    url = f"{HOME}/o/r/releases/download/{tag}/{quote(name)}"
    digest = f"sha256:{hashlib.sha256(data).hexdigest()}" if state == "uploaded" else None
    asset = {"id": next(ids), "name": name, "state": state, "digest": digest, "browser_download_url": url}
    releases[tag]["assets"][name] = (asset, data)
    return asset


def new_release(tag):
    number = next(ids)
    upload_url = f"{HOME}/uploads/repos/o/r/releases/{number}/assets{{?name,label}}"
    releases[tag] = {"shown": {"id": number, "tag_name": tag, "upload_url": upload_url}, "assets": {}}
    return releases[tag]["shown"]


def tag_of(number):
    return next(tag for tag, release in releases.items() if release["shown"]["id"] == int(number))


def site():
    return trees[commits[refs["gh-pages"]]["tree"]["sha"]] if refs else {}


def fault(name):
    return name in settings["faults"] and not settings["faults"].remove(name)


def upload(tag, name, data):
    # An unescaped `+` has become a space by now, and special characters become dots.
    name = re.sub(r"[^\w.+@-]", ".", name)
    if name in releases[tag]["assets"]:
        return 422, {"message": "Validation Failed", "errors": [{"code": "already_exists"}]}
    if len(releases[tag]["assets"]) >= 1000 or len(data) >= 2 << 30:
        return 422, {"message": "Validation Failed", "errors": [{"code": "custom"}]}
    if name.endswith(".whl") and fault("bad-gateway"):
        new_asset(tag, name, b"", "starter")
        return 502, {"message": "Bad Gateway"}
    return 201, new_asset(tag, name, data)


def release_api(method, path, query, body):
    if path == "releases":
        return (422, {}) if body["tag_name"] in releases else (201, new_release(body["tag_name"]))
    if path.startswith("releases/tags/"):
        return (200, releases[path[14:]]["shown"]) if path[14:] in releases else (404, {})
    if method == "DELETE":
        for release in releases.values():
            kept = release["assets"].items()
            release["assets"] = {name: one for name, one in kept if one[0]["id"] != int(path.split("/")[-1])}
        return 204, b""
    assets = [asset for asset, _ in releases[tag_of(path.split("/")[1])]["assets"].values()]
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    more = {"Link": f'<{HOME}/repos/o/r/{path}?page={page + 1}>; rel="next"'} if len(assets) > size * page else {}
    return 200, assets[size * (page - 1) : size * page], more


def git_api(path, query, body):
    sha = f"{next(ids):040x}"
    if path == "git/ref/heads/gh-pages":
        return (200, {"object": {"sha": refs["gh-pages"]}}) if refs else (404, {})
    if path.startswith("contents/"):
        files = trees[commits[query["ref"]]["tree"]["sha"]]
        return (200, files[path[9:]].encode()) if path[9:] in files else (404, {})
    if path == "git/trees":
        trees[sha] = {**trees.get(body.get("base_tree"), {}), **{one["path"]: one["content"] for one in body["tree"]}}
        return 201, {"sha": sha}
    if path == "git/commits":
        commits[sha] = {"tree": {"sha": body["tree"]}, "parents": body["parents"]}
        return 201, {"sha": sha}
    if path.startswith("git/commits/"):
        return 200, commits[path[12:]]
    if (path == "git/refs") == bool(refs) or commits[body["sha"]]["parents"] != list(refs.values()):
        return 422, {"message": "Update is not a fast forward"}
    refs["gh-pages"] = body["sha"]
    return 200, {}


def answer(method, path, query, data, authorization):
    if path == "/stand-in":
        wishes = json.loads(data or "{}")
        for tag, count in wishes.pop("fill", {}).items():
            new_release(tag)
            for number in range(count):
                new_asset(tag, f"other-{number}", b"")
        settings.update(wishes)
        return 200, {**settings, "releases": {tag: list(release["assets"]) for tag, release in releases.items()}}
    if path.startswith("/o/r/releases/download/"):
        tag, name = path.split("/")[-2:]
        return (200, releases[tag]["assets"][name][1]) if name in releases[tag]["assets"] else (404, {})
    if path.startswith("/pages/"):
        name = path[7:] + "index.html" * path.endswith("/")
        return (200, site()[name].encode(), {"Content-Type": "text/html"}) if name in site() else (404, {})
    if authorization != f"Bearer {TOKEN}":
        return 401, {"message": "Bad credentials"}
    if fault("primary"):
        limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 1)}
        return 403, {"message": "API rate limit exceeded"}, limit
    if method == "POST" and fault("secondary"):
        return 429, {"message": "You have exceeded a secondary rate limit"}, {"retry-after": "1"}
    settings["writes"] += method != "GET"
    if path.startswith("/uploads/"):
        return upload(tag_of(path.split("/")[-2]), query["name"], data)
    path, body = path[len("/repos/o/r/") :], json.loads(data or "{}")
    return release_api(method, path, query, body) if path.startswith("releases") else git_api(path, query, body)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        with lock:
            status, body, *headers = answer(self.command, unquote(url.path), query, data, self.headers["Authorization"])
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers[0] if headers else {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    do_POST = do_PATCH = do_DELETE = do_HEAD = do_GET

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
HOME = f"http://127.0.0.1:{server.server_port}"
print(server.server_port, flush=True)
server.serve_forever()
