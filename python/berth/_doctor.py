"""berth.doctor()"""

from __future__ import annotations

import contextlib
import os
import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from ._command import Document, call, duration, flags
from ._display import Shown, Table
from ._findings import Finding, findings_of, findings_table, findings_text, record


@dataclass(frozen=True)
class Layer:
    """One layer of the machine. `verdict` is ok, warning, error, or - where it was not reached."""

    name: str
    verdict: str
    text: str


@dataclass(frozen=True)
class Library:
    """A library that is loaded or would be. `path` is None where none is found."""

    name: str
    path: str | None
    via: str | None
    needed_by: str | None


@dataclass(frozen=True, repr=False)
class Diagnosis(Shown):
    """What doctor found. It is true if there is no error."""

    ok: bool
    summary: str
    findings: tuple[Finding, ...]
    layers: tuple[Layer, ...]
    libraries: tuple[Library, ...]
    unchecked: tuple[str, ...]
    json: Document

    def __bool__(self) -> bool:
        return self.ok

    def _tables(self) -> Sequence[Table]:
        layers = Table(("verdict", "layer", "state"), [(each.verdict, each.name, each.text) for each in self.layers])
        return layers, findings_table(self.findings), Table(("not checked",), [(line,) for line in self.unchecked])

    def _paragraphs(self) -> Sequence[str]:
        layers, _, unchecked = self._tables()
        return layers.as_text(), findings_text(self.findings), unchecked.as_text()


def _added_folders() -> list[str]:
    """What the program has put on sys.path, last first. The command works the rest out itself."""
    known = {"", site.getusersitepackages(), *site.getsitepackages()}
    with contextlib.suppress(FileNotFoundError):  # the current folder may have been removed
        known |= {os.path.realpath("."), os.path.dirname(os.path.realpath(sys.argv[0])) if sys.argv else ""}
    library = os.path.dirname(os.__file__)
    return [
        folder
        for folder in reversed(sys.path)
        if isinstance(folder, str) and folder not in known and not folder.startswith(library) and os.path.isdir(folder)
    ]


def about_this_process() -> list[str]:
    folders = [f"--python-path={folder}" for folder in _added_folders()]
    return [f"--pid={os.getpid()}", *folders, *([sys.executable] if sys.executable else [])]


def diagnosis_of(document: Document) -> Diagnosis:
    return record(
        Diagnosis,
        document,
        findings=findings_of(document),
        layers=tuple(record(Layer, entry) for entry in document["layers"]),
        libraries=tuple(record(Library, entry) for entry in document["libraries"]),
        unchecked=tuple(document["unchecked"]),
        json=document,
    )


def doctor(target: str | os.PathLike[str] | None = None, *, probe_timeout: float | str | None = None) -> Diagnosis:
    """Will the GPU work in this process, with what it has loaded and its present variables? It changes nothing.

    With `target` it checks that program, library, wheel or environment instead, as `berth doctor TARGET` does.
    """
    if target is None:
        subject = about_this_process()
    else:
        name = os.fspath(target)
        subject = [os.path.join(".", name) if name.startswith("-") else name]
    return diagnosis_of(call("doctor", *flags(probe_timeout=duration(probe_timeout)), *subject, answer="findings"))
