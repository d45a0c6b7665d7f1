"""Real environments, which scripts/fetch-environments installs on first use. No test writes into one."""

from __future__ import annotations

import functools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.binaries import library
from support.components import component
from support.python_job import Interpreter
from support.real_user import User
from support.rig import Rig

FETCH = Path(__file__).resolve().parents[2] / "scripts/fetch-environments"
OTHER_CALLS = "/pretend/other-driver-calls.so"


@functools.cache
def _fetch(name: str) -> Path:
    done = subprocess.run([FETCH, name], capture_output=True, text=True)
    assert done.returncode == 0, f"{name} could not be installed:\n{done.stderr}"
    return Path(done.stdout.strip())


def _driver_calls(path: Path) -> set[str]:
    listing = subprocess.run(["nm", "-D", "--defined-only", "-j", path], capture_output=True, text=True, check=True)
    return {name for name in listing.stdout.split() if name.startswith("cu")}


@functools.cache
def _other_driver_calls(pretend_driver: Path) -> bytes:
    """Real frameworks link to calls that the pretend driver lacks. These answer "not supported"."""
    names = _driver_calls(component("stub") / "libcuda.so") - _driver_calls(pretend_driver)
    return library("", source="".join(f"int {name}(void) {{ return 801; }}\n" for name in sorted(names)))


@pytest.fixture
def fetch() -> Callable[[str], Path]:
    return _fetch


@pytest.fixture
def real(rig: Rig) -> Callable[..., Interpreter]:
    """real(NAME) is that environment as the pretend machine sees it; `on` names another machine."""

    def enter(name: str, on: Rig = rig) -> Interpreter:
        prefix = _fetch(name)
        if on.cards:
            on.files.write(OTHER_CALLS, _other_driver_calls(on.built / "lib64/libcuda.so.1"))
            on.env["LD_PRELOAD"] = OTHER_CALLS
        return Interpreter(on, str(prefix), str(next(prefix.glob("lib/python3*/site-packages")).resolve()))

    return enter


@pytest.fixture
def user(berth_path: Path) -> Iterator[User]:
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="berth-real-") as home:
        yield User(Path(home), berth_path)
