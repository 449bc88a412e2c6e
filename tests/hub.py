"""A stand-in for the Hugging Face hub on loopback: enough of it to download files by branch or commit."""

import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        self.server.asked.append(self.path)
        found = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?", self.path.split("?")[0])
        name, action, revision, file = found.groups() if found else (None,) * 4
        if name == "org/gated":
            return self.answer(401, X_Error_Code="GatedRepo")
        if name not in self.server.repos:
            return self.answer(401, X_Error_Code="RepoNotFound")
        commits = self.server.repos[name]
        commit = list(commits)[-1] if revision in (None, "main") else revision
        if commit not in commits:
            return self.answer(404, X_Error_Code="RevisionNotFound")
        files = {path.name: path.read_bytes() for path in commits[commit].iterdir()}
        if action in (None, "revision"):
            about = {"id": name, "sha": commit, "siblings": [{"rfilename": file} for file in files]}
            return self.answer(200, json.dumps(about).encode())
        if action == "tree" and not file:
            listing = [{"type": "file", "path": f, "size": len(files[f]), "oid": etag(files[f])} for f in files]
            return self.answer(200, json.dumps(listing).encode())
        if file not in files:
            return self.answer(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        return self.answer(200, files[file], X_Repo_Commit=commit, ETag=f'"{etag(files[file])}"')

    do_HEAD = do_GET


def etag(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@contextmanager
def serving(monkeypatch, cache):
    """`repos` maps a name to its commits, the newest last, and each commit to a folder."""
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repos, server.asked, address = {}, [], f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # it keeps the address that it was made with
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
