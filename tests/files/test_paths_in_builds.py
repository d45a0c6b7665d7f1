"""The checkout's own path, and the prefix of `make install`. tests/real builds all of it in an odd folder."""

import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", [*'"#[]\\;', "a\nb", "a:b", "$(a)"])
def test_a_checkout_where_cmake_cannot_build_is_refused(tmp_path, name):
    shutil.copytree(PROJECT / "scripts", tmp_path / name / "scripts")
    done = subprocess.run(["scripts/build", "build"], cwd=tmp_path / name, capture_output=True, text=True)
    assert done.returncode == 1 and f"CMake cannot build in {tmp_path / name}: move it" in done.stderr


def install(build, prefix):
    command = ["make", "-s", "--old-file=all", "install", f"BUILD={build}", f"PREFIX={prefix}"]
    return subprocess.run(command, cwd=PROJECT, env={"PATH": "/usr/local/bin:/usr/bin:/bin"}, capture_output=True)


def test_a_prefix(build, tmp_path, name):
    refused = install(build, tmp_path / "a\\b")
    assert refused.returncode and b"a backslash in PREFIX" in refused.stderr and not list(tmp_path.iterdir())
    prefix = tmp_path / name.replace("\\", "")
    assert install(build, prefix).returncode == 0
    assert subprocess.check_output([prefix / "bin/berth", "--version"]).startswith(b"berth ")
    assert (prefix / "lib/libberth.so.0").exists()
