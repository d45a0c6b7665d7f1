"""A submission is never sent twice, whatever becomes of sbatch's answer."""

import os
import signal

import pytest

from support.jobs import wait_until
from support.slurm_layout import Layout
from support.submitting import submit

WORDS = "submit", "--json", "--hold", "--", "true"
LOST = "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"
GATE = "until [ -e go ]; do sleep 0.02; done"


def wrap_sbatch(cluster, before=":", after=None):
    """The real sbatch, with its calls counted. With `after`, its answer is lost. Returns the variables."""
    call = 'exec /usr/bin/sbatch "$@"' if after is None else f'/usr/bin/sbatch "$@" >/dev/null; {after}'
    return cluster.wrap("sbatch", f"echo >>calls\n{before}\n{call}")


def calls(cluster):
    return len(cluster.path("calls").read_text()) if cluster.path("calls").exists() else 0


@pytest.mark.parametrize("loss", [LOST, "kill -KILL $$", "exit 0"])
def test_a_job_whose_answer_is_lost_is_found_among_others(cluster, loss):
    other = submit(cluster, *WORDS[2:])
    done = cluster.berth(*WORDS, env=wrap_sbatch(cluster, after=loss)).expect()
    assert sorted(cluster.queue()) == sorted(map(str, (other, done.json["job"]))) and calls(cluster) == 1


def test_a_job_with_a_comment_of_its_own_stays_in_doubt(cluster):
    done = cluster.berth("submit", "--comment=mine", *WORDS[1:], env=wrap_sbatch(cluster, after=LOST)).expect(1)
    assert done.json["queued"] is None and "squeue" in done.err and calls(cluster) == 1
    assert cluster.slurm("squeue", "-h", "-o", "%k") == "mine\n"


def test_a_job_that_never_arrived_is_sent_by_the_next_try(cluster):
    assert cluster.berth(*WORDS, env=wrap_sbatch(cluster, before=LOST)).expect(1).json["queued"] is None
    assert [str(submit(cluster, *WORDS[2:]))] == cluster.queue()


def test_a_job_that_the_controller_takes_late_is_not_sent_by_the_next_try(make_cluster):
    cluster = make_cluster(Layout(settings=("MessageTimeout=2",)))
    env = wrap_sbatch(cluster, before=GATE)
    first = cluster.login.start("berth", *WORDS, env=env)
    wait_until(lambda: calls(cluster), "sbatch is called")
    with cluster.silent_controller():
        cluster.write("go", "")
        done = first.wait().expect(1)
    assert done.json["queued"] is None and "not sent again" in done.err
    queued = wait_until(cluster.queue, "the controller has caught up")
    again = cluster.berth(*WORDS, env=env).expect()
    assert [str(again.json["job"])] == queued == cluster.queue() and calls(cluster) == 1
    assert str(cluster.berth(*WORDS, env=env).expect().json["job"]) not in queued


def test_sbatchs_own_retries_are_cut_short_at_a_full_queue(make_cluster):
    cluster = make_cluster(Layout(settings=("MaxJobCount=2",)))
    first = submit(cluster, *WORDS[2:])
    done = cluster.berth("submit", "--submit-timeout", "2s", *WORDS[1:], env=wrap_sbatch(cluster)).expect(1)
    assert "takes no more jobs" in done.err and calls(cluster) == 1 and cluster.queue() == [str(first)]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_breaking_off_still_tells_of_the_job(cluster, sent):
    running = cluster.login.start("berth", *WORDS, env=wrap_sbatch(cluster, before=GATE))
    wait_until(lambda: calls(cluster), "sbatch is called")
    os.killpg(running.pid, sent)
    cluster.write("go", "")
    done = running.wait().expect(-sent)
    assert cluster.queue() == [str(done.json["job"])] and f"scancel {done.json['job']}" in done.err


def test_a_sites_wrapper_may_say_more(cluster):
    env = wrap_sbatch(cluster, before="echo '90 hours are left'; echo 'Mind the quota' >&2")
    done = cluster.berth(*WORDS, env=env).expect()
    assert cluster.queue() == [str(done.json["job"])] and "Mind the quota" in done.err


def test_without_slurm_only_a_dry_run_or_a_check_works(rig):
    env = {"PATH": "/pretend/bin"}
    assert "no SLURM here" in rig.berth("submit", "--json", "--", "gpu-job", env=env).expect(1).json["error"]
    done = rig.berth("submit", "--dry-run", "--", "gpu-job", env=env).expect()
    assert "#SBATCH --gres=gpu:1\n" in done.out and "not checked against a cluster" in done.err
