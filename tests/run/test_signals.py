"""berth run: signals and the terminal reach the job as if berth were not there."""

import os
import signal

import pytest

from support.jobs import is_alive, state_of, wait_until
from support.rig import WORK

# It takes signals one at a time, so that a second copy is seen and not merged with a handler's first.
COUNTER = """
import os, signal
WANTED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH}
signal.pthread_sigmask(signal.SIG_BLOCK, WANTED)
print("job", os.getpid(), flush=True)
while (number := signal.sigwait(WANTED)) != signal.SIGWINCH:
    print("got", number.name, flush=True)
"""
RUN_COUNTER = ("berth", "run", "--", "python3", "-IS", "counter.py")


@pytest.fixture(autouse=True)
def _counter(rig):
    rig.files.write(f"{WORK}/counter.py", COUNTER)


def has_pending_signal(pid):
    with open(f"/proc/{pid}/status") as status:
        return any(line.startswith(("SigPnd", "ShdPnd")) and int(line.split()[1], 16) for line in status)


def signals_until_the_end(run, pid):
    """berth handles signals in order, so once a later one has come through it, any second copy has too."""
    wait_until(lambda: not has_pending_signal(run.pid), "berth has taken the signal")
    os.kill(run.pid, signal.SIGUSR2)
    run.expect("got SIGUSR2")
    os.kill(pid, signal.SIGWINCH)
    return [
        line.split("got ")[1] for line in run.wait().expect().out.splitlines() if "got " in line and "USR2" not in line
    ]


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to berth", "to the group"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1", "SIGINT", "SIGHUP"])
def test_a_signal_arrives_exactly_once(rig, name, send):
    run = rig.start(*RUN_COUNTER)
    pid = int(run.line_after("job "))
    for _ in range(3):
        send(run.pid, signal.Signals[name])
        run.expect(f"got {name}")
        wait_until(lambda: not has_pending_signal(run.pid), "berth has taken the signal")
    assert signals_until_the_end(run, pid) == [name] * 3


def test_ctrl_c_arrives_exactly_once(rig):
    run = rig.terminal(*RUN_COUNTER)
    pid = int(run.line_after("job "))
    run.type("\x03")
    run.expect("got SIGINT")
    assert signals_until_the_end(run, pid) == ["SIGINT"]


def test_term_ends_the_job_and_its_lease_without_a_diagnosis(rig):
    holder = rig.hold()
    os.kill(holder.run.pid, signal.SIGTERM)
    assert holder.run.wait().expect(128 + signal.SIGTERM).err == ""
    assert not is_alive(holder.pid) and rig.status()[0]["leases"] == []
    assert "cuInit" not in rig.calls()


def test_the_job_has_the_terminal(rig):
    script = (
        'test -t 0 && test -t 1 && test -t 2 && echo "name?" >/dev/tty && read -r name </dev/tty && echo "hi $name"'
    )
    run = rig.terminal("berth", "run", "--", "sh", "-c", script)
    run.expect("name?")
    run.type("Ada\n")
    assert "hi Ada" in run.wait().expect().out


@pytest.fixture
def shell(rig):
    started = rig.terminal("bash", "--norc", "--noediting", env={"PS1": "ready> ", "HISTFILE": "/dev/null"})
    started.expect("ready> ")
    return started


def start_in(shell, before="", after=""):
    shell.type(f'{before}berth run -- sh -c \'echo "job""pid $$"; exec cat -n\'{after}\n')
    return int(shell.line_after("jobpid "))


def test_ctrl_z_and_fg(rig, shell):
    pid = start_in(shell)
    for number in (1, 2):
        shell.type("\x1a")
        shell.expect("Stopped")
        shell.expect("ready> ")
        wait_until(lambda: state_of(pid) == "T", "the job is stopped")
        assert len(rig.status()[0]["leases"]) == 1
        shell.type("fg\n")
        wait_until(lambda: state_of(pid) != "T", "the job goes on")
        shell.type("again\n")
        shell.expect(f"{number}\tagain")
    shell.type("\x04")
    shell.expect("ready> ")
    shell.type('echo "status"=$?\n')
    assert shell.line_after("status=") == "0"


def test_ctrl_c_ends_a_shell_loop_as_it_would_bare(shell):
    pid = start_in(shell, before="bash -c 'for n in 1 2; do \"$@\"; echo next$n; done' loop ")
    shell.type("\x03")
    assert "next1" not in shell.expect("ready> ")
    shell.type('echo "status"=$?\n')
    assert shell.line_after("status=") == "130"
    assert not is_alive(pid)


def test_a_background_job_that_reads_the_terminal_stops_until_fg(shell):
    pid = start_in(shell, after=" &")
    wait_until(lambda: state_of(pid) == "T", "the job is stopped")
    shell.type("wait; fg\n")
    wait_until(lambda: state_of(pid) != "T", "the job goes on")
    shell.type("typed\n")
    shell.expect("1\ttyped")


def test_the_job_inherits_what_was_ignored_and_nothing_more(rig):
    show = ("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
    for wrapper in ([], ["env", "--ignore-signal=HUP,INT,CHLD"]):
        assert rig.run(*wrapper, "berth", "run", "--", *show).expect().out == rig.run(*wrapper, *show).out


def test_a_job_ends_when_its_reader_does(rig):
    done = rig.run("bash", "-c", 'berth run -- yes | head -n 1; echo "${PIPESTATUS[0]}"')
    assert (done.out, done.err) == (f"y\n{128 + signal.SIGPIPE}\n", "")


def test_a_signal_to_the_group_follows_a_job_that_has_left_it(rig):
    rig.files.write(f"{WORK}/counter.py", f"import os; os.setpgid(0, 0)\n{COUNTER}")
    run = rig.start(*RUN_COUNTER)
    pid = int(run.line_after("job "))
    os.killpg(run.pid, signal.SIGTERM)
    run.expect("got SIGTERM")
    assert signals_until_the_end(run, pid) == ["SIGTERM"]


def test_the_terminal_follows_a_job_that_makes_its_own_group(rig):
    shell = rig.terminal("bash", "--norc", "-i", env={"PS1": "ready> "})
    shell.expect("ready> ")
    shell.type("berth run -- timeout 60 sh -c 'echo job''pid $$; exec sed -u s/^/read-/'\n")
    reader = int(shell.line_after("jobpid "))
    shell.type("one\n")
    shell.expect("read-one")
    shell.type("\x1a")
    # A read that is under way takes what is typed before the signal is delivered.
    wait_until(lambda: state_of(reader) == "T", "the reader is stopped")
    shell.expect("Stopped")
    shell.expect("ready> ")
    shell.type("fg\ntwo\n")
    shell.expect("read-two")
    shell.type("\x03")
    shell.expect("ready> ")
    shell.type("echo status-$?\n")
    shell.expect("status-130")


def test_a_repaired_shell_can_be_suspended(rig):
    shell = rig.terminal("bash", "--norc", "-i", env={"PS1": "outer> "})
    shell.expect("outer> ")
    shell.type("PS1=inn'er> ' berth run -- bash --norc\n")
    shell.expect("inner> ")
    shell.type("suspend\n")
    shell.expect("outer> ")
    shell.type("fg\n")
    shell.expect("inner> ")
    shell.type("exit 7\n")
    shell.expect("outer> ")
    shell.type("echo status-$?\n")
    shell.expect("status-7")
