"""Users queue for the real card, outside processes block it, and jobs share it."""

import os
import shutil
import tempfile

import pytest

from support.jobs import wait_until

OTHER_USER = 61001
PYTHON = shutil.which("python3", path="/usr/bin") or "python3"  # that another user can run too

# Through the driver alone, which starts faster than a framework. It fills so many GiB and reads one word back.
JOB = """
import ctypes as c, os, sys
cuda, context, block, word = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_uint64(), c.c_uint32()
size = int(sys.argv[1]) << 30
failed = (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) or cuda.cuCtxSetCurrent(context)
    or cuda.cuMemAlloc_v2(c.byref(block), c.c_size_t(size)) or cuda.cuMemsetD32_v2(block, 7, c.c_size_t(size // 4))
    or cuda.cuMemcpyDtoH_v2(c.byref(word), block, c.c_size_t(4)))
print("result", failed, word.value, os.getuid(), flush=True)
sys.stdin.read()
"""


class Lab:
    """Every job is kept to the first card."""

    def __init__(self, host, folder):
        os.chmod(folder, 0o755)
        self.host = host.changed(CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID")
        self.berth = shutil.copy(host.berth_path, folder)
        self.jobs = []

    def start(self, *prefix, gibibytes=2, user=None):
        become = ("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups") if user else ()
        self.jobs.append(self.host.start(*become, *prefix, PYTHON, "-ISc", JOB, str(gibibytes)))
        return self.jobs[-1]

    def run(self, *options, **more):
        return self.start(self.berth, "run", *options, "--", **more)

    def enqueue(self, *options, **more):
        job = self.run(*options, **more)
        assert any("in the queue" in line for line in job.stderr)
        return job

    def status(self):
        return self.host.berth("status", "--json").expect().json


@pytest.fixture
def lab(host):
    with tempfile.TemporaryDirectory() as folder:
        made = Lab(host, folder)
        yield made
        for job in reversed(made.jobs):
            job.terminate()
            with job:
                pass


def has_computed(job, user=None):
    return job.stdout.readline() == f"result 0 7 {user or os.getuid()}\n"


def test_two_users_queue_and_each_job_runs_in_turn(lab, card, as_root):
    # No two of them would fit on the card together.
    most = int(card["memory"] * 0.6) >> 30
    first = lab.run("--gpus", "1", gibibytes=most)
    assert has_computed(first)
    mine = [lab.enqueue("--gpus", "1", gibibytes=most) for _ in range(2)]
    theirs = [lab.enqueue("--gpus", "1", gibibytes=most, user=OTHER_USER) for _ in range(2)]
    order = [mine[0], theirs[0], mine[1], theirs[1]]
    assert [ticket["pid"] for ticket in lab.status()["queue"]] == [job.pid for job in order]
    for before, job in zip([first, *order], order):
        before.stdin.close()
        assert before.wait() == 0 and has_computed(job, OTHER_USER if job in theirs else None)
        gpu = lab.status()["gpus"][0]
        assert len(gpu["leases"]) == len(gpu["processes"]) == 1


def test_an_outside_process_blocks_a_waiter(lab):
    outsider = lab.start()
    assert has_computed(outsider)
    waiter = lab.enqueue("--gpus", "1")
    assert "in use outside berth" in waiter.stderr.readline()
    wait_until(lambda: lab.status()["queue"][0]["seconds"] >= 2, "it has looked again", pause=0.5)
    outsider.stdin.close()
    assert has_computed(waiter)


def test_two_jobs_share_the_card_and_their_idle_time_shows(lab, card):
    jobs = [lab.run("--share", "--memory", "3G") for _ in range(2)]
    assert all(map(has_computed, jobs))
    gpu = lab.status()["gpus"][0]
    assert [lease["kind"] for lease in gpu["leases"]] == ["shared"] * 2 and gpu["memory_used"] > 4 << 30
    assert True not in [process["outside"] for process in gpu["processes"]]
    too_much = f"{(card['memory'] >> 30) - 5}G"
    lab.host.berth("run", "--no-wait", "--share", "--memory", too_much, "--", "true").expect(124)

    def has_been_watched():
        lease = lab.status()["gpus"][0]["leases"][0]
        return lease["seconds"] > 6 and lease["idle_seconds"]

    wait_until(has_been_watched, "the lease is known to be idle", pause=0.5)


def test_jax_does_not_preallocate_a_shared_card(lab, python_with):
    holding = "import jax.numpy as n; print(n.ones(8).sum().devices().pop().platform, flush=True); input()"
    job = lab.host.start(lab.berth, "run", "--share", "--", python_with("jax"), "-c", holding)
    lab.jobs.append(job)
    assert job.stdout.readline() == "gpu\n" and lab.status()["gpus"][0]["memory_used"] < 2 << 30
