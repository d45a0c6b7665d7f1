"""submit --requeue-on-timeout. The controller's clock is put forward to the warning, and past a requeued job's hold."""

import signal

import pytest

from support.jobs import wait_until
from support.slurm import ALICE
from support.slurm_waiting import start, told

# Its helper, like a data loader, would die of the signal.
PROGRAM = """
import os, signal, subprocess, sys, time
number, last_run = signal.Signals["SIG" + sys.argv[1]], int(sys.argv[2])
run = int(os.environ.get("SLURM_RESTART_COUNT", 0))
if run >= last_run:
    sys.exit(print("done in run", run))
helper, warnings = subprocess.Popen(["sleep", "600"]), []
signal.signal(number, lambda *_: warnings.append(1))
os.write(1, f"ready {run}\\n".encode())
while not warnings:
    time.sleep(0.02)
time.sleep(0.2)
os.write(1, f"saved {run}: {len(warnings)} warning, helper {helper.poll()}\\n".encode())
helper.kill()
"""
TO_THE_WARNING = 2500  # of an hour, with a warning 20 minutes before its end


def submit(cluster, *arguments):
    cluster.write("train.py", PROGRAM)
    options = ("--requeue-on-timeout", "--time=60", "--warn-before=20m")
    return start(cluster, *options, *arguments, user=ALICE)


def requeue(cluster, waiter, restart):
    cluster.advance_clock(TO_THE_WARNING)
    told(waiter, f"was queued again (restart {restart})")
    wait_until(lambda: "COMPLETING" not in cluster.slurm("squeue", "-ho", "%T"), "the run is over", 0.05)
    cluster.advance_clock(150)


def test_a_program_is_warned_and_requeued_until_it_is_done(make_cluster):
    cluster = make_cluster()
    waiter, job = submit(cluster, "--", "python3", "train.py", "USR1", "2")
    for run in range(2):
        waiter.expect(f"ready {run}")
        requeue(cluster, waiter, run + 1)
    done = waiter.wait().expect()
    own = [line for line in done.out.splitlines() if line.startswith(("ready", "saved", "done"))]
    saved = "saved {}: 1 warning, helper None"
    assert own == ["ready 0", saved.format(0), "ready 1", saved.format(1), "done in run 2"]
    assert done.out == cluster.log(job)


def test_each_task_is_warned_through_srun_and_a_shell_and_the_requeues_are_bounded(make_cluster):
    cluster = make_cluster()
    shell = ("bash", "-c", "trap 'echo tidy' EXIT; python3 train.py USR2 9; true")
    waiter, job = submit(cluster, "--nodes=2", "--max-requeues=1", "--warn-signal=SIGUSR2", "--", *shell)
    for _ in range(2):
        waiter.expect("ready 0")
    requeue(cluster, waiter, 1)
    for _ in range(2):
        waiter.expect("ready 1")
    cluster.advance_clock(TO_THE_WARNING)
    done = waiter.wait().expect(124)
    assert done.out.count(": 1 warning, helper None") == 4 and "is not queued again" in done.out
    assert "reached its time limit" in done.err and cluster.job(job)["Restarts"] == "1"


def test_only_the_warned_task_of_an_array_is_requeued(make_cluster):
    cluster = make_cluster()
    waiter, job = submit(cluster, "--array=0-1", "--array-index={}", "--", "python3", "train.py", "USR1", "{}")
    waiter.expect("[1] ready 0")
    cluster.wait(f"{job}_0", "COMPLETED")
    requeue(cluster, waiter, 1)
    done = waiter.wait().expect()
    assert "[1] done in run 1" in done.out and "[1] saved 0" in done.out and done.out.count("[0] ") == 1


def test_a_program_that_goes_on_is_requeued_when_its_time_is_up(cluster):
    body = "trap 'echo warned' USR1; echo ready; while :; do sleep 0.05; done"
    waiter, job = start(cluster, "--requeue-on-timeout", "--warn-before=1s", "--", "sh", "-c", body)
    waiter.expect("ready")
    cluster.slurm("scancel", "--batch", "--signal=USR1", job)
    waiter.expect("warned")
    told(waiter, "was queued again")


