"""berth status."""

import os
import pwd
import signal

import pytest

from support.cards import GB10, GIB, H100, MIB, T4, uuid


def row(text, name):
    return next(line for line in text.splitlines() if name in line)


def test_an_idle_card(rig):
    [gpu] = rig.status()
    expected = {"index": 0, "uuid": uuid(0), "name": H100.name, "memory_used": 0, "memory_total": H100.memory}
    expected |= {"utilization": 0, "temperature": 38, "state": "free", "processes": [], "leases": []}
    assert {key: gpu[key] for key in expected} == expected


def test_it_starts_no_cuda(rig):
    rig.status()
    assert rig.calls() == ["nvmlInit"]


def test_the_table_has_a_row_for_each_card(make_rig):
    rig = make_rig(T4, H100)
    rig.set(1, load=97, temperature=71, used=40 * GIB)
    done = rig.berth("status").expect()
    assert all(figure in row(done.out, "H100") for figure in ("97", "71", "40"))
    assert "free" in row(done.out, "T4") and "free" not in row(done.out, "H100")
    assert max(map(len, done.out.splitlines())) <= 100 and "\x1b" not in done.out and done.err == ""


def test_a_process_is_shown_with_its_user_and_command(rig):
    user = rig.start("gpu-job", "--context", "--hold")
    user.expect("result 0")
    [gpu] = rig.status()
    [process] = gpu["processes"]
    name = pwd.getpwuid(os.getuid()).pw_name
    assert (process["pid"], process["user"], process["memory"]) == (user.pid, name, 8 * MIB)
    assert "gpu-job" in process["command"] and gpu["state"] == "free"  # a small, idle context
    assert name in row(rig.berth("status").out, str(user.pid))


def test_a_process_of_the_host_has_no_user_and_the_card_is_not_free(rig):
    rig.become_container()
    rig.occupy(0, 4194000, 30 * GIB)
    [gpu] = rig.status()
    assert gpu["memory_used"] == 30 * GIB and gpu["state"] != "free"
    assert [(process["pid"], process["user"]) for process in gpu["processes"]] == [(4194000, None)]


def test_more_processes_than_a_first_guess_holds(rig):
    rig.set(0, processes="\n".join(f"{4190000 + number} {MIB}" for number in range(200)))
    assert len(rig.status()[0]["processes"]) == 200


def test_a_command_line_cannot_write_to_the_terminal_or_show_its_secret(rig):
    user = rig.start("gpu-job", "--context", "--hold", "--api-key=sesame-sesame", "\x1b[2J\n", b"\xff\xfe")
    user.expect("result 0")
    shown = rig.berth("status").expect().out + rig.status()[0]["processes"][0]["command"]
    assert "\x1b[2J" not in rig.berth("status").out and "sesame" not in shown


def test_an_unknown_reading_is_not_zero(make_rig):
    rig = make_rig(GB10)
    rig.set(0, memory="unsupported", load="unsupported", temperature="unsupported")
    rig.occupy(0, os.getpid(), 2**64 - 1)
    [gpu] = rig.status()
    assert [gpu[key] for key in ("memory_used", "memory_total", "utilization", "temperature")] == [None] * 4
    assert gpu["processes"][0]["memory"] is None
    line = row(rig.berth("status").expect().out, "GB10")
    assert line.count("?") >= 3 and "0%" not in line


def test_a_lost_card_keeps_its_row(rig2):
    rig2.lose_card(0)
    gpus = rig2.berth("status", "--json").json["gpus"]
    assert [(gpu["index"], gpu["state"]) for gpu in gpus] == [(None, "lost"), (0, "free")]
    assert gpus[0]["temperature"] is None


def test_the_mask_hides_no_card_from_status(rig2):
    rig2.env["CUDA_VISIBLE_DEVICES"] = "1"
    assert [gpu["index"] for gpu in rig2.status()] == [0, 1]


def test_it_reads_a_driver_that_is_not_searched(rig):
    rig.search()
    rig.run("nvidia-smi").expect(12)
    assert rig.status()[0]["temperature"] == 38


def test_no_gpu(make_rig):
    rig = make_rig()
    assert rig.status() == []
    assert "no nvidia gpu" in rig.berth("status").expect().out.lower()


@pytest.mark.parametrize("fault", ["hang", "crash", 999])
def test_a_silent_driver_leaves_the_cards_listed_and_points_to_doctor(rig, fault):
    rig.fail("nvmlInit", fault)
    rig.env["BERTH_PROBE_TIMEOUT"] = "0.5s"
    [gpu] = rig.berth("status", "--json").expect(1).json["gpus"]
    assert (gpu["name"], gpu["memory_used"]) == (H100.name, None) and gpu["state"] != "free"
    done = rig.berth("status").expect(1)
    assert "berth doctor" in done.out + done.err


def test_watch_follows_the_card_until_ctrl_c(rig):
    watch = rig.terminal("berth", "status", "--watch")
    watch.expect("38")
    rig.set(0, temperature=87)
    watch.expect("87")
    watch.type("\x03")
    done = watch.wait().expect(-signal.SIGINT)
    assert done.out.count("\x1b[?25l") <= done.out.count("\x1b[?25h"), "the cursor was left hidden"


def test_watch_into_a_pipe_is_plain_text(rig):
    watch = rig.start("berth", "status", "--watch")
    watch.expect("H100")
    rig.set(0, temperature=87)
    watch.expect("87")
    assert "\x1b" not in watch.seen


def test_watch_ends_when_its_reader_does(rig):
    assert rig.run("sh", "-c", "berth status --watch | head -n 1").expect().out.count("\n") == 1
