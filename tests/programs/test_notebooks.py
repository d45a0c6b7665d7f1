"""A notebook or a kernel's name is checked under that kernel's own interpreter and environment."""

import json

import pytest
from program_checks import paths_in, put

from support.binaries import library, program
from support.rig import HOME, WORK

KERNELS = f"{HOME}/.local/share/jupyter/kernels"
KERNEL = f"{WORK}/env/bin/kernel"
CUDA = "/opt/site/lib"
STAYS = 'puts("up "); fflush(stdout); while (getchar() != EOF) continue'


@pytest.fixture(autouse=True)
def kernel_program(rig):
    """It needs a library that nothing searches for, and stays until its input ends."""
    put(rig, f"{CUDA}/libcudart.so.12", library("libcudart.so.12"))
    put(rig, KERNEL, program(["libcudart.so.12"], main=STAYS))


def add_kernel(rig, name="gpu", folder=KERNELS, **fields):
    specification = {"argv": [KERNEL, "-m", "ipykernel_launcher", "-f", "{connection_file}"], **fields}
    return put(rig, f"{folder}/{name}/kernel.json", json.dumps(specification))


def notebook(kernel="gpu", source="", outputs=()):
    cells = [{"cell_type": "code", "source": source, "outputs": list(outputs)}]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"name": kernel}}, "nbformat": 4})


@pytest.mark.parametrize("target", ["gpu", "GPU", "a.ipynb", f"{KERNELS}/gpu", f"{KERNELS}/gpu/kernel.json"])
def test_a_kernel_has_its_own_variables(rig, target):
    add_kernel(rig, env={"LD_LIBRARY_PATH": "${SITE}/lib:${UNSET}"})
    put(rig, f"{WORK}/a.ipynb", notebook())
    report = rig.doctor(target, env={"SITE": "/opt/site", "LD_LIBRARY_PATH": "/nowhere"})
    report.assert_clean()
    assert paths_in(report)["libcudart.so.12"] == f"{CUDA}/libcudart.so.12"


def test_a_path_that_only_the_shell_has(rig):
    add_kernel(rig)
    rig.files.write(f"{HOME}/.bashrc", f"export LD_LIBRARY_PATH={CUDA}:$LD_LIBRARY_PATH\n")
    found = rig.doctor("gpu").cause("env-not-inherited")
    assert ".bashrc" in found.evidence and f'"LD_LIBRARY_PATH": "{CUDA}"' in found.fix
    report = rig.doctor("gpu", env={"LD_LIBRARY_PATH": CUDA})
    report.assert_no_error()
    assert f'"LD_LIBRARY_PATH": "{CUDA}"' in report.finding("env-not-inherited", "warning").fix


def test_the_line_for_the_specification_is_json(rig):
    add_kernel(rig)
    folder = '/opt/a"b\\c'
    put(rig, f"{folder}/libcudart.so.12", library("libcudart.so.12"))
    report = rig.doctor("gpu", env={"LD_LIBRARY_PATH": folder})
    assert json.dumps({"LD_LIBRARY_PATH": folder}) in report.finding("env-not-inherited", "warning").fix


def test_a_running_kernel_shows_its_real_variables(rig):
    add_kernel(rig)
    add_kernel(rig, "other", env={"LD_LIBRARY_PATH": "/opt/other"})
    rig.start(KERNEL, "-m", "ipykernel_launcher", env={"LD_LIBRARY_PATH": CUDA}).line_after("up")
    report = rig.doctor("gpu")
    report.assert_clean()
    assert "as it runs now" in report.json["target"]["description"]
    # The same interpreter under another specification is another kernel.
    assert paths_in(rig.doctor("other"))["libcudart.so.12"] is None


def test_a_kernel_that_runs_in_another_container_is_another_kernel(rig, make_rig):
    add_kernel(rig)
    other = make_rig()
    put(other, KERNEL, program(main=STAYS))
    other.start(KERNEL, "-m", "ipykernel_launcher", env={"LD_LIBRARY_PATH": CUDA}).line_after("up")
    report = rig.doctor("gpu")
    assert "as it runs now" not in report.json["target"]["description"]
    assert paths_in(report)["libcudart.so.12"] is None


def test_jupyter_path_comes_before_the_users_kernels(rig):
    add_kernel(rig)
    add_kernel(rig, folder=f"{WORK}/site/kernels", env={"LD_LIBRARY_PATH": CUDA})
    rig.doctor("gpu", env={"JUPYTER_PATH": f"{WORK}/site"}).assert_clean()


def test_a_python_kernel_uses_its_own_interpreter(rig):
    rig.run("python3", "-m", "venv", "--without-pip", "venv").expect()
    add_kernel(rig, "python3", f"{WORK}/venv/share/jupyter/kernels", argv=["python", "-m", "ipykernel_launcher"])
    put(rig, f"{WORK}/a.ipynb", notebook("python3", ["%matplotlib inline\n", "import json"]))
    report = rig.doctor("a.ipynb", env={"VIRTUAL_ENV": f"{WORK}/venv"})
    report.assert_no_error()
    assert f"{WORK}/venv" in report.json["target"]["description"]


def test_a_kernel_that_is_not_installed(rig):
    add_kernel(rig)
    put(rig, f"{WORK}/a.ipynb", notebook("gpu2"))
    found = rig.doctor("a.ipynb").cause("library-missing")
    assert "'gpu2'" in found.summary and "there is gpu" in found.summary and "ipykernel install" in found.fix
    assert "the nearest kernel is 'gpu'" in rig.berth("doctor", "gpu2").expect(2).err


def test_a_kernel_whose_environment_was_deleted(rig):
    add_kernel(rig, argv=["/opt/gone/bin/python"])
    assert "/opt/gone/bin/python" in rig.doctor("gpu").cause("library-missing").summary


@pytest.mark.parametrize("fields", [{"argv": []}, {"argv": "python"}, {"argv": [1]}, {"env": {"A": 1}}, {"env": ["A"]}])
def test_a_specification_that_jupyter_would_refuse(rig, fields):
    add_kernel(rig, **fields)
    rig.doctor("gpu").cause("file-damaged")


@pytest.mark.parametrize("content", ["", "[]", "{}", notebook()[:-20], "[" * 100000], ids=len)
def test_a_damaged_notebook(rig, content):
    rig.doctor(put(rig, f"{WORK}/a.ipynb", content)).cause("file-damaged")


@pytest.mark.parametrize("output", ["\0", "\ud83d", float("nan"), float("-inf"), 10**30], ids=ascii)
def test_what_python_writes_into_a_notebook_is_no_damage(rig, output):
    add_kernel(rig, env={"LD_LIBRARY_PATH": CUDA})
    rig.doctor(put(rig, f"{WORK}/a.ipynb", notebook(outputs=[{"data": output}]))).assert_clean()


def test_a_kernels_variables_need_no_braces(rig):
    add_kernel(rig, env={"LD_LIBRARY_PATH": "$UNSET:${open:$SITE/lib:$"})
    assert paths_in(rig.doctor("gpu", env={"SITE": "/opt/site"}))["libcudart.so.12"] == f"{CUDA}/libcudart.so.12"
