"""Fixtures for the tests of environments."""

from __future__ import annotations

import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.jobs import wait_until
from support.package_index import PASSWORD, Account, Index, served_index
from support.rig import Rig


@pytest.fixture
def index() -> Iterator[Index]:
    with served_index() as served:
        yield served


@pytest.fixture
def account(make_rig: Callable[..., Rig], index: Index) -> Account:
    """On a login node with no GPU, with uv."""
    return Account(make_rig(), index)


@pytest.fixture
def proxy(tmp_path: Path) -> Iterator[tuple[int, Path]]:
    """Its port and its log."""
    program = shutil.which("tinyproxy") or pytest.skip("tinyproxy is not installed")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    log = tmp_path / "log"
    (tmp_path / "conf").write_text(f'Port {port}\nListen 127.0.0.1\nBasicAuth ada {PASSWORD}\nLogFile "{log}"\n')
    with subprocess.Popen([program, "-d", "-c", tmp_path / "conf"]) as server:
        wait_until(lambda: log.exists() and "Accepting connections" in log.read_text(), "the proxy to start")
        yield port, log
        server.kill()
