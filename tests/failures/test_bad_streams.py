"""Standard streams that are full, closed, or pipes whose reader has left."""

import os
import signal

import pytest

from support.package_index import STORE
from support.python_package import install_package
from support.rig import WORK
from support.saving import prepare_copy
from support.used_environments import make_named

COMMANDS = [
    "--help",
    "config",
    "doctor",
    "explain no-gpu",
    "status --watch",
    "machine",
    "run --dry-run -- true",
    "env list",
    "env export work --as shell",
    "env remove work --dry-run",
    "driver plan --system ubuntu:24.04 --gpu A100",
    "submit --dry-run --force -- true",
]
# Leaves in descriptor 9 a pipe whose reader has gone.
BROKEN_PIPE = "rm -f pipe; mkfifo pipe; exec 8<>pipe 9>pipe 8<&-;"


def shell(rig, script):
    return rig.run("sh", "-c", f"{BROKEN_PIPE} {script}")


def test_output_that_is_lost_is_a_failure(make_rig):
    rig = make_rig()
    make_named(rig, "work", generation="0123abcd")
    for command in COMMANDS:
        assert "cannot write the output: No space left" in shell(rig, f"berth {command} >/dev/full").expect(1).err
    for command in ("verify", "status --watch"):
        assert "No space left" in shell(rig, f"berth {command} --json >/dev/full").expect(1).err
        assert not shell(rig, f"exec berth {command} >&9").expect(-signal.SIGPIPE).err


def test_closed_streams_are_as_dev_null(rig):
    make_named(rig, "work", generation="0123abcd")
    brief = [f"berth {command} <&- >&- 2>&-" for command in COMMANDS if command != "status --watch"]
    shell(rig, " && ".join(brief)).expect()
    shell(rig, "berth env export work --as module --output out <&- >&- 2>&-").expect()
    assert rig.files.path(f"{WORK}/out").read_text() == rig.berth("env", "export", "work", "--as", "module").out


@pytest.mark.parametrize("errors", ["2>&9", "2>/dev/full", "2>&-"])
def test_a_job_runs_and_keeps_its_status_whatever_becomes_of_berths_own_lines(rig, errors):
    rig.search()
    assert shell(rig, f"berth run --stats -- sh -c 'gpu-job && exit 7' {errors}").expect(7).result == 0
    shell(rig, f"berth run -- absent {errors}").expect(127)


def test_a_job_still_meets_a_closed_pipe_as_it_would_bare(rig):
    shell(rig, "berth run -- yes >&9").expect(128 + signal.SIGPIPE)
    shell(rig, "trap '' PIPE; berth run -- yes >&9").expect(1)


def test_a_change_whose_reader_leaves_is_undone(account):
    shell(account.rig, "exec berth env create work alpha --cpu >&9 2>&9").expect(-signal.SIGPIPE)
    assert not os.listdir(account.rig.files.path(STORE))


def test_a_change_needs_no_streams(account):
    shell(account.rig, "berth env create work alpha --cpu <&- >&- 2>/dev/full").expect()
    assert account.manifest("work")["requested"] == ["alpha"]


def test_saving_into_a_closed_pipe_does_not_end_the_program(make_rig, build):
    rig = make_rig()
    prepare_copy(rig, build, bytes(3000000))
    done = rig.run("sh", "-c", "mkfifo out; : <out & library-user copy in.npy out").expect(10)
    assert "cannot write out: Broken pipe" in done.err


def test_the_package_needs_no_stderr(rig, build):
    install_package(rig, build)
    rig.search()
    code = "import berth, os; print(berth.setup().ok, flush=True); os._exit(0)"
    assert shell(rig, f"python3 -c '{code}' 2>&9").expect().out == "True\n"
