"""Runs the tests of tests/package/inside in a Python of their own, which has the build's package and settings."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.outcome import Outcome
from support.python_package import package_variables

INSIDE = Path(__file__).resolve().parents[1] / "package/inside"
# An environment that has no pytest borrows ours, behind its own packages.
START = "import sys; sys.path.append(sys.argv.pop(1)); import pytest; sys.exit(pytest.main())"


def run_python(build: Path, *arguments: str | Path, python: str | Path = sys.executable, **env: str) -> Outcome:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("BERTH_")}
    variables.update({**package_variables(build), **env})
    done = subprocess.run([python, *arguments], env=variables, capture_output=True, text=True, timeout=600)
    return Outcome(done.returncode, done.stdout, done.stderr)


def run_cases(build: Path, files: list[str], *options: str, python: str | Path = sys.executable, **env: str) -> str:
    """Fails unless some ran, all passed, and the interpreter then ended cleanly."""
    ours = Path(pytest.__file__).parents[1]
    arguments = ["-c", START, ours, "--noconftest", "--tb=short", "-v", *options, *(INSIDE / name for name in files)]
    done = run_python(build, *map(str, arguments), python=python, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **env)
    assert done.status == 0 and " passed" in done.out, f"status {done.status}\n{done.out}\n{done.err}"
    assert "pretend driver:" not in done.err and "Exception ignored" not in done.err, done.err
    return done.out


def pretend_cards(build: Path, folder: Path, count: int = 1, release: str = "lib64") -> dict[str, str]:
    """The variables with which a process on this machine finds the pretend driver. Each card has 32 MiB."""
    (folder / "cards").write_text(str(count))
    return {
        "LD_LIBRARY_PATH": str(build / "tests/pretend" / release),
        "PRETEND_DRIVER": str(folder),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(count))),
        "BERTH_VENDOR_LIBRARIES": "off",
    }
