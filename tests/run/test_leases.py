"""berth run: leases between jobs and between users, and their end."""

import os
import pwd
import signal

import pytest

from support.cards import H100
from support.jobs import is_alive, kill, parent_of, wait_until
from support.queueing import CONTAINER
from support.rig import NOBODY, WORK


def leases(rig):
    return [len(gpu["leases"]) for gpu in rig.status()]


def try_for_a_card(rig, *options, user=None):
    return rig.berth("run", "--no-wait", "--gpus", "1", *options, "--", "printenv", "CUDA_VISIBLE_DEVICES", user=user)


def test_a_lease_shows_in_status_while_the_job_lives(rig):
    holder = rig.hold()
    [gpu] = rig.status()
    [lease] = gpu["leases"]
    assert lease["pid"] in (holder.pid, holder.run.pid, parent_of(holder.pid))
    assert lease["user"] == pwd.getpwuid(os.getuid()).pw_name and "cat" in lease["command"] and lease["seconds"] >= 0
    assert gpu["state"] != "free" and str(lease["pid"]) in rig.berth("status").out
    holder.finish().expect()
    assert leases(rig) == [0]


def test_jobs_get_cards_of_their_own_until_none_is_left(rig2):
    first, second = rig2.hold("--gpus", "1"), rig2.hold("--gpus", "1")
    assert {first.mask, second.mask} == {"0", "1"}
    refused = try_for_a_card(rig2).expect(124)
    assert refused.out == "" and refused.err.count("is leased by") == 2
    first.finish()
    assert try_for_a_card(rig2).expect().out.strip() == first.mask


def test_a_card_is_free_the_moment_run_returns(rig):
    rig.run("sh", "-c", "for n in $(seq 15); do berth run --no-wait --gpus 1 -- true || exit; done").expect()


def test_jobs_that_start_together_never_share_a_card(make_rig):
    rig = make_rig(*[H100] * 4)
    script = (
        'berth run --no-wait --gpus 1 -- sh -c \'echo "got $CUDA_VISIBLE_DEVICES"; exec cat\' || echo "got status $?"'
    )
    jobs = [rig.start("sh", "-c", f"read -r go; {script}") for _ in range(10)]
    for job in jobs:
        job.type("\n")
    assert sorted(job.line_after("got ") for job in jobs) == ["0", "1", "2", "3", *["status 124"] * 6]


def test_it_takes_all_the_cards_or_none(rig2):
    holder = rig2.hold("--gpus", "1")
    rig2.berth("run", "--no-wait", "--gpus", "2", "--", "true").expect(124)
    rig2.berth("run", "--no-wait", "--gpus", "all", "--", "true").expect(124)
    assert sum(leases(rig2)) == 1
    holder.finish()
    assert sorted(rig2.hold("--gpus", "all").mask.split(",")) == ["0", "1"]


def test_without_gpus_a_job_joins_its_users_card_and_is_told_what_is_left(rig):
    rig.hold()
    second = rig.hold()
    assert second.mask == "0" and leases(rig) == [2]
    assert "GiB" in second.run.err and len(second.run.err.splitlines()) == 1


def test_a_shared_card_stays_leased_until_the_last_job_ends(rig):
    first, second = rig.hold(), rig.hold()
    first.finish()
    try_for_a_card(rig).expect(124)
    second.finish()
    try_for_a_card(rig).expect()


def test_a_user_never_joins_another_users_card(rig2, as_root):
    theirs = rig2.hold(user=NOBODY)
    mine = [rig2.hold(), rig2.hold()]
    assert mine[0].mask == mine[1].mask != theirs.mask
    assert rig2.hold(user=NOBODY).mask == theirs.mask
    users = [{lease["user"] for lease in gpu["leases"]} for gpu in rig2.status(user=NOBODY)]
    assert (users[int(theirs.mask)], users[int(mine[0].mask)]) == ({"nobody"}, {"root"})


def test_a_job_would_wait_when_other_users_have_every_card(rig, as_root):
    holder = rig.hold()
    assert "root" in rig.berth("run", "--no-wait", "--", "true", user=NOBODY).expect(124).err
    holder.finish()
    rig.berth("run", "--", "true", user=NOBODY).expect()


