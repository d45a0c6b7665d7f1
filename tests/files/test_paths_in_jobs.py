"""Odd paths in run, doctor, the statistics, the Python package and libberth, and in the fixes that are pasted."""

import json
import shutil

import pytest

from support.binaries import library, program
from support.machine import LIBRARIES
from support.odd_paths import (
    FOLDER_VARIABLES,
    PRINTABLE,
    SPLITTING,
    UNPRINTABLE,
    in_json,
    inside,
    odd_folder,
    offered,
    paste,
    strict_json,
)
from support.package_index import wheel
from support.python_layout import make_venv, python_module
from support.python_package import PACKAGES, install_package
from support.rig import HOME, TOOLS, WORK
from support.tracing import kernel_counts, traceable

RUNTIME = "libcudart.so.12"


def test_every_folder_of_berths_own(rig, name):
    folder = odd_folder(traceable(rig), name)
    rig.search()
    rig.files.copy(rig.files.path(f"{TOOLS}/berth"), f"{folder}/{name}")
    rig.files.copy(rig.files.path(f"{TOOLS}/traced-job"), f"{folder}/{name}.job")
    rig.files.write(f"{folder}/berth/config.ini", "stats-top = 7")
    rig.env.update(dict.fromkeys(FOLDER_VARIABLES, folder))

    def berth(*arguments):
        return rig.run(*inside(folder, f"./{name}", *arguments)).expect()

    files = (f"--stats-json={name}.json", "--trace", f"{name}.trace")
    berth("run", *files, "--", f"./{name}.job", "repeat", "3", "kernel", "add", "10")
    assert kernel_counts(json.loads(rig.files.path(f"{folder}/{name}.json").read_text())) == {"add": 3}
    assert "add" in str(json.loads(rig.files.path(f"{folder}/{name}.trace").read_text())["traceEvents"])
    origins = [each["origin"] for each in strict_json(berth("config", "--json"))["settings"] if each["origin"]]
    assert origins == [in_json(f"{folder}/berth/config.ini:1")]
    rig.files.write(f"{folder}/{name}.node", berth("machine").out)
    report = strict_json(berth("doctor", "--json", "--machine", f"{name}.node", f"./{name}.job"))
    assert report["target"]["name"] == in_json(f"./{name}.job")
    plan = strict_json(berth("driver", "plan", "--json", "--machine", f"{name}.node"))
    assert plan["ok"]
    held = berth("run", "--gpus", "1", "--", "sh", "-c", '"$0" status --json', f"./{name}")
    assert in_json(name).replace("\n", " ") in strict_json(held)["gpus"][0]["leases"][0]["command"]


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_a_program_and_its_library_and_the_fixes_for_them(rig, name, locale):
    folder = odd_folder(rig, name)
    rig.files.write(f"{folder}/{name}", program([RUNTIME]), 0o755)
    rig.files.write(f"{folder}/lib/{RUNTIME}", library(RUNTIME))
    rig.env.update(LC_ALL=locale, JOB=f"./{name}")
    report = rig.run(*inside(folder, "berth", "doctor", f"./{name}")).expect(1)
    once, *for_good = offered(report)
    assert paste(rig, folder, once, "zsh" if shutil.which("zsh") else "bash").expect().out == "ran\n"
    if name == SPLITTING:
        assert not for_good and "LD_LIBRARY_PATH cannot hold a path with a colon" in report.out
    else:
        assert paste(rig, folder, f'{for_good[0]}; "$JOB"').expect().out == "ran\n"


def test_the_commands_in_json_and_in_a_dry_run(rig, name):
    folder = odd_folder(rig, name)
    rig.files.write(f"{folder}/{name}", program())
    [finding] = strict_json(rig.berth("doctor", "--json", f"{folder}/{name}"))["findings"]
    paste(rig, WORK, finding["fix"]["command"]).expect()
    rehearsed = rig.berth("run", "--dry-run", "--", f"{folder}/{name}", env={"LC_ALL": "C"}).expect().out
    assert paste(rig, WORK, rehearsed).expect().out == "ran\n"


