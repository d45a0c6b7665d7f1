"""submit --wait: the log, the reasons, the endings, and what may come between."""

import os
import signal

import pytest

from support.jobs import state_of, wait_until
from support.slurm import ALICE
from support.slurm_layout import MEMORY_WATCHED, SLURM, Layout, Node
from support.slurm_waiting import start, told

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"
ONE_NODE = Layout(nodes=(Node(),))


def script(cluster, body, *directives):
    head = "".join(f"#SBATCH {directive}\n" for directive in ("--gres=gpu:1", *directives))
    cluster.write("job.sh", f"#!/bin/sh\n{head}{body}\n")
    return "job.sh"


def test_the_log_comes_as_it_is_written_and_unchanged(cluster):
    body = rf"printf 'first\n\033[1m50%%\r'; {UNTIL_GO}; printf 'a\0b'; exit 7"
    waiter, job = start(cluster, "--", "sh", "-c", body, user=ALICE)
    waiter.expect("first\n\033[1m50%\r")
    cluster.write("go", "")
    done = waiter.wait().expect(7)
    assert done.out == "first\n\033[1m50%\ra\0b"
    assert f"job {job} started on n" in done.err and f"job {job} failed with exit code 7" in done.err


def test_two_logs_go_to_two_streams_whatever_their_names(cluster):
    cluster.path("in %u").mkdir()
    cluster.path("in root").mkdir()
    name = script(cluster, "echo good; echo bad >&2", "-J 'a|b c'", "-D 'in %u'", "-o %x-%6j-%N-%u-%%.out", "-e %A.%a")
    done = cluster.berth("submit", "--wait", "--force", name).expect()
    assert done.out == "good\n" and "\nbad\n" in done.err and "finished after 0:0" in done.err


@pytest.mark.parametrize("mode", ["truncate", "append"])
def test_what_a_log_held_before_is_not_shown(cluster, mode):
    cluster.write("train.log", "old\n")
    name = script(cluster, "echo new and longer", "-J train", "-o %x.log", f"--open-mode={mode}")
    assert cluster.berth("submit", "--wait", name).expect().out == "new and longer\n"


def test_json_is_one_document_and_the_log_goes_to_stderr(cluster):
    done = cluster.berth("submit", "--wait", "--json", script(cluster, "echo words; kill -SEGV $$")).expect(139)
    document, job = done.json, done.json["job"]
    assert (document["ok"], document["outcome"], document["exit_code"]) == (False, "failed", 139)
    assert "signal 11" in document["error"] and "\nwords\n" in done.err
    (task,) = document["tasks"]
    assert (task["job"], task["state"], task["output"]) == (str(job), "FAILED", f"/pretend/work/slurm-{job}.out")


def test_an_array_has_its_lines_labelled_and_exits_as_its_first_failure(cluster):
    body = 'printf "one\\ntask $SLURM_ARRAY_TASK_ID"; exit $((SLURM_ARRAY_TASK_ID < 9 ? 0 : SLURM_ARRAY_TASK_ID))'
    done = cluster.berth("submit", "--wait", script(cluster, body, "--array=8-10%2")).expect(9)
    lines = [f"[{index}] {text}" for index in (8, 9, 10) for text in ("one", f"task {index}")]
    assert sorted(done.out.splitlines()) == sorted(lines)
    assert "_10 failed with exit code 10" in done.err and "2 of its 3 tasks did not succeed" in done.err


def test_one_log_of_a_whole_array_is_shown_once(cluster):
    name = script(cluster, "echo $SLURM_ARRAY_TASK_ID", "--array=1-3", "-o all.log", "--open-mode=append")
    done = cluster.berth("submit", "--wait", name).expect()
    assert sorted(done.out.split()) == ["1", "2", "3"] and "finished its 3 tasks" in done.err


def test_a_waiting_task_that_is_cancelled_is_counted(cluster):
    waiter, job = start(cluster, "--json", script(cluster, "true", "--array=1-3", "--hold", "-o %j.log"))
    told(waiter, "waits")
    cluster.slurm("scancel", f"{job}_2")
    cluster.slurm("scontrol", "release", job)
    tasks = waiter.wait().expect(143).json["tasks"]
    assert [task["outcome"] for task in tasks] == ["completed", "cancelled", "completed"]


