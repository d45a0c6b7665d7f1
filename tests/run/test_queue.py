"""berth run: waiting for cards, and who goes first."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support.cards import A100, GIB, H100, T4, slice_uuid
from support.jobs import kill, state_of, wait_until
from support.queueing import ALICE, BOB, CAROL, CONTAINER, HOLD, ONE, can_have, enqueue, hand_over, queue, waiting
from support.rig import TOOLS, WORK, Holder

BENCH = Path(__file__).resolve().parents[2] / "bench/leases.py"


def test_a_waiter_says_its_place_and_who_holds_what_and_then_runs(rig2):
    holder = rig2.hold(*ONE)
    rig2.occupy(0, 4194000, 30 * GIB)
    first, second = enqueue(rig2, *ONE), enqueue(rig2, *ONE)
    wait_until(lambda: second.err.count("\n") >= 3, "it has told of both cards")
    place, outside, leased = second.err.splitlines()
    assert place == "berth: waiting for 1 GPU, at place 2 in the queue" and "place 1" in first.err
    assert "GPU 0" in outside and "outside berth, by process 4194000" in outside
    assert "GPU 1" in leased and "is leased by" in leased and "(cat)" in leased
    assert hand_over(holder, first).mask == "1" and "got GPU 1" in first.err
    assert waiting(rig2) == [second.pid]


def test_a_users_jobs_go_in_order_whatever_each_asks_for(rig):
    holder = rig.hold(*ONE)
    wishes = [(), ("--memory", "2G"), (), ("--memory", "1G"), ("--share",), ("--memory", "2G"), ()]
    jobs = [enqueue(rig, *ONE, *wish) for wish in wishes]
    assert waiting(rig) == [job.pid for job in jobs]
    for job in jobs:
        holder = hand_over(holder, job)


def test_users_take_turns(rig, as_root):
    holder = rig.hold(*ONE, user=ALICE)
    a1, a2, a3, a4 = (enqueue(rig, *ONE, user=ALICE) for _ in range(4))
    b1, b2 = (enqueue(rig, *ONE, user=BOB) for _ in range(2))
    c1 = enqueue(rig, *ONE, user=CAROL)
    assert "place 2" in b1.err and "place 3" in c1.err
    order = [a1, b1, c1, a2, b2, a3, a4]
    assert waiting(rig) == [job.pid for job in order]
    for job in order:
        holder = hand_over(holder, job)
        assert job.pid not in waiting(rig)


def test_a_sweep_of_unlike_jobs_has_one_turn_too(rig, as_root):
    holder = rig.hold(*ONE)
    a1, a2, a3 = (enqueue(rig, *ONE, "--memory", f"{size}G", user=ALICE) for size in (1, 2, 3))
    b1 = enqueue(rig, *ONE, user=BOB)
    for job in (a1, b1, a2, a3):
        holder = hand_over(holder, job)


def test_a_later_job_with_an_earlier_turn_does_not_leave_a_card_idle(make_rig, as_root):
    rig = make_rig(T4, A100)
    holder, _ = rig.hold(*ONE), rig.hold(*ONE)
    narrow = (*ONE, "--gpu-type", "A100")
    a1, a2, _ = (enqueue(rig, *wish, user=ALICE) for wish in (narrow, (*narrow, "--memory", "1G"), ONE))
    b1 = enqueue(rig, *narrow, user=BOB)
    for job in (a1, b1, a2):
        holder = hand_over(holder, job)


def test_a_sweep_without_gpus_does_not_keep_joining_a_card_that_another_user_waits_for(rig, as_root):
    holder = rig.hold(user=ALICE)
    assert can_have(rig, user=ALICE) == "0"
    bob = enqueue(rig, user=BOB)
    later = enqueue(rig, user=ALICE)
    assert f"kept for a job of {BOB}'s" in later.err
    hand_over(hand_over(holder, bob), later)


def test_a_job_without_gpus_does_not_wait_for_its_own_user(rig):
    rig.hold(*ONE)
    enqueue(rig, *ONE)
    assert can_have(rig) == "0"


@pytest.mark.parametrize("users", [(None, None), (ALICE, BOB)], ids=["one user", "two"])
def test_small_jobs_do_not_starve_a_large_one(rig2, users, request):
    if users[0]:
        request.getfixturevalue("as_root")
    first, second = rig2.hold(*ONE), rig2.hold(*ONE)
    large = enqueue(rig2, "--gpus", "2", user=users[0])
    small = enqueue(rig2, *ONE, user=users[1])
    first.finish()
    assert can_have(rig2, *ONE, user=users[1]) is None
    assert sum(len(gpu["leases"]) for gpu in rig2.status()) == 1 and waiting(rig2) == [large.pid, small.pid]
    running = hand_over(second, large)
    assert running.mask == "0,1"
    hand_over(running, small)


def test_no_card_is_kept_for_a_job_that_an_outside_process_blocks(rig2):
    rig2.occupy(0, 4194000, 30 * GIB)
    large = enqueue(rig2, "--gpus", "2")
    small = rig2.hold(*ONE)
    later = enqueue(rig2, *ONE)
    hand_over(small, later).finish()
    rig2.set(0, processes="")
    assert Holder(large).mask == "0,1"


def test_a_kept_card_is_given_up_when_an_outside_process_comes(rig2):
    holder = rig2.hold(*ONE)
    large, small = enqueue(rig2, "--gpus", "2"), enqueue(rig2, *ONE)
    assert "GPU 0 (NVIDIA H100 80GB HBM3) is free, and kept for" in small.err
    rig2.occupy(int(holder.mask), os.getpid(), 30 * GIB)
    assert Holder(small).mask == "0" and waiting(rig2) == [large.pid]


def test_no_card_is_kept_for_a_job_that_cannot_use_it(make_rig):
    rig = make_rig(T4, A100)
    rig.hold(*ONE, "--gpu-type", "A100")
    small = rig.hold(*ONE)
    narrowed = [enqueue(rig, *ONE, *wish) for wish in (("--gpu-type", "A100"), ("--memory", "20G"))]
    narrowed.append(enqueue(rig, *ONE, env={"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}))
    assert hand_over(small, enqueue(rig, *ONE)).mask == "0"
    assert waiting(rig) == [job.pid for job in narrowed]


def test_a_card_that_was_taken_outside_meanwhile_is_not_granted(rig2):
    first, second = rig2.hold(*ONE), rig2.hold(*ONE)
    waiter = enqueue(rig2, *ONE)
    rig2.occupy(int(first.mask), 4194000, 30 * GIB)
    first.finish()
    assert hand_over(second, waiter).mask == second.mask


def test_the_cards_of_one_job_go_to_several(make_rig):
    rig = make_rig(*[H100] * 3)
    holder = rig.hold("--gpus", "all")
    jobs = [enqueue(rig, *ONE) for _ in range(3)]
    holder.finish()
    assert [Holder(job).mask for job in jobs] == ["2", "1", "0"]


def test_mig_slices_are_waited_for_as_cards(rig):
    rig.set(0, slices=2)
    _, second = rig.hold(*ONE), rig.hold(*ONE)
    waiter = enqueue(rig, *ONE)
    assert "slice 0 of GPU 0" in waiter.err and hand_over(second, waiter).mask == slice_uuid(0, 0)


@pytest.mark.parametrize("limit", [("--no-wait",), ("--timeout", "50ms")])
def test_a_wait_that_is_limited_ends_with_124(rig, limit):
    rig.hold(*ONE)
    done = rig.berth("run", *ONE, *limit, "--", "echo", "ran").expect(124)
    assert done.out == "" and "no GPU is free" in done.err and "is leased by" in done.err.splitlines()[-1]
    assert ("waiting up to" in done.err) == (len(limit) == 2) and queue(rig) == []


def test_a_timeout_does_not_limit_the_job(rig):
    rig.berth("run", *ONE, "--timeout", "1ms", "--", "sleep", "0.05").expect()


def test_force_waits_only_as_long_as_it_is_told_to(rig):
    rig.hold(*ONE)
    done = rig.berth(
        "run", *ONE, "--force", "--timeout", "50ms", "--", "sh", "-c", 'echo "${BERTH_LEASE-none}"'
    ).expect()
    assert done.out == "none\n" and "stopped waiting" in done.err and "without a lease" in done.err


def test_a_dry_run_does_not_wait(rig):
    rig.hold(*ONE)
    assert rig.berth("run", *ONE, "--dry-run", "--json", "--", "true").expect(124).json["exit_code"] == 124


def test_ctrl_c_ends_the_wait_and_the_loop_around_it(rig):
    rig.hold(*ONE)
    shell = rig.terminal("bash", "-c", "for n in 1 2; do berth run --gpus 1 -- true; done")
    shell.expect("is leased by")
    shell.type("\x03")
    assert shell.wait().status == -signal.SIGINT
    wait_until(lambda: queue(rig) == [], "the ticket goes")


def test_a_waiter_that_is_a_containers_first_process_can_be_ended(rig):
    rig.hold(*ONE)
    job = rig.start(*CONTAINER, "berth", "run", *ONE, "--", "true")
    wait_until(lambda: "waiting" in job.err, "it waits")
    os.killpg(job.pid, signal.SIGINT)
    assert job.wait().status == 130


def test_killed_waiters_leave_nothing(rig):
    holder = rig.hold(*ONE)
    first, second, third, fourth = (enqueue(rig, *ONE) for _ in range(4))
    kill(third.pid)
    kill(first.pid)
    wait_until(lambda: waiting(rig) == [second.pid, fourth.pid], "their tickets go")
    hand_over(hand_over(holder, second), fourth)


def test_stopped_waiters_are_passed_over_and_keep_their_places(rig):
    holder = rig.hold(*ONE)
    *stopped, alive, last = [enqueue(rig, *ONE, *wish) for wish in ((), (), ("--memory", "1G"), (), ())]
    for job in stopped:
        os.killpg(job.pid, signal.SIGSTOP)
        wait_until(lambda job=job: state_of(job.pid) == "T", "it stops")
    holder = hand_over(holder, alive)
    assert [(ticket["place"], ticket["stopped"]) for ticket in queue(rig)] == [(1, False), *[(None, True)] * 3]
    assert "(stopped)" in rig.berth("status").out
    for job in stopped:
        os.killpg(job.pid, signal.SIGCONT)
    wait_until(lambda: waiting(rig) == [job.pid for job in (*stopped, last)], "they are back")
    for job in (*stopped, last):
        holder = hand_over(holder, job)


def test_after_a_long_wait_the_machine_and_the_command_are_checked_again(make_rig):
    rig = make_rig(H100, H100)
    holder = rig.hold("--gpus", "2")
    rig.files.copy(rig.files.path(f"{TOOLS}/gpu-job"), f"{WORK}/gone")
    rig.search()
    gone, repaired = enqueue(rig, *ONE, command=["./gone"]), enqueue(rig, *ONE, command=["gpu-job"])
    wait_until(lambda: queue(rig)[1]["seconds"] > 6, "they have waited long", pause=0.5)
    rig.run("sh", "-c", "rm -r gone ~/.cache/berth").expect()
    holder.finish()
    assert "cannot run" not in gone.wait().expect(127).err
    assert repaired.wait().expect().err.count("repair:") == 1


def test_a_waiter_ends_if_its_card_is_lost(rig2):
    rig2.hold("--gpus", "2")
    large, small = enqueue(rig2, "--gpus", "2"), enqueue(rig2, *ONE)
    rig2.set(0, lost=1)
    assert "cannot be met" in large.wait().expect(125).err and small.process.poll() is None


def test_only_the_first_waiter_keeps_the_driver_open_and_the_others_are_small(rig, unsanitized):
    rig.hold(*ONE)
    jobs = [enqueue(rig, *ONE, "--memory", size) for size in ("1G", "1G", "2G")]
    children = [Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split() for job in jobs]
    assert [len(pids) for pids in children] == [1, 0, 0]
    for job in jobs:
        assert int(Path(f"/proc/{job.pid}/status").read_text().split("RssAnon:")[1].split()[0]) < 2048


def test_only_the_waiter_whose_turn_it_is_sleeps_on_the_lease(rig, as_root):
    holder = rig.hold(*ONE)
    jobs = [enqueue(rig, *ONE, user=user) for user in (ALICE, BOB, CAROL)]
    node = rig.run("stat", "-c", "%i", "/dev/nvidiactl").expect().out.strip()

    def sleepers():
        """The offsets that they sleep on. A lease's bell is below 2^58, and a claim above."""
        lines = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
        return [int(words[-2]) for words in lines if "->" in words and words[-3].endswith(f":{node}")]

    wait_until(lambda: len(sleepers()) >= len(jobs), "all sleep")
    assert sum(offset < 1 << 58 for offset in sleepers()) == 1
    for job in jobs:
        holder = hand_over(holder, job)


