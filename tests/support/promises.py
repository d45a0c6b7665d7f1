"""Holds what berth does against the lists in tests/promises/listed, which may only grow.

A line of a list is a subject, and after a tab the words that are promised of it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from support.outcome import Outcome

PROJECT = Path(__file__).resolve().parents[2]
LISTED = PROJECT / "tests/promises/listed"
FORMATS = PROJECT / "tests/promises/formats"

Fact = tuple[str, str]  # a subject, and one of its words or ""
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
# Objects whose keys are data: names of variables, libraries and packages.
MAPS = ("environment", "links", "host.packages")
# Other commands' documents, which have lists of their own.
INNER_DOCUMENTS = ("machine", "doctor", "verify")


def facts_of(subjects: Mapping[str, Iterable[str]]) -> set[Fact]:
    return {(subject, word) for subject, words in subjects.items() for word in ("", *words)}


def read_list(path: Path) -> set[Fact]:
    lines = (line.partition("\t") for line in path.read_text().splitlines())
    return facts_of({subject: words.split() for subject, _, words in lines})


def write_list(path: Path, facts: set[Fact]) -> None:
    subjects: dict[str, list[str]] = {}
    for subject, word in sorted(facts):
        subjects.setdefault(subject, []).append(word)
    path.write_text("".join(f"{name}\t{' '.join(words[1:])}".rstrip() + "\n" for name, words in subjects.items()))


def hold(name: str, subjects: Mapping[str, Iterable[str]], folder: Path = LISTED) -> None:
    """Fails unless these are just what is listed. Under `make promises` it lists what is new, and removes nothing."""
    path, found = folder / f"{name}.txt", facts_of(subjects)
    listed = read_list(path) if path.exists() else set()

    def shown(facts: set[Fact]) -> str:
        return "".join(f"\n  {subject} {word}" for subject, word in sorted(facts))

    assert not listed - found, f"{name} has lost what users were promised:{shown(listed - found)}"
    if os.environ.get("BERTH_TEST_PROMISES") == "add":
        write_list(path, found)
    else:
        assert not found - listed, f"{name} does not list these yet; run `make promises`:{shown(found - listed)}"


def keys_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in a document, with a path such as gpus[].name."""
    if path:
        yield path, value
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")
    elif isinstance(value, dict) and path not in INNER_DOCUMENTS:
        for key, item in value.items():
            yield from keys_of(item, f"{path}.{'*' if path in MAPS else key}".lstrip("."))


class Documents:
    """The JSON of one command. A key's words are its type, in angle brackets, and the outcomes that have it.

    A list may be empty in any outcome, so the keys inside one name none.
    """

    def __init__(self) -> None:
        self.keys: dict[str, set[str]] = {}

    def add(self, outcome: str, done: Outcome) -> None:
        self.keys.setdefault("(exit status)", set()).add(f"{outcome}={done.status}")
        self.add_document(outcome, done.json)

    def add_document(self, outcome: str, document: Any) -> None:
        for path, value in keys_of(document):
            words = self.keys.setdefault(path, set())
            words.update([] if "[]" in path else [outcome], [] if value is None else [f"<{TYPES[type(value)]}>"])

    def hold(self, name: str) -> None:
        """A key that was always null, or a list of plain values that was always empty, keeps its listed type."""
        path = LISTED / f"json/{name}.txt"
        for key, word in read_list(path) if path.exists() else ():
            is_plain_item = key.endswith("[]") and key[:-2] in self.keys and word != "<object>"
            if word.startswith("<") and (key in self.keys or is_plain_item):
                words = self.keys.setdefault(key, set())
                words.update([] if any(one.startswith("<") for one in words) else [word])
        hold(f"json/{name}", self.keys)
