"""Where the runtime looks for the libraries that it can do without, and which cuBLAS it takes."""

import subprocess

import pytest

from support.binaries import library

NAME = "libsought.so.1"
SITE = "lib/python3.12/site-packages"
F16, F32, F64 = "5", "7", "8"

CUBLAS = r"""
#include <stdio.h>
int cublasGetProperty(int property, int *value) { *value = MINOR; return property != 1; }
int cublasCreate_v2(void **handle) { *handle = handle; return CREATE || puts("start " LABEL) < 0; }
int cublasDestroy_v2(void *handle) { return puts("stop " LABEL) < 0; }
int cublasSetStream_v2(void *handle, void *stream) { return 0; }
int cublasSetMathMode(void *handle, int mode) { return mode != 16; }
int cublasGemmStridedBatchedEx(void *handle, int ta, int tb, int m, int n, int k, void *one, char *a, int a_type,
                               int lda, long sa, char *b, int b_type, int ldb, long sb, void *zero, char *c, int c_type,
                               int ldc, long sc, int batches, int compute, int algorithm)
{
    printf("%c%c %d %d %d at %ld %ld by %d %d %d: ", "NT"[ta], "NT"[tb], m, n, k, a - b, c - b, lda, ldb, ldc);
    printf("%d %d %d %d\n", a_type, b_type, c_type, compute);
    return GEMM;
}
"""


