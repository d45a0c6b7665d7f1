"""What a reader of the walk-throughs has at hand: berth's release."""

import gzip
import importlib.util
import re
import shutil
import subprocess

import pytest

from support.components import lack
from support.package_index import wheel
from support.pages import PROJECT


@pytest.fixture(scope="session")
def release(berth_path):
    version = subprocess.run([berth_path, "--version"], capture_output=True, text=True, check=True).stdout
    return re.fullmatch(r"berth (\S+)\n", version)[1]


@pytest.fixture(scope="session")
def tarball(build, release, tmp_path_factory):
    """Laid out as that of `make dist`, from the build under test."""
    folder = tmp_path_factory.mktemp("tarball")
    top = folder / f"berth-{release}"
    subprocess.run(["cmake", "--install", build, "--prefix", top], capture_output=True, check=True)
    packed = subprocess.run([PROJECT / "scripts/pack-tarball", top], capture_output=True, check=True).stdout
    (folder / f"{top.name}.tar.gz").write_bytes(gzip.compress(packed, compresslevel=0))
    shutil.rmtree(top)
    return folder / f"{top.name}.tar.gz"


@pytest.fixture(scope="session")
def berth_wheel(build, berth_path, release, tmp_path_factory):
    if not importlib.util.find_spec("ipykernel") or not importlib.util.find_spec("pip"):
        lack("ipykernel or pip is not installed: run scripts/setup test")
    package = build / "python"
    files = {str(file.relative_to(package)): file.read_bytes() for file in package.glob("berth/**/*") if file.is_file()}
    files[f"berth_gpu-{release}.data/scripts/berth"] = berth_path.read_bytes()
    packed = tmp_path_factory.mktemp("wheel") / f"berth_gpu-{release}-py3-none-any.whl"
    packed.write_bytes(wheel("berth-gpu", release, files=files))
    return packed
