"""Each way to install, outside the checkout, and then the main job on the CPU."""

import os
import shutil

import pytest

from support.releases import (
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
)

ON_THE_CPU = {"BERTH_BACKEND": "cpu"}


def verifies(prefix):
    return "The CPU computes correctly" in run_verify(prefix, **ON_THE_CPU).out


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return git_url(tmp_path_factory.mktemp("repository"))


def test_the_tarball(prefix):
    assert verifies(prefix)


def test_a_c_program_builds_against_the_tarball(prefix, tmp_path):
    for built in (build_with_pkg_config(prefix, tmp_path), *build_with_cmake(prefix, tmp_path)):
        assert SUMS_ARE_RIGHT in output_of(built, **ON_THE_CPU)


def test_the_wheel_installs_and_leaves_nothing_behind(dist, tmp_path):
    pip(tmp_path, "install", "--no-index", only(dist, "*.whl")).expect()
    assert verifies(tmp_path)
    check_installed(tmp_path)
    pip(tmp_path, "uninstall", "--yes", "berth-gpu").expect()
    assert not list(tmp_path.rglob("*berth*"))


def test_pip_builds_it_from_a_git_url(url, tmp_path):
    """With this machine's compiler. Not optimising takes a third of the time, and tests/real does optimise."""
    quick = {"SKBUILD_CMAKE_BUILD_TYPE": "Debug", "SKBUILD_CMAKE_DEFINE": "CMAKE_C_FLAGS_DEBUG=-O0"}
    pip(tmp_path, "install", "--no-cache-dir", url, **quick).expect()
    assert verifies(tmp_path)
    check_installed(tmp_path)


def test_a_build_that_lacks_a_library_names_the_packages(pytestconfig, tmp_path):
    """pip shows these lines, having gone straight to CMake."""
    done = outcome_of("cmake", "-S", pytestconfig.rootpath, "-B", tmp_path, PKG_CONFIG_LIBDIR=str(tmp_path))
    said = " ".join(done.expect(1).err.split())
    assert "cannot be built without the development files of" in said
    assert "apt-get install libjansson-dev libinih-dev" in said and "dnf install jansson-devel" in said


def test_dpkg_installs_and_removes_it(dist, tmp_path):
    """In a root of its own, whose database has just the oldest glibc."""
    root = tmp_path / "root"
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    (root / "lib").symlink_to("usr/lib")
    libc = "Package: libc6\nStatus: install ok installed\nMaintainer: none\nDescription: glibc\n"
    libc += f"Architecture: {output_of('dpkg', '--print-architecture')}\nVersion: 2.17-1\n"
    (root / "var/lib/dpkg/status").write_text(libc)
    dpkg = (shutil.which("dpkg"), f"--root={root}", f"--log={tmp_path}/log", "--force-not-root")
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    output_of(*dpkg, "--install", only(dist, "*.deb"), **path)
    assert "install ok installed" in output_of(*dpkg, "--status", "berth")
    assert verifies(root / "usr")
    # With / on its search path, CMake finds the package through the link /lib.
    assert SUMS_ARE_RIGHT in output_of(build_with_cmake(root, tmp_path)[0], **ON_THE_CPU)
    assert "rpath" not in (root / "usr/lib/pkgconfig/berth.pc").read_text()
    output_of(*dpkg, "--purge", "berth", **path)
    assert not list(root.rglob("*berth*"))
