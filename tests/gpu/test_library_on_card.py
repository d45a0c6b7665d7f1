"""libberth on a real card: the harness, the tests of its public calls, and the examples."""

import os
import re
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
FASHION = Path(os.environ.get("BERTH_TEST_DATA", "/usr/share/datasets/fashion-mnist"))
WITH_AND_WITHOUT = pytest.mark.parametrize("libraries", ["always", "off"])


@pytest.fixture
def start(host, build):
    def run(*command, **settings):
        program = command[0] if os.path.isabs(command[0]) else build / command[0]
        if not Path(program).exists():
            pytest.skip(f"{program} is not built: run `make with-tests`")
        # Unlike the driver's faults, these tests gain from its cache of compiled PTX.
        done = host.changed(BERTH_BACKEND="gpu", CUDA_CACHE_DISABLE="0", **settings).run(program, *command[1:])
        print(done.out)
        return done.expect()

    return run


@WITH_AND_WITHOUT
def test_the_harness(start, libraries):
    families = ["matmul", "convolution", "pooling"] if libraries == "off" else []
    out = start("tests/harness/harness", *families, BERTH_VENDOR_LIBRARIES=libraries).out
    assert "own kernel" in out
    if libraries == "always" and not ("cuBLAS" in out and "cuDNN" in out):
        pytest.skip("it passed, but cuBLAS or cuDNN was not found")
    assert libraries == "always" or not ("cuBLAS" in out or "cuDNN" in out)


@WITH_AND_WITHOUT
def test_the_harness_past_two_billion_elements(start, card, libraries):
    if card["memory"] < 32 << 30:
        pytest.skip("the card has less than 32 GiB")
    families = ["matmul", "convolution", "pooling"] if libraries == "off" else []
    start("tests/harness/harness", "--huge", *families, BERTH_VENDOR_LIBRARIES=libraries)


def test_the_harness_under_compute_sanitizer(start, build):
    sanitizer = shutil.which("compute-sanitizer")
    if not sanitizer:
        pytest.skip("compute-sanitizer is not on PATH")
    # With no cache, each tensor is an allocation of its own, whose ends the sanitizer knows.
    options = ["--error-exitcode", "9", "--target-processes", "all", "--report-api-errors", "no"]
    command = [sanitizer, *options, build / "tests/harness/harness", "--quick", "--jobs", "8"]
    assert "ERROR SUMMARY: 0 errors" in start(*command, BERTH_DEVICE_CACHE="0", BERTH_VENDOR_LIBRARIES="off").out


@pytest.mark.parametrize(
    "name",
    [
        *(f"library_{part}" for part in ("batches", "handles", "frameworks", "fusion", "memory", "pool")),
        "heap_contents",
        "gpu_fused",
    ],
)
def test_the_public_calls(start, name):
    assert "PASSED" in str(start(f"tests/unit/test_{name}"))


def test_the_users_own_kernels(start, toolkit, card, tmp_path):
    files = [HERE / "add_scaled.cu"]
    for kind in ("ptx", "cubin", "fatbin"):
        files.append(tmp_path / f"add_scaled.{kind}")
        start(str(toolkit / "bin/nvcc"), f"-{kind}", "-arch=native", "-o", files[-1], files[0])
    done = start("tests/unit/test_library_kernels", BERTH_TEST_KERNELS="\n".join(map(str, files)))
    for name in ("source_is_compiled_for_the_card", "files_of_each_kind_load", "a_kernels_own_limits_count"):
        assert f"OK ] {name}" in done.out


@pytest.mark.parametrize(
    ("name", "words"), [("vector_add", "0 of the sums"), ("matmul", "[49 64]"), ("nbody", "drift")]
)
def test_an_example(start, name, words):
    out = start(f"examples/{name}").out
    assert "on gpu:0" in out and words in out


@pytest.mark.parametrize(
    ("model", "settings", "least"),
    [
        ("mlp", {}, 0.87),
        ("mlp", {"BERTH_PRECISION": "half"}, 0.87),
        ("mlp", {"BERTH_CONTEXTS": "2"}, 0.87),
        ("cnn", {}, 0.90),
        ("cnn", {"BERTH_PRECISION": "half"}, 0.90),
        ("cnn", {"BERTH_VENDOR_LIBRARIES": "off"}, 0.90),
        ("cnn", {"BERTH_VENDOR_LIBRARIES": "off", "BERTH_PRECISION": "half"}, 0.90),
    ],
)
def test_train(start, model, settings, least):
    if not FASHION.exists():
        pytest.skip("Fashion-MNIST is not installed, and BERTH_TEST_DATA does not name it")
    out = start("examples/train", "--data", FASHION, "--model", model, **settings).out
    assert float(re.search(r"test accuracy: (\S+)\n$", out)[1]) >= least
