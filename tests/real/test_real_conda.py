"""Real environments from conda-forge, and under its glibc, as a user other than root, for a machine with driver 535."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import pytest

from support.real_user import User

NODE = ("--driver", "535.104.05", "--gpu", "A100")
KERNEL = """
#include <cstdio>
#include <cublas_v2.h>
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }
int main(int count, char **) {
    int major = 0;
    if (count > 1) twice<<<1, 1>>>(nullptr);
    cublasGetProperty(MAJOR_VERSION, &major);
    printf("nvcc %d.%d, cuBLAS %d\\n", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, major);
}
"""
LIBC = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'), flush=True); os.system('getconf GNU_LIBC_VERSION')"


@pytest.fixture
def conda_user(user: User) -> User:
    shutil.copy(shutil.which("micromamba") or pytest.skip("micromamba is not installed"), user.home / "bin")
    return user


def create(user: User, *arguments: str) -> Any:
    made = user.berth("env", "create", "work", *arguments, *NODE, "--json").expect().json
    assert made["doctor"]["ok"] and user.berth("doctor", "--env", "work", *NODE, "--json").expect().json["ok"]
    return made


def run(user: User, *command: str) -> str:
    return user.berth("run", "--env", "work", "--", *command).expect().out.strip()


def assert_compiles(user: User, cuda: str) -> None:
    (user.home / "kernel.cu").write_text(KERNEL)
    assert run(user, "sh", "-c", "command -v nvcc").startswith(str(user.home))
    run(user, "nvcc", "-arch=sm_80", "kernel.cu", "-lcublas", "-o", "kernel")
    assert run(user, "./kernel") == f"nvcc {cuda}, cuBLAS {cuda.partition('.')[0]}"


def test_cuda_compiles_a_kernel_with_its_own_nvcc(conda_user: User) -> None:
    made = create(conda_user, "cuda", "--installer", "micromamba")
    assert made["cuda"] == "12.2"
    assert_compiles(conda_user, made["cuda"])
    conda_user.berth("doctor", "--env", "work", *NODE, "./kernel").expect()


@pytest.mark.parametrize(
    ("package", "installer", "built_for_cuda"),
    [
        ("tensorflow", "micromamba", "tensorflow.test.is_built_with_cuda()"),
        ("tensorflow", "uv", "tensorflow.test.is_built_with_cuda()"),
        ("cupy", "micromamba", "cupy.cuda.nvrtc.getVersion()[0] > 0"),
        ("torch", "micromamba", "torch.backends.cuda.is_built()"),
    ],
)
def test_a_framework(conda_user: User, package: str, installer: str, built_for_cuda: str) -> None:
    made = create(conda_user, package, "--installer", installer)
    answer = conda_user.python("work", f"import {package}; print({package}.__version__, {built_for_cuda})")
    assert answer == f"{made['packages'][0]['version']} True"


def test_the_sites_own_toolkit_compiles_through_links(user: User) -> None:
    if not Path("/usr/local/cuda/bin/nvcc").exists():
        pytest.skip("there is no toolkit in /usr/local/cuda")
    node = ("--driver", "595.45.04", "--gpu", "A100")
    made = user.berth("env", "create", "work", "cuda", "--toolkit", "/usr/local/cuda", *node, "--json").expect()
    assert_compiles(user, made.json["cuda"])


@pytest.mark.parametrize(("version", "installer"), [("2.39", "uv"), ("2.28", "micromamba")])
def test_under_another_glibc(conda_user: User, version: str, installer: str) -> None:
    fetch = ("micromamba", "create", "--yes", "--no-deps", "--prefix", "./glibc", "--channel", "conda-forge")
    conda_user.berth("run", "--", *fetch, f"sysroot_linux-64={version}").expect()
    create(conda_user, "cupy", "--installer", installer, "--glibc", "2.17", "--private-glibc", "glibc")
    own, shells = conda_user.python("work", f"import cupy; cupy.cuda.nvrtc.getVersion(); {LIBC}").splitlines()
    assert own == f"glibc {version}" and shells == run(conda_user, "getconf", "GNU_LIBC_VERSION") != own
