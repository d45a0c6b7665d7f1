"""The examples, on the CPU and on pretend GPUs, and the settings that they show at work."""

import re
from pathlib import Path

import pytest

from support.cards import H100
from support.components import lack

FASHION = Path("/usr/share/datasets/fashion-mnist")


def accuracy(outcome):
    return float(re.fullmatch(r"test accuracy: ([01]\.\d{3})", outcome.expect().out.splitlines()[-1])[1])


def test_auto_takes_the_gpu(example, rig):
    done = example(rig, "vector_add").expect()
    assert "on gpu:0" in done.out and "0 of the sums are wrong" in done.out and done.err == ""


def test_auto_takes_the_cpu_where_there_is_no_gpu(example, make_rig):
    bare = make_rig()
    assert "on cpu" in example(bare, "vector_add").expect().out
    assert "this machine has no NVIDIA GPU" in example(bare, "vector_add", BERTH_BACKEND="gpu").expect(1).err


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda rig: rig.remove_libraries(), "libcuda.so.1"),
        (lambda rig: rig.unload_module(), "cuInit failed"),
        (lambda rig: rig.fail("cuInit", 803), "803"),
    ],
)
def test_auto_never_hides_a_broken_gpu(example, rig, harm, cause):
    harm(rig)
    done = example(rig, "vector_add").expect(1)
    assert "has an NVIDIA GPU that cannot be used" in done.err and cause in done.err and "berth doctor" in done.err
    assert "on cpu" in example(rig, "vector_add", BERTH_BACKEND="cpu").expect().out


def test_a_mask_that_hides_every_card_is_named(example, rig):
    assert "CUDA_VISIBLE_DEVICES=''" in example(rig, "vector_add", CUDA_VISIBLE_DEVICES="").expect(1).err


def test_run_hands_its_settings_and_cards_to_the_library(example, rig2):
    example(rig2, "vector_add", BERTH_BACKEND="cpu").expect()
    done = rig2.berth("run", "--gpus", "2", "--devices", "1", "--log-placement", "--", "vector_add").expect()
    assert "berth: add -> f32[1000000] on gpu:1\n" in done.err
    assert "on cpu" in rig2.berth("run", "--backend", "cpu", "--", "vector_add").expect().out


@pytest.mark.parametrize("libraries", ["on", "off"])
def test_matmul(build, here, libraries):
    out = here(build / "examples/matmul", "65", env={"BERTH_VENDOR_LIBRARIES": libraries}).expect().out
    errors = dict(re.findall(r"^(\w+) .* error (\S+)$", out, flags=re.M))
    assert "[[22 28]\n [49 64]]" in out
    for name, bound in {"f64": 1e-14, "f32": 1e-6, "f16": 1e-3, "bf16": 8e-3}.items():
        assert float(errors[name]) < bound


def test_nbody_keeps_the_same_energy_on_each_back_end(example, rig):
    energies = [
        re.search(
            r"energy (\S+) before and (\S+) after", example(rig, "nbody", "70", "5", BERTH_BACKEND=backend).expect().out
        )
        for backend in ("cpu", "gpu")
    ]
    assert float(energies[0][1]) < -0.1
    for value in (energies[0][2], energies[1][1], energies[1][2]):
        assert float(value) == pytest.approx(float(energies[0][1]), abs=3e-6)


def test_train_learns_fashion_mnist(build, here, unsanitized):
    if not FASHION.exists():
        lack("Debian's dataset-fashion-mnist is not installed")
    assert accuracy(here(build / "examples/train", "--data", FASHION, "--epochs", "3")) >= 0.87


@pytest.mark.parametrize("model", ["mlp", "cnn"])
@pytest.mark.parametrize("precision", ["half", "single"])
def test_a_team_trains_as_one_context_does(build, here, write_stripes, tmp_path, model, precision):
    command = [build / "examples/train", "--data", write_stripes(tmp_path), "--model", model, "--batch", "16"]
    runs = [here(*command, env={"BERTH_PRECISION": precision, "BERTH_CONTEXTS": count}) for count in "13"]
    assert [accuracy(done) for done in runs] == [1, 1]
    losses = [float(re.search(r"epoch 1 of \d+: loss ([\d.]+)", done.out)[1]) for done in runs]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)


def test_train_uses_every_gpu(example, make_rig, write_stripes):
    rig = make_rig(H100, H100)
    write_stripes(rig.files.make_folder("/pretend/data"), training=16, test=8)
    arguments = ["--data", "/pretend/data", "--epochs", "1", "--batch", "8"]
    runs = [example(rig, "train", *arguments, BERTH_BACKEND=backend).expect().out for backend in ("gpu", "cpu")]
    assert "on gpu:0" in runs[0] and "on gpu:1" in runs[0]
    losses = [float(re.search(r"loss ([\d.]+)", out)[1]) for out in runs]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("t10k-images-idx3-ubyte.gz", lambda old: old[:-20], "cut short"),
        ("t10k-images-idx3-ubyte.gz", lambda old: old[:-8] + bytes(8), "damaged"),
        ("train-images-idx3-ubyte.gz", lambda old: b"<html>", "not an IDX file of images"),
        ("train-labels-idx1-ubyte", lambda old: old[:-1] + b"\x40", "label 64"),
        ("train-labels-idx1-ubyte", lambda old: old[:7] + b"\1\1", "one label for each image"),
    ],
)
def test_train_names_a_bad_file(build, here, write_stripes, tmp_path, name, change, cause):
    path = write_stripes(tmp_path) / name
    path.write_bytes(change(path.read_bytes()))
    error = here(build / "examples/train", "--data", tmp_path).expect(1).err
    assert cause in error and name.removesuffix(".gz") in error


def test_train_does_not_take_an_unreadable_file_for_a_missing_one(build, here, write_stripes, tmp_path):
    path = write_stripes(tmp_path) / "train-labels-idx1-ubyte"
    path.unlink()
    path.symlink_to(path)
    assert f"{path}: Too many levels" in here(build / "examples/train", "--data", tmp_path).expect(1).err


@pytest.mark.parametrize("arguments", [[], ["--data"], ["--data", ".", "--model", "rnn"], ["--epochs", "x"], ["-v"]])
def test_train_refuses_wrong_usage(build, here, arguments):
    assert "usage: train" in here(build / "examples/train", *arguments).expect(2).err