def place(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def cublas(folder, major, *, minor=9, create=0, gemm=0):
    """It says when it starts and stops, by its folder's name."""
    values = {"LABEL": f'"{folder.name}"', "MINOR": minor, "CREATE": create, "GEMM": gemm}
    source = "".join(f"#define {name} {value}\n" for name, value in values.items()) + CUBLAS
    return place(folder / f"libcublas.so.{major}", library(f"libcublas.so.{major}", source=source))


@pytest.fixture
def try_library(build, tmp_path):
    def run(*arguments, **variables):
        command = [build / "tests/tools/try_library", *arguments]
        variables = {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.splitlines()

    return run


def test_places_are_searched_in_order(try_library, tmp_path):
    folders = [
        f"venv [1]/{SITE}/nvidia/cu13/lib",
        f"venv [1]/{SITE}/torch/lib",
        "conda/lib",
        f"linked/{SITE}/nvidia/cublas/lib",
        "python/local/lib/python3.11/dist-packages/nvidia/cudnn/lib",
        f"user/{SITE}/nvidia/cublas/lib",
        f"home/.local/{SITE}/torch/lib",
        "cuda-home/lib64",
        "cuda-path/targets/sbsa-linux/lib",
        "toolkit/lib64",
    ]
    copies = [str(place(tmp_path / folder / NAME)) for folder in folders]
    place(tmp_path / "toolkit/bin/nvcc")
    (tmp_path / "linked/bin").mkdir()
    (tmp_path / "linked/bin/python3").symlink_to(place(tmp_path / "python/bin/python3.11"))
    variables = {
        "VIRTUAL_ENV": "venv [1]",
        "CONDA_PREFIX": "conda",
        "PYTHONUSERBASE": "user",
        "HOME": "home",
        "CUDA_HOME": "cuda-home",
        "CUDA_PATH": "cuda-path",
    }
    path = f"{tmp_path}/toolkit/bin::{tmp_path}/linked/bin/"
    ways = try_library("ways", NAME, PATH=path, **{name: tmp_path / folder for name, folder in variables.items()})
    assert ways == [NAME, *copies]


def test_a_file_is_offered_once(try_library, tmp_path):
    copy = place(tmp_path / "cuda/targets/x86_64-linux/lib" / NAME)
    (tmp_path / "cuda/lib64").symlink_to(copy.parent)
    ways = try_library("ways", NAME, CUDA_HOME=tmp_path / "cuda", CUDA_PATH=tmp_path / "cuda")
    assert ways == [NAME, f"{tmp_path}/cuda/lib64/{NAME}"]


def test_relative_and_overlong_places_are_passed_over(try_library, tmp_path):
    place(tmp_path / "cuda/lib64" / NAME)
    place(tmp_path / "cuda/bin/nvcc")
    long = "/*" * 6000
    assert try_library("ways", NAME, CUDA_HOME="cuda", PATH=f"cuda/bin:{long}", CUDA_PATH=long, HOME="") == [NAME]


def test_a_library_gets_its_companions_from_beside_it(try_library, tmp_path):
    place(tmp_path / "broken/lib" / NAME, b"not a library")
    copy = place(tmp_path / "cuda/lib" / NAME, library(NAME, needs=["libpart_a.so.1"]))
    place(tmp_path / "cuda/lib/libpart_a.so.1", library("libpart_a.so.1", needs=["libpart_b.so.1"]))
    place(tmp_path / "cuda/lib/libpart_b.so.1", library("libpart_b.so.1"))
    place(tmp_path / "cuda/lib/libpart_c.so.1", b"not a library")
    variables = {"CUDA_HOME": tmp_path / "broken", "CUDA_PATH": tmp_path / "cuda"}
    assert try_library("open", NAME, "libpart_*.so.1", **variables) == [str(copy)]
    assert try_library("open", NAME, "libother.so", **variables) == []


@pytest.mark.parametrize(
    ("driver", "sm", "taken"),
    [(13000, 90, "13"), (13000, 70, "12"), (12040, 90, "12"), (11080, 80, "11"), (12040, 35, "11"), (10020, 70, None)],
)
def test_cublas_fits_the_driver_and_the_card(try_library, tmp_path, driver, sm, taken):
    path = ":".join(str(cublas(tmp_path / str(major), major).parent) for major in (11, 12, 13))
    said = try_library("cublas", str(driver), str(sm), LD_LIBRARY_PATH=path)
    assert said == ([f"start {taken}", f"stop {taken}"] if taken else [])


def test_a_loaded_cublas_comes_before_a_newer_one(try_library, tmp_path):
    variables = {"LD_PRELOAD": cublas(tmp_path / "old", 12), "LD_LIBRARY_PATH": cublas(tmp_path / "new", 13).parent}
    said = try_library("cublas", "13000", "90", ASAN_OPTIONS="verify_asan_link_order=0", **variables)
    assert said == ["start old", "stop old"]


@pytest.mark.parametrize("fault", [{"create": 1}, {"minor": 4}])
def test_a_cublas_that_cannot_serve_is_passed_over(try_library, tmp_path, fault):
    cublas(tmp_path / "cuda/lib", 12)
    first = cublas(tmp_path / "first", 12, **fault).parent
    said = try_library("cublas", "12080", "120", LD_LIBRARY_PATH=first, CUDA_HOME=tmp_path / "cuda")
    assert said == ["start lib", "stop lib"]


@pytest.mark.parametrize(
    ("kind", "flags", "types"),
    [
        (F32, "", "0 0 0 69"),
        (F32, "tf32", "0 0 0 77"),
        (F16, "tf32", "2 2 2 68"),
        (F16, "wide", "2 2 0 68"),
        (F64, "", "1 1 1 70"),
    ],
)
def test_cublas_is_started_once_and_asked_for_the_transpose(try_library, build, tmp_path, kind, flags, types):
    path = f"{cublas(tmp_path / 'lib', 13).parent}:{build}/tests/pretend/lib64"
    call = f"NT 4 2 3 at 1024 2048 by 6 5 7: {types}"
    said = try_library("product", kind, f"libraries {flags}", LD_LIBRARY_PATH=path)
    assert said == ["start lib", call, call, "cuBLAS", "stop lib"]


def test_our_kernels_take_what_cublas_refuses_or_is_not_wanted_for(try_library, build, tmp_path):
    path = f"{cublas(tmp_path / 'lib', 13, gemm=15).parent}:{build}/tests/pretend/lib64"
    assert try_library("product", F32, "libraries", LD_LIBRARY_PATH=path)[-2:] == ["own kernel", "stop lib"]
    assert try_library("product", F32, "", LD_LIBRARY_PATH=path) == ["own kernel"]
