"""A toolkit of links, and a cuDNN archive laid over it."""

from __future__ import annotations

import os
import random
from pathlib import Path
from typing import Literal

import pytest

from support.binaries import as_foreign, library
from support.outcome import Outcome
from support.rig import WORK, Rig
from support.site import TARGET, Members, add_toolkit, cudnn_members, site_step, tarball

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the archives are named for x86-64")

SITE = "/pretend/apps/cuda 11.8"
OWN = f"{WORK}/cuda"
OLD = "cudnn-11.2-linux-x64-v8.1.1.33.tgz"
NEW_TOP = "cudnn-linux-x86_64-8.9.7.29_cuda11-archive"
NEW = f"{NEW_TOP}.tar.xz"
# Enough that the damage lies beyond what is read to learn the archive's name.
BULK = {"cuda/lib64/libcudnn_static.a": random.Random(1).randbytes(600_000)}


def snapshot(folder: Path) -> dict[str, bytes | str | None]:
    return {
        str(path): os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


@pytest.fixture
def linked(rig: Rig) -> Rig:
    add_toolkit(rig, SITE, "11.8", cudnn="7.6.5")
    site_step(rig, "toolkit", SITE, OWN).expect()
    return rig


def lay(rig: Rig, name: str, content: bytes, cuda: str = "11.8") -> Outcome:
    rig.files.write(f"/pretend/downloads/{name}", content)
    return site_step(rig, "cudnn", f"/pretend/downloads/{name}", OWN, cuda)


def refused(rig: Rig, name: str, content: bytes, cuda: str = "11.8") -> str:
    """The message, once it is sure that nothing has changed."""
    before = snapshot(rig.files.path(WORK)), snapshot(rig.files.path(SITE))
    message = lay(rig, name, content, cuda).expect(1).err
    assert (snapshot(rig.files.path(WORK)), snapshot(rig.files.path(SITE))) == before
    return message


def test_the_toolkit_is_links_alone_and_nvcc_takes_it_for_its_own(linked: Rig) -> None:
    assert not [content for content in snapshot(linked.files.path(OWN)).values() if isinstance(content, bytes)]
    assert linked.run(f"{OWN}/bin/nvcc").out == f"{OWN}\n"
    routes = ("lib64/libcudart.so", "lib/libcudart.so", f"{TARGET}/lib/libcudart.so", f"{TARGET}/include/cuda.h")
    linked.run("cat", *(f"{OWN}/{name}" for name in (*routes, "nvvm/libdevice/libdevice.10.bc"))).expect()


def test_the_links_outlast_the_sites_change_of_default(rig: Rig) -> None:
    add_toolkit(rig, "/pretend/apps/11.8", "11.8")
    rig.files.link("/pretend/apps/default", "11.8")
    site_step(rig, "toolkit", "/pretend/apps/default", OWN).expect()
    assert os.readlink(rig.files.path(f"{OWN}/bin/nvcc")) == "/pretend/apps/11.8/bin/nvcc"


def test_the_hpc_sdk_brings_its_math_libraries(rig: Rig) -> None:
    add_toolkit(rig, "/pretend/sdk/cuda/12.3", "12.3")
    rig.files.write("/pretend/sdk/math_libs/12.3/lib64/libcublas.so.12", "cuBLAS")
    site_step(rig, "toolkit", "/pretend/sdk/cuda/12.3", OWN).expect()
    assert rig.run("cat", f"{OWN}/lib64/libcublas.so.12").out == "cuBLAS"


def test_what_is_no_toolkit_is_refused_with_the_reason(rig: Rig) -> None:
    add_toolkit(rig, SITE, "11.8")
    add_toolkit(rig, "/pretend/power", "12.4")
    rig.files.write(f"/pretend/power/{TARGET}/lib/libcudart.so.12", as_foreign(library("libcudart.so.12")))
    for folder, reason in {
        "/nowhere": "No such file",
        f"{SITE}/bin/nvcc": f"did you mean {SITE}?",
        "/pretend/apps": f"did you mean {SITE}?",
        "/usr": "much besides CUDA",
        "/pretend/power": "another processor",
    }.items():
        assert reason in site_step(rig, "toolkit", folder, OWN).expect(1).err
    assert not rig.files.path(OWN).exists()


@pytest.mark.parametrize(
    ("name", "top", "version"), [(OLD, "cuda", "8.1.1"), (NEW, NEW_TOP, "8.9.7"), ("renamed", NEW_TOP, "8.9.7")]
)
def test_an_archive_replaces_the_sites_cudnn_and_never_writes_there(
    linked: Rig, name: str, top: str, version: str
) -> None:
    before = snapshot(linked.files.path(SITE))
    lay(linked, name, tarball(cudnn_members(top, version), "gz" if top == "cuda" else "xz")).expect()

    assert snapshot(linked.files.path(SITE)) == before
    assert os.listdir(linked.files.path(WORK)) == ["cuda"]
    found = linked.run("sh", "-c", f"cd {OWN}/{TARGET}/lib && ls -L libcudnn*").expect().out.split()
    assert found == ["libcudnn.so", "libcudnn.so.8", f"libcudnn.so.{version}"]
    assert linked.doctor(env={"CUDA_HOME": OWN}).json["toolkits"][0]["cudnn"] == version


def test_an_archive_needs_no_toolkit(rig: Rig) -> None:
    lay(rig, "cudnn-7.5-linux-x64-v5.1.tgz", tarball(cudnn_members("cuda", "5.1.10")), "7.5").expect()
    assert rig.files.path(f"{OWN}/lib64/libcudnn.so.5").is_file()


def test_an_archive_for_something_else_is_refused(linked: Rig) -> None:
    old = tarball(cudnn_members("cuda", "8.0.5"))
    for name, reason in {
        "cudnn-10.2-linux-x64-v8.0.5.39.tgz": "for CUDA 10.2, and the environment has CUDA 11.8",
        "cudnn-11.1-linux-x64-v8.0.5.39.tgz": "for CUDA 11.1,",
        "cudnn-linux-x86_64-9.1.0.70_cuda12-archive.tar.xz": "cuDNN 9.1.0 for CUDA 12,",
        "cudnn-linux-sbsa-8.9.7.29_cuda11-archive.tar.xz": "is for sbsa",
        "cudnn-11.3-linux-ppc64le-v8.2.1.32.tgz": "is for ppc64le",
        "cudnn-windows-x86_64-8.9.7.29_cuda11-archive.zip": "is for windows",
        "libcudnn8_8.9.7.29-1+cuda11.8_amd64.deb": "a system's package",
        "cudnn.tgz": "cannot tell which CUDA",
        "cudnn-linux-x86_64-9.1.0.70_cuda11-archive.tar.xz": "holds cuDNN 8.0.5",
    }.items():
        assert reason in refused(linked, name, old)
    misnamed = tarball(cudnn_members(NEW_TOP.replace("cuda11", "cuda12"), "8.9.7"), "xz")
    assert "for CUDA 12," in refused(linked, NEW, misnamed)
    foreign = {**cudnn_members("cuda", "8.1.1"), "cuda/lib64/libcudnn.so.8.1.1": as_foreign(library("libcudnn.so.8"))}
    assert "built for ppc64" in refused(linked, OLD, tarball(foreign))


@pytest.mark.parametrize("packing", ["gz", "xz"])
def test_a_damaged_archive_leaves_nothing(linked: Rig, packing: Literal["gz", "xz"]) -> None:
    whole = tarball({**cudnn_members("cuda", "8.1.1"), **BULK}, packing)
    for place in (len(whole) // 2, len(whole) - 6):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        assert "damaged" in refused(linked, OLD, flipped)
        assert "damaged" in refused(linked, OLD, whole[:place])


def test_what_is_no_whole_cudnn_is_refused(linked: Rig) -> None:
    assert "not a .tgz or .tar.xz" in refused(linked, OLD, b"<html>Log in</html>\n" * 100)
    assert "is not cuDNN" in refused(linked, OLD, tarball({"cuda/README": b""}))
    members = cudnn_members("cuda", "8.1.1")
    del members["cuda/lib64/libcudnn.so.8.1.1"]
    assert "is not whole" in refused(linked, OLD, tarball(members))


def test_an_archive_cannot_write_outside_its_folder(linked: Rig) -> None:
    sound = cudnn_members("cuda", "8.1.1")
    escapes: list[Members] = [
        {"../libcudnn_x.so": b"x"},
        {"cuda/lib64/../../../libcudnn_x.so": b"x"},
        {f"{WORK}/libcudnn_x.so": b"x"},
        {"cuda/lib64/libcudnn_x.so": f"{SITE}/bin/nvcc", "cuda/lib/libcudnn_x.so": b"x"},
    ]
    for escape in escapes:
        assert "leads outside" in refused(linked, OLD, tarball({**sound, **escape}))

    before = snapshot(linked.files.path(SITE))
    lay(linked, OLD, tarball({**sound, "cuda/way": SITE, "cuda/way/libcudnn_x.so": b"x"})).expect()
    assert snapshot(linked.files.path(SITE)) == before
