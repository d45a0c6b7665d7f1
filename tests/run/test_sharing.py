"""berth run: narrowing the choice, linked cards, --share, and what users can and cannot do to each other."""

import os
import stat

import pytest

from support.cards import A100, EXCLUSIVE_PROCESS, GIB, H100, RTX_4090, T4, Card, slice_uuid
from support.jobs import kill, wait_until
from support.queueing import ALICE, BOB, ONE, can_have, enqueue, hand_over, queue
from support.rig import Holder

A10 = Card("NVIDIA A10", 0x2236, 86, 23028 << 20)

# The first release's way to take the first card, and to find who has it.
FIRST_RELEASE = """
import fcntl, os, struct, sys
table = os.open("/dev/nvidiactl", os.O_RDWR)
def ask(command, kind, start, length):
    return struct.unpack("hhqqi4x", fcntl.fcntl(table, command, struct.pack("hhqqi4x", kind, 0, start, length, 0)))
fields = [(1 << 61) + (field << 33) for field in range(4)]
"""


def share(memory):
    return ("--share", "--memory", memory)


def test_the_type_narrows_the_choice(make_rig):
    rig = make_rig(A10, RTX_4090, A100, H100)
    wishes = {"A100": "2", "a10": "0", "4090": "1", "rtx4090": "1", "RTX 4090": "1", "A100-40GB": "2", "sm_86": "0"}
    assert {name: can_have(rig, "--gpu-type", name) for name in wishes} == wishes
    assert can_have(rig, "--gpus", "all", "--gpu-type", "A10,H100") == "0,3"


def test_memory_narrows_the_choice(make_rig):
    rig = make_rig(T4, A100, H100)
    assert can_have(rig, "--gpus", "all", "--memory", "20G") == "1,2"
    rig.hold(*ONE)
    rig.hold(*ONE)
    assert can_have(rig, *ONE, "--memory", "20G") is None and can_have(rig, *ONE, "--memory", "10G") == "0"
    rig.set(0, graphics=f"4194000 {6 * GIB}")
    assert can_have(rig, *ONE, "--memory", "10G") is None and can_have(rig, *ONE) == "0"


@pytest.mark.parametrize("manner", [(), ONE, ("--share",)])
def test_all_of_a_cards_memory_can_be_had_though_the_driver_and_a_display_keep_a_little(make_rig, manner):
    rig = make_rig(A100)
    rig.set(0, used=1 << 20, graphics=f"4194001 {4 << 20}")
    assert can_have(rig, *manner, "--memory", "40G") == "0"
    rig.set(0, graphics=f"4194001 {2 * GIB}")
    assert can_have(rig, *manner, "--memory", "40G") is None
    rig.set(0, graphics="", processes=f"4194001 {500 << 20}")
    assert can_have(rig, *manner, "--memory", "40G") is None


def test_a_job_joins_only_a_card_with_the_memory_that_it_states(rig):
    rig.set(0, used=60 * GIB)
    assert can_have(rig, "--memory", "10G") == "0" and can_have(rig, "--memory", "30G") is None


@pytest.mark.parametrize("wish", [("--gpu-type", "V100"), ("--memory", "41G"), ("--gpus", "3", "--memory", "20G")])
def test_what_no_card_can_meet_is_refused_at_once(make_rig, wish):
    refused = make_rig(T4, A100, A100).berth("run", *wish, "--", "true").expect(125).err
    assert wish[-2] in refused and "has Tesla T4 (15.0 GiB), 2 x NVIDIA A100-SXM4-40GB (40.0 GiB)" in refused


