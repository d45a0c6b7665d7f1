"""berth.verify()"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ._command import Document, call, duration, flags
from ._display import Shown, Table
from ._findings import Finding, findings_of, findings_table, findings_text, record


@dataclass(frozen=True)
class Check:
    """One check of one device. `figures` has what it measured, such as `bytes_per_second`."""

    name: str
    status: Literal["pass", "warn", "fail", "skip"]
    device: str
    summary: str
    cause: str | None
    figures: Mapping[str, float]


@dataclass(frozen=True, repr=False)
class Verification(Shown):
    """What verify found. It is true if a device was checked and no check failed."""

    ok: bool
    summary: str
    backend: Literal["gpu", "cpu"]
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    json: Document

    def __bool__(self) -> bool:
        return self.ok

    def _tables(self) -> Sequence[Table]:
        rows = [
            (
                each.status,
                each.device,
                each.name,
                each.summary + (f"\nlikely cause: {each.cause}" if each.cause else ""),
            )
            for each in self.checks
        ]
        return Table(("status", "device", "check", "result"), rows), findings_table(self.findings)

    def _paragraphs(self) -> Sequence[str]:
        return self._tables()[0].as_text(), findings_text(self.findings)


def verify(
    *,
    stress: float | str | None = None,
    backend: Literal["auto", "gpu", "cpu"] | None = None,
    probe_timeout: float | str | None = None,
) -> Verification:
    """Does each visible GPU compute correctly, at the speed it should? It runs in another process, and repairs nothing.

    `stress` repeats the checks for that long on each card.
    """
    options = flags(stress=duration(stress), backend=backend, probe_timeout=duration(probe_timeout))
    document = call("verify", *options, answer="checks")
    checks = tuple(
        record(Check, entry, figures={key: value for key, value in entry.items() if isinstance(value, (int, float))})
        for entry in document["checks"]
    )
    result = record(Verification, document, checks=checks, findings=findings_of(document), json=document)
    if any(finding.fix.automatic for finding in result.findings):
        return replace(result, summary=f"{result.summary} Call berth.setup() first.")
    return result
