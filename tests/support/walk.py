"""Takes the steps of a walk-through on a pretend machine, and compares what is printed with what the page shows."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from itertools import groupby

import pytest

from support.jobs import PATIENCE, Job
from support.python_session import KERNEL_CLIENT
from support.rig import WORK, Rig
from support.walk_steps import Step, fits, read_steps

# Each command has a shell of its own, since the machine may change between two. This hands its variables on.
SHELL = 'exec 3>&2 2>&1; eval "$1"; status=$?; env -0 >&3; exit $status'


class Walk:
    """`users` gives the uid behind each name in a prompt. A command that begins with `sudo` is run as root."""

    def __init__(
        self,
        rig: Rig,
        users: Mapping[str, int | None] = {"": None},
        events: Mapping[str, Callable[[], object]] = {},
    ) -> None:
        self.rig, self.users, self.events = rig, users, events
        self._variables: dict[str, dict[str, str | None]] = {name: {} for name in users}
        self._running: dict[str, Job] = {}
        self._compared: dict[str, int] = {}
        self._differences: list[str] = []

    def follow(self, page: str) -> None:
        """Goes on past a difference, so that one run shows all that a change has outdated."""
        take = {
            "command": self._command,
            "start": self._start,
            "goes on": self._go_on,
            "ends": self._end,
            "event": lambda step: self.events[step.name](),
            "file": self._save,
        }
        for are_cells, steps in groupby(read_steps(page), lambda step: step.kind == "cell"):
            if are_cells:
                self._cells(list(steps))
            else:
                for step in steps:
                    take[step.kind](step)
        if self._differences:
            pytest.fail("\n".join(self._differences), pytrace=False)

    def _compare(self, step: Step, printed: str, status: int = 0) -> None:
        if status != step.status or not fits(step.shown, printed):
            self._differences.append(
                f"=== line {step.line}: {step.text}\n--- the page shows, with status {step.status}:\n{step.shown}"
                f"--- it printed, with status {status}:\n{printed}"
            )

    def _save(self, step: Step) -> None:
        self.rig.run("tee", f"{WORK}/{step.name}", stdin=step.text, user=next(iter(self.users.values()))).expect()

    def _command(self, step: Step) -> None:
        command = step.text.removeprefix("sudo ")
        user = self.users[step.name] if command == step.text else 0
        done = self.rig.run("bash", "-c", SHELL, "bash", command, env=self._variables[step.name], user=user)
        if done.err:
            exported = dict(entry.split("=", 1) for entry in done.err.split("\0")[:-1])
            self._variables[step.name] = {**dict.fromkeys(self.rig.env), **exported, "SHLVL": None}
        self._compare(step, done.out, done.status)

    def _start(self, step: Step) -> None:
        env, user = self._variables[step.name], self.users[step.name]
        self._running[step.name] = self.rig.start("bash", "-c", f"exec 2>&1; {step.text}", env=env, user=user)
        self._compared[step.name] = 0
        self._go_on(step)

    def _go_on(self, step: Step) -> None:
        job, start = self._running[step.name], self._compared[step.name]
        deadline = time.monotonic() + PATIENCE
        while not (job.seen.endswith("\n") and fits(step.shown, job.seen[start:])):
            if not job.read(deadline - time.monotonic()):
                break
        self._compared[step.name] = len(job.seen)
        self._compare(step, job.seen[start:])

    def _end(self, step: Step) -> None:
        done = self._running.pop(step.name).finish()
        self._compare(step, done.out[self._compared[step.name] :], done.status)

    def _cells(self, cells: list[Step]) -> None:
        """Cells with no command between them share a kernel, which runs on the `python3` of the reader's PATH."""
        client = ["python3", "-c", KERNEL_CLIENT, *(cell.text for cell in cells)]
        answers = self.rig.run(*client, env=self._variables[""], user=self.users[""]).expect().out.splitlines()
        assert len(answers) == len(cells)
        for cell, answer in zip(cells, map(json.loads, answers)):
            parts = [answer[key].rstrip("\n") for key in ("stderr", "stdout", "text/plain", "error") if key in answer]
            self._compare(cell, "".join(f"{part}\n" for part in parts), status=int("error" in answer))
