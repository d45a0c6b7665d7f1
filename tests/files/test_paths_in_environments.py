"""Odd paths in the making of environments, and in each export."""

import json

import pytest

from support.components import installed, micromamba
from support.conda_channel import PYTHON_VERSION, served_channel
from support.odd_paths import PRINTABLE, SPLITTING, UNPRINTABLE, inside, odd_folder, offered, paste
from support.package_index import NODE, wheel
from support.python_layout import make_venv
from support.rig import HOME, TOOLS, WORK
from support.site import add_toolkit, cudnn_members, tarball
from support.used_environments import MODULE_PROGRAMS, MODULES, use_modules

WHEEL = "delta-1.0-py3-none-any.whl"
CUDNN = "cudnn-11.8-linux-x64-v8.9.7.tgz"
IS_INSIDE = """python -c 'import os, sys; print(sys.prefix == os.environ["VIRTUAL_ENV"] == os.environ["WANTED"])'"""


def test_all_that_goes_into_an_environment(account):
    rig = account.rig
    folder = odd_folder(rig, PRINTABLE)
    rig.env.update(HOME=folder, TMPDIR=folder)
    own = f"{WORK}/{PRINTABLE.replace('#', '')}/{WHEEL}"
    rig.files.write(own, wheel("delta", "1.0"))
    rig.files.write(f"{folder}/links/epsilon-1.0-py3-none-any.whl", wheel("epsilon", "1.0"))
    rig.files.write(f"{folder}/{PRINTABLE}.txt", "-f links\nepsilon\n")
    rig.files.write(f"{folder}/{CUDNN}", tarball(cudnn_members("cuda", "8.9.7")))
    rig.files.link(f"{folder}/python", "/usr/bin/python3")
    toolkit = add_toolkit(rig, f"{folder}/toolkit", "11.8")
    sources = ("cuda", own, "-r", f"{PRINTABLE}.txt", "--toolkit", toolkit, "--cudnn", CUDNN)
    places = ("--python", f"{folder}/python", "--prefix", PRINTABLE)
    rig.run(*inside(folder, "berth", "env", "create", "work", *sources, *places, *NODE)).expect()
    account.env("add", "work", "gamma", "--force").expect()
    account.env("create", "again", "--from", f"{folder}/{PRINTABLE}", "--force").expect()
    job = """epsilon-prefix && python -c 'import ctypes, delta, gamma; ctypes.CDLL("libcudnn.so.8")'"""
    for environment in ("work", "again"):
        assert rig.berth("run", "--env", environment, "--", "sh", "-c", job).expect().out.startswith(folder)
    account.env("remove", "work", "--prefix", f"{folder}/{PRINTABLE}").expect()
    assert not rig.files.path(f"{folder}/{PRINTABLE}").is_symlink()


def test_pip_and_a_bundle_and_the_command_that_installs_it(account):
    rig = account.rig
    folder = rig.env["HOME"] = odd_folder(rig, PRINTABLE)
    rig.files.write(f"{folder}/{WHEEL}", wheel("delta", "1.0"))
    create = ("berth", "env", "create", "--cpu", "a", "gamma", f"./{WHEEL}", "--download", PRINTABLE)
    made = rig.run(*inside(folder, *create)).expect()
    account.env("remove", "a").expect()
    paste(rig, folder, offered(made, 2)[-1]).expect()
    assert rig.berth("run", "--env", "a", "--", "delta-prefix").expect().out.startswith(folder)


def test_a_conda_environment(account):
    rig = account.rig
    rig.files.copy(micromamba(), f"{TOOLS}/micromamba")
    folder = odd_folder(rig, PRINTABLE)
    with served_channel() as channel:
        rig.files.write(f"{HOME}/.condarc", f"channel_alias: http://{channel.address}\n")
        how = ("--installer", "micromamba", "--python", PYTHON_VERSION, "--prefix", f"{folder}/env")
        account.env("create", "work", "cuda", "--driver", "535.104.05", "--gpu", "A100", "--force", *how).expect()
    own = rig.berth("run", "--env", "work", "--", "python", "-c", "import sys; print(sys.prefix, end='')").expect().out
    assert own.startswith(folder) and list(rig.files.path(own).glob("conda-meta/cuda-nvcc-*"))


