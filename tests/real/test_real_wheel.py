"""A wheel that pip builds from the source distribution, on the oldest and newest Python."""

import shutil
import sys
from pathlib import Path

import pytest

from support.releases import check_installed, output_of

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Through the source distribution, which must then hold all that the build needs."""
    folder = tmp_path_factory.mktemp("wheel")
    output_of(sys.executable, "-m", "venv", folder / "tools")
    output_of(folder / "tools/bin/pip", "install", "build")
    output_of(folder / "tools/bin/python", "-m", "build", "--sdist", "--outdir", folder, PROJECT)
    output_of(folder / "tools/bin/pip", "wheel", "--no-cache-dir", "--wheel-dir", folder, *folder.glob("*.tar.gz"))
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_one_wheel_serves_the_oldest_and_newest_python(wheel, tmp_path, version):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    prefix = tmp_path / "python"
    channel = ["--override-channels", "--channel", "conda-forge"]
    output_of("micromamba", "create", "--yes", "--no-rc", "--prefix", prefix, *channel, f"python={version}", "pip")
    output_of(prefix / "bin/python", "-m", "pip", "install", "--no-index", wheel)
    check_installed(prefix)