def test_the_job_inherits_nothing_of_the_wait(rig):
    show = ("sh", "-c", "ls /proc/$$/fd; grep '^Sig[BI]' /proc/self/status; cat")
    holder = rig.start("berth", "run", *ONE, "--", *show)
    holder.expect("SigIgn")
    waiter = enqueue(rig, *ONE, command=show)
    assert holder.finish().expect().out == waiter.finish().expect().out


def test_runs_inside_a_run_wait_only_for_each_other(rig):
    sweep = rig.start("berth", "run", *ONE, "--", "sh", "-c", 'echo "$BERTH_LEASE"; exec cat')
    inside = {"BERTH_LEASE": sweep.expect("\n"), "CUDA_VISIBLE_DEVICES": "0"}
    outsider = enqueue(rig, *ONE)
    rig.hold()
    first = rig.hold(*ONE, env=inside)
    second = enqueue(rig, *ONE, env=inside)
    assert "place 1" in second.err
    assert [(ticket["pid"], ticket["nested"]) for ticket in queue(rig)] == [(outsider.pid, False), (second.pid, True)]
    assert hand_over(first, second).mask == "0"


def test_runs_inside_a_slurm_job_wait_within_its_allocation(make_rig):
    rig = make_rig(*[H100] * 3)
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "1"}
    first = rig.hold(*ONE, env=job)
    assert hand_over(first, enqueue(rig, *ONE, env=job)).mask == "1"