def test_two_users_repair_side_by_side(rig, as_root):
    rig.search()
    for user in (None, NOBODY, NOBODY - 1, None):
        rig.berth("run", "--", "gpu-job", "--ptx", user=user).expect()


def test_force_goes_on_without_a_lease(rig):
    rig.hold("--gpus", "1")
    forced = rig.hold("--gpus", "1", "--force")
    assert leases(rig) == [1] and "lease" in forced.run.err


def test_no_lease_only_repairs(rig2):
    rig2.search()
    holder = rig2.hold("--no-lease")
    assert holder.mask == "" and leases(rig2) == [0, 0]
    rig2.hold("--gpus", "2")
    assert len(rig2.berth("run", "--no-lease", "--", "gpu-job").expect().buses) == 2


def test_a_dry_run_sees_the_leases(rig2):
    taken = rig2.hold("--gpus", "1").mask
    plan = rig2.berth("run", "--dry-run", "--json", "--gpus", "1", "--", "true").expect().json
    assert {taken, plan["environment"]["CUDA_VISIBLE_DEVICES"]} == {"0", "1"}


def supervisors(holder):
    """berth's processes above the job."""
    chain = [parent_of(holder.pid)]
    while chain[-1] != holder.run.pid:
        chain.append(parent_of(chain[-1]))
    return chain


@pytest.mark.parametrize("victims", [slice(-1, None), slice(0, 1), slice(None)], ids=["run", "keeper", "both"])
def test_the_lease_outlives_berth_and_ends_with_the_job(rig, victims):
    holder = rig.hold("--gpus", "1")
    for pid in supervisors(holder)[victims]:
        kill(pid)
    assert is_alive(holder.pid)
    try_for_a_card(rig).expect(124)
    assert leases(rig) == [1]
    holder.run.end_input()
    wait_until(lambda: leases(rig) == [0], "the lease ends")
    try_for_a_card(rig).expect()


def test_a_killed_job_frees_its_card(rig):
    holder = rig.hold("--gpus", "1")
    kill(holder.pid)
    holder.run.wait().expect(128 + signal.SIGKILL)
    try_for_a_card(rig).expect()


def test_a_worker_that_outlives_the_job_keeps_the_card(rig):
    """Python closes the inherited descriptors of a subprocess, so the worker cannot hold the lease itself."""
    launcher = (
        "import subprocess as s; worker = s.Popen(['gpu-job', '--context', '--hold'], stdout=s.PIPE);"
        "[worker.stdout.readline() for _ in range(3)]; print('worker', worker.pid)"
    )
    run = rig.start("berth", "run", "--gpus", "1", "--lease-grace", "10ms", "--", "python3", "-ISc", launcher)
    worker = int(run.line_after("worker "))
    run.wait().expect()
    surveys = rig.calls().count("nvmlInit")
    wait_until(lambda: rig.calls().count("nvmlInit") > surveys + 2, "the keeper has asked who uses the card")
    assert is_alive(worker) and leases(rig) == [1]
    run.end_input()
    wait_until(lambda: leases(rig) == [0], "the lease ends")


def test_a_daemon_that_does_not_use_the_card_does_not_keep_it(rig):
    script = 'exec 3<&0; setsid cat <&3 & echo "daemon $!"'
    run = rig.start("berth", "run", "--lease-grace", "0.2s", "--", "sh", "-c", script)
    daemon = int(run.line_after("daemon "))
    run.wait().expect()
    wait_until(lambda: leases(rig) == [0], "the lease ends")
    assert is_alive(daemon)


def test_a_daemon_that_outlives_a_killed_keeper_keeps_only_a_card_that_it_uses(rig2):
    script = 'exec 3<&0; setsid "$@" <&3 & wait'
    daemons = [["gpu-job", "--context", "--hold"], ["sh", "-c", "echo ready; exec cat"]]
    runs = []
    for daemon in daemons:
        runs.append(rig2.start("berth", "run", "--lease-grace", "10ms", "--", "sh", "-c", script, "sh", *daemon))
        wait_until(lambda: rig2.status()[1]["processes"], "the first has a context")
    runs[1].expect("ready")
    for run in runs:
        os.killpg(run.pid, signal.SIGKILL)
    wait_until(lambda: leases(rig2) == [0, 1], "the idle daemon's lease ends", pause=0.2)
    assert try_for_a_card(rig2).expect().out == "0\n"
    # Where the job's number means nothing, its end cannot be told.
    rig2.run(*CONTAINER, "berth", "run", "--gpus", "1", "--no-wait", "--", "true").expect(124)
    runs[0].end_input()
    wait_until(lambda: leases(rig2) == [0, 0], "the other ends")


