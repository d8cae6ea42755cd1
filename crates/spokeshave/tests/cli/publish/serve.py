"""Serves the current folder, logs each path to stderr, and prints its port. With `json` it follows PEP 691."""

import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        if sys.argv[1:] == ["json"] and self.path.endswith("/"):
            self.path += "index.json"
        return super().send_head()

    def guess_type(self, path):
        return "application/vnd.pypi.simple.v1+json" if path.endswith("index.json") else super().guess_type(path)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
