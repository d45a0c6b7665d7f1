"""`make` and `make install` in a checkout whose path has all that CMake can bear."""

import shutil
import subprocess
from pathlib import Path

from support.odd_paths import PRINTABLE

PROJECT = Path(__file__).parents[2]


def test_all_is_built_and_installed(tmp_path):
    checkout = tmp_path / (PRINTABLE.replace("$(", "(").translate(dict.fromkeys(b'"#[]\\')) + "\udce9")
    shutil.copytree(PROJECT, checkout, ignore=shutil.ignore_patterns(".git", "build-*"))
    shutil.rmtree(checkout / "build", ignore_errors=True)
    make = ["make", "install", "CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=None", f"PREFIX={checkout}/prefix"]
    subprocess.run(make, cwd=checkout, env={"PATH": "/usr/local/bin:/usr/bin:/bin"}, check=True)
    subprocess.run([checkout / "prefix/bin/berth", "--version"], check=True)
    added = subprocess.check_output([checkout / "build/examples/vector_add"], env={"BERTH_BACKEND": "cpu"})
    assert b"0 of the sums are wrong" in added
