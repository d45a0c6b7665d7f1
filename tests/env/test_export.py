"""`berth env export`: each form is given to the real program that reads it."""

import importlib.util
import json
import shlex
import shutil

import pytest

from support.python_layout import make_conda, make_venv
from support.rig import HOME, TOOLS, WORK
from support.used_environments import (
    MODULE_PROGRAMS,
    MODULES,
    ODD,
    SHOW,
    STORE,
    make_named,
    make_scripted_conda,
    shown,
    use_modules,
)

KERNELS = f"{HOME}/.local/share/jupyter/kernels"
SAME_AS_UNDER_RUN = ("prefix", "PATH", "CONDA_PREFIX", "CUDA_HOME", "CC", "CONFIGURED", "CPATH", "LD_LIBRARY_PATH")


def export(rig, name, form, *options, **env):
    return rig.berth("env", "export", name, "--as", form, *options, env=env)


def in_shell(rig, shell, script, **env):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    strict = {"fish": ["--no-config"], "zsh": ["-feu"]}.get(shell, ["-eu"])
    return rig.run(shell, *strict, "-c", script, env={"SHOW": SHOW, **env})


def assert_same_as_under_run(rig, variables):
    wanted = shown(rig.berth("run", "--env", ODD, "--", "python", "-c", SHOW))
    assert [variables[name] for name in SAME_AS_UNDER_RUN] == [wanted[name] for name in SAME_AS_UNDER_RUN]


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
def test_a_script_enters_and_leaves(rig, shell):
    make_scripted_conda(rig, ODD)
    script = export(rig, ODD, "shell", "--shell", "bash" if shell == "sh" else shell, LC_ALL="C").expect().out
    rig.files.write(f"{WORK}/enter", script)
    enter = "source ./enter" if shell == "fish" else ". ./enter"
    assert_same_as_under_run(rig, shown(in_shell(rig, shell, f'{enter}; {enter}; python -c "$SHOW"', PYTHONHOME="/no")))
    before = {"CC": "my cc", "CPATH": "", "VIRTUAL_ENV": "/other"}
    outcome = in_shell(rig, shell, f"env; echo ---; {enter}; berth_deactivate; env; true", **before).expect()
    first, second = (sorted(part.splitlines()) for part in outcome.out.split("---\n"))
    assert first == second and not outcome.err


@pytest.mark.parametrize("program", MODULE_PROGRAMS)
@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_a_script_loads_the_modules(rig, shell, program):
    use_modules(rig, program)
    make_named(rig, "work", ["cuda/12.6"])
    script = export(rig, "work", "shell", "--shell", shell).expect().out
    variables = shown(in_shell(rig, shell, f'{script}python -c "$SHOW"'))
    assert variables["SITE_CUDA"] == "1 2" and variables["prefix"] == f"{STORE}/work"
    rig.files.remove(f"{MODULES}/cuda")
    assert "cannot load the module cuda/12.6" in in_shell(rig, shell, script).expect(1).err


@pytest.mark.parametrize("program", MODULE_PROGRAMS)
def test_a_modulefile_loads_and_unloads(rig, program):
    module = f'module() {{ eval "$({use_modules(rig, program)} bash "$@")"; }}'
    make_scripted_conda(rig, ODD)
    make_named(rig, "work", ["cuda/12.6"])
    written = export(rig, ODD, "module", "--output", f"{MODULES}/odd").expect()
    export(rig, "work", "module", "--output", f"{MODULES}/work").expect()
    steps = 'module load odd; python -c "$SHOW"; module switch odd work; python -c "$SHOW"; module unload work'
    outcome = in_shell(rig, "bash", f'{module}; {steps}; python3 -c "$SHOW"').expect()
    odd, work, after = map(json.loads, outcome.out.splitlines())
    if program == "LMOD_CMD":
        assert "LD_LIBRARY_PATH" not in odd and "stays off LD_LIBRARY_PATH" in written.err
        odd["LD_LIBRARY_PATH"] = odd["LIBRARY_PATH"].split(":")[0]
    assert_same_as_under_run(rig, odd)
    assert work["prefix"] == f"{STORE}/work" and work["SITE_CUDA"] == "1 2" and "CC" not in work
    assert after["PATH"] == rig.env["PATH"] and "VIRTUAL_ENV" not in after


