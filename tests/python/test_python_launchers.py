"""The environment is found behind launchers and wrappers, none of which is run to find out."""

import pytest

from support.binaries import library
from support.python_job import library_named
from support.python_layout import SUFFIX, make_base, make_conda, make_venv, python_module
from support.rig import HOME, TOOLS, WORK

LAUNCHER = "import runpy, sys\nrunpy.run_path(next(word for word in sys.argv[1:] if word.endswith('.py')))\n"
MINIFORGE = f"{HOME}/miniforge3"


def misplace_library(environment):
    """The script's import fails until the environment's lib folder is searched."""
    environment.install("sample", "1.0", {f"sample{SUFFIX}": python_module("sample", needs=["libhelper.so.1"])})
    environment.write({"libhelper.so.1": library("libhelper.so.1")}, f"{environment.prefix}/lib")
    environment.write({"train.py": "import sample\n"}, WORK)


def assert_mended(rig, *command, env=None):
    assert "libhelper.so.1: cannot open" in rig.run(*command, env=env).expect(1).err
    assert rig.doctor("--", *command, env=env).cause("lib-not-on-path").automatic
    assert "repair: giving sample libhelper.so.1" in rig.berth("run", "--", *command, env=env).expect().err


def write_tool(rig, path, environment, first=""):
    """Whatever it is asked, it runs the script in that environment."""
    rig.files.write(path, f"#!/bin/sh\n{first}\nexec '{environment.python}' train.py\n", 0o755)


@pytest.mark.parametrize(
    "command", [["torchrun", "--nproc-per-node=1", "train.py"], ["accelerate", "launch", "train.py"]], ids=" ".join
)
def test_a_console_script(venv, command):
    misplace_library(venv)
    venv.write({command[0]: f"#!{venv.python}\n{LAUNCHER}"}, f"{venv.prefix}/bin")
    assert_mended(venv.rig, *command, env={"PATH": f"{venv.prefix}/bin:{venv.rig.env['PATH']}"})


def test_a_console_script_whose_interpreter_has_a_space_in_its_path(rig):
    venv = make_venv(rig, "/pretend/my env")
    misplace_library(venv)
    head = f"#!/bin/sh\n'''exec' \"{venv.python}\" \"$0\" \"$@\"\n' '''\n"
    venv.write({"torchrun": head + LAUNCHER}, f"{venv.prefix}/bin")
    assert_mended(rig, f"{venv.prefix}/bin/torchrun", "train.py")


@pytest.mark.parametrize("launcher", [["bin/torchrun"], ["bin/python", "-m", "torch.distributed.run"]], ids=" ".join)
def test_the_script_behind_a_launcher_counts_as_imported(venv, launcher):
    venv.install("sample", "1.0", {f"sample{SUFFIX}": python_module("sample", needs=["libgone.so.1"])})
    venv.write({"torchrun": f"#!{venv.python}\n"}, f"{venv.prefix}/bin")
    venv.write({"train.py": "import sample\n"}, WORK)
    outcome = venv.rig.berth("run", "--dry-run", "--", f"{venv.prefix}/{launcher[0]}", *launcher[1:], "train.py")
    assert "warning: sample cannot be loaded" in outcome.expect().out


@pytest.mark.parametrize("wrapper", [["env", "A=1"], ["nice", "-n", "5"], ["timeout", "-k", "1", "60"]], ids=" ".join)
def test_a_plain_wrapper(venv, wrapper):
    misplace_library(venv)
    assert_mended(venv.rig, *wrapper, venv.python, "train.py")


@pytest.mark.parametrize(
    "words",
    [
        "run train.py",
        "run python train.py",
        "--quiet run --extra gpu -m train",
        "run --project . train.py",
        "run --index-strategy=unsafe-best-match train.py",
    ],
)
def test_uv_run_takes_the_projects_environment(rig, words):
    venv = make_venv(rig, f"{WORK}/.venv", more="uv = 0.9.0\n")
    misplace_library(venv)
    rig.files.write(f"{WORK}/pyproject.toml")
    write_tool(rig, f"{TOOLS}/uv", venv)
    assert_mended(rig, "uv", *words.split(), env={"VIRTUAL_ENV": make_venv(rig).prefix})


def test_uv_run_before_it_has_made_the_environment(rig, venv):
    rig.files.write(f"{WORK}/pyproject.toml")
    write_tool(rig, f"{TOOLS}/uv", venv)
    assert "has yet to make" in rig.berth("doctor", "--", "uv", "run", "train.py").expect().out


@pytest.mark.parametrize(
    "choice", [["-n", "work"], ["-nwork"], ["--name=work"], ["-p", f"{MINIFORGE}/envs/work"]], ids=" ".join
)
def test_conda_run(rig, choice):
    conda = make_conda(rig)
    misplace_library(conda)
    write_tool(rig, f"{MINIFORGE}/bin/conda", conda)
    assert_mended(rig, f"{MINIFORGE}/bin/conda", "run", "--no-capture-output", *choice, "python", "train.py")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("etc/conda/activate.d/paths.sh", "export LD_LIBRARY_PATH=$CONDA_PREFIX/lib:$LD_LIBRARY_PATH\n"),
        ("conda-meta/state", f'{{"env_vars": {{"LD_LIBRARY_PATH": "{MINIFORGE}/envs/work/lib"}}}}'),
    ],
    ids=["script", "state"],
)
def test_conda_run_activates_the_environment(rig, path, text):
    conda = make_conda(rig)
    misplace_library(conda)
    conda.write({path: text}, conda.prefix)
    write_tool(rig, f"{MINIFORGE}/bin/conda", conda)
    report = rig.doctor("--", f"{MINIFORGE}/bin/conda", "run", "-n", "work", "python", "train.py")
    report.assert_clean()
    assert library_named(report, "libhelper.so.1")["via"] == "LD_LIBRARY_PATH"


@pytest.mark.parametrize("chosen_by", ["version", "../../work/.python-version", "PYENV_VERSION"])
def test_a_pyenv_shim(rig, chosen_by):
    root = f"{HOME}/.pyenv"
    make_base(rig, f"{root}/versions/3.11.9")
    newest = make_base(rig, f"{root}/versions/3.11.10")
    misplace_library(newest)
    write_tool(rig, f"{root}/shims/python", newest, first='# exec "/usr/bin/pyenv" exec "$program" "$@"')
    env = {"PATH": f"{root}/shims:{rig.env['PATH']}"}
    if chosen_by.isupper():
        env[chosen_by] = "3.11.10"
    else:
        rig.files.write(f"{root}/{chosen_by}", "3.11\n")
    assert_mended(rig, "python", "train.py", env=env)
