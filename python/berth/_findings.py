"""A finding, as doctor, verify and setup give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

from ._command import Document
from ._display import Table, printable

Record = TypeVar("Record")


def record(kind: type[Record], entry: Document, **converted: object) -> Record:
    """A dataclass from the keys that have its fields' names. The command may add other keys."""
    declared: Any = kind
    return kind(**{**{field.name: entry.get(field.name) for field in fields(declared)}, **converted})


@dataclass(frozen=True)
class Fix:
    """What to do about a finding. `automatic` says that berth mends it."""

    text: str
    command: str | None
    needs_root: bool
    automatic: bool


@dataclass(frozen=True)
class Finding:
    """An error will fail, on evidence; a warning may. `cause` is the id of the finding that this follows from."""

    id: str
    severity: Literal["error", "warning", "note"]
    subject: str
    summary: str
    evidence: tuple[str, ...]
    fix: Fix
    cause: str | None

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.summary} [{self.id}]", *(f"  - {line}" for line in self.evidence)]
        lines += [f"  fix: {self.fix.text}", *([f"      {self.fix.command}"] if self.fix.command else [])]
        return printable("\n".join(lines))


def findings_of(document: Document) -> tuple[Finding, ...]:
    return tuple(
        record(Finding, entry, evidence=tuple(entry["evidence"]), fix=record(Fix, entry["fix"]))
        for entry in document["findings"]
    )


def _families(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Each cause, followed by its consequences."""
    families = [[finding] for finding in findings if not finding.cause]
    for finding in findings:
        family = next((each for each in families if each[0].id == finding.cause), None)
        if family:
            family.append(finding)
        elif finding.cause:
            families.append([finding])
    return families


def findings_text(findings: Sequence[Finding]) -> str:
    paragraphs = (
        [str(cause), *(f"  so: {each.summary} [{each.id}]" for each in rest)] for cause, *rest in _families(findings)
    )
    return printable("\n\n".join(map("\n".join, paragraphs)))


def findings_table(findings: Sequence[Finding]) -> Table:
    def row(finding: Finding) -> list[str]:
        if finding.cause:
            return [finding.severity, finding.id, finding.summary, f"follows from {finding.cause}"]
        facts = "\n".join([finding.summary, *(f"- {line}" for line in finding.evidence)])
        return [finding.severity, finding.id, facts, "\n".join(filter(None, (finding.fix.text, finding.fix.command)))]

    return Table(("severity", "id", "finding", "fix"), [row(each) for family in _families(findings) for each in family])
