"""berth run: the job keeps its arguments, streams, environment and exit status."""

import signal

import pytest

from support.cards import bus
from support.jobs import is_alive
from support.rig import WORK


def test_a_healthy_one_card_machine_is_silent(rig):
    done = rig.berth("run", "--", "gpu-job", "--ptx").expect()
    assert done.buses == [bus(0)] and done.err == ""


def test_the_driver_is_not_started_before_the_job(rig):
    rig.search()
    rig.berth("run", "--", "true").expect()
    rig.berth("run", "--gpus", "1", "--", "true").expect()
    assert set(rig.calls()) <= {"nvmlInit"}


def test_the_streams_are_the_jobs(rig):
    done = rig.berth("run", "--", "sh", "-c", "cat; echo aside >&2", stdin="line\n" * 50_000).expect()
    assert (done.out, done.err) == ("line\n" * 50_000, "aside\n")


def test_other_descriptors_reach_the_job(rig):
    assert rig.run("sh", "-c", "berth run -- sh -c 'echo three >&3' 3>&1").expect().out == "three\n"


def test_closed_streams_stay_closed_and_the_lease_does_not_take_their_place(rig):
    job = "for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && echo $n >&3; done; echo ran >&3"
    assert rig.run("sh", "-c", 'berth run -- sh -c "$0" 3>&1 <&- >&- 2>&-', job).expect().out == "ran\n"


def test_arguments_stay_text(rig):
    words = ["", "two words", "--json", "--help", "$HOME", "`id`", "'\"", "*", "new\nline", "é", "--"]
    assert rig.berth("run", "--", "printf", "%s\\0", *words).expect().out.split("\0")[:-1] == words


def test_the_dashes_may_be_left_out(rig):
    assert rig.berth("run", "echo", "--gpus", "9").expect().out == "--gpus 9\n"


def test_the_environment_gains_only_the_cards(rig):
    env = {"MINE": "a b\nc=d", "LD_BIND_NOW": "1"}
    bare = set(rig.run("env", "-0", env=env).out.split("\0"))
    under = set(rig.berth("run", "--", "env", "-0", env=env).expect().out.split("\0"))
    assert bare <= under
    added = {entry for entry in under - bare if not entry.startswith("BERTH_")}
    assert added == {"CUDA_VISIBLE_DEVICES=0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"}


@pytest.mark.parametrize("status", [1, 2, 77, 124, 125, 127, 255])
def test_the_exit_status_is_the_jobs_and_a_healthy_machine_is_not_blamed(rig, status):
    assert rig.berth("run", "--", "sh", "-c", f"exit {status}").expect(status).err == ""


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV", "USR2"])
def test_a_job_that_a_signal_ended(rig, name):
    done = rig.run("sh", "-c", f"ulimit -c 0; berth run -- sh -c 'kill -{name} $$'; echo $?")
    assert done.out == f"{128 + signal.Signals[f'SIG{name}']}\n"


@pytest.mark.parametrize(("command", "status"), [("absent", 127), ("./absent", 127), ("./data", 126), ("/tmp", 126)])
def test_a_command_that_cannot_start(rig, command, status):
    rig.files.write(f"{WORK}/data", "echo not a program\n")
    done = rig.berth("run", "--", command).expect(status)
    assert command in done.err and done.out == ""


def test_a_script_whose_interpreter_is_absent(rig):
    rig.files.write(f"{WORK}/train", "#!/opt/absent/python\n", 0o755)
    assert "/opt/absent/python" in rig.berth("run", "--", "./train").expect(125).err


def test_a_script_with_no_first_line_runs_as_in_a_shell(rig):
    rig.files.write(f"{WORK}/train", "echo ran\n", 0o755)
    assert rig.berth("run", "--", "./train").expect().out == "ran\n"


def test_run_returns_with_its_command_though_a_child_lives_on(rig):
    """The pipe closes only if nothing of berth's holds it open."""
    job = 'cat <&3 >/dev/null 2>&1 & echo "child $!"'
    shell = rig.start("sh", "-c", 'exec 3<&0; berth run -- sh -c "$0" 2>&1 | cat; echo returned; cat', job)
    child = int(shell.line_after("child "))
    shell.expect("returned")
    assert is_alive(child)


def test_spaces_in_every_path(rig):
    rig.search()
    rig.files.copy(rig.files.path("/pretend/bin/berth"), "/pretend/my tools/berth")
    rig.files.copy(rig.files.path("/pretend/bin/gpu-job"), "/pretend/my tools/gpu job")
    rig.files.make_folder("/pretend/Ada's home", 0o777)
    env = {"HOME": "/pretend/Ada's home", "TMPDIR": "/pretend/Ada's home"}
    rig.run("/pretend/my tools/berth", "run", "--", "/pretend/my tools/gpu job", "--ptx", env=env).expect()


@pytest.mark.parametrize("home", [None, "/nowhere", "/proc", "/pretend/a:b"])
def test_a_repair_with_no_home_that_can_hold_it(rig, home):
    """The last is writable, but its name cannot go on a search path."""
    rig.files.make_folder("/pretend/a:b", 0o777)
    rig.search()
    rig.drop_root()
    rig.berth("run", "--", "gpu-job", "--ptx", env={"HOME": home}).expect()


def test_jobs_that_repair_at_once(rig):
    rig.search()
    jobs = [rig.start("berth", "run", "--", "gpu-job", "--ptx") for _ in range(8)]
    assert [job.finish().expect().result for job in jobs] == [0] * 8


def test_a_repair_follows_a_driver_upgrade(rig):
    rig.search()
    rig.berth("run", "--", "gpu-job").expect()
    rig.remove_libraries()
    rig.install_libraries("/usr/local/nvidia/lib64", "590.48.01")
    rig.load_module("590.48.01")
    assert rig.berth("run", "--", "gpu-job", "--ptx").expect().values("libcuda")[0].endswith("590.48.01")


def test_a_repaired_shell(rig):
    rig.search()
    shell = rig.terminal("berth", "run", "--", "bash", "--norc", env={"PS1": "ready> "})
    shell.expect("ready> ")
    shell.type("gpu-job --ptx && nvidia-smi; exit $((40 + $?))\n")
    assert "job control" not in shell.wait().expect(40).out


def test_the_jobs_processor_time_reaches_the_shell(rig):
    spin = "import time\nwhile time.process_time() < 0.3: pass"
    report = "import os, sys; os.spawnvp(os.P_WAIT, 'berth', sys.argv[1:]); print(sum(os.times()[2:4]))"
    assert float(rig.run("python3", "-ISc", report, "berth", "run", "--", "python3", "-ISc", spin).out) >= 0.28
