"""A conda channel of tiny packages on loopback. Its python is the system's, dressed as a prefix's own."""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.site import Members, tarball

PLATFORM = "linux-64" if os.uname().machine == "x86_64" else "linux-aarch64"
PYTHON = os.path.realpath("/usr/bin/python3")
PYTHON_VERSION = PYTHON.rpartition("python")[2]


class Channel:
    def __init__(self) -> None:
        self.archives: dict[str, bytes] = {}
        self.records: dict[str, dict[str, Any]] = {}
        self.requests: list[str] = []
        self.address = ""

    def add(self, name: str, version: str, *depends: str, build: str = "0", files: Members | None = None) -> None:
        files = files or {}
        record = {"name": name, "version": version, "build": build, "build_number": 0, "depends": depends}
        record["subdir"] = PLATFORM
        about = {"info/index.json": json.dumps(record).encode(), "info/files": "\n".join(files).encode()}
        file = f"{name}-{version}-{build}.tar.bz2"
        archive = self.archives[file] = tarball({**about, **files}, "bz2")
        self.records[file] = {**record, "size": len(archive), "sha256": hashlib.sha256(archive).hexdigest()}

    def answer(self, path: str) -> bytes | None:
        self.requests.append(path)
        if path.endswith("/repodata.json"):
            return json.dumps({"packages": self.records if f"/{PLATFORM}/" in path else {}}).encode()
        return self.archives.get(path.rpartition("/")[2])


def _stock(channel: Channel) -> None:
    python: Members = {
        "bin/python": PYTHON,
        "pyvenv.cfg": b"home = /usr/bin\n",
        f"lib/python{PYTHON_VERSION}/site-packages/README": b"",
    }
    channel.add("python", f"{PYTHON_VERSION}.0", files=python)
    record = f"lib/python{PYTHON_VERSION}/site-packages/pip-25.0.dist-info"
    about = {f"{record}/METADATA": b"Name: pip\nVersion: 25.0\n", f"{record}/INSTALLER": b"conda\n"}
    channel.add("pip", "25.0", files=about)
    channel.add("cuda-libraries-dev", "12.2.2")
    for version in ("12.2", "12.9"):
        channel.add("cuda-version", version, "__cuda >=12")
        channel.add("cuda-nvcc", f"{version}.1", f"cuda-version =={version}", "gxx <13")
    for version in ("12.4.0", "15.1.0"):
        channel.add("gxx", version)
    for version in ("2.17", "2.28", "2.39"):
        channel.add(f"sysroot_{PLATFORM}", version, f"__glibc >={version}")


@contextmanager
def served_channel() -> Iterator[Channel]:
    channel = Channel()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self) -> bytes:
            body = channel.answer(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            return body or b""

        def do_GET(self) -> None:
            self.wfile.write(self.do_HEAD())

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    channel.address = f"127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    _stock(channel)
    try:
        yield channel
    finally:
        server.shutdown()
        server.server_close()
