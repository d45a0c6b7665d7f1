"""`run --env` and `doctor --env`."""

import pytest

from support.binaries import library
from support.jobs import wait_until
from support.python_frameworks import XLA_LIBRARIES, cudnn_files, install_tensorflow
from support.python_layout import make_venv, python_module
from support.rig import HOME
from support.used_environments import (
    MODULE_PROGRAMS,
    ODD,
    SHOW,
    make_named,
    make_scripted_conda,
    shown,
    use_modules,
)


def run_in(rig, name, **env):
    return rig.berth("run", "--env", name, "--", "python", "-c", SHOW, env=env)


def test_a_name_gives_the_generation_of_the_moment(rig):
    for generation in "12":
        prefix = make_named(rig, "work", generation=generation).prefix
        job = shown(run_in(rig, "work", PYTHONHOME="/nowhere"))
        assert job["prefix"] == job["VIRTUAL_ENV"] == prefix and job["PATH"] == f"{prefix}/bin:{rig.env['PATH']}"


def test_a_toolkit_of_its_own_is_cuda_home(rig):
    environment = make_named(rig, "work")
    home = f"{environment.prefix}/cuda"
    environment.write({"bin/nvcc": "", "include/cuda.h": "", "lib64/stubs/libcuda.so": ""}, home)
    job = shown(run_in(rig, "work", CUDA_HOME="/usr/local/cuda-9"))
    assert job["CUDA_HOME"] == home and job["PATH"].split(":")[1] == f"{home}/bin"
    assert job["LIBRARY_PATH"] == f"{home}/lib64:{home}/lib64/stubs" and job["LD_LIBRARY_PATH"] == f"{home}/lib64"


def test_a_venv_gets_the_libraries_of_condas_cudatoolkit_and_of_a_cudnn_archive(rig):
    environment = make_named(rig, "work")
    install_tensorflow(environment, finds_wheels=False)
    files = {f"lib/{name}": library(name) for name in [*XLA_LIBRARIES, "libcublasLt.so.12"] if "cudnn" not in name}
    files |= {f"lib64/{name}": content for name, content in cudnn_files(9).items()}
    environment.write({**files, "conda-meta/history": "", "lib/libdevice.10.bc": "BC"}, f"{environment.prefix}/cuda")
    code = "import os, tensorflow; tensorflow.use_gpu(); print(os.environ['XLA_FLAGS'])"
    assert "cuda_data_dir" in rig.berth("run", "--env", "work", "--", "python", "-c", code).expect().out


def test_a_conda_folder_runs_its_scripts_and_is_left_cleanly(rig):
    make_scripted_conda(rig, ODD)
    outcome = run_in(rig, ODD)
    job = shown(outcome)
    assert job["prefix"] == job["CONDA_PREFIX"] == job["CUDA_HOME"] == ODD and "noise" not in outcome.out
    assert (job["CC"], job["CONFIGURED"]) == (f"{ODD}/bin/cc", "a b")
    assert job["LD_LIBRARY_PATH"] == f"{ODD}/targets/x86_64-linux/lib"

    make_named(rig, "work")
    nested = shown(rig.berth("run", "--env", ODD, "--", "berth", "run", "--env", "work", "--", "python", "-c", SHOW))
    direct = shown(run_in(rig, "work"))
    assert {**nested, "BERTH_LEASE": ""} == {**direct, "BERTH_LEASE": ""}


def test_the_systems_prefix_stays_on_path(rig):
    make_named(rig, "work")
    job = shown(run_in(rig, "work", CONDA_PREFIX="/usr"))
    assert "/usr/bin" in job["PATH"].split(":") and "CONDA_PREFIX" not in job


def test_a_script_that_ends_the_shell_stops_the_job(rig):
    make_scripted_conda(rig, "/pretend/conda").write(
        {"z.sh": "echo no licence; exit 0"}, "/pretend/conda/etc/conda/activate.d"
    )
    assert "no licence" in run_in(rig, "/pretend/conda").expect(125).err


@pytest.mark.parametrize("program", MODULE_PROGRAMS)
def test_modules_are_loaded_behind_the_environment(rig, program):
    use_modules(rig, program)
    prefix = make_named(rig, "work", ["cuda"]).prefix
    job = shown(run_in(rig, "work"))
    assert job["SITE_CUDA"] == "1 2" and job["PATH"].split(":")[:2] == [f"{prefix}/bin", "/site/bin"]
    make_named(rig, "old", ["cuda/7.5"])
    assert "cannot load the module 'cuda/7.5'" in run_in(rig, "old").expect(125).err


def test_a_login_profile_is_read_where_no_shell_has_read_it(rig):
    program = use_modules(rig, "LMOD_CMD")
    rig.files.write("/etc/profile.d/z00_lmod.sh", f"export LMOD_CMD={program} MODULEPATH={rig.env['MODULEPATH']}\n")
    make_named(rig, "work", ["cuda/12.6"])
    assert shown(run_in(rig, "work", LMOD_CMD=None, MODULEPATH=None))["SITE_CUDA"] == "1 2"


def test_mistakes(rig):
    make_named(rig, "vision")
    gone = make_venv(rig)
    rig.files.link(gone.python, "/usr/bin/python1")
    for word, said in {
        "visoin": "did you mean 'vision'",
        "speech": "no environment 'speech'; `berth env list` shows them",
        "/pretend/work": "no pyvenv.cfg",
        "./absent": "does not exist",
        gone.prefix: "interpreter that is gone",
    }.items():
        assert said in run_in(rig, word).expect(2).err
        assert said in rig.berth("doctor", "--json", "--env", word).expect(2).json["error"]


def test_doctor_reads_it_and_its_fix_keeps_the_flag(rig):
    environment = make_named(rig, "work")
    rig.search()
    report = rig.doctor("--env", "work")
    assert report.json["target"]["description"].startswith(environment.python)
    assert "berth run --env work -- COMMAND" in report.cause("driver-lib-not-on-path").fix
    assert "berth run --env work -- python x.py" in rig.berth("doctor", "--env", "work", "--", "python", "x.py").out
    assert "berth run --env work -- " in rig.berth("explain", "--env", "work", "driver-lib-not-on-path").out


def test_each_environment_has_its_own_memo(rig):
    make_named(rig, "plain")
    make_named(rig, "lacking").write({"fast.abi3.so": python_module("fast", needs=["libhelper.so.1"])})
    rig.files.write(f"{HOME}/.local/lib/libhelper.so.1", library("libhelper.so.1"))
    memos = rig.files.make_folder(f"{HOME}/.cache", 0o1777) / "berth/memos"

    def both_are_remembered():
        assert "libhelper" in run_in(rig, "lacking").expect().err
        assert "libhelper" not in run_in(rig, "plain").expect().err
        return any(".plain." in path.read_text() for path in memos.glob("*.json"))

    wait_until(both_are_remembered, "there is a memo")
    assert both_are_remembered()
    make_named(rig, "lacking", generation="2")
    assert "libhelper" not in run_in(rig, "lacking").expect().err


def test_a_toolkit_of_wheels_gets_the_names_that_the_linker_seeks(account):
    files = {"nvidia/cu13/bin/nvcc": "", "nvidia/cu13/lib/libfast.so.13": library("libfast.so.13")}
    account.index.add("kit", "1.0", files=files)
    account.create("work", "kit").expect()
    account.rig.berth("run", "--env", "work", "--", "cc", "-shared", "-lfast", "-o", "made.so").expect()
    assert "ln -sf libfast.so.13" in account.env("export", "work", "--as", "container").expect().out
