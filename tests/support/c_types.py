"""What the compiler makes of C declarations, read from its debugging information."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_ENTRY = re.compile(r"^ <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)\n((?:  .*\n)*)", re.M)
_ATTRIBUTE = re.compile(r"DW_AT_(\w+) *: (?:\(in.*?\): )?(.*)")
_TRANSPARENT = ("typedef", "const_type", "volatile_type", "restrict_type")


@dataclass(eq=False)
class Entry:
    """A type, or a member, parameter, enumerator or variable with its type in `target`."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Entry] = field(default_factory=list, repr=False)
    link: Entry | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    @property
    def target(self) -> Entry:
        return self.link or VOID

    @property
    def bare(self) -> Entry:
        return self.target.bare if self.tag in _TRANSPARENT else self

    @property
    def names(self) -> list[str]:
        """Those of its typedefs, and its own."""
        return [name for name in [self.name, *(self.target.names if self.tag in _TRANSPARENT else [])] if name]

    @property
    def size(self) -> int:
        bare = self.bare
        if bare.tag == "array_type":
            bounds = bare.children[0].attributes
            return bare.target.size * (int(bounds.get("count", "0"), 0) or int(bounds["upper_bound"], 0) + 1)
        return 8 if bare.tag == "pointer_type" else int(bare.attributes.get("byte_size", "0"), 0)

    @property
    def function(self) -> Entry | None:
        """What a pointer to a function points to."""
        pointed = self.bare.target.bare
        return pointed if self.bare.tag == "pointer_type" and pointed.tag == "subroutine_type" else None

    def fields(self) -> dict[str, tuple[int, Entry]]:
        """The offset and type of a struct's members, and of the first elements of its arrays as `name[0]`."""
        found: dict[str, tuple[int, Entry]] = {}
        for member in self.bare.children:
            offset, kind = int(member.attributes.get("data_member_location", "0"), 0), member.target
            found[member.name] = offset, kind
            if not member.name:
                found |= {name: (offset + within, inner) for name, (within, inner) in kind.fields().items()}
            element = kind.bare.target
            for index in range(3 if kind.bare.tag == "array_type" else 0):
                found[f"{member.name}[{index}]"] = offset + index * element.size, element
        return found

    def __str__(self) -> str:
        if self.tag == "pointer_type":
            return f"{self.target} *"
        return self.name or (str(self.target) if self.tag in _TRANSPARENT else self.tag)


VOID = Entry("void")


def _run(*command: str | Path, text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


class Unit:
    """A piece of C, with all that it includes."""

    def __init__(self, source: str, folders: Sequence[Path]) -> None:
        self.source = source
        self.compiler = ["cc", "-w", "-xc", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders)]
        self.text = _run(*self.compiler, "-E", "-dD", "-", text=source)
        self.words = set(re.findall(r"\w+", self.text))

    def text_from(self, files: Iterable[Path]) -> str:
        """What those files gave, with their macros expanded and their definitions kept."""
        wanted, pieces = {str(file) for file in files}, re.split(r'^# \d+ "(.*)".*\n', self.text, flags=re.M)
        return "".join(piece for file, piece in zip(pieces[1::2], pieces[2::2]) if file in wanted)

    def macros(self) -> dict[str, str]:
        """Those without parameters that hold at the end."""
        found = {}
        for action, name, value in re.findall(r"^#(define|undef) (\w+)(?: (.*))?$", self.text, re.M):
            found[name] = value if action == "define" else None
        return {name: value for name, value in found.items() if value is not None}

    def probe(self, numbers: Mapping[str, str], types: Mapping[str, str]) -> tuple[dict[str, int], dict[str, Entry]]:
        """The values of constant expressions, and the types of expressions or names, under the keys given."""
        lines = [f"enum {{ number_{key} = {expression} }} numbered_{key};" for key, expression in numbers.items()]
        lines += [f"__typeof__({expression}) *typed_{key};" for key, expression in types.items()]
        with tempfile.TemporaryDirectory() as folder:
            source = "\n".join([self.source, *lines])
            _run(*self.compiler, "-gdwarf-4", "-c", "-o", f"{folder}/probe.o", "-", text=source)
            entries = _read(_run("env", "LC_ALL=C", "readelf", "--debug-dump=info", f"{folder}/probe.o"))
        named = {entry.name: entry for entry in entries}
        return (
            {key: int(named[f"number_{key}"].attributes["const_value"], 0) for key in numbers},
            {key: named[f"typed_{key}"].target.target for key in types},
        )


def _read(dump: str) -> list[Entry]:
    entries: dict[int, Entry] = {}
    parents: list[Entry] = []
    for depth, offset, tag, attributes in _ENTRY.findall(dump):
        entry = entries[int(offset, 16)] = Entry(tag, dict(_ATTRIBUTE.findall(attributes)))
        del parents[int(depth) :]
        if parents:
            parents[-1].children.append(entry)
        parents.append(entry)
    for entry in entries.values():
        if "type" in entry.attributes:
            entry.link = entries[int(re.findall(r"0x\w+", entry.attributes["type"])[0], 16)]
    return list(entries.values())
