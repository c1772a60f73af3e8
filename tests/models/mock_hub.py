"""A stand-in, on loopback, for the Hugging Face Hub, its Xet storage, and any host of plain files."""

import hashlib
import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "1" * 40
LARGE = (".safetensors", ".bin", ".pt", ".pth", ".onnx")
XET_CHUNK_BYTES = 1 << 16


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # content by path
        self.asked = []  # paths
        self.sent = 0  # bytes of files
        self.faults = defaultdict(list)  # by path, what the next GETs do: functions of the handler and the content
        self.takes_ranges = True
        self.xet_path = None  # of the one file that Xet serves
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def serve_by_xet(self, path, file_hash):
        """In two halves, /xorbs/0 and /xorbs/1, each a series of chunks that are not compressed."""
        self.xet_path, self.xet_hash, content = path, file_hash, self.files[path]
        terms, places, middle = [], {}, len(content) // 2
        for index, half in enumerate([content[:middle], content[middle:]]):
            chunks = [half[at : at + XET_CHUNK_BYTES] for at in range(0, len(half), XET_CHUNK_BYTES)]
            xorb = b"".join((b"\0" + len(chunk).to_bytes(3, "little")) * 2 + chunk for chunk in chunks)
            name, span = hashlib.sha256(xorb).hexdigest(), {"start": 0, "end": len(chunks)}
            self.files[f"/xorbs/{index}"] = xorb
            terms.append({"hash": name, "unpacked_length": len(half), "range": span})
            where = {"url": f"{self.url}/xorbs/{index}", "url_range": {"start": 0, "end": len(xorb) - 1}}
            places[name] = [{"range": span, **where}]
        self.xet_plan = {"offset_into_first_range": 0, "terms": terms, "fetch_info": places}


def commit_of(path):
    """Each branch has a commit of its own."""
    revision = path.partition("/resolve/")[2].partition("/")[0]
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    return COMMIT if revision in ("", "main") else hashlib.sha1(revision.encode()).hexdigest()


def refusal(status, **headers):
    return lambda handler, _: handler.answer(status, b"", {key.replace("_", "-"): it for key, it in headers.items()})


def drop_after(count, then=lambda: None):
    def fault(handler, content):
        handler.send_file(content, stop_after=count)
        time.sleep(0.3)  # so that the client has read them
        then()

    return fault


def damage(handler, content):
    handler.send_file(content[::-1])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.asked.append(path)
        if self.command == "GET" and hub.faults[path]:
            hub.faults[path].pop(0)(self, hub.files.get(path))
        elif path in hub.files:
            self.send_file(hub.files[path])
        elif path.startswith("/api/models/") and (listing := self.listing(path)):
            self.answer(200, json.dumps({"id": path, "sha": COMMIT, "siblings": listing}).encode())
        elif path == "/xet-token":
            access = {"X-Xet-Cas-Url": hub.url, "X-Xet-Access-Token": "none", "X-Xet-Token-Expiration": 2**33}
            self.answer(200, json.dumps({"casUrl": hub.url, "accessToken": "none", "exp": 2**33}).encode(), access)
        elif path.startswith("/v1/reconstructions/"):
            from_start = self.headers.get("Range", "bytes=0-").startswith("bytes=0-")
            self.answer(200 if from_start else 416, json.dumps(hub.xet_plan).encode())
        else:
            absent = {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit_of(path)}
            self.answer(404, b"", absent if "resolve" in path else {})

    do_HEAD = do_GET

    def listing(self, path):
        repo, _, revision = path.removeprefix("/api/models/").partition("/revision/")
        folder, entries = f"/{repo}/resolve/{revision or 'main'}/", []
        for key, content in self.server.files.items():
            if key.startswith(folder):
                large = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 134}
                entry = {"rfilename": key.removeprefix(folder), "size": len(content)}
                entries.append(entry | {"lfs": large} if key.endswith(LARGE) else entry)
        return entries

    def send_file(self, content, stop_after=None):
        hub, status = self.server, 200
        headers = {"X-Repo-Commit": commit_of(self.path), "ETag": hashlib.sha1(content).hexdigest()}
        if self.path == hub.xet_path:
            headers |= {"X-Xet-Hash": hub.xet_hash, "X-Xet-Refresh-Route": f"{hub.url}/xet-token"}
        if span := hub.takes_ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            first, last = int(span[1]), int(span[2] or len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            status, content = 206, content[first : last + 1]
        if self.command == "GET":
            hub.sent += len(content[:stop_after])
        self.answer(status, content, headers, stop_after)

    def answer(self, status, body, headers=(), stop_after=None):
        self.send_response(status)
        for name, value in (dict(headers) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:stop_after])

    def log_message(self, *_):
        pass