def test_a_job_that_is_cancelled_after_the_warning_has_time_to_end_and_stays_cancelled(cluster):
    body = "trap 'echo warned' USR1; trap 'sleep 0.2; echo tidied; exit' TERM; echo ready; while :; do sleep 0.05; done"
    waiter, job = start(cluster, "--requeue-on-timeout", "--", "sh", "-c", body)
    waiter.expect("ready")
    cluster.slurm("scancel", "--batch", "--signal=USR1", job)
    waiter.expect("warned")
    cluster.slurm("scancel", job)
    assert "tidied" in waiter.wait().expect(143).out
    assert cluster.wait(job)["Restarts"] == "0"


def test_a_job_that_is_cancelled_just_as_it_asks_to_be_requeued_stays_cancelled(cluster):
    late = '[ $1 = requeue ] && trap "" TERM && scancel $SLURM_JOB_ID; /usr/bin/scontrol "$@"; touch asked-$1'
    body = "trap exit USR1; echo ready; while :; do sleep 0.05; done"
    waiter, job = start(cluster, "--requeue-on-timeout", "--", "sh", "-c", body, env=cluster.wrap("scontrol", late))
    waiter.expect("ready")
    cluster.slurm("scancel", "--batch", "--signal=USR1", job)
    wait_until(cluster.path("asked-requeue").exists, "it has asked")
    assert cluster.job(job)["Restarts"] == "0"
    cluster.wait(job, "CANCELLED")


def test_a_task_with_no_handler_is_left_alone_while_another_saves(cluster):
    body = """[ $RANK = 0 ] && trap 'sleep 0.2; echo saved; touch go' USR1
    echo ready; until [ -e go ]; do sleep 0.05; done; echo "end of $RANK"
    """
    waiter, job = start(cluster, "--requeue-on-timeout", "--nodes=2", "--", "sh", "-c", body)
    for _ in range(2):
        waiter.expect("ready")
    cluster.slurm("scancel", "--batch", "--signal=USR1", job)
    waiter.expect("saved")
    waiter.expect("end of 1")
    told(waiter, "was queued again")


def test_a_program_that_ends_unwarned_keeps_its_status_and_its_signals(cluster):
    body = "grep SigIgn /proc/self/status; exit 3"
    done = cluster.berth("submit", "--wait", "--requeue-on-timeout", "--", "sh", "-c", body).expect(3)
    assert int(done.out.split()[1], 16) & (1 << signal.SIGINT - 1 | 1 << signal.SIGQUIT - 1) == 0
    assert "queued again" not in done.err


def test_a_program_with_no_handler_ends_of_the_warning(rig):
    job = rig.start("berth", "run", "--", "sh", "-c", "echo ready; exec cat", env={"BERTH_WARN_SIGNAL": "USR1"})
    job.expect("ready")
    wait_until(lambda: job.process.send_signal(signal.SIGURG) or job.process.poll(), "it has ended")
    job.wait().expect(128 + signal.SIGUSR1)


@pytest.mark.parametrize(("limit", "seconds"), [("2h", 120), ("4", 60)])
def test_the_warning_suits_the_limit(cluster, limit, seconds):
    text = cluster.berth("submit", "--dry-run", "--requeue-on-timeout", "--time", limit, "--", "true").expect().out
    assert f"--signal=B:USR1@{seconds}\n" in text and "--open-mode=append\n" in text and "--requeue\n" in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--max-requeues=2", "needs --requeue-on-timeout"),
        ("--requeue-on-timeout --max-requeues=0", "from 1 to"),
        ("--requeue-on-timeout --warn-signal=KILL", "USR1, USR2"),
        ("--requeue-on-timeout --warn-before=2d", "18h"),
        ("--requeue-on-timeout --warn-before=10m --time=10", "no time to work"),
        ("--requeue-on-timeout --no-requeue", "--no-requeue"),
    ],
)
def test_what_cannot_work_is_refused(cluster, options, cause):
    assert cause in cluster.berth("submit", *options.split(), "--", "true").expect(2).err
    assert not cluster.queue()
