"""The headers and the exported names of NVIDIA's wheels, which are fetched on first use."""

from __future__ import annotations

import functools
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from support.components import CACHE
from support.vendor_check import exported

WHEELS = CACHE / "nvidia-wheels"
RUNTIMES = {11: "11.8.89", 12: "12.9.79", 13: "13.5.76"}


@functools.cache
def unpacked(name: str, release: str) -> Path:
    """Of the libraries only CUPTI is kept, which is small. Each leaves its names in LIBRARY.exports."""
    folder, major = WHEELS / f"{name}-{release}", int(release.split(".")[0])
    if folder.exists():
        return folder
    WHEELS.mkdir(parents=True, exist_ok=True)
    wanted = f"{name}{f'-cu{major}' if major < 13 and not name[-1].isdigit() else ''}=={release}"
    with tempfile.TemporaryDirectory(dir=WHEELS) as scratch:
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch, wanted], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as archive:
            for member in archive.namelist():
                if "/include/" in member or (".so." in member and "_engines_" not in member):
                    file = Path(archive.extract(member, f"{scratch}/files"))
                    if ".so." in member:
                        Path(f"{file}.exports").write_text("\n".join(exported(file)))
                        if not file.name.startswith("libcupti."):
                            file.unlink()
        shutil.move(f"{scratch}/files", folder)
    return folder


def include_folders(name: str, release: str, cuda: int = 0) -> list[Path]:
    """Its own, and then those of the CUDA that it is for."""
    runtime = RUNTIMES[cuda or int(release.split(".")[0])]
    wheels = [(name, release), ("nvidia-cuda-runtime", runtime), ("nvidia-cuda-crt", "13.0.88")]
    return [next(unpacked(*wheel).glob("nvidia/*/include")) for wheel in wheels]


def exported_by(name: str, release: str) -> set[str]:
    return {symbol for file in unpacked(name, release).rglob("*.exports") for symbol in file.read_text().split()}
