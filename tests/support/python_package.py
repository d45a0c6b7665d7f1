"""The Python package as a build folder holds it (the target python_package), here and on a pretend machine."""

from __future__ import annotations

import compileall
import subprocess
from functools import cache
from pathlib import Path

from support.rig import Rig

PACKAGES = "/pretend/packages"


@cache
def sanitizer_variables(build: Path) -> dict[str, str]:
    """What a Python needs in order to load this build's libberth. The command alone needs none of it."""
    if "BERTH_SANITIZE:BOOL=ON" not in (build / "CMakeCache.txt").read_text():
        return {}
    needed = subprocess.run(["ldd", build / "lib/libberth.so"], capture_output=True, text=True, check=True).stdout
    runtime = next(line.split()[2] for line in needed.splitlines() if "libasan" in line)
    # The interpreter does not free all that it has when it exits.
    return {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "exitcode=86:detect_leaks=0"}


def package_variables(build: Path) -> dict[str, str]:
    """With these, any Python on this machine can import berth and use its tensors."""
    return {"PYTHONPATH": str(build / "python"), "PYTHONDONTWRITEBYTECODE": "1", **sanitizer_variables(build)}


@cache
def _files_of(build: Path) -> list[Path]:
    """With the bytecode, which each test would otherwise compile again."""
    compileall.compile_dir(build / "python", quiet=1)
    files = (build / "python").rglob("*")
    return [file for file in files if file.is_file() and (file.parent.name != "__pycache__" or file.suffix == ".pyc")]


def install_package(rig: Rig, build: Path) -> None:
    """Lets every user's Python on a pretend machine import berth. Tensors need sanitizer_variables too."""
    rig.files.make_folder(PACKAGES)
    for file in _files_of(build):
        rig.files.copy(file, f"{PACKAGES}/{file.relative_to(build / 'python')}")
    rig.env["PYTHONPATH"] = PACKAGES