def test_each_new_reason_is_told_once(cluster):
    other = cluster.sbatch(UNTIL_GO, "--gpus=4")
    cluster.wait(other, "RUNNING")
    waiter, job = start(cluster, script(cluster, "echo ran", "--hold"))
    told(waiter, "waits: it is held")
    cluster.slurm("scontrol", "release", job)
    told(waiter, "waits: the GPUs, CPUs or memory that it needs are in use")
    cluster.write("go", "")
    done = waiter.wait().expect()
    assert done.err.count("waits:") == 2 and done.out == "ran\n"


@pytest.mark.parametrize("more", [(), ("--array=0-1",)])
def test_a_job_whose_dependency_failed_is_not_waited_for(cluster, more):
    failed = cluster.sbatch("false")
    waiter, job = start(cluster, "--json", script(cluster, "true", f"--dependency=afterok:{failed}", *more))
    done = waiter.wait().expect(1)
    assert "will never start" in done.err and f"`scancel {job}` cancels it" in done.err
    assert done.json["outcome"] == "not-started" and cluster.states(job) == {"PENDING"}


def test_a_job_whose_reservation_was_deleted_does_not_wait_in_silence(cluster):
    """A real one would have to expire first."""
    edit = "s/PENDING/RESV_DEL_HOLD/; s/JobHeldUser/ReservationDeleted/"
    env = cluster.wrap("squeue", f"/usr/bin/squeue \"$@\" | sed '{edit}'")
    waiter, _ = start(cluster, script(cluster, "true", "--hold"), env=env)
    told(waiter, "its reservation has ended (ReservationDeleted). As it is, it will not start")


def test_a_cancellation_in_the_queue_is_named(cluster):
    waiter, job = start(cluster, script(cluster, "true", "--hold"))
    told(waiter, "it is held")
    cluster.slurm("scancel", job)
    assert f"job {job} was cancelled" in waiter.wait().expect(143).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interruption_leaves_the_job_and_says_how_to_cancel_it(cluster, number):
    waiter, job = start(cluster, "--json", script(cluster, UNTIL_GO))
    told(waiter, "started on")
    os.killpg(waiter.pid, number)
    done = waiter.wait().expect(-number)
    assert f"to cancel it: scancel {job}" in done.err and done.json["outcome"] is None
    assert cluster.states(job) == {"RUNNING"}


def test_a_log_that_cannot_be_made_is_named(cluster):
    done = cluster.berth("submit", "--wait", "--force", script(cluster, "true", "-o /nowhere/log")).expect(1)
    assert "could not be started; most often its log cannot be written" in done.err


def test_a_log_on_the_nodes_own_disk_is_missed_aloud(cluster):
    done = cluster.berth("submit", "--wait", "--force", script(cluster, "echo there", "-o /pretend/tmp/%j")).expect()
    assert "cannot be read here" in done.err and not done.out


def test_a_time_out_and_a_lost_node_are_named(make_cluster):
    cluster = make_cluster(ONE_NODE)
    late, _ = start(cluster, script(cluster, UNTIL_GO, "--time=1"))
    lost, _ = start(cluster, "--json", script(cluster, UNTIL_GO, "--no-requeue"))
    told(late, "started on")
    told(lost, "started on")
    cluster.advance_clock(90)
    assert "reached its time limit of 1:00" in late.wait().expect(124).err
    cluster.slurm("scontrol", "update", "node=n1", "state=down", "reason=fire")
    done = lost.wait().expect(1)
    assert done.json["outcome"] == "node-lost" and "a node that failed; it had n1" in done.err


def test_a_job_that_is_killed_for_its_memory_is_named(make_cluster):
    cluster = make_cluster(MEMORY_WATCHED)
    hog = "import time; kept = b'x' * (60 << 20); time.sleep(600)"
    done = cluster.berth("submit", "--wait", "--json", script(cluster, f'python3 -c "{hog}"', "--mem=20M")).expect(137)
    assert done.json["outcome"] == "out-of-memory" and "--mem" in done.err


