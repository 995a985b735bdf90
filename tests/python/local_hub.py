"""A stand-in for the Hugging Face hub, which serves the files of a folder."""

import hashlib
import http.server


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, owner, name, _, _, file = self.path.split("/")
        self.server.asked.append(file)
        path = self.server.root / owner / name / file
        content = path.read_bytes() if path.exists() else b""
        self.send_response(200 if path.exists() else 404)
        if not path.exists():
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_GET(self):
        self.do_HEAD()


class LocalHub(http.server.ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.asked = root, []

    def repository(self, name):
        (self.root / name).mkdir(parents=True)
        return self.root / name
