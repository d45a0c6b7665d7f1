"""Whatever befalls `env create` or `env add`, the old environment stays whole, and no half-made one is in use."""

from __future__ import annotations

import signal

import pytest

from support.binaries import library
from support.jobs import PATIENCE, Job
from support.package_index import NODE, STORE, Account

OLD = {"alpha": "1.0", "beta": "1.0"}


def start_slowly(account: Account, *arguments: str) -> Job:
    job = account.rig.start("berth", "env", *arguments, "work", "slow")
    assert account.index.is_asked.wait(PATIENCE), job.err
    return job


def test_a_failed_first_create_leaves_nothing(account: Account) -> None:
    assert account.create("work", "absent", "--json").expect(1).json["changed"] is False
    assert not list(account.rig.files.path(STORE).iterdir())


@pytest.mark.parametrize(
    ("arguments", "number"), [(("create", "--cpu"), signal.SIGINT), (("add",), signal.SIGKILL)], ids=["INT", "KILL"]
)
def test_an_interruption_leaves_the_old_one(account: Account, arguments: tuple[str, ...], number: int) -> None:
    account.create("work", "alpha").expect()
    job = start_slowly(account, *arguments)
    job.process.send_signal(number)
    job.wait().expect(-number)
    assert account.installed("work") == OLD
    assert len(account.generations("work")) == (2 if number == signal.SIGKILL else 1)

    account.env("add", "work", "gamma").expect()
    account.env("add", "work", "beta").expect()
    assert len(account.generations("work")) == 2, "the one in use, and the one before it"


def test_of_two_at_once_the_second_is_refused(account: Account) -> None:
    account.create("work", "alpha").expect()
    first = start_slowly(account, "create", "--cpu")
    assert "another berth" in account.create("work", "gamma").expect(1).err
    assert "another berth" in account.env("remove", "work").expect(1).err
    assert account.installed("work") == OLD
    account.index.may_answer.set()
    first.wait().expect()
    assert account.installed("work") == {"slow": "1.0"}


def test_a_small_disk_is_seen_first_and_a_full_one_loses_nothing(account: Account) -> None:
    account.index.add("large", "1.0", files={"large/data": "x" * (48 << 20)})
    script = f"""
        berth env create work alpha --cpu --prefix small/env || exit
        berth env create work torch==2.6.0 {" ".join(NODE[:4])}; echo "first $?"
        berth env add work large; echo "second $?"
        small/env/bin/python -c 'import alpha; print("whole")'
        du -sm small
    """
    account.rig.run("mkdir", "small").expect()
    account.rig.user = None
    sandbox = ("bwrap", "--dev-bind", "/", "/", "--size", str(40 << 20), "--tmpfs", "/pretend/work/small")
    done = account.rig.run(*sandbox, "sh", "-c", script).expect()
    assert "first 1" in done.out and "not enough disk space" in done.err
    assert "second 1" in done.out and "the disk is full" in done.err
    assert done.out.endswith("whole\n1\tsmall\n"), done
    assert not any("torch" in path for path in account.index.requests)


def test_one_that_fails_doctor_does_not_replace_one_that_works(account: Account) -> None:
    module = library("", needs=["libabsent.so.1"], source="int PyInit__core(void) { return 0; }")
    files = {"broken/__init__.py": "from . import _core\n", "broken/_core.abi3.so": module}
    account.index.add("broken", "1.0", files=files)
    account.create("work", "alpha").expect()
    refusal = account.env("add", "work", "broken", "--json").expect(1).json
    assert not refusal["changed"] and not refusal["doctor"]["ok"]
    assert account.installed("work") == OLD
    assert account.env("add", "work", "broken", "--json", "--force").expect(1).json["changed"]


def test_a_terminal_sees_progress_and_can_interrupt(account: Account) -> None:
    job = account.rig.terminal("berth", "env", "create", "work", "slow", "--cpu")
    job.expect("uv is at work")
    job.type("\x03")
    job.wait().expect(-signal.SIGINT)
    assert not list(account.rig.files.path(STORE).iterdir())
