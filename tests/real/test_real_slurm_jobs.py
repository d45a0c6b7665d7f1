"""--wait with the real accounting database, and --requeue-on-timeout with the real torchrun."""

import signal

import pytest

from support.jobs import state_of, wait_until
from support.slurm import Cluster, why_unavailable
from support.slurm_accounting import AccountedCluster, why_no_accounting
from support.slurm_layout import Layout
from support.slurm_waiting import start, told

TRAINING = """
import os, signal, time, torch

rank, warnings = os.environ["RANK"], []
if os.environ.get("SLURM_RESTART_COUNT"):
    os.write(1, f"resumed {rank}\\n".encode())
    raise SystemExit
batches = iter(torch.utils.data.DataLoader(range(10**6), num_workers=1))
next(batches)
signal.signal(signal.SIGUSR1, lambda *_: warnings.append(1))
os.write(1, b"ready\\n")
while not warnings:
    time.sleep(0.05)
for _ in range(20):
    next(batches)
os.write(1, f"saved {rank} after {len(warnings)}\\n".encode())
"""


def test_torchruns_workers_are_warned_and_their_loaders_live(build, tmp_path, fetch):
    if reason := why_unavailable():
        pytest.skip(reason)
    options = "--nodes=2", "--gpus=1", "--cpus=2", "--mem=8G", f"--env={fetch('accelerate')}", "--time=60"
    cluster = Cluster(tmp_path, build)
    try:
        cluster.write("train.py", TRAINING)
        waiter, job = start(
            cluster, *options, "--requeue-on-timeout", "--warn-before=20m", "--", "torchrun", "train.py"
        )
        for _ in range(2):
            waiter.expect("ready\n")
        cluster.advance_clock(2500)
        told(waiter, "was queued again")
        cluster.wait(job, "PENDING")
        cluster.advance_clock(150)
        lines = waiter.wait().expect().out.splitlines()
        assert {"saved 0 after 1", "saved 1 after 1", "resumed 0", "resumed 1"} <= set(lines)
    finally:
        cluster.stop()


def test_accounting_tells_how_a_forgotten_array_ended(build, tmp_path):
    if reason := why_no_accounting():
        pytest.skip(reason)
    cluster = AccountedCluster(tmp_path, build, Layout(settings=("MinJobAge=2",)))
    try:
        body = "until [ -e go ]; do sleep 0.05; done; exit $SLURM_ARRAY_TASK_ID"
        waiter, job = start(cluster, "--json", "--array=0,7", "--", "sh", "-c", body)
        told(waiter, "started on")
        waiter.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(waiter.pid) == "T", "berth has stopped")
        cluster.write("go", "")
        recorded = ("sacct", "-nPX", "-j", job, "-o", "State")
        wait_until(lambda: sorted(cluster.slurm(*recorded).split()) == ["COMPLETED", "FAILED"], "it is recorded", 0.2)
        wait_until(lambda: cluster.advance_clock(60) or not cluster.slurm("squeue", "-ht", "all"), "it is purged", 0.1)
        waiter.process.send_signal(signal.SIGCONT)
        tasks = waiter.wait().expect(7).json["tasks"]
        assert [(task["outcome"], task["exit_code"]) for task in tasks] == [("completed", 0), ("failed", 7)]
    finally:
        cluster.stop()
