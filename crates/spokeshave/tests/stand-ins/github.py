"""A stand-in for GitHub's REST API, for the repository `o/r`, and for its Pages. Its token is a workflow's.

`POST /stand-in` changes its settings, and returns them with what it holds.
"""

import hashlib
import itertools
import json
import re
from urllib.parse import quote

from service import HOME, now, serve

TOKEN = "stand-in-token"
SECONDARY = {"message": "You have exceeded a secondary rate limit"}
ids = itertools.count(1)
releases, trees, commits, refs = {}, {}, {}, {}
# When each write of content was made, and the commit of each Pages build.
created, builds = [], []
settings = {
    # Faults to play, each once: "secondary", "primary" and "bad-gateway".
    "faults": [],
    # A successful answer whose path holds `path` is replaced by `text`.
    "garble": None,
    # Whether releases become immutable when they are published, and the tags of deleted immutable releases.
    "immutable": False,
    "spent": [],
    # The status that the Pages API refuses with: 404 without a site, and 403 without the permission.
    "pages-refusal": None,
    # How many writes succeed before the publisher is cut off.
    "writes-left": None,
    "writes": 0,
    "limited": 0,
}


def invalid(code, message=""):
    return 422, {"message": "Validation Failed", "errors": [{"code": code, "message": message}]}


def published():
    return {release["tag_name"]: release for release in releases.values() if not release["draft"]}


def new_release(tag, draft):
    number = next(ids)
    upload_url = f"{HOME}/uploads/repos/o/r/releases/{number}/assets{{?name,label}}"
    facts = {"tag_name": tag, "draft": draft, "immutable": settings["immutable"] and not draft}
    releases[number] = {"id": number, "upload_url": upload_url, "files": {}, **facts}
    return releases[number]


def show_release(release):
    return {name: value for name, value in release.items() if name != "files"}


def new_asset(release, name, data, state="uploaded"):
    release["files"][name] = {"id": next(ids), "state": state, "data": data}
    return show_asset(release, name)


def show_asset(release, name):
    file = release["files"][name]
    # A draft has no tag yet, and its addresses stop working when it gets one.
    tag = f"untagged-{release['id']:020x}" if release["draft"] else release["tag_name"]
    digest = f"sha256:{hashlib.sha256(file['data']).hexdigest()}" if file["state"] == "uploaded" else None
    url = f"{HOME}/o/r/releases/download/{tag}/{quote(name)}"
    return {"id": file["id"], "name": name, "state": file["state"], "digest": digest, "browser_download_url": url}


def fault(name):
    return name in settings["faults"] and not settings["faults"].remove(name)


def upload(release, name, data):
    # An unescaped `+` has become a space by now, and special characters become dots.
    name = re.sub(r"[^\w.+@-]", ".", name)
    if release["immutable"]:
        return 422, {"message": "Cannot upload assets to an immutable release."}
    if name in release["files"]:
        return invalid("already_exists")
    if len(release["files"]) >= 1000 or len(data) >= 2 << 30:
        return invalid("custom")
    if name.endswith(".whl") and fault("bad-gateway"):
        new_asset(release, name, b"", "starter")
        return 502, {"message": "Bad Gateway"}
    return 201, new_asset(release, name, data)


def refusal_of_tag(tag):
    if tag in settings["spent"]:
        return invalid("custom", "tag_name was used by an immutable release")
    return invalid("already_exists") if tag in published() else None


def page_of(items, path, query):
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    more = {"Link": f'<{HOME}/repos/o/r/{path}?page={page + 1}>; rel="next"'} if len(items) > size * page else {}
    return 200, items[size * (page - 1) : size * page], more


def asset_api(method, number):
    for release in releases.values():
        for name in [name for name, file in release["files"].items() if file["id"] == number]:
            if method == "GET":
                return 200, release["files"][name]["data"]
            if release["immutable"]:
                return 422, {"message": "Cannot delete asset from an immutable release"}
            del release["files"][name]
            return 204, b""
    return 404, {}


def release_api(method, path, query, body):
    if path == "releases" and method == "GET":
        return page_of([show_release(release) for release in reversed(releases.values())], path, query)
    if path == "releases":
        # Any number of drafts may name one tag.
        tag, draft = body["tag_name"], body.get("draft", False)
        return (not draft and refusal_of_tag(tag)) or (201, show_release(new_release(tag, draft)))
    if path.startswith("releases/tags/"):
        return (200, show_release(published()[path[14:]])) if path[14:] in published() else (404, {})
    if path.startswith("releases/assets/"):
        return asset_api(method, int(path[16:]))
    release = releases[int(path.split("/")[1])]
    if path.endswith("/assets"):
        return page_of([show_asset(release, name) for name in release["files"]], path, query)
    if method == "PATCH" and (release["draft"] or body["tag_name"] != release["tag_name"]):
        if refusal := refusal_of_tag(body["tag_name"]):
            return refusal
        release.update(tag_name=body["tag_name"], draft=body["draft"], immutable=settings["immutable"])
    return 200, show_release(release)