def test_narrowing_chooses_within_a_mask_and_among_slices(make_rig):
    rig = make_rig(T4, A100, H100)
    assert (
        can_have(rig, "--memory", "20G", env={"CUDA_VISIBLE_DEVICES": "0,1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}) == "1"
    )
    rig.set(2, slices=1)
    assert can_have(rig, "--gpu-type", "H100", "--memory", "9G") == slice_uuid(2, 0)
    rig.berth("run", "--gpu-type", "H100", "--memory", "20G", "--", "true").expect(125)


def test_a_desktop_does_not_make_a_card_busy(rig):
    rig.set(0, graphics=f"4194000 {2 * GIB}", load=30)
    assert can_have(rig, *ONE) == "0"


@pytest.mark.parametrize(
    ("facts", "count", "mask"),
    [
        ({}, 2, "4,5"),
        ({"nvlink": [1, 2, 1, 2, 0, 0], "pcie_switch": [1, 1, 2, 2, 3, 3]}, 2, "1,3"),
        ({"nvlink": [1, 1, 1, 2, 2, 0]}, 3, "0,1,2"),
        ({"pcie_switch": [1, 2, 1, 3, 4, 5], "numa_node": [0, 0, 0, 1, 1, 1]}, 2, "0,2"),
        ({"numa_node": [0, 0, 0, 0, 1, 1]}, 3, "1,2,3"),
        ({"nvlink": ["unsupported"] * 6, "pcie_switch": ["unsupported"] * 6}, 2, "4,5"),
    ],
    ids=["none", "NVLink before PCIe", "three", "a switch", "a socket", "unknown"],
)
def test_linked_cards_are_preferred(make_rig, facts, count, mask):
    rig = make_rig(*[H100] * 6)
    for name, values in facts.items():
        for card, value in enumerate(values):
            rig.set(card, **{name: value})
    assert can_have(rig, "--gpus", str(count)) == mask
    assert hand_over(rig.hold("--gpus", "all"), enqueue(rig, "--gpus", str(count))).mask == mask


def test_a_link_is_not_waited_for(make_rig):
    rig = make_rig(*[H100] * 4)
    for card in (2, 3):
        rig.set(card, nvlink=1)
    rig.hold(*ONE)
    assert can_have(rig, "--gpus", "2") == "1,2"


def test_jobs_share_a_card_within_their_stated_memory(rig2, as_root):
    first, second = rig2.hold(*share("30G"), user=ALICE), rig2.hold(*share("40G"), user=BOB)
    assert first.mask == second.mask == "1" and "shared by" in second.run.err and "49.6 GiB" in second.run.err
    assert rig2.hold(*share("60G"), user=BOB).mask == "0"
    waiter = enqueue(rig2, *share("30G"))
    wait_until(lambda: "GPU 1" in waiter.err, "it has told of both cards")
    left = [line.rpartition("; ")[2] for line in waiter.err.splitlines()[1:]]
    assert left == ["19.6 GiB of its memory is left", "9.6 GiB of its memory is left"]
    assert hand_over(first, waiter).mask == "1"


def test_sharers_that_start_together_do_not_overfill_a_card(rig):
    script = "read -r go; berth run --no-wait --share --memory 25G -- sh -c 'echo got it; exec cat' || echo got none"
    jobs = [rig.start("sh", "-c", script) for _ in range(6)]
    for job in jobs:
        job.type("\n")
    assert sorted(job.line_after("got ") for job in jobs) == ["it"] * 3 + ["none"] * 3


@pytest.mark.parametrize("traced", [True, False])
def test_what_a_sharer_uses_counts_once_and_beyond_what_it_stated(rig, traced):
    holder = rig.hold(*share("30G"))
    pid = holder.pid if traced else 4194000
    rig.occupy(0, pid, 20 * GIB)
    assert can_have(rig, *share("49G")) == "0" and can_have(rig, *share("50G")) is None
    rig.occupy(0, pid, 60 * GIB)
    assert can_have(rig, *share("19G")) == "0" and can_have(rig, *share("20G")) is None


def test_only_jobs_that_all_ask_for_it_share(rig, as_root):
    own = rig.hold(*ONE, user=ALICE)
    assert can_have(rig, *share("1G"), user=ALICE) is None
    own.finish()
    rig.hold(*share("1G"), user=ALICE)
    assert can_have(rig, *ONE, user=ALICE) is None and can_have(rig, user=BOB) is None
    assert can_have(rig, "--share", user=BOB) == "0"


def test_a_sharer_does_not_join_outside_use_or_an_exclusive_card(rig):
    rig.hold(*share("1G"))
    rig.occupy(0, os.getpid(), 5 * GIB)
    assert can_have(rig, *share("1G")) is None
    rig.set(0, processes="", compute_mode=EXCLUSIVE_PROCESS)
    assert can_have(rig, *share("1G")) is None


def test_sharers_that_state_no_memory_spread_out(rig2):
    assert [rig2.hold("--share").mask for _ in range(3)] == ["1", "0", "1"]


def test_sharers_do_not_starve_a_job_that_wants_the_card_alone(rig):
    first = rig.hold(*share("1G"))
    alone, later, last = enqueue(rig, *ONE), enqueue(rig, *share("1G")), enqueue(rig, *share("1G"))
    hand_over(hand_over(first, alone), later)
    Holder(last)


def test_sharing_turns_preallocation_off(rig):
    show = ("--", "sh", "-c", "echo $XLA_PYTHON_CLIENT_PREALLOCATE $TF_FORCE_GPU_ALLOW_GROWTH")
    assert rig.berth("run", "--share", *show, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}).out == "false true\n"
    assert rig.berth("run", *ONE, *show).out == "\n"


def test_a_run_inside_a_sharer_neither_waits_for_the_others_nor_shuts_them_out(rig):
    rig.hold(*share("10G"))
    inner = ("berth", "run", *ONE, "--", "sh", "-c", "echo started; exec cat")
    rig.start("berth", "run", *share("10G"), "--", *inner).expect("started")
    assert can_have(rig, *share("59G")) == "0"


def test_the_first_release_reads_every_kind_of_lease(rig):
    holder = rig.hold(*share("1G"))
    script = FIRST_RELEASE + "print(*(ask(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, field, 1)[3] - 1 for field in fields))"
    user, _, job, _ = map(int, rig.run("python3", "-ISc", script).expect().out.split())
    assert (user, job) == (int(rig.run("id", "-u").out), holder.pid)


def test_a_lease_of_the_first_release_is_waited_for(rig):
    script = "for field, value in zip(fields, (os.getuid(), 7, os.getpid(), 1)):\n"
    script += "    ask(fcntl.F_OFD_SETLK, fcntl.F_WRLCK, field, value + 1)\nprint('held', flush=True); sys.stdin.read()"
    old = rig.start("python3", "-ISc", FIRST_RELEASE + script)
    old.expect("held")
    [lease] = rig.status()[0]["leases"]
    assert (lease["pid"], lease["kind"], lease["idle_seconds"]) == (old.pid, "own", None)
    waiter = enqueue(rig, *share("1G"))
    old.finish()
    Holder(waiter)


def test_a_lock_on_the_whole_node_is_waited_out(rig):
    script = "ask(fcntl.F_OFD_SETLK, fcntl.F_WRLCK, 0, 0); print('held', flush=True); sys.stdin.read()"
    stranger = rig.start("python3", "-ISc", FIRST_RELEASE + script)
    stranger.expect("held")
    waiter = enqueue(rig, *ONE)
    assert "room in the queue" in waiter.err and queue(rig) == []
    stranger.finish()
    Holder(waiter)


def test_another_user_can_end_no_lease_and_no_ticket(rig, as_root):
    holder = rig.start("berth", "run", *ONE, "--", "sh", "-c", 'echo "$BERTH_LEASE"; exec cat', user=ALICE)
    token = holder.expect("\n")
    enqueue(rig, *ONE, user=ALICE)
    rig.run("python3", "-ISc", FIRST_RELEASE + "ask(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, 0, 0)", user=BOB).expect()
    assert can_have(rig, *ONE, user=BOB, env={"BERTH_LEASE": token}) is None
    rig.berth("run", "--json", "--for-process", str(holder.pid), user=BOB).expect(2)
    assert len(rig.status()[0]["leases"]) == len(queue(rig)) == 1


def test_waiting_and_holding_write_to_no_file(rig):
    def files():
        found = {path: path.lstat() for path in rig.files.path("/pretend").rglob("*")}
        found["node"] = rig.files.path("/dev/nvidiactl").stat()
        return {
            path: (status.st_size, status.st_mtime_ns) for path, status in found.items() if stat.S_ISREG(status.st_mode)
        }

    before = files()
    hand_over(rig.hold(*ONE), enqueue(rig, *share("1G"))).finish()
    assert files() == before


def test_status_shows_holders_outsiders_and_the_queue(rig):
    holder = rig.hold(*share("8G"))
    waiters = [enqueue(rig, *ONE, command=("echo", str(number))) for number in range(7)]
    rig.set(0, processes=f"{holder.pid} {GIB}\n{os.getpid()} {2 * GIB}\n4194000 {GIB}", load=50)
    [gpu], tickets = rig.status(), queue(rig)
    [lease] = gpu["leases"]
    assert lease.items() >= {"command": "cat", "kind": "shared", "memory": 8 * GIB, "idle_seconds": 0}.items()
    assert [process["outside"] for process in gpu["processes"]] == [False, True, None]
    assert [(ticket["place"], ticket["pid"]) for ticket in tickets] == list(enumerate((job.pid for job in waiters), 1))
    assert tickets[0].items() >= {"gpus": 1, "share": False, "user": lease["user"]}.items()
    text = rig.berth("status").expect().out
    assert f"share    {holder.pid}" in text and "(asked for 8.0 GiB) cat" in text and f"outside  {os.getpid()}" in text
    assert f"5    1 GPU    {waiters[4].pid}" in text and "  echo 4" in text and "and 2 more of" in text


def test_idle_time_counts_from_the_cards_last_work_while_somebody_watches(make_rig):
    rig = make_rig(*[H100] * 3)
    working, resting, orphan = (rig.hold(*ONE) for _ in range(3))
    rig.set(int(working.mask), processes=f"{working.pid} {GIB}", load=3)
    kill(orphan.run.pid)

    def lease(holder):
        return rig.status()[int(holder.mask)]["leases"][0]

    wait_until(lambda: lease(orphan)["idle_seconds"] is None, "nothing is known of the orphan", pause=0.5)
    wait_until(lambda: lease(resting)["idle_seconds"], "the others have been watched")
    rested = lease(resting)
    assert rested["idle_seconds"] == rested["seconds"] and "(idle " in rig.berth("status").out
    rig.set(int(working.mask), load=0)
    worked = wait_until(lambda: (found := lease(working))["idle_seconds"] is not None and found, "it was watched")
    assert worked["idle_seconds"] < worked["seconds"] - 2


def test_an_outside_user_is_named_by_the_largest_process(rig):
    large = rig.start("cat", "-")
    rig.set(0, processes=f"4194000 {300 << 20}\n{large.pid} {30 * GIB}")
    user = rig.status()[0]["processes"][1]["user"]
    assert f"outside berth, by process {large.pid} of {user}'s (cat -)\n" in enqueue(rig, *ONE).err


def test_a_lease_that_leftovers_keep_says_so(rig):
    script = "exec 3<&0; cat <&3 >/dev/null &"
    rig.start("berth", "run", *ONE, "--", "sh", "-c", script).wait().expect()
    wait_until(lambda: rig.status()[0]["leases"][0]["command"] == f"left behind by sh -c {script}", "status says so")
    assert f"(left behind by sh -c {script})" in enqueue(rig, *ONE).err


@pytest.mark.parametrize("first", ["", "x"])
def test_long_commands_are_cut_between_characters_and_without_berths_own_words(rig, first):
    command = ("sh", "-c", f"echo up; cat; : {first}{'é' * 80}")
    rig.start("berth", "run", *ONE, "--", *command).expect("up")
    waiter = rig.start("berth", "run", "--gpus=1", "--share", "--timeout", "1h", *command)
    wait_until(lambda: "leased by" in waiter.err, "it waits")
    whole = " ".join(command)
    assert f"({whole[:57]}...)" in waiter.err
    assert rig.berth("status").expect().out.count(f" {whole[:67]}...\n") == 2


def test_another_users_text_sends_no_control_codes(rig):
    nasty = ("sh", "-c", "echo holding; read -r _", "\x1b]0;title\x07\x9b2J\rx\ny")
    rig.start("berth", "run", *ONE, "--", *nasty).expect("holding")
    waiter = enqueue(rig, *ONE, command=nasty)
    for text in (waiter.err, rig.berth("status").out, rig.berth("status", "--json").out):
        assert "title" in text and all(line.isprintable() and not line.startswith("y") for line in text.split("\n"))
