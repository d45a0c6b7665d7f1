"""A build that does not fit the driver or the card, and the command that brings one that does."""

import re

import pytest

from support import python_frameworks as frameworks
from support.binaries import library
from support.fatbin import container
from support.python_frameworks import extension_files, install_cuda, install_torch
from support.python_job import command_of
from support.python_layout import make_conda, make_venv

INDEX = "--index-url https://download.pytorch.org/whl"


def machine(driver, gpu, *more):
    return ("--driver", driver, "--gpu", gpu, *more)


def install_cuda_13_torch(venv):
    install_cuda(venv, without=["cuda_runtime", "cublas"])
    for part, name in (("cuda_runtime", "libcudart.so.13"), ("cublas", "libcublas.so.13")):
        frameworks.install_wheel(venv, part, "13.0.0", {name: library(name)}, cuda=13)
    install_torch(venv, "2.9.0", "13.0", ["sm_75", "sm_80", "sm_90", "sm_120"])


def test_a_cuda_13_wheel_on_a_cuda_12_driver(venv):
    install_cuda_13_torch(venv)
    venv.install("torchvision", "0.24.0", {"torchvision/__init__.py": ""})
    venv.doctor().assert_clean()
    found = venv.doctor(*machine("535.104.05", "A100")).cause("driver-too-old")
    assert "CUDA 13.0" in found.summary and "12.2" in found.summary and "torch/version.py" in found.evidence
    assert command_of(found) == f"{venv.pip} install --force-reinstall 'torch==2.9.*' torchvision {INDEX}/cu128"


def test_a_later_minor_than_the_drivers_is_healthy(torch):
    torch.doctor(*machine("525.60.13", "A100")).assert_clean()


def test_a_card_between_the_built_ones_is_healthy(torch):
    torch.doctor(*machine("580.65.06", "sm_89")).assert_clean()


def test_the_card_is_newer_than_the_wheel(torch):
    found = torch.doctor(*machine("570.124.06", "sm_120")).cause("arch-not-in-binary")
    assert "libtorch_cuda.so has no code" in found.summary and "sm_90" in found.evidence
    assert re.search(rf"'torch==2\.\d+\.\*' {INDEX}/cu128$", command_of(found))


def test_the_card_is_older_than_the_wheel(venv):
    install_cuda(venv)
    install_torch(venv, "2.8.0", "12.8")
    found = venv.doctor(*machine("570.124.06", "sm_61")).cause("arch-not-in-binary")
    assert command_of(found) == f"{venv.pip} install --force-reinstall 'torch==2.8.*' {INDEX}/cu126"


@pytest.mark.parametrize(
    ("described", "variants"),
    [
        (machine("470.256.02", "sm_70"), ["cu118"]),
        (machine("470.256.02", "sm_37"), ["cu118"]),
        (machine("535.104.05", "sm_90", "--glibc", "2.17"), ["cu118", "cu121", "cu124"]),
        (machine("550.54.14", "sm_86"), ["cu128"]),
        (machine("570.124.06", "sm_100"), ["cu128"]),
        (machine("580.65.06", "sm_52"), ["cu126"]),
        (machine("580.65.06", "sm_61", "--gpu", "sm_90"), ["cu126"]),
        (machine("580.65.06", "sm_120"), ["cu128", "cu130"]),
    ],
    ids=lambda value: " ".join(value),
)
def test_the_suggested_torch_fits_the_machine(venv, described, variants):
    install_torch(venv, "2.9.0", cuda="")
    found = venv.doctor(*described).finding("cpu-only-build", "error")
    assert command_of(found).rpartition("/")[2] in variants


def test_no_torch_is_suggested_where_none_fits(venv):
    install_torch(venv, cuda="")
    assert INDEX not in venv.doctor(*machine("580.65.06", "sm_52", "--gpu", "sm_120")).cause("cpu-only-build").fix


