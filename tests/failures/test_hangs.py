"""A driver that hangs in any call, and children that hang or leave something behind that holds their pipes."""

import os

import pytest

from support.fault_points import only_with_all_points, sample
from support.jobs import is_alive, wait_until
from support.package_index import STORE
from support.rig import TOOLS, WORK

# The child waits for a grandchild that is deaf to all but SIGKILL.
HANG = f"trap '' TERM INT HUP; sleep 600 & echo $! >>{WORK}/left; wait"


def pids(rig):
    return [int(word) for word in rig.files.path(f"{WORK}/left").read_text().split()]


def create_until(account, is_reached, *arguments):
    """With so little patience, a loaded machine's disk can stall an earlier step."""

    def attempt():
        done = account.create("work", "alpha", "--stall-timeout=1s", *arguments).expect(1)
        return is_reached() and done

    return wait_until(attempt, "the step is reached")


def wrap(rig, name, pattern, action):
    """The tool runs these shell commands first, where its arguments fit the pattern."""
    real = rig.files.path(f"{TOOLS}/{name}")
    if real.exists():
        real.rename(rig.files.claim(f"/pretend/real/{name}"))
    then = f"/pretend/real/{name}" if rig.files.path(f"/pretend/real/{name}").exists() else "false"
    rig.files.write(
        f"{TOOLS}/{name}", f'#!/bin/sh\ncase "$*" in {pattern}) {action} ;; esac\nexec {then} "$@"\n', 0o755
    )


@pytest.mark.parametrize(
    ("command", "statuses"),
    [
        ("status", {1}),
        ("run --stats --no-wait true", {0, 125}),
        ("verify", {1}),
        pytest.param("doctor", {1}, marks=only_with_all_points),
        pytest.param("machine", {0, 1}, marks=only_with_all_points),
    ],
)
def test_a_driver_that_hangs_in_any_call(rig, command, statuses):
    log = rig.state / "entries"
    rig.files.write("/run/pretend-driver/entries", mode=0o666)
    rig.set(hang_at=1 << 30)
    rig.berth(*command.split()).expect()
    calls = [line.split()[1:] for line in log.read_text().splitlines()]
    firsts = sorted({name: int(number) for number, name in reversed(calls)}.values())
    for number in sample(firsts, 1):
        log.write_text("")
        rig.set(hang_at=number)
        done = rig.berth(*command.split(), env={"BERTH_PROBE_TIMEOUT": "0.3s"})
        hung = [int(line.split()[0]) for line in log.read_text().splitlines() if line.split()[1] == str(number)]
        if hung:  # a loaded machine may run out of time before that call
            assert done.status in statuses, (number, done)
            assert done.status == 0 or any(word in done.out + done.err for word in ("hung", "answer")), (number, done)
        wait_until(lambda hung=hung: not any(map(is_alive, hung)), "the hung processes are gone")
    rig.set(hang_at=0)
    assert rig.status()[0]["state"] == "free"


@pytest.mark.parametrize(
    ("tool", "pattern", "flags"),
    [("uv", "pip?install*", []), ("micromamba", "create*", ["--installer=micromamba", "--python=3.12"])],
)
def test_a_hung_installer_is_ended_with_all_that_it_started(account, tool, pattern, flags):
    rig = account.rig
    wrap(rig, tool, pattern, HANG)
    done = create_until(account, rig.files.path(f"{WORK}/left").exists, *flags)
    assert f"{tool} hung" in done.err and "--stall-timeout" in done.err
    wait_until(lambda: not any(map(is_alive, pids(rig))), "the grandchild is gone")
    assert not os.listdir(rig.files.path(STORE))


def test_a_hung_python_is_named(account):
    wrap(account.rig, "python3", "*", HANG)
    done = account.create("work", "alpha", "--python", f"{TOOLS}/python3", "--stall-timeout=0.5s")
    assert done.status != 0 and f"{TOOLS}/python3 gave no answer" in done.err, done


def test_an_installer_that_computes_in_silence_is_not_hung(account):
    wrap(account.rig, "uv", "venv*", "for turn in $(seq 20); do sleep 0.1; done; : >through; exit 42")
    assert "exit code 42" in create_until(account, account.rig.files.path(f"{WORK}/through").exists).err


def test_an_interruption_ends_an_installer_with_all_that_it_started(account):
    rig = account.rig
    wrap(rig, "uv", "venv*", f"sleep 600 & echo $! >>{WORK}/left; exec sleep 600")
    job = rig.start("berth", "env", "create", "work", "alpha", "--cpu")
    wait_until(lambda: rig.files.path(f"{WORK}/left").exists() and pids(rig), "the installer runs")
    job.process.terminate()
    assert "interrupted" in job.wait().err and not os.listdir(rig.files.path(STORE))
    wait_until(lambda: not any(map(is_alive, pids(rig))), "the grandchild is gone")


@pytest.mark.parametrize("daemon", ["while sleep 0.1; do echo; done", "exec yes ''"], ids=["quiet", "loud"])
def test_what_an_installer_leaves_on_its_pipes_is_not_waited_for(account, daemon):
    """Either ends when berth closes the pipe."""
    wrap(account.rig, "uv", "venv*", f"({daemon}) & exit 42")
    assert "exit code 42" in account.create("work", "alpha").expect(1).err


def test_a_full_disk_is_named_however_the_installer_breaks_its_lines(account):
    wrap(account.rig, "uv", "venv*", "printf 'failed: No\\n      space left on device\\n'; exit 2")
    assert "uv failed: the disk is full" in account.create("work", "alpha").expect(1).err
