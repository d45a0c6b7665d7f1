"""A package index of tiny wheels on loopback, and a user who has berth, pip and perhaps uv."""

from __future__ import annotations

import base64
import io
import json
import tarfile
import threading
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.components import component
from support.outcome import Outcome
from support.rig import HOME, TOOLS, Changes, Rig, Word

PASSWORD = "Tr0ub4dor-and-3"
STORE = f"{HOME}/.local/share/berth/envs"
# CUDA 12.4, which PyPI's torch 2.6.0 was built with. The index's torch is tiny, but berth expects gigabytes.
NODE = ("--driver", "550.54.14", "--gpu", "A100", "--force")

# Builds a wheel that records what the build was given.
BACKEND = """
import json, os, zipfile
def get_requires_for_build_wheel(config_settings=None): return []
def build_wheel(folder, config_settings=None, metadata_directory=None):
    import torch
    seen = {"torch": torch.__version__, **os.environ}
    with zipfile.ZipFile("template.whl") as template, zipfile.ZipFile(f"{folder}/WHEEL_NAME", "w") as wheel:
        for name in template.namelist():
            wheel.writestr(name, template.read(name).replace(b"SEEN", repr(json.dumps(seen)).encode()))
    return "WHEEL_NAME"
"""


def wheel(name: str, version: str, requires: Sequence[str] = (), files: Mapping[str, str | bytes] = {}) -> bytes:
    module = name.replace("-", "_")
    record = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    members = {
        f"{module}/__init__.py": f"import sys\n__version__ = '{version}'\ndef main(): print(sys.prefix)\n",
        f"{record}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{record}/entry_points.txt": f"[console_scripts]\n{name}-prefix = {module}:main\n",
        **files,
    }
    members[f"{record}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{record}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in members.items():
            archive.writestr(path, text)
            if text[:4] == b"\x7fELF":
                archive.getinfo(path).external_attr = 0o100755 << 16
    return packed.getvalue()


class Index:
    """With `credentials` it wants them. A request for `slow` sets `is_asked`, and waits for `may_answer`."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.requests: list[str] = []
        self.credentials = ""
        self.query = ""  # that a wheel's address must have
        self.is_asked, self.may_answer = threading.Event(), threading.Event()
        self.port = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/simple"

    def add(
        self, name: str, version: str, *requires: str, tag: str = "any", files: Mapping[str, str | bytes] = {}
    ) -> str:
        file = f"{name.replace('-', '_')}-{version}-py3-none-{tag}.whl"
        self.files[file] = wheel(name, version, requires, files)
        return file

    def add_torch(self, version: str, cuda: str, *requires: str) -> None:
        self.add("torch", version, *requires, files={"torch/version.py": f"cuda = '{cuda}'\n"})

    def add_source(self, name: str, version: str) -> None:
        """Its build imports torch. The module `seen` of what it builds has the build's variables, as JSON."""
        module = name.replace("-", "_")
        members = {
            "pyproject.toml": b'[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
            "backend.py": BACKEND.replace("WHEEL_NAME", f"{module}-{version}-py3-none-any.whl").encode(),
            "template.whl": wheel(name, version, files={f"{module}/seen.py": "print(SEEN)\n"}),
        }
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, content in members.items():
                member = tarfile.TarInfo(f"{module}-{version}/{path}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        self.files[f"{module}-{version}.tar.gz"] = packed.getvalue()

    def answer(self, path: str, authorization: str) -> tuple[int, bytes]:
        self.requests.append(path)
        if self.credentials and authorization != f"Basic {base64.b64encode(self.credentials.encode()).decode()}":
            return 401, b""
        path, _, query = path.partition("?")
        if self.query and path.endswith(".whl") and query != self.query:
            return 403, b""
        name = path.strip("/").split("/")[-1].replace("%2B", "+")
        if name == "slow":
            self.is_asked.set()
            self.may_answer.wait()
        if name in self.files:
            return 200, self.files[name]
        links = [f'<a href="/{file}">{file}</a>' for file in self.files if file.split("-")[0] == name.replace("-", "_")]
        return (200, f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>".encode()) if links else (404, b"")


@contextmanager
def served_index() -> Iterator[Index]:
    index = Index()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self) -> bytes:
            status, body = index.answer(self.path, self.headers.get("Authorization", ""))
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/octet-stream")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self) -> None:
            self.wfile.write(self.do_HEAD())

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    index.port = server.server_address[1]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    index.add("alpha", "1.0", "beta")
    for name in ("beta", "gamma", "slow"):
        index.add(name, "1.0")
    index.add_torch("2.6.0", "12.4")
    try:
        yield index
    finally:
        index.may_answer.set()
        server.shutdown()
        server.server_close()


class Account:
    """A user other than root, whose pip is set up for the index, and for no other."""

    def __init__(self, rig: Rig, index: Index, *, has_uv: bool = True) -> None:
        self.rig, self.index = rig, index
        rig.drop_root()
        rig.env.update(PIP_INDEX_URL=index.url, BERTH_TORCH_INDEX="none", UV_PYTHON_DOWNLOADS="never")
        for path in ("/etc/pip.conf", "/etc/uv"):
            rig.files.remove(path)
        if has_uv:
            rig.files.copy(component("uv") / "uv", f"{TOOLS}/uv")

    def env(self, *arguments: Word, env: Changes = None) -> Outcome:
        return self.rig.berth("env", *arguments, env=env)

    def create(self, *arguments: Word, env: Changes = None) -> Outcome:
        return self.env("create", "--cpu", *arguments, env=env)

    def manifest(self, name: str) -> Any:
        return json.loads(self.rig.run("cat", f"{STORE}/{name}/berth-env.json").expect().out)

    def installed(self, name: str) -> dict[str, str]:
        """By the environment's own Python."""
        code = "import importlib.metadata as m; print(*(f'{d.name}={d.version}' for d in m.distributions()))"
        pairs = (
            word.split("=") for word in self.rig.run(f"{STORE}/{name}/bin/python", "-c", code).expect().out.split()
        )
        return {package: version for package, version in pairs if package not in ("pip", "setuptools")}

    def generations(self, name: str) -> list[str]:
        return [path.name for path in self.rig.files.path(f"{STORE}/.{name}.berth").glob("[0-9a-f]" * 8)]