def test_the_state_that_a_cgroups_kill_gives_is_named(cluster):
    env = cluster.wrap("squeue", '/usr/bin/squeue "$@" | sed s/FAILED/OUT_OF_MEMORY/')
    done = cluster.berth("submit", "--wait", "--json", script(cluster, "false"), env=env).expect(137)
    assert done.json["outcome"] == "out-of-memory"


def test_a_step_that_ran_out_of_memory_is_known_by_its_line(cluster):
    name = script(cluster, "echo 'srun: error: n1: task 0: Out Of Memory'; false")
    assert cluster.berth("submit", "--wait", "--json", name).expect(137).json["outcome"] == "out-of-memory"
    name = script(cluster, "echo 'torch.OutOfMemoryError: CUDA out of memory'; false")
    assert cluster.berth("submit", "--wait", "--json", name).expect(1).json["outcome"] == "failed"


def test_a_controller_that_is_away_is_waited_out(make_cluster):
    cluster = make_cluster(Layout(nodes=(Node(),), settings=("MessageTimeout=2",)))
    waiter, _ = start(cluster, script(cluster, f"echo before; {UNTIL_GO}; echo after; exit 5"))
    waiter.expect("before")
    cluster.stop_controller()
    told(waiter, "berth goes on waiting")
    cluster.start_controller()
    told(waiter, "answers again")
    cluster.write("go", "")
    done = waiter.wait().expect(5)
    assert done.out == "before\nafter\n" and done.err.count("goes on waiting") == 1


def test_ctrl_c_ends_a_question_that_has_no_answer(cluster):
    waiter, _ = start(cluster, script(cluster, "true"), env=cluster.wrap("squeue", "touch asked; sleep 600"))
    wait_until(cluster.path("asked").exists, "it has asked")
    os.killpg(waiter.pid, signal.SIGINT)
    assert "does not answer" not in waiter.wait().expect(-signal.SIGINT).err


@pytest.mark.parametrize("rest", [">&2; exit 1", ""])
def test_a_broken_squeue_ends_the_wait_and_not_the_job(cluster, rest):
    env = cluster.wrap("squeue", f"echo not for users {rest}")
    done = cluster.berth("submit", "--wait", script(cluster, UNTIL_GO), env=env).expect(1)
    assert "not for users" in done.err and f"scancel {cluster.queue()[0]}" in done.err


def test_the_controller_is_asked_ever_more_seldom(cluster):
    env = cluster.wrap("squeue", 'date +%s.%N >>asked; exec /usr/bin/squeue "$@"')
    waiter, _ = start(cluster, script(cluster, UNTIL_GO), env=env)
    asked = cluster.path("asked")
    wait_until(lambda: asked.exists() and len(asked.read_text().split()) >= 7, "it has asked seven times")
    times = [float(line) for line in asked.read_text().split()]
    assert times[6] - times[5] > 0.4 and waiter.process.poll() is None


@pytest.mark.parametrize("keeps_records", [True, False])
def test_a_job_that_the_controller_has_forgotten(make_cluster, keeps_records):
    records = ("JobCompType=jobcomp/filetxt", f"JobCompLoc={SLURM}/finished") if keeps_records else ()
    cluster = make_cluster(Layout(nodes=(Node(),), settings=("MinJobAge=2", *records)))
    good, good_job = start(cluster, "--json", script(cluster, f"{UNTIL_GO}; echo last"))
    late, _ = start(cluster, "--json", script(cluster, "exec sleep 600", "--time=1"))
    for waiter in (good, late):
        told(waiter, "started on")
        waiter.process.send_signal(signal.SIGSTOP)
        wait_until(lambda pid=waiter.pid: state_of(pid) == "T", "berth has stopped")
    cluster.write("go", "")
    cluster.wait(good_job)
    wait_until(lambda: cluster.advance_clock(60) or not cluster.slurm("squeue", "-ht", "all"), "both are purged", 0.1)
    for waiter in (good, late):
        waiter.process.send_signal(signal.SIGCONT)
    done = good.wait().expect(0 if keeps_records else 1)
    assert done.json["outcome"] == ("completed" if keeps_records else "unknown") and "\nlast\n" in done.err
    assert late.wait().expect(124).json["outcome"] == "timeout"
