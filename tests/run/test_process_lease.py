"""berth run --for-process: a lease for a process that runs already."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.cards import GIB
from support.jobs import kill, wait_until
from support.queueing import ONE, can_have, queue, waiting

OWNER = """
import os, socket, subprocess, sys
ours, theirs = socket.socketpair()
command = ["berth", "run", "--json", "--gpus", "1", f"--for-process={os.getpid()}"]
berth = subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE)
berth.stdout.readline()
berth.kill()
berth.wait()
print("alone", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def owner(rig):
    return rig.start("cat")


def lease_for(rig, owner, *options):
    return rig.start("berth", "run", "--json", "--for-process", str(owner.pid), *options)


def answer(job):
    return json.loads(job.expect("\n"))


@pytest.mark.parametrize("ending", ["a byte", "the end of input", "the process's end"])
def test_it_is_held_until(rig, owner, ending):
    berth = lease_for(rig, owner, *ONE)
    given = answer(berth)
    assert given["ok"] and given["environment"]["CUDA_VISIBLE_DEVICES"] == "0" and given["gpus"][0]["index"] == 0
    os.kill(berth.pid, signal.SIGINT)
    [lease] = rig.status()[0]["leases"]
    assert (lease["pid"], lease["command"]) == (owner.pid, "cat") and can_have(rig, *ONE) is None
    {"a byte": lambda: berth.type("x"), "the end of input": berth.end_input, "the process's end": owner.end_input}[
        ending
    ]()
    assert berth.wait().expect().out.count("\n") == 1 and can_have(rig, *ONE) == "0"


def test_it_waits_under_the_processs_name(rig, owner):
    holder = rig.hold(*ONE)
    refused = answer(lease_for(rig, owner, *ONE, "--timeout", "50ms"))
    assert (refused["ok"], refused["exit_code"]) == (False, 124) and "is leased by" in refused["error"]
    berth = lease_for(rig, owner, "--share")
    wait_until(lambda: waiting(rig) == [owner.pid], "it waits")
    holder.finish()
    assert answer(berth)["environment"]["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


def test_a_pool_of_workers_waits_in_one_line_but_for_one_with_a_context(rig):
    owners = [rig.start("cat") for _ in range(4)]
    rig.set(0, processes=f"4194000 {30 * GIB}\n{owners[3].pid} {30 * GIB}")
    leases = []
    for owner in owners:
        leases.append(lease_for(rig, owner, *ONE))
        wait_until(lambda: "outside berth" in leases[-1].err, "it waits")
    readers = [len(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()) for job in leases]
    assert readers == [1, 0, 0, 1]
    rig.set(0, processes=f"{owners[3].pid} {30 * GIB}")
    assert answer(leases[3])["ok"]


def test_its_wait_ends_with_its_input(rig, owner):
    rig.hold(*ONE)
    berth = lease_for(rig, owner, *ONE)
    wait_until(lambda: waiting(rig), "it waits")
    assert berth.finish().expect(124).out == "" and queue(rig) == []


def test_the_processs_own_use_does_not_block_it(rig, owner):
    rig.set(0, processes=f"{owner.pid} {60 * GIB}", load=90)
    assert answer(lease_for(rig, owner, *ONE, "--memory", "70G", "--no-wait"))["ok"]


def test_over_a_socket_it_outlives_berth(rig):
    owner = rig.start("python3", "-ISc", OWNER)
    owner.expect("alone")
    assert can_have(rig, *ONE) is None
    kill(owner.pid)
    wait_until(lambda: can_have(rig, *ONE), "the card is free")


def test_without_a_gpu_or_with_a_broken_one(make_rig, rig, owner):
    assert answer(lease_for(make_rig(), owner))["gpus"] == []
    rig.unload_module()
    refused = answer(lease_for(rig, owner))
    assert refused["exit_code"] == 125 and "module" in refused["error"]


@pytest.mark.parametrize("words", [("--", "true"), ("--dry-run",), ("--no-lease",), ("--for-process", "0")])
def test_wrong_usage(rig, owner, words):
    assert "--for-process" in lease_for(rig, owner, *words).wait().expect(2).json["error"]
