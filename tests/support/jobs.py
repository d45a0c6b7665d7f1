"""Commands that go on while a test acts on them, through pipes or a terminal."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from support.outcome import Outcome

PATIENCE = 60.0  # seconds; only a test that is about to fail waits this long
T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str, pause: float = 0.01) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return value


def _stat(pid: int) -> list[str]:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def state_of(pid: int) -> str:
    """The kernel's letter for it, with "Z" for one that is gone too."""
    return (_stat(pid) or ["Z"])[0]


def is_alive(pid: int) -> bool:
    return state_of(pid) not in "ZX"


def parent_of(pid: int) -> int:
    return int(_stat(pid)[1])


def kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid), f"process {pid} is dead")


class Job:
    """`output` and `keyboard` are descriptors: two pipes, or one terminal twice."""

    def __init__(self, process: subprocess.Popen[bytes], output: int, keyboard: int, errors: Path | None) -> None:
        self.process = process
        self.pid = process.pid
        self.seen = ""
        self._matched = 0
        self._output = output
        self._keyboard: int | None = keyboard
        self._errors = errors

    def read(self, seconds: float) -> bool:
        if not select.select([self._output], [], [], max(seconds, 0))[0]:
            return False
        try:
            data = os.read(self._output, 65536)
        except OSError:  # a terminal's way of ending
            return False
        self.seen += data.decode(errors="replace")
        return bool(data)

    @property
    def err(self) -> str:
        return self._errors.read_text() if self._errors else ""

    def expect(self, text: str) -> str:
        """Waits for the text, and returns what came between the last one expected and it."""
        deadline = time.monotonic() + PATIENCE
        while (at := self.seen.find(text, self._matched)) < 0:
            assert self.read(deadline - time.monotonic()), f"no {text!r} in {self.seen!r}; stderr: {self.err}"
        before, self._matched = self.seen[self._matched : at], at + len(text)
        return before

    def line_after(self, text: str) -> str:
        self.expect(text)
        return self.expect("\n").strip()

    def type(self, text: str) -> None:
        assert self._keyboard is not None
        os.write(self._keyboard, text.encode())

    def end_input(self) -> None:
        if self._keyboard is not None:
            os.close(self._keyboard)
        self._keyboard = None

    def _has_ended(self) -> bool:
        ended = self.process.poll() is not None
        while self.read(0):
            pass
        return ended

    def wait(self) -> Outcome:
        wait_until(self._has_ended, "the command ends")
        return Outcome(self.process.returncode, self.seen, self.err)

    def finish(self) -> Outcome:
        self.end_input()
        return self.wait()

    def close(self) -> None:
        """Jobs in tests wait on their input, so ending it also ends those that left the process group."""
        self.end_input()
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self._output)
