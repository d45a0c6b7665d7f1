"""What a finished command left, and a report of findings, with checks that show the whole of it when they fail."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    summary: str
    evidence: str  # its lines, joined
    fix: str  # the text and the command, joined
    needs_root: bool
    automatic: bool

    @staticmethod
    def from_json(entry: dict[str, Any]) -> Finding:
        fix = entry.get("fix") or {}
        return Finding(
            id=entry["id"],
            severity=entry["severity"],
            summary=entry["summary"],
            evidence="\n".join(entry["evidence"]),
            fix="\n".join(filter(None, (fix.get("text"), fix.get("command")))),
            needs_root=bool(fix.get("needs_root")),
            automatic=bool(fix.get("automatic")),
        )

    @property
    def facts(self) -> str:
        """All that it states about the machine."""
        return f"{self.summary}\n{self.evidence}"


@dataclass(frozen=True)
class Outcome:
    status: int  # negative for a signal
    out: str
    err: str

    def __str__(self) -> str:
        return f"exit status {self.status}\n--- stdout\n{self.out}--- stderr\n{self.err}"

    def expect(self, status: int = 0) -> Outcome:
        assert self.status == status, str(self)
        return self

    @property
    def json(self) -> Any:
        assert self.out.startswith("{"), str(self)
        document = json.loads(self.out)
        assert document["schema"] == 1
        return document

    def values(self, key: str) -> list[str]:
        """From gpu-job's lines of "KEY VALUE"."""
        return [line.partition(" ")[2] for line in self.out.splitlines() if line.startswith(f"{key} ")]

    @property
    def result(self) -> int:
        """The CUDA result that gpu-job met."""
        assert self.values("result"), str(self)
        return int(self.values("result")[0])

    @property
    def buses(self) -> list[str]:
        """The cards that gpu-job got, in its order."""
        return [bus.lower() for bus in self.values("gpu")]


class Report:
    """The document of `doctor --json`, checked on arrival against what holds for every report."""

    def __init__(self, outcome: Outcome) -> None:
        self.json = outcome.json
        self.findings = [Finding.from_json(entry) for entry in self.json["findings"]]
        self.errors = [finding for finding in self.findings if finding.severity == "error"]
        assert self.json["ok"] == (not self.errors), str(self)
        outcome.expect(1 if self.errors else 0)
        for finding in self.findings:
            assert finding.severity in ("error", "warning", "note") and finding.summary, finding
        for finding in self.errors:
            assert finding.evidence and finding.fix, finding

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings)) or "no findings"

    def __contains__(self, kind: str) -> bool:
        return any(finding.id == kind for finding in self.findings)

    def finding(self, kind: str, *severities: str) -> Finding:
        found = [each for each in self.findings if each.id == kind and each.severity in (severities or each.severity)]
        assert found, f"no {kind} {' or '.join(severities)} in:\n{self}"
        return found[0]

    def cause(self, kind: str) -> Finding:
        """The first error, which must be of this kind."""
        assert self.errors and self.errors[0].id == kind, f"the root cause is not {kind} in:\n{self}"
        return self.errors[0]

    def assert_no_error(self) -> None:
        assert not self.errors, str(self)

    def assert_clean(self) -> None:
        assert all(finding.severity == "note" for finding in self.findings), str(self)