def git_api(path, query, body):
    sha = f"{next(ids):040x}"
    if path == "git/ref/heads/gh-pages":
        return (200, {"object": {"sha": refs["gh-pages"]}}) if refs else (404, {})
    if path.startswith("contents/"):
        files = trees[commits[query["ref"]]["tree"]["sha"]]
        return (200, files[path[9:]].encode()) if path[9:] in files else (404, {})
    if path == "git/trees":
        base = trees.get(body.get("base_tree"), {})
        removed = {one["path"] for one in body["tree"] if "content" not in one and one["sha"] is None}
        if not removed <= base.keys():
            return 422, {"message": "GitRPC::BadObjectState"}
        files = {**base, **{one["path"]: one.get("content") for one in body["tree"]}}
        trees[sha] = {name: text for name, text in files.items() if name not in removed}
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


def pages_api(method):
    """A commit by a workflow's token starts no build, so only a request does."""
    if settings["pages-refusal"]:
        return settings["pages-refusal"], {"message": "Resource not accessible by integration"}
    if method == "POST":
        builds.append(refs["gh-pages"])
        return 201, {"status": "queued"}
    return (200, {"status": "built", "commit": builds[-1]}) if builds else (404, {})


def tell(wishes):
    settings["immutable"] = wishes.get("immutable", settings["immutable"])
    for tag, count in wishes.pop("fill", {}).items():
        release = new_release(tag, draft=False)
        for number in range(count):
            new_asset(release, f"other-{number}", b"")
    for ending, text in wishes.pop("overwrite", {}).items():
        for name, file in (item for release in releases.values() for item in release["files"].items()):
            file["data"] = text.encode() if name.endswith(ending) else file["data"]
    created.extend([now() - 60] * wishes.pop("written-this-hour", 0))
    settings.update(wishes)
    held = {tag: list(release["files"]) for tag, release in published().items()}
    return 200, {**settings, "releases": held, "drafts": len(releases) - len(held)}


def refusal_of_write():
    if settings["writes-left"] == 0:
        return 401, {"message": "Bad credentials"}
    if fault("secondary"):
        return 429, SECONDARY, {"retry-after": "1"}
    time = now()
    if any(sum(time - then < span for then in created) >= most for most, span in [(80, 60), (500, 3600)]):
        settings["limited"] += 1
        return 403, SECONDARY
    created.append(time)
    settings["writes"] += 1
    if settings["writes-left"]:
        settings["writes-left"] -= 1
    return None


def api(method, path, query, data):
    if path.startswith("/uploads/"):
        return upload(releases[int(path.split("/")[-2])], query["name"], data)
    path, body = path[len("/repos/o/r/") :], json.loads(data or "{}")
    if path.startswith("pages/"):
        return pages_api(method)
    return release_api(method, path, query, body) if path.startswith("releases") else git_api(path, query, body)


def answer(method, path, query, data, headers):
    if path == "/stand-in":
        return tell(json.loads(data))
    if path.startswith("/o/r/releases/download/"):
        tag, name = path.split("/")[-2:]
        file = published().get(tag, {"files": {}})["files"].get(name)
        return (200, file["data"]) if file else (404, {})
    if path.startswith("/pages/"):
        site, name = trees[commits[builds[-1]]["tree"]["sha"]] if builds else {}, path[7:]
        name += "index.html" * path.endswith("/")
        return (200, site[name].encode(), {"Content-Type": "text/html"}) if name in site else (404, {})
    if headers["Authorization"] not in (f"Bearer {TOKEN}", f"Bearer {TOKEN}-without-pages"):
        return 401, {"message": "Bad credentials"}
    if "/pages/" in path and headers["Authorization"].endswith("-without-pages"):
        return 403, {"message": "Resource not accessible by integration"}
    if fault("primary"):
        limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(now()) + 1)}
        return 403, {"message": "API rate limit exceeded"}, limit
    reply = (method != "GET" and refusal_of_write()) or api(method, path, query, data)
    garble = settings["garble"]
    return (reply[0], garble["text"].encode()) if garble and garble["path"] in path and reply[0] < 300 else reply


serve(answer)
