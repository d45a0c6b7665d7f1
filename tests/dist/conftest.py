"""What `make dist` left in dist/, unpacked. BERTH_TEST_BUILD names the folder that it was built in."""

import zipfile

import pytest

from support.releases import PROJECT, only, output_of, unpack_tarball


@pytest.fixture(scope="session")
def dist():
    return PROJECT / "dist"


@pytest.fixture(scope="session")
def prefix(dist, tmp_path_factory):
    """The tarball, in a folder with a space in its name."""
    return unpack_tarball(dist, tmp_path_factory.mktemp("the tarball"))


@pytest.fixture(scope="session")
def debian_files(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    output_of("dpkg-deb", "--extract", only(dist, "*.deb"), folder)
    return folder / "usr"


@pytest.fixture(scope="session")
def wheel_files(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with zipfile.ZipFile(only(dist, "*.whl")) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture(scope="session")
def sysroot(build):
    """A real glibc 2.17."""
    return only((build / "toolchain").resolve(), "*-conda-linux-gnu/sysroot")