@pytest.mark.parametrize("inner", [[], ["--gpus", "1"]])
def test_a_run_inside_a_run_uses_the_outer_lease(rig2, inner):
    rig2.search()
    script = 'gpu-job; berth run "$@" -- gpu-job --ptx'
    done = rig2.berth("run", "--gpus", "1", "--", "sh", "-c", script, "sh", *inner).expect()
    assert len(done.buses) == 2 and len(set(done.buses)) == 1
    assert done.err.count("/usr/local/nvidia/lib64") == 1


def test_a_run_inside_a_run_cannot_have_more_than_the_outer(rig2):
    rig2.berth("run", "--gpus", "1", "--", "berth", "run", "--gpus", "2", "--", "true").expect(125)


def test_the_end_of_an_inner_run_leaves_the_outer_lease(rig):
    rig.start("berth", "run", "--", "sh", "-c", "berth run -- true; echo after; exec cat").expect("after")
    try_for_a_card(rig).expect(124)


def test_variables_left_from_an_ended_run_give_no_lease(rig):
    stale = dict(line.split("=", 1) for line in rig.berth("run", "--", "env").expect().out.splitlines())
    rig.hold("--gpus", "1")
    rig.berth("run", "--no-wait", "--gpus", "1", "--", "true", env=stale).expect(124)


def test_a_sweep_inside_a_run_shares_its_cards_out(rig2):
    hold = "berth run --gpus 1 -- sh -c 'echo got $CUDA_VISIBLE_DEVICES; exec cat'"
    third = "berth run --no-wait --gpus 1 -- true; echo third $?"
    script = f"exec 3<&0; {hold} <&3 & {hold} <&3 & read -r _ < go; {third}; wait"
    os.mkfifo(rig2.files.path(f"{WORK}/go"))
    sweep = rig2.start("berth", "run", "--gpus", "2", "--", "sh", "-c", script)
    assert {sweep.line_after("got "), sweep.line_after("got ")} == {"0", "1"}
    rig2.files.path(f"{WORK}/go").write_text("\n")
    assert sweep.line_after("third ") == "124"


def test_runs_inside_one_slurm_job_share_its_cards_out(rig2):
    job = {"SLURM_JOB_ID": "1", "SLURM_JOB_GPUS": "0-1"}
    assert {rig2.hold("--gpus", "1", env=job).mask for _ in range(2)} == {"0", "1"}
    rig2.berth("run", "--no-wait", "--gpus", "1", "--", "true", env=job).expect(124)


def test_the_same_process_id_in_another_container_is_another_lease(rig):
    container = (*CONTAINER, "--kill-child")
    script = ("sh", "-c", 'echo "holding $BERTH_LEASE"; exec cat')
    first = rig.start(*container, "berth", "run", "--gpus", "1", "--", *script).line_after("holding ")
    rig.run(*container, "berth", "run", "--no-wait", "--gpus", "1", "--", "true").expect(124)
    assert rig.start(*container, "berth", "run", "--", *script).line_after("holding ") != first


@pytest.mark.parametrize("cleaning", [("-u", "CUDA_VISIBLE_DEVICES"), ("-i", "PATH=/pretend/bin:/usr/bin:/bin")])
def test_a_run_inside_a_run_has_its_cards_though_the_variables_are_gone(make_rig, cleaning):
    rig = make_rig(*[H100] * 3)
    outer = ("run", "--gpus", "2", "--", "env", *cleaning, "berth", "run", "--no-wait")
    for options, mask in (((), "1,2"), (("--gpus", "1"), "2")):
        assert rig.berth(*outer, *options, "--", "printenv", "CUDA_VISIBLE_DEVICES").expect().out.strip() == mask
    assert "around this one" in rig.berth(*outer, "--gpus", "3", "--", "true").expect(125).err