def test_a_secret_is_not_written(rig):
    make_conda(rig, "/pretend/conda")
    rig.files.write("/pretend/conda/conda-meta/state", json.dumps({"env_vars": {"HF_TOKEN": "hush-hush", "A;B": "1"}}))
    outcome = export(rig, "/pretend/conda", "shell").expect()
    assert "hush" not in outcome.out + outcome.err and "A;B" not in outcome.out and "HF_TOKEN" in outcome.err


def test_a_notebook_runs_in_the_broken_container(rig):
    if not all(map(importlib.util.find_spec, ("nbconvert", "ipykernel"))):
        pytest.skip("nbconvert and ipykernel are not installed")
    make_venv(rig, f"{ODD}/my env", system_site=True)
    rig.files.copy(rig.files.path(f"{TOOLS}/berth"), f"{ODD}/berth")
    rig.files.copy(rig.files.path(f"{TOOLS}/gpu-job"), f"{WORK}/a.out")
    rig.become_container()
    rig.search()
    rig.env["PATH"] = "/usr/bin:/bin"
    assert rig.run("./a.out").status and rig.run("sh", "-c", "nvidia-smi").status
    assert not rig.run(f"{ODD}/berth", "env", "export", f"{ODD}/my env", "--as", "kernel").expect().err

    source = "import sys; print(sys.prefix)\n!nvidia-smi\n!./a.out"
    cell = {"cell_type": "code", "source": source, "metadata": {}, "outputs": [], "execution_count": None}
    metadata = {"kernelspec": {"name": "berth-my-env", "display_name": ""}}
    notebook = {"nbformat": 4, "nbformat_minor": 2, "metadata": metadata, "cells": [cell]}
    rig.files.write(f"{WORK}/job.ipynb", json.dumps(notebook))
    converted = rig.run("python3", "-m", "nbconvert", "--execute", "--to", "notebook", "--stdout", "job.ipynb").expect()
    printed = "".join("".join(output["text"]) for output in json.loads(converted.out)["cells"][0]["outputs"])
    assert f"{ODD}/my env" in printed and "H100" in printed and "result 0" in printed, printed


def test_a_kernel_finds_nvidia_smi_beside_a_sound_driver(rig):
    make_named(rig, "work").write({"ipykernel_launcher.py": "import os; os.execvp('nvidia-smi', ['nvidia-smi'])"})
    outcome = export(rig, "work", "kernel", "--json", "--gpus", "1").expect()
    assert outcome.json["notes"][0].endswith("berth env add work ipykernel")
    words = json.loads(rig.files.path(f"{KERNELS}/berth-work/kernel.json").read_text())["argv"]
    assert words[:6] == [f"{TOOLS}/berth", "run", "--env", f"{STORE}/work", "--gpus", "1"]
    assert "H100" in rig.run(*words, env={"PATH": "/usr/bin:/bin", "HOME": "/pretend/tmp"}).expect().out


def test_doctor_sees_through_a_kernel(rig):
    environment = make_named(rig, "work")
    export(rig, "work", "kernel").expect()
    rig.search()
    report = rig.doctor("berth-work")
    report.assert_no_error()
    assert environment.python in report.json["target"]["description"]
    rig.remove_libraries()
    assert rig.doctor("berth-work").errors


def test_nothing_is_written_over_unasked(rig):
    for project in ("a/same", "b/same"):
        make_venv(rig, f"/pretend/{project}/.venv")
    assert not export(rig, "/pretend/a/same", "kernel", "--dry-run", "--json").expect().json["written"]
    assert not rig.files.path(KERNELS).exists()
    for _ in range(2):
        export(rig, "/pretend/a/same", "kernel").expect()
    assert "is the kernel of /pretend/a/same/.venv" in export(rig, "/pretend/b/same", "kernel").expect(1).err
    own = rig.files.write(f"{HOME}/.bashrc", "mine\n")
    assert "--force" in export(rig, "/pretend/a/same", "shell", "--output", f"{HOME}/.bashrc").expect(1).err
    assert own.read_text() == "mine\n"
    export(rig, "/pretend/a/same", "shell", "--output", f"{HOME}/.bashrc", "--force").expect()
    assert "regular" in export(rig, "/pretend/a/same", "shell", "--output", WORK, "--force").expect(1).err


