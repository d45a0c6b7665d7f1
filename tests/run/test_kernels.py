"""berth run: a notebook's kernel shares, never waits, and says in the notebook when it has no card."""

import importlib.util
import json

from support.cards import EXCLUSIVE_PROCESS, GIB
from support.components import lack
from support.queueing import ALICE, BOB, ONE, can_have, enqueue
from support.rig import WORK, Holder

STAND_IN = """
import os, sys
print("holding", os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
print(os.environ.get("BERTH_NOTICE"), os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"))
sys.stdin.read()
"""


def start_kernel(rig, *options, user=None):
    rig.files.write(f"{WORK}/ipykernel_launcher.py", STAND_IN)
    command = ("python3", "-S", "-m", "ipykernel_launcher", "-f", "kernel.json")
    return Holder(rig.start("berth", "run", *options, "--", *command, user=user))


def test_it_blocks_nobody_until_it_has_a_context(rig):
    kernel = start_kernel(rig)
    [gpu] = rig.status()
    assert gpu["state"] == "free" and [(lease["kind"], lease["blocks"]) for lease in gpu["leases"]] == [
        ("kernel", False)
    ]
    assert "(no context) python3" in rig.berth("status").out and can_have(rig, *ONE) == "0"
    rig.occupy(0, kernel.pid, GIB // 4)
    assert rig.status()[0]["state"] == "leased" and can_have(rig, "--share", "--memory", "8G") == "0"
    waiter = enqueue(rig, *ONE)
    assert "None false" in kernel.finish().expect().out
    Holder(waiter)


def test_a_context_that_cannot_be_traced_is_taken_for_its_own(rig):
    start_kernel(rig)
    rig.occupy(0, 4194000, GIB // 4)
    assert can_have(rig, *ONE) is None


def test_kernels_spread_out_and_jobs_avoid_them(rig2):
    first = start_kernel(rig2)
    assert (first.mask, can_have(rig2, *ONE), start_kernel(rig2).mask) == ("1", "0", "0")


def test_users_kernels_share_a_card(rig, as_root):
    theirs = start_kernel(rig, user=ALICE)
    rig.occupy(0, theirs.pid, 10 * GIB)
    assert start_kernel(rig, user=BOB).mask == "0"


def test_it_does_not_wait_for_another_users_card(rig, as_root):
    rig.hold(*ONE, user=ALICE)
    kernel = start_kernel(rig, user=BOB)
    assert kernel.mask == "" and f"is leased by {ALICE}" in kernel.finish().expect().out


def test_with_gpus_its_cards_are_its_own(rig):
    start_kernel(rig, *ONE)
    assert can_have(rig, "--share") is None and start_kernel(rig, *ONE).mask == ""


def test_a_run_in_a_cell_does_not_take_a_card_that_a_job_has_had_since(rig):
    rig.files.write(f"{WORK}/ipykernel_launcher.py", "import os; print(os.environ['BERTH_LEASE'], flush=True); input()")
    kernel = rig.start("berth", "run", "--", "python3", "-S", "-m", "ipykernel_launcher")
    cell = {"BERTH_LEASE": kernel.expect("\n"), "CUDA_VISIBLE_DEVICES": "0"}
    assert can_have(rig, *ONE, env=cell) == "0"
    rig.hold(*ONE)
    assert can_have(rig, *ONE, env=cell) is None


def test_it_starts_on_a_broken_machine_and_names_the_fault(rig):
    rig.unload_module()
    said = start_kernel(rig).finish().expect().out
    assert "this notebook has no GPU" in said and "[kernel-module-not-loaded]" in said


def test_a_real_notebook_says_that_it_has_no_card(rig):
    if not all(map(importlib.util.find_spec, ("nbconvert", "ipykernel"))):
        lack("nbconvert and ipykernel are not installed")
    rig.run("python3", "-m", "venv", "--without-pip", "--system-site-packages", "work").expect()
    rig.berth("env", "export", "./work", "--as", "kernel").expect()
    rig.set(0, compute_mode=EXCLUSIVE_PROCESS)
    rig.hold(*ONE)
    sources = ("print('show' in globals())", "!gpu-job")
    cells = [
        {"cell_type": "code", "source": text, "metadata": {}, "outputs": [], "execution_count": None}
        for text in sources
    ]
    metadata = {"kernelspec": {"name": "berth-work", "display_name": ""}}
    rig.files.write(
        f"{WORK}/job.ipynb", json.dumps({"nbformat": 4, "nbformat_minor": 2, "metadata": metadata, "cells": cells})
    )
    converted = rig.run("python3", "-m", "nbconvert", "--execute", "--to", "notebook", "--stdout", "job.ipynb").expect()
    first, second = (
        {output["name"]: "".join(output["text"]) for output in cell["outputs"]}
        for cell in json.loads(converted.out)["cells"]
    )
    assert first["stderr"].startswith("berth: this notebook has no GPU") and "is leased by" in first["stderr"]
    assert first["stdout"] == "False\n" and "stderr" not in second and "result 100" in second["stdout"]