def test_what_an_environment_cannot_hold_is_refused_before_any_work(account):
    unprintable, splitting = odd_folder(account.rig, UNPRINTABLE), odd_folder(account.rig, SPLITTING)
    account.rig.files.write(f"{unprintable}/r.txt", "-f .\nalpha")
    flags = ("--prefix", "--toolkit", "--cudnn", "--private-glibc", "--download")
    for words in (*((flag, "x") for flag in flags), (f"./{WHEEL}",), ("-r", "r.txt")):
        refused = account.rig.run(*inside(unprintable, "berth", "env", "create", "a", "alpha", *NODE, *words))
        assert refused.status and "has a control code or is not UTF-8" in refused.err, refused
    assert "has a colon" in account.create("a", "alpha", env={"HOME": splitting}).expect(1).err
    assert "uv ends a path at a #" in account.create("a", f"/a#b/{WHEEL}").expect(1).err
    assert not account.index.requests
    account.create("a", "gamma", "--prefix", f"{WORK}/plain", env={"HOME": unprintable}).expect()


@pytest.mark.parametrize("shell", ["bash", "fish"])
@pytest.mark.parametrize("name", [PRINTABLE, UNPRINTABLE], ids=["printable", "unprintable"])
def test_a_script_and_the_command_that_reads_it(rig, name, shell):
    installed(shell)
    prefix = make_venv(rig, odd_folder(rig, name)).prefix
    export = ("env", "export", prefix, "--as", "shell", "--shell", shell, "--output", f"{prefix}/{name}")
    [enter] = offered(rig.berth(*export, env={"LC_ALL": "C"}).expect(), 2)
    assert paste(rig, WORK, f"{enter}; {IS_INSIDE}", shell, {"WANTED": prefix}).expect().out == "True\n"


@pytest.mark.parametrize("variable", MODULE_PROGRAMS)
def test_a_modulefile(rig, variable):
    prefix = make_venv(rig, odd_folder(rig, PRINTABLE[:-1] if variable == "LMOD_CMD" else PRINTABLE)).prefix
    module = f'module() {{ eval "$({use_modules(rig, variable)} bash "$@")"; }}'
    written = rig.berth("env", "export", prefix, "--as", "module", "--output", f"{MODULES}/odd").expect()
    script = "\n".join([module, *offered(written, 2), IS_INSIDE])
    assert paste(rig, WORK, script, env={"WANTED": prefix}).expect().out == "True\n"


def test_a_kernel_and_a_container(rig):
    venv = make_venv(rig, odd_folder(rig, PRINTABLE))
    rig.berth("env", "export", venv.prefix, "--as", "kernel", "--output", f"{venv.prefix}/kernel").expect()
    start = json.loads(rig.files.path(f"{venv.prefix}/kernel/kernel.json").read_text())["argv"]
    assert rig.run(*start[:-4], "-c", "import sys; print(sys.prefix)").expect().out == f"{venv.prefix}\n"
    written = rig.berth("env", "export", venv.prefix, "--as", "container", "--output", f"{venv.prefix}/image")
    built = paste(rig, WORK, f"docker() {{ cat; }}; {offered(written.expect(), 2)[0]}").expect()
    assert built.out == rig.files.path(f"{venv.prefix}/image").read_text() and "\nFROM " in built.out


@pytest.mark.parametrize(
    ("name", "words", "status", "reason"),
    [
        (SPLITTING, ["shell"], 2, "has a colon in it, so it cannot go on PATH"),
        ("a;b", ["shell"], 0, "the loader will not search"),
        ("a b", ["module", "--output", "a b/module"], 0, "may not load a file whose path has a space"),
        ("😀", ["module"], 0, "Lmod garbles an emoji"),
        (UNPRINTABLE, ["module"], 1, "a modulefile cannot name"),
        (UNPRINTABLE, ["kernel"], 1, "Jupyter would not pass on"),
    ],
    ids=["colon", "semicolon", "module's place", "emoji", "module", "kernel"],
)
def test_what_an_export_cannot_hold_is_named(rig, name, words, status, reason):
    prefix = make_venv(rig, odd_folder(rig, name)).prefix
    add_toolkit(rig, f"{prefix}/cuda", "12.4")
    assert reason in rig.berth("env", "export", prefix, "--as", *words).expect(status).err