def test_a_cpu_torch(venv):
    install_torch(venv, "2.9.0+cpu", cuda="")
    venv.fails("import torch; torch.use_gpu()", "not compiled with CUDA")
    assert command_of(venv.doctor().cause("cpu-only-build")).endswith(f"'torch==2.9.*' {INDEX}/cu128")
    # It would not fail, so afterwards is too late to say so.
    assert "[cpu-only-build]" in venv.under_berth("import torch").expect().err
    assert venv.under_berth("import os").expect().err == ""


def test_a_cpu_torch_on_a_machine_without_a_card(make_rig):
    venv = make_venv(make_rig())
    install_torch(venv, cuda="")
    venv.doctor().assert_clean()


def test_a_cpu_build_beside_a_framework_that_has_the_gpu(torch):
    frameworks.install_jax(torch, plugin=False)
    torch.doctor().finding("cpu-only-build", "warning")
    torch.doctor(code="import jax").cause("cpu-only-build")


@pytest.mark.parametrize(
    ("driver", "gpu", "extra"), [("580.65.06", "H100", 13), ("535.104.05", "H100", 12), ("580.65.06", "sm_70", 12)]
)
def test_jax_without_its_plugin(venv, driver, gpu, extra):
    frameworks.install_jax(venv, plugin=False)
    found = venv.doctor(*machine(driver, gpu)).cause("cpu-only-build")
    assert command_of(found) == f"{venv.pip} install --upgrade 'jax[cuda{extra}]'"


def test_a_cpu_tensorflow(venv):
    frameworks.install_tensorflow(venv, cuda=False)
    assert command_of(venv.doctor().cause("cpu-only-build")) == f"{venv.pip} install 'tensorflow[and-cuda]==2.18.*'"


def test_tensorflow_cpu_is_removed_before_the_gpu_build_comes(venv):
    frameworks.install_tensorflow(venv, cuda=False)
    info = venv.rig.files.path(f"{venv.site}/tensorflow-2.18.0.dist-info")
    info.rename(info.with_name("tensorflow_cpu-2.18.0.dist-info"))
    assert command_of(venv.doctor().cause("cpu-only-build")).startswith(f"{venv.pip} uninstall -y tensorflow_cpu && ")


def test_cupy_for_a_newer_cuda_than_the_drivers(venv):
    install_cuda(venv)
    frameworks.install_cupy(venv, pathfinder=True)
    found = venv.doctor(*machine("470.256.02", "T4")).cause("driver-too-old")
    assert command_of(found) == f"{venv.pip} uninstall -y cupy_cuda12x && {venv.pip} install cupy-cuda11x"


def test_conda_solved_on_a_login_node(make_rig):
    conda = make_conda(make_rig())
    conda.write(frameworks.torch_files(cuda=""))
    conda.write({"conda-meta/pytorch-2.6.0-cpu_mkl_py311_100.json": "{}"}, conda.prefix)
    found = conda.doctor(*machine("550.54.14", "A100")).cause("cpu-only-build")
    assert command_of(found) == (
        f"CONDA_OVERRIDE_CUDA=12.4 conda install -p {conda.prefix} -c conda-forge "
        "'pytorch=*=cuda*' 'cuda-version<=12.4'"
    )


def test_an_environment_of_uvs_has_no_pip(rig):
    venv = make_venv(rig, more="uv = 0.9.0\n")
    install_torch(venv, cuda="")
    assert command_of(venv.doctor().cause("cpu-only-build")).startswith(f"uv pip install --python {venv.python} ")


def test_an_extension_has_no_code_for_the_card(torch):
    torch.install("flash_attn", "2.7.4", extension_files(code=container("sm_80")))
    found = torch.doctor().cause("arch-not-in-binary")
    assert command_of(found).startswith(f"TORCH_CUDA_ARCH_LIST=9.0 {torch.pip} install --force-reinstall")
    assert command_of(found).endswith("--no-binary flash_attn flash_attn")
