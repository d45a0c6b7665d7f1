"""Whatever befalls `submit` itself, its job is queued once, and the user can learn of it."""

import signal

import pytest

from support.fault_points import KILL, Sweep, kill_or_every_fault
from support.jobs import is_alive, wait_until
from support.rig import HOME

WORDS = ("berth", "submit", "--parsable", "--hold", "--", "true")
BROKEN_PIPE = "mkfifo pipe; exec 8<>pipe 9>pipe 8<&-;"


def records(cluster):
    return list(cluster.path(f"{HOME}/.local/state/berth/unanswered").iterdir())


def test_a_job_whose_submit_was_killed_is_not_queued_again(cluster):
    env = cluster.wrap("sbatch", '/usr/bin/sbatch "$@"; kill -KILL $PPID')
    assert cluster.run(*WORDS, env=env).expect(-signal.SIGKILL).out == ""
    again = cluster.run(*WORDS, env=env).expect()
    assert cluster.queue() == again.out.split() and "not sent again" in again.err and not records(cluster)


def test_the_same_job_twice_at_once_is_two_jobs(cluster):
    wait = "if mkdir first 2>/dev/null; then until [ -e go ]; do sleep 0.02; done; fi"
    env = cluster.wrap("sbatch", f'/usr/bin/sbatch "$@"; {wait}')
    first = cluster.login.start(*WORDS, env=env)
    wait_until(cluster.path("first").exists, "the first is queued")
    second = cluster.run(*WORDS, env=env).expect()
    cluster.write("go", "")
    assert sorted(cluster.queue()) == sorted((first.wait().expect().out + second.out).split())
    assert len(cluster.queue()) == 2 and not records(cluster)


@kill_or_every_fault
def test_a_fault_at_any_point(make_cluster, build, fault):
    cluster = make_cluster()
    known = set()

    def note_job(done):
        assert fault == KILL or done.status == 0, done
        known.update(done.out.split())

    def knows_every_job(done):
        note_job(done.expect())
        assert set(sorted(cluster.queue(), key=int)[2:]) <= known, "but for those of the two runs without a fault"

    Sweep(cluster.login, build, [cluster.path(HOME)]).check(WORDS, fault, 2, note_job, knows_every_job)


@pytest.mark.parametrize(("output", "status"), [(">/dev/full", 1), (">&9", -signal.SIGPIPE)])
def test_a_number_that_cannot_be_written_goes_to_stderr(cluster, output, status):
    done = cluster.run("sh", "-c", f'{BROKEN_PIPE} exec "$@" {output}', "sh", *WORDS).expect(status)
    (job,) = cluster.queue()
    assert f"scancel {job}" in done.err


def test_a_reader_of_the_log_that_leaves_is_told_that_the_job_goes_on(cluster):
    cluster.write("job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\necho line; exec sleep 600\n")
    done = cluster.run("sh", "-c", f"{BROKEN_PIPE} exec berth submit --wait job.sh >&9").expect(-signal.SIGPIPE)
    (job,) = cluster.queue()
    assert f"The job goes on; to cancel it: scancel {job}" in done.err


@pytest.mark.parametrize(("name", "limit"), [("sbatch", "--submit-timeout=1s"), ("scontrol", "--slurm-timeout=1s")])
def test_a_command_that_hangs_is_ended_with_all_that_it_started(cluster, name, limit):
    env = cluster.wrap(name, "trap '' TERM; sleep 600 & echo $! >>left; wait")
    cluster.write("left", "")
    done = cluster.berth("submit", limit, *WORDS[2:], env=env).expect(1)
    assert f"{name} had no reply in 1 s" in done.err and not cluster.queue()
    wait_until(lambda: not any(is_alive(int(pid)) for pid in cluster.path("left").read_text().split()), "all are gone")