def test_a_word_that_only_zsh_would_expand(rig):
    assert rig.berth("run", "--dry-run", "--", "test", "a=b", "==", "=ls").expect().out.endswith("a=b '==' '=ls'\n")


def test_a_secret_stays_hidden_however_it_is_quoted(rig):
    env = {"LC_ALL": "C", "HF_TOKEN": "pä'ss-hush-hush"}
    shown = rig.berth("run", "--dry-run", "--", "true", f"a {env['HF_TOKEN']}", "--token", "é-hush", env=env)
    assert "hush" not in shown.expect().out and shown.out.count("***") == 2


def test_a_driver_beside_its_nvidia_smi(rig, name):
    folder = odd_folder(rig, name)
    rig.remove_libraries()
    rig.search(LIBRARIES)
    rig.install_libraries(f"{folder}/lib64")
    rig.files.copy(rig.built / "bin/nvidia-smi", f"{folder}/bin/nvidia-smi")
    rig.files.link(f"{TOOLS}/nvidia-smi", f"{folder}/bin/nvidia-smi")
    assert rig.berth("run", "--", "gpu-job").expect().result == 0
    assert ("ld.so.conf cannot hold" in rig.berth("doctor").out) == (name in (PRINTABLE, UNPRINTABLE))


def test_each_kind_of_target_gets_the_findings_of_a_plain_folder(rig, name):
    needy = library("libneedy.so", needs=["libabsent.so.1"])
    targets = {
        "a-1-py3-none-any.whl": wheel("a", "1", files={"a/m.so": python_module("m", needs=["libabsent.so.1"])}),
        "a.jar": wheel("a", "1", files={"libneedy.so": needy}),
        "a.so": needy,
        "a.ipynb": json.dumps({"cells": [], "metadata": {"kernelspec": {"name": "absent"}}}),
        "a.bashrc": "export PATH = /a",
    }

    def findings(folder, target):
        rig.files.write(f"{folder}/{target}", targets[target])
        report = strict_json(rig.berth("doctor", "--json", "--driver", "550", "--gpu", "A100", f"{folder}/{target}"))
        return [(each["id"], each["severity"]) for each in report["findings"]]

    folder = odd_folder(rig, name)
    for target in targets:
        assert findings(folder, target) == findings(WORK, target) != [], target
    explained = strict_json(rig.berth("explain", "--json", "library-missing", "--for", f"{folder}/a.so"))
    assert explained["causes"][0]["seen"]


def test_a_tilde_after_an_equals_sign_is_the_home(rig):
    rig.berth("run", "--stats-json=~/stats.json", "--", "true").expect()
    assert rig.files.path(f"{HOME}/stats.json").exists()


USE_PACKAGE = """
import berth, ctypes, os, sys
name = sys.argv[1]
berth.setup()
print(ctypes.CDLL("libcuda.so.1").cuInit(0), berth.doctor().ok, berth.doctor(name + ".venv").ok, flush=True)
berth.save(name + ".npy", berth.ones(2, device="cpu"))
print(berth.load(os.fsencode(name + ".npy"), "cpu").tolist(), os.path.exists(name + ".npy"))
"""


def test_the_python_package_and_libberths_files(rig, build, name, unsanitized):
    folder = odd_folder(rig, name)
    venv = make_venv(rig, f"{folder}/{name}.venv")
    install_package(rig, build)
    rig.files.path(f"{PACKAGES}/berth").rename(rig.files.path(f"{venv.site}/berth"))
    rig.search()
    env = dict.fromkeys(FOLDER_VARIABLES, folder)
    done = rig.run(*inside(folder, venv.python, "-c", USE_PACKAGE, name), env=env)
    assert done.out.startswith("0 True True\n"), done
    assert "the loader would expand $LIB" in done.err if name == SPLITTING else "[1.0, 1.0] True" in done.out, done
