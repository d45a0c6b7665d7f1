"""`berth submit --check` on a test cluster, and what its findings say of a script's lines."""

from __future__ import annotations

from typing import Any

from support.outcome import Report
from support.rig import Changes
from support.slurm import Cluster

GPU = "#SBATCH --gres=gpu:1"


def script(*lines: str) -> str:
    """The first of these is line 2."""
    return "\n".join(["#!/bin/bash", *lines, ""])


class Checked(Report):
    """Only berth's own findings: a refusal by sbatch's trial is kept apart, so that it cannot pass for one."""

    def __init__(
        self, cluster: Cluster, text: str | bytes, *options: str, env: Changes = None, user: int | None = None
    ) -> None:
        cluster.write("job.sh", text)
        super().__init__(cluster.berth("submit", "--check", "--json", *options, "job.sh", env=env, user=user))
        self.text = text
        entries = self.json["findings"]
        self.trial = [entry for entry in entries if "in a trial" in entry["summary"]]
        self.entries: list[dict[str, Any]] = [entry for entry in entries if entry not in self.trial]

    def brief(self) -> list[tuple[str, int | None, str | None]]:
        """Each finding's id, with a ? for a warning; its line; and the mended line."""
        return [
            (entry["id"] + "?" * (entry["severity"] != "error"), entry["line"], entry["mended_line"])
            for entry in self.entries
        ]

    def mended(self) -> str:
        """The script with every mended line put in."""
        assert isinstance(self.text, str)
        lines = dict(enumerate(self.text.splitlines(), 1))
        added: dict[int, list[str]] = {}
        for entry in self.entries:
            if entry["mended_line"] is None or entry["cause"]:
                continue
            if entry["line_text"] is not None:
                assert lines.pop(entry["line"]) == entry["line_text"]
            if entry["mended_before"]:
                added.setdefault(entry["mended_before"], []).append(entry["mended_line"])
            elif entry["mended_line"]:
                lines[entry["line"]] = entry["mended_line"]
        numbers = sorted({*lines, *added})
        return "".join(
            f"{line}\n" for n in numbers for line in [*added.get(n, []), *([lines[n]] if n in lines else [])]
        )


def sbatch_takes(cluster: Cluster, text: str | bytes, *options: str, env: Changes = None) -> bool:
    cluster.write("trial.sh", text)
    return cluster.run("sbatch", "--test-only", *options, "trial.sh", env=env).status == 0
