"""A loopback server that speaks enough of the hub's protocol for the real client."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

COMMIT = "c0ffee" + "0" * 34


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # name -> file name -> content
        self.gated = set()
        self.tokens = {}  # token -> the gated repositories that it opens
        self.lists_sizes = True
        self.corrupts = False
        self.downloads = []
        self.starts = []  # the offset of each download
        self.takes_ranges = True
        self.refusals = []  # for each coming request, a status to answer with, or None
        self.cuts = []  # for each coming download, the share of it that is sent before the connection drops

    def publish_folder(self, name, folder):
        self.repositories[name] = {file.name: file.read_bytes() for file in folder.iterdir()}

    def stop(self):
        self.shutdown()
        self.server_close()

    def describe(self, file, content):
        if not self.lists_sizes:
            return {"rfilename": file}
        lfs = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest(), "pointerSize": 130}
        return {"rfilename": file, "size": len(content), "lfs": lfs}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        name, _, file = path.removeprefix("/api/models").strip("/").partition(f"/resolve/{COMMIT}/")
        if hub.refusals and (status := hub.refusals.pop(0)):
            return self.answer(status, b"{}", {"Retry-After": "0"})
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in hub.tokens:
            return self.answer(401, b"{}", {"X-Error-Message": "Invalid credentials in Authorization header"})
        if name not in hub.repositories:
            return self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        files = hub.repositories[name]
        if not file:
            siblings = [hub.describe(*entry) for entry in files.items()]
            return self.answer(200, json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode(), {})
        if name in hub.gated and name not in hub.tokens.get(token, ()):
            return self.answer(403 if token else 401, b"{}", {"X-Error-Code": "GatedRepo"})
        content = files[file]
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        start, share = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-")) * hub.takes_ranges, 1
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        if self.command == "GET":
            hub.downloads.append(file)
            hub.starts.append(start)
            share = hub.cuts.pop(0) if hub.cuts else 1
        body = content[start:-1] + bytes([content[-1] ^ hub.corrupts])
        return self.answer(
            206 if start else 200, body[: int(len(body) * share)], headers | {"Content-Length": len(body)}
        )

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for key, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        return


@pytest.fixture(name="hub")
def hub_fixture(monkeypatch, tmp_path):
    hub = MockHub()
    threading.Thread(target=hub.serve_forever, args=(0.005,), daemon=True).start()
    for setting, value in {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, setting, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield hub
    hub.stop()