@pytest.mark.parametrize("options", [(), ("--gpus", "2")])
@pytest.mark.parametrize("allocation", [{"SLURM_JOB_GPUS": "0,1", "CUDA_VISIBLE_DEVICES": "0,1"}, {}])
def test_the_tasks_of_a_slurm_job_never_wait_for_each_other(rig2, allocation, options):
    job = {"SLURM_JOB_ID": "7", "SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_NUM_NODES": "1", **allocation}
    tasks = [rig2.start("berth", "run", *options, "--", *HOLD, env=job) for _ in range(4)]
    assert [Holder(task).mask for task in tasks] == ["0,1"] * 4 and [task.err for task in tasks] == [""] * 4


def test_slurm_jobs_that_were_given_no_cards_of_their_own_queue_for_them(rig):
    step = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2"}
    first = rig.hold(*ONE, env={"SLURM_JOB_ID": "7", **step})
    hand_over(first, enqueue(rig, *ONE, env={"SLURM_JOB_ID": "8", **step}))


def test_a_crowd_with_kills_never_holds_a_card_twice_and_ends(make_rig):
    rig = make_rig(*[H100] * 4)
    done = rig.run(
        sys.executable, BENCH, f"{TOOLS}/berth", "crowd", "--jobs", "60", "--seed", "6", env={"TMPDIR": None}
    )
    assert done.expect().out.splitlines()[-1].endswith(" 0, 0")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--timeout", "soon"), "--timeout: 'soon'"),
        (("--timeout", "1m", "--no-wait"), "not both"),
        (("--mem", "20G"), "did you mean '--memory'"),
        (("-g", "1"), "did you mean '--gpus'"),
        (("--memory", "lots"), "--memory: 'lots'"),
        (("--memory", "20000"), "such as 20G"),
        (("--gpu-type", ""), "needs a name"),
        (("--share", "--no-lease"), "--share asks for a lease"),
        (("--memory", "1G", "--backend", "cpu"), "the backend cpu"),
    ],
)
def test_wrong_usage(rig, options, complaint):
    assert complaint in rig.berth("run", *options, "--", "true").expect(2).err
