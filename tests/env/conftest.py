"""Fixtures for the tests of environments."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.components import installed
from support.jobs import wait_until
from support.package_index import PASSWORD


@pytest.fixture
def proxy(tmp_path: Path) -> Iterator[tuple[int, Path]]:
    """Its port and its log."""
    program = installed("tinyproxy")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    log = tmp_path / "log"
    (tmp_path / "conf").write_text(f'Port {port}\nListen 127.0.0.1\nBasicAuth ada {PASSWORD}\nLogFile "{log}"\n')
    with subprocess.Popen([program, "-d", "-c", tmp_path / "conf"]) as server:
        try:
            wait_until(lambda: log.exists() and "Accepting connections" in log.read_text(), "the proxy has started")
            yield port, log
        finally:
            server.kill()
