"""A release on a real card. BERTH_TEST_DIST names the folder that `make dist` left, on this machine or another."""

import os
import shutil
from pathlib import Path

import pytest

from support.releases import (
    PROJECT,
    SUMS_ARE_RIGHT,
    build_with_cmake,
    build_with_pkg_config,
    check_installed,
    git_url,
    only,
    outcome_of,
    output_of,
    pip,
    run_verify,
    unpack_tarball,
)

ON_THE_CARD = {"BERTH_BACKEND": "gpu", "CUDA_CACHE_DISABLE": "1"}


@pytest.fixture(scope="module")
def dist():
    folder = Path(os.environ.get("BERTH_TEST_DIST", PROJECT / "dist")).resolve()
    if not (folder / "SHA256SUMS").exists():
        pytest.skip(f"{folder} holds no release: run make dist, or set BERTH_TEST_DIST")
    return folder


@pytest.fixture(scope="module")
def prefix(dist, tmp_path_factory):
    return unpack_tarball(dist, tmp_path_factory.mktemp("tarball"))


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")


def verifies(prefix):
    outcome = run_verify(prefix, **ON_THE_CARD)
    print(outcome)
    return "The GPU computes correctly" in outcome.out


def test_the_tarball(prefix):
    assert verifies(prefix)


def test_a_c_program_builds_against_the_tarball(prefix, tmp_path):
    require("cc", "pkg-config", "cmake")
    for built in (build_with_pkg_config(prefix, tmp_path), *build_with_cmake(prefix, tmp_path)):
        assert SUMS_ARE_RIGHT in output_of(built, **ON_THE_CARD)


def test_the_wheel(dist, tmp_path):
    pip(tmp_path, "install", "--no-index", only(dist, "*.whl")).expect()
    assert verifies(tmp_path)
    code = "import berth; print(float(berth.full((2, 3), 2.0).sum()))"
    assert output_of(tmp_path / "bin/python", "-c", code, **ON_THE_CARD) == "12.0"


def test_pip_builds_it_from_a_git_url(tmp_path):
    """docs/testing.md says what to bring to a machine without the network and the development files."""
    require("git", "cc", "pkg-config")
    if outcome_of("pkg-config", "--exists", "jansson", "inih", "minizip", "zlib", "libarchive", "liblzma").status:
        pytest.skip("the libraries that berth links in are missing")
    pip(tmp_path / "venv", "install", "--no-cache-dir", git_url(tmp_path / "repository")).expect()
    assert verifies(tmp_path / "venv")
    check_installed(tmp_path / "venv")