def commands_of(rig, name, runtime="docker"):
    """The definition, and its commands as the shell that builds the image would split them."""
    text = export(rig, name, "container", "--runtime", runtime).expect().out
    joined = text.replace("\\\n", "")
    if runtime == "docker":
        return text, [shlex.split(part) for part in joined.split("\nRUN ")[1].splitlines()[0].split("&&")]
    return text, [shlex.split(line) for line in joined.split("%post\n")[1].split("\n\n")[0].splitlines()[1:]]


def test_an_image_has_the_manifests_exact_packages(rig):
    wheels = [
        {"name": "torch", "version": "2.6.0+cu126"},
        {"name": "odd", "version": "1", "url": "https://example.org/a;b$c.whl"},
        {"name": "mine", "version": "1", "url": "file:///home/me/mine", "editable": True},
    ]
    make_named(rig, "My_Work", wheels=wheels, indexes=["https://download.pytorch.org/whl/cu126"])
    docker, commands = commands_of(rig, "My_Work")
    apptainer, same = commands_of(rig, "My_Work", "apptainer")
    assert commands == same and commands[1][-4:] == [
        "--extra-index-url",
        "https://download.pytorch.org/whl/cu126",
        "torch==2.6.0+cu126",
        "odd @ https://example.org/a;b$c.whl",
    ]
    assert "FROM python:3.12.4\n" in docker and "--gpus all" in docker and "run --nv my-work.sif" in apptainer
    assert HOME not in docker + apptainer and "mine is left out" in export(rig, "My_Work", "container").err


def test_an_image_builds_what_was_built_and_replaces_the_sites_toolkit(rig):
    built = {"wheels": [{"name": "flash-attn", "version": "2.8", "built": True}], "build_tools": ["cuda-nvcc=12.6"]}
    make_named(rig, "work", cuda="12.6", toolkit="/site/cuda", build_variables=["ARCHES=8.0;9.0"], **built)
    _, (create, tools, build, _) = commands_of(rig, "work")
    assert create[-3:] == ["cuda-toolkit=12.6", "python=3.12", "pip"] and tools[-1] == "cuda-nvcc=12.6"
    assert {"ARCHES=8.0;9.0", "--no-build-isolation", "flash-attn==2.8"} < set(build)


def test_an_image_of_a_venv_with_condas_libraries_has_its_python(rig):
    make_named(rig, "work", conda_packages=[{"name": "cudatoolkit", "version": "11.8.0", "build": "h1"}])
    text, (create, _) = commands_of(rig, "work")
    assert create[-2:] == ["cudatoolkit=11.8.0=h1", "python=3.12"] and 'LD_LIBRARY_PATH="/opt/env/lib$' in text


def test_an_image_of_a_conda_folder_comes_from_its_records(rig):
    environment = make_scripted_conda(rig, ODD)
    record = {"name": "cuda-version", "version": "12.6", "build": "h1", "channel": "https://u:hush@a.org/lab/noarch"}
    rig.files.write(f"{ODD}/conda-meta/cuda-version-12.6-h1.json", json.dumps(record))
    environment.install("tqdm", "4.1", {"tqdm.py": ""})
    environment.install("cuda_version", "12.6", {"cuda_version.py": ""}, by="")
    environment.install("numpy", "2.0", {"numpy.py": ""}, by="conda")
    text, (conda, pip, _) = commands_of(rig, ODD)
    assert {"CONDA_OVERRIDE_CUDA=12.6", "cuda-version=12.6=h1", "https://a.org/lab"} < set(conda)
    assert pip[-2:] == ["--no-deps", "tqdm==4.1"] and 'ENV CC="/opt/env/bin/cc"' in text and "hush" not in text


def test_mistakes(rig):
    make_named(rig, "work")
    assert "did you mean 'kernel'" in export(rig, "work", "kernal").expect(2).err
    assert "only with --as shell" in export(rig, "work", "module", "--shell", "zsh").expect(2).err
    assert "bash, zsh, fish" in export(rig, "work", "shell", "--shell", "csh", "--json").expect(2).json["error"]
    assert "--as shell|" in rig.berth("env", "export", "work").expect(2).err
