"""The site's toolkit, cuDNN and glibc, through `env create` itself."""

from __future__ import annotations

import os

import pytest

from support.filesystem import SYSTEM_LIBRARIES
from support.package_index import NODE, STORE, Account
from support.rig import WORK
from support.site import add_glibc, add_toolkit, cudnn_members, tarball

pytestmark = pytest.mark.skipif(
    not os.path.exists(f"{SYSTEM_LIBRARIES}/ld-linux-x86-64.so.2"), reason="it needs Debian's layout on x86-64"
)

TOP = "cudnn-linux-x86_64-8.9.7.29_cuda11-archive"
JOB = """
import ctypes, os, subprocess
ctypes.CDLL("libcudnn.so.8"), ctypes.CDLL("libcudart.so.11.0")
print(open("/proc/self/maps").read(), flush=True)
subprocess.run("nvcc")
"""


def test_all_three_reach_a_job_and_outlast_an_addition(account: Account) -> None:
    rig = account.rig
    rig.files.write(f"{WORK}/{TOP}.tar.xz", tarball(cudnn_members(TOP, "8.9.7"), "xz"))
    toolkit, glibc = add_toolkit(rig, "/pretend/cuda", "11.8"), add_glibc(rig, "/pretend/glibc", "2.77")
    site = ("--toolkit", toolkit, "--cudnn", f"{TOP}.tar.xz", "--private-glibc", glibc)
    assert account.env("create", "work", "cuda", *NODE, *site, "--json").expect().json["cuda"] == "11.8"
    account.env("add", "work", "gamma", "--force").expect()

    own = rig.run("realpath", f"{STORE}/work/cuda").out.strip()
    seen = rig.berth("run", "--env", "work", "--", "python", "-c", JOB).expect().out
    assert f"{own}/lib64/libcudnn.so.8.9.7" in seen and "/pretend/glibc/lib/libc.so.6" in seen
    assert seen.endswith(f"\n{own}\n"), "nvcc's top folder"


def test_a_cudnn_for_another_cuda_is_refused_before_any_work(account: Account) -> None:
    account.rig.files.write(f"{WORK}/{TOP}.tar.xz", tarball(cudnn_members(TOP, "8.9.7"), "xz"))
    toolkit = add_toolkit(account.rig, "/pretend/cuda", "12.4")
    for site in (("cuda", "--toolkit", toolkit), ("cuda==12.4",)):
        refusal = account.env("create", "work", *site, *NODE, "--cudnn", f"{TOP}.tar.xz", "--dry-run")
        assert refusal.status and "CUDA 11" in refusal.out + refusal.err, refusal
    assert not account.rig.files.path(STORE).exists()


def test_the_solver_is_told_the_private_glibc(account: Account) -> None:
    plan = ("create", "work", "torch==2.7.1", "--driver", "570.86.10", "--gpu", "A100", "--force", "--dry-run")
    refusal = account.env(*plan, "--glibc", "2.17").expect(1)
    assert "glibc 2.28" in refusal.out + refusal.err
    account.env(*plan, "--glibc", "2.17", "--private-glibc", add_glibc(account.rig, "/pretend/glibc", "2.39")).expect()
