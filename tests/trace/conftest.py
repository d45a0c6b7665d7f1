"""A machine with the pretend CUPTI, and the statistics of jobs on it."""

import json

import pytest

from support.rig import WORK
from support.tracing import traceable


class Measurer:
    def __init__(self, rig):
        self.rig = traceable(rig)
        self.command = ("berth", "run", "--stats-json", "stats.json", "--stats-top", "10000")

    def written(self, name="stats.json"):
        return json.loads(self.rig.files.path(f"{WORK}/{name}").read_text())

    def run(self, *command, options=(), status=0, before=(), **how):
        """The document, with the run's Outcome as "outcome"."""
        outcome = self.rig.run(*before, *self.command, *options, "--", *command, **how).expect(status)
        return {**self.written(), "outcome": outcome}

    def __call__(self, steps, **how):
        return self.run("traced-job", *steps.split(), **how)

    def script(self, text, **how):
        return self.run("sh", "-c", text, **how)

    def start(self, text):
        return self.rig.start(*self.command, "--", "sh", "-c", text)

    def folders(self):
        return list(self.rig.files.path(self.rig.env["TMPDIR"]).glob("berth-*/stats-*"))


@pytest.fixture
def measure(rig):
    return Measurer(rig)


@pytest.fixture
def measure2(rig2):
    return Measurer(rig2)
