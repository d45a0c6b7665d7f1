"""A job gets its summary however it ends, and keeps its exit status whatever becomes of the statistics."""

import os
import signal

import pytest

from support.jobs import kill, parent_of
from support.rig import WORK
from support.stats_records import LEAVE, Event, Gpu, Record, document_of, lay_out

WORKED = [Record([Gpu(0, {b"step": (42, 1.0)}, [(1, 2)])], finished=False)]


@pytest.mark.parametrize(("end", "status"), [("exit 7", 7), ("kill -SEGV $$", 139), ("kill -KILL $$", 137)])
def test_a_job_that_fails_gets_its_summary(rig, end, status):
    lay_out(rig, WORKED)
    outcome = rig.berth("run", "--stats-json", "stats.json", "--", "sh", "-c", f"{LEAVE}; {end}").expect(status)
    assert "42  step" in outcome.err and document_of(rig)["exit_code"] == status


def test_so_does_one_that_is_told_to_end(rig):
    lay_out(rig, WORKED)
    job = rig.start("berth", "run", "--stats", "--", "sh", "-c", f"{LEAVE}; echo ready; exec cat")
    job.expect("ready")
    os.killpg(job.pid, signal.SIGTERM)
    assert "42  step" in job.wait().expect(143).err


def test_so_does_one_that_ctrl_c_ends(rig):
    lay_out(rig, WORKED)
    job = rig.terminal("berth", "run", "--stats", "--", "sh", "-c", f"{LEAVE}; echo ready; exec cat")
    job.expect("ready")
    job.type("\x03")
    assert "42  step" in job.wait().expect(-signal.SIGINT).out


@pytest.mark.parametrize("stderr", ["2>&-", "2>/dev/full", "2>&4"])
def test_without_a_stderr_the_status_and_the_files_stay(rig, stderr):
    os.mkfifo(rig.files.path(f"{WORK}/pipe"))
    broken = "exec 3<>pipe 4>pipe 3<&-"
    rig.run("sh", "-c", f"{broken}; berth run --stats-json stats.json -- sh -c 'exit 5' {stderr}").expect(5)
    assert document_of(rig)["exit_code"] == 5


def test_a_report_that_hangs_gives_way_to_a_signal(rig):
    os.mkfifo(rig.files.path(f"{WORK}/pipe"))
    reader = os.open(rig.files.path(f"{WORK}/pipe"), os.O_RDONLY | os.O_NONBLOCK)
    lay_out(rig, [Record(WORKED[0].gpus, [Event(i, i + 1, b"step") for i in range(5000)])])
    job = rig.start("sh", "-c", f"exec berth run --trace pipe -- sh -c '{LEAVE}' 2>&1")
    job.expect("42  step")
    os.kill(job.pid, signal.SIGTERM)
    job.wait().expect(0)
    os.close(reader)


def test_a_job_that_removes_the_records_keeps_its_status(rig):
    rig.berth("run", "--trace", "t", "--", "sh", "-c", 'rm -r "${BERTH_TRACE_FOLDER:?}"; exit 4').expect(4)


def test_the_job_outlives_its_keeper(rig):
    holder = rig.hold("--stats")
    kill(parent_of(holder.pid))
    assert "berth statistics" in holder.finish().expect().err
