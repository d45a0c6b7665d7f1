"""The files of --stats-json and --trace."""

import json
import os

import pytest

from support import stats_records as made
from support.rig import WORK
from support.stats_records import Event, Gpu, Record, document_of, measure

FLAGS = ("--stats-json", "--trace")


@pytest.fixture
def work(rig):
    return rig.files.path(WORK)


@pytest.mark.parametrize("flag", FLAGS)
def test_a_path_that_cannot_be_written_is_refused_before_the_job_and_the_queue(rig, work, flag):
    rig.hold("--gpus", "1")
    rig.drop_root()
    (work / "closed").mkdir(0o555)
    (work / "kept").write_text("mine")
    (work / "kept").chmod(0o444)
    (work / "dangling").symlink_to("nowhere/file")
    (work / "loop").symlink_to("loop")
    for path in ("no/file", ".", "new/", "closed/file", "kept", "kept/file", "dangling", "loop", "x" * 300, "", "-"):
        outcome = rig.berth("run", "--gpus", "1", f"{flag}={path}", "--", "echo", "ran").expect(2)
        assert outcome.out == "" and outcome.err.startswith(f"berth: {flag}: ") and path in outcome.err
    assert (work / "kept").read_text() == "mine"


@pytest.mark.parametrize("flag", FLAGS)
def test_a_program_or_a_file_of_the_command_is_not_overwritten(rig, work, flag):
    files = {"wrapper": b"#!/bin/sh\n", "binary": b"\x7fELF\x02", "input": b"{}"}
    for name, content in files.items():
        (work / name).write_bytes(content)
        outcome = rig.berth("run", flag, name, "echo", "./input").expect(2)
        assert outcome.out == "" and f"will not overwrite {name}" in outcome.err
    assert {each.name: each.read_bytes() for each in work.iterdir()} == files


@pytest.mark.parametrize("flag", FLAGS)
def test_a_file_that_the_job_writes_stays(rig, work, flag):
    for text in ("new", "changed"):
        outcome = rig.berth("run", flag, "t.json", "--", "sh", "-c", f"printf {text} > t.json").expect()
        (ours,) = work.glob("t.json.berth-*")
        assert (work / "t.json").read_text() == text and ours.name in outcome.err and json.loads(ours.read_text())
        ours.unlink()
    assert os.listdir(work) == ["t.json"]


def test_one_file_cannot_be_both(rig):
    assert "same file" in rig.berth("run", "--stats-json", "a", "--trace", "./a", "--", "true").expect(2).err


@pytest.mark.parametrize("words", [("--", "no-such-program"), ("--gpus", "9", "--", "true"), ("--dry-run", "true")])
def test_no_file_changes_if_the_job_never_starts(rig, work, words):
    (work / "old.json").write_text("mine")
    outcome = rig.berth("run", "--stats-json", "old.json", "--trace", "new.json", *words)
    assert [(each.name, each.read_text()) for each in work.iterdir()] == [("old.json", "mine")]
    assert "statistics" not in outcome.err


def test_an_old_file_stays_while_the_job_runs_and_keeps_its_link_and_mode(rig, work):
    (work / "real").write_text("mine")
    (work / "real").chmod(0o600)
    (work / "link").symlink_to("real")
    assert rig.berth("run", "--stats-json", "link", "--", "sh", "-c", "cat link").expect().out == "mine"
    assert (work / "link").is_symlink() and (work / "real").stat().st_mode & 0o777 == 0o600
    assert document_of(rig, "real")["exit_code"] == 0 and sorted(os.listdir(work)) == ["link", "real"]


def test_the_standard_output_is_added_to(rig, work):
    rig.run("sh", "-c", "berth run --stats-json /dev/stdout -- echo first > log").expect()
    first, _, rest = (work / "log").read_text().partition("\n")
    assert first == "first" and json.loads(rest)["schema"] == 1


def test_a_file_that_fails_at_the_end_costs_a_line(rig, work):
    (work / "gone").mkdir()
    os.mkfifo(work / "unread")
    outcome = rig.berth("run", "--stats-json", "gone/a", "--trace", "unread", "--", "sh", "-c", "rmdir gone; exit 3")
    assert "cannot write gone/a" in outcome.expect(3).err and "cannot write unread" in outcome.err


def test_a_file_that_is_cut_short_does_not_replace_the_old_one(rig, work):
    (work / "old").write_text("mine")
    job = rig.start("berth", "run", "--stats-json", "old", "--", "sh", "-c", "echo ready; cat")
    job.expect("ready")
    made_small = rig.run("prlimit", f"--pid={job.pid}", "--fsize=600")
    assert "cannot write old: File too large" in job.finish().expect().err and made_small.status == 0
    assert (work / "old").read_text() == "mine" and os.listdir(work) == ["old"]


def test_the_timeline_has_every_event_on_a_track_of_its_own_stream(rig2):
    gpus = [Gpu(1, {b"_Z4stepPf": (3, 1.0)}, [(10, 11)]), Gpu(0, {b'"odd\n\xff': (1, 1.0)}, [(10, 11)])]
    events = [
        Event(12, 13, b"_Z4stepPf"),
        Event(10, 10.5, b"_Z4stepPf"),
        Event(10.25, 11.000000001, b"_Z4stepPf"),
        Event(10, 11, b'"odd\n\xff', gpu=1),
        Event(9, 10, kind=made.COPY, which=made.TO_HOST, size=123, stream=8),
        Event(9, 13, kind=made.CALL, which=made.SYNCHRONIZE, stream=4000),
    ]
    records = [Record(gpus, events, left_out=5), Record(gpus, events[:1])]
    outcome, _ = measure(rig2, records, "--gpus", "2", "--trace", "trace.json")
    written = document_of(rig2, "trace.json")["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in written if each["name"] == "thread_name"}
    slices = [each for each in written if each["ph"] == "X" and each["cat"] != "job"]
    assert sorted((each["pid"], tracks[each["tid"]], each["name"], each["dur"]) for each in slices) == [
        (4000, "CPU thread 4000", "synchronise", 4e6),
        (4000, "GPU 0 stream 7", '"odd\\x0a\\xff', 1e6),
        (4000, "GPU 1 stream 7", "step", 500000),
        (4000, "GPU 1 stream 7", "step", 750000.001),
        (4000, "GPU 1 stream 7", "step", 1e6),
        (4000, "GPU 1 stream 8", "copy to the host", 1e6),
        (4001, "GPU 1 stream 7", "step", 1e6),
    ]
    for one, other in ((one, other) for one in slices for other in slices if one is not other):
        assert one["tid"] != other["tid"] or not one["ts"] <= other["ts"] < one["ts"] + one["dur"]
    assert "5 later events are not in it" in outcome.err
