"""Which layers go to cuDNN, with a pretend one that prints its calls; and that our own kernels assemble."""

import re
import subprocess
from pathlib import Path

import pytest

from support.binaries import library
from support.components import assemble

HEADER = Path(__file__).parents[2] / "src/dynlib/cudnn.h"
JOBS = "forward images filters max max-gradient mean mean-gradient"
PARTS = {
    9: ["graph", "engines_precompiled", "engines_runtime_compiled", "heuristic", "ops", "cnn"],
    8: ["ops_infer", "ops_train", "cnn_infer", "cnn_train"],
}
SIZE = "(long h, long a, long b, long c, long d, int algorithm, long *size)"
RUN = "(long h, long a, long b, long c, long d, long e, long f, int algorithm, void *room, long size)"
BODIES = {
    r"cudnnCreate.*": '(void **made) { *made = made; printf("make\\n"); return 0; }',
    r"cudnnDestroy.*": '() { printf("destroy\\n"); return 0; }',
    r".*MathType": '(long c, int math) { printf("math %d\\n", math); return 0; }',
    r".*WorkspaceSize": SIZE + '{ *size = 512 * algorithm; printf("ask %d\\n", algorithm); return refuses("ask"); }',
    r"cudnnConvolution.*": RUN + '{ printf("run %d in %ld\\n", algorithm, room ? size : 0); return refuses("run"); }',
    r"cudnnPooling.*": '() { return refuses("run"); }',
    r".*": "() { return 0; }",
}
FUNCTIONS = """
int printf(const char *, ...), strcmp(const char *, const char *);
char *getenv(const char *);
static int refuses(const char *what) { return strcmp(getenv("REFUSE"), what) ? 0 : 3000; }
""" + "\n".join(
    f"int {name}{next(body for pattern, body in BODIES.items() if re.fullmatch(pattern, name))}"
    for name in re.findall(r"X\((cudnn\w+)", HEADER.read_text())
)


def install(folder, version=91900, cuda=12040, newest=900, mismatch=0):
    """A pretend cuDNN, and the cuBLAS that it needs."""
    major = int(str(version)[0])
    numbers = {"Version": version, "CudartVersion": cuda, "MaxDeviceVersion": newest}
    folder.mkdir(parents=True, exist_ok=True)
    for part in PARTS[major]:
        source = f"int cudnn{part.title().replace('_', '')}VersionCheck() {{ return {mismatch * (part == 'ops')}; }}"
        if part == PARTS[major][0]:
            source += "".join(f"long cudnnGet{name}() {{ return {value}; }}" for name, value in numbers.items())
        if part == PARTS[major][-1]:
            source += FUNCTIONS
        name = f"libcudnn_{part}.so.{major}"
        (folder / name).write_bytes(library(name, source=source))
    for name in (f"libcublas.so.{cuda // 1000}", f"libcublasLt.so.{cuda // 1000}"):
        (folder / name).write_bytes(library(name))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "nvidia/cudnn/lib"


@pytest.fixture
def run(build, tmp_path, folder):
    def run(words, refuse="", sm=90):
        (tmp_path / "driver/card0").mkdir(parents=True, exist_ok=True)
        (tmp_path / "driver/card0/sm").write_text(f"{sm}\n")
        variables = {
            "LD_LIBRARY_PATH": f"{build}/tests/pretend/lib64:{folder}",
            "PRETEND_DRIVER": tmp_path / "driver",
            "PRETEND_PTX": tmp_path,
            "REFUSE": refuse,
        }
        command = [build / "tests/tools/run_layers", *words.split()]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        lines = done.stdout.splitlines()
        assert lines.count("make") == lines.count("destroy")
        return [line for line in lines if line not in ("make", "destroy")]

    return run


def routes(lines):
    return [line.split(": ")[1] for line in lines if ": " in line]


@pytest.mark.parametrize("version", [91900, 8907])
def test_all_but_the_maximum_goes_to_cudnn(run, folder, version):
    install(folder, version)
    assert routes(run(JOBS)) == ["cuDNN"] * 3 + ["own kernels"] * 2 + ["cuDNN"] * 2


def test_a_shape_is_asked_about_once_and_the_algorithm_fits_the_room(run, folder):
    install(folder)
    assert [line for line in run("forward forward cramped forward images") if "math" not in line] == [
        *("ask 1", "ask 0", "run 1 in 512", "forward: cuDNN"),
        *("run 1 in 512", "forward: cuDNN"),
        *("run 0 in 0", "forward: cuDNN"),
        *("ask 1", "images: own kernels"),
    ]


def test_tensor_cores_are_for_halves_and_for_tf32_when_asked(run, folder):
    install(folder)
    lines = run("forward f16 forward bf16 forward f32 tf32 forward")
    assert [line for line in lines if "math" in line] == ["math 3", "math 1", "math 1", "math 0"]


@pytest.mark.parametrize(
    ("words", "refuse"),
    [
        ("forward images", "ask"),
        ("forward mean", "run"),
        ("skew forward mean", ""),
        ("huge-stride forward mean", ""),
        ("alone forward mean", ""),
        ("f16 filters bf16 filters", ""),
    ],
)
def test_what_it_cannot_do_goes_to_our_kernels(run, folder, words, refuse):
    install(folder)
    assert routes(run(words, refuse)) == ["own kernels"] * 2


@pytest.mark.parametrize("missing", ["libcudnn_heuristic.so.9", "libcudnn_cnn.so.9", "libcublasLt.so.11"])
def test_a_copy_that_is_not_whole_is_never_called(run, folder, missing):
    install(folder, 90100, cuda=11080)
    assert routes(run("forward")) == ["cuDNN"]
    (folder / missing).unlink()
    assert run("forward") == ["forward: own kernels"]


def test_cublas_is_found_in_a_neighbouring_wheel(run, folder):
    install(folder, 90100, cuda=11080)
    (wheel := folder.parents[1] / "cublas/lib").mkdir(parents=True)
    for file in folder.glob("libcublas*"):
        file.rename(wheel / file.name)
    assert routes(run("forward")) == ["cuDNN"]


@pytest.mark.parametrize(("copy", "sm"), [({"cuda": 14000}, 90), ({}, 70), ({}, 120), ({"mismatch": 1002}, 90)])
def test_a_copy_that_does_not_fit_is_never_called(run, folder, copy, sm):
    install(folder, **copy)
    assert run("forward", sm=sm) == ["forward: own kernels"]


@pytest.mark.parametrize(("sm", "assembler"), [(35, "ptxas-old"), (90, "ptxas-new")])
def test_our_kernels_assemble(run, tmp_path, sm, assembler):
    run(f"alone bf16 {JOBS} cramped huge-stride f64 {JOBS}", sm=sm)
    names = ["unfold", "fold", "convolve", "image_gradient", "filter_gradient", "pool", "note_maxima", "pool_gradient"]
    for name in names:
        texts = list(tmp_path.glob(f"{name}-*.ptx"))
        assert texts, name
        for text in texts:
            assemble(text, assembler, f"sm_{sm}", "-O0")
