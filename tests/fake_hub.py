"""As much of the Hugging Face Hub as an upload or a download needs, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

TOKEN = "a-token-for-the-fake-hub"
COMMIT = "1" * 40
_LARGE = (".zip", ".safetensors", ".woff2")


class Hub:
    def __init__(self):
        self.url = ""
        self.repos = {}  # "spaces/owner/name" or "models/owner/name": {path: bytes}
        self.created, self.commits, self.downloads, self.large = [], [], [], {}
        self.hardware = {}
        self.refusal = None  # (status, message) for the next creation

    def answer(self, method, path, body, authorization):
        """Returns (status, JSON or bytes)."""
        if method == "PUT":
            self.large[path.rpartition("/")[2]] = body
            return 200, {}
        if method == "POST" and authorization != f"Bearer {TOKEN}":
            return 401, {"error": "Invalid credentials"}
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        if path == "/api/validate-yaml":
            return 200, {}
        if path.endswith("/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            for item in objects:
                item["actions"] = {"upload": {"href": f"{self.url}/large/{item['oid']}"}}
            return 200, {"transfer": "basic", "objects": objects}
        kind, name, action, rest = re.match(
            r"(?:/api)?/(?:(spaces|models)/)?([^/]+/[^/]+)/?(\w*)(.*)", path
        ).groups()
        repo = f"{kind or 'models'}/{name}"
        if repo not in self.repos:
            return 404, {"error": "Repository not found"}
        files = self.repos[repo]
        match action:
            case "tree":
                return 200, [
                    {"type": "file", "path": n, "size": len(d), "oid": etag(d)} for n, d in files.items()
                ]
            case "resolve":
                file = rest.split("/", 2)[2]
                self.downloads += [file] * (method == "GET")
                return (200, files[file]) if file in files else (404, {"error": "Entry not found"})
            case "preupload":
                modes = {True: "lfs", False: "regular"}
                return 200, {
                    "files": [
                        {**item, "uploadMode": modes[item["path"].endswith(_LARGE)], "shouldIgnore": False}
                        for item in json.loads(body)["files"]
                    ]
                }
            case "commits":
                made = {
                    "id": COMMIT,
                    "authors": [],
                    "date": "2026-01-01T00:00:00.000Z",
                    "title": "",
                    "message": "",
                }
                return 200, [made] * (1 + self.commits.count(repo))
            case "commit":
                return self.commit(repo, [json.loads(line) for line in body.splitlines()])
            case "runtime" | "hardware":
                if body:
                    self.hardware[repo] = json.loads(body)["flavor"]
                return 200, {"stage": "BUILDING", "hardware": {"requested": self.hardware[repo]}}
        sdk = re.search(rb"sdk: (\w+)", files.get("README.md", b""))
        return 200, {"id": name, "sha": COMMIT, "sdk": sdk and sdk[1].decode()}

    def create(self, request):
        repo = f"spaces/{request['organization']}/{request['name']}"
        if self.refusal:
            return self.refusal[0], {"error": self.refusal[1]}
        if repo in self.repos:
            return 409, {"error": "You already created this space repo", "url": f"{self.url}/{repo}"}
        self.created.append(request)
        self.hardware[repo] = request.get("hardware", "cpu-basic")
        self.repos[repo] = {".gitattributes": b"", "README.md": b"A new Space"}
        if request["sdk"] == "static":
            self.repos[repo] |= {"index.html": b"Welcome", "style.css": b""}
        return 200, {"url": f"{self.url}/{repo}"}

    def commit(self, repo, lines):
        for line in lines[1:]:
            value = line["value"]
            if line["key"] == "deletedFile":
                del self.repos[repo][value["path"]]
            else:
                large = line["key"] == "lfsFile"
                data = self.large[value["oid"]] if large else base64.b64decode(value["content"])
                self.repos[repo][value["path"]] = data
        self.commits.append(repo)
        return 200, {"commitUrl": f"{self.url}/{repo}/commit/{COMMIT}", "commitOid": COMMIT}


def etag(data):
    return hashlib.sha1(data).hexdigest()


def handler_for(hub):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = unquote(urlsplit(self.path).path)
            status, data = hub.answer(self.command, path, body, self.headers.get("Authorization"))
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            self.send_response(status)
            for header in {"Content-Length": len(data), "ETag": etag(data), "X-Repo-Commit": COMMIT}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

        do_GET = do_HEAD = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    return Handler
