"""Compares all that a file of src/dynlib declares with the headers of the library's maker."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from support.c_types import VOID, Entry, Unit

SOURCES = Path(__file__).resolve().parents[2] / "src"
INTEGERS = ("base_type", "enumeration_type")


@dataclass
class Struct:
    """`theirs` is a pattern of type names. `fields` has `name`, `ours=theirs`, or `-name` for one that is never used.

    Without fields it is a handle. A prefix is a struct that the library makes, of which we read only the start.
    """

    theirs: str
    fields: str = ""
    is_prefix: bool = False


@dataclass
class Interface:
    name: str  # of the files in src/dynlib
    includes: str
    structs: Mapping[str, Struct | Sequence[Struct]]
    renamed: Mapping[str, str] = field(default_factory=dict)  # constants; the first pattern that fits rewrites ours
    own: str = ""  # constants and structs that are berth's alone
    elsewhere: str = ""  # as members of a struct: the prototypes of what is called without a table
    widens: bool = False  # an argument of 32 bits may be passed as 64


@dataclass
class Outcome:
    faults: list[str] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)  # what these headers do not have
    functions: set[str] = field(default_factory=set)
    constants: set[str] = field(default_factory=set)


def exported(*libraries: Path) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
    return set(re.findall(r"^\w+ \w (\w+)", listing, re.M))


def _counterparts(interface: Interface, name: str) -> Sequence[Struct]:
    found = interface.structs.get(name, [])
    return [found] if isinstance(found, Struct) else found


def _agree(interface: Interface, ours: Entry, theirs: Entry) -> bool:
    mine, other = ours.bare, theirs.bare
    if "CUdeviceptr" in theirs.names:
        return mine.tag == "pointer_type"
    if mine.tag in INTEGERS and other.tag in INTEGERS:
        has_no_sign = other.tag == "enumeration_type" or other.size == 1
        encodings = {entry.attributes.get("encoding", "") for entry in (mine, other)}
        is_real = any("float" in encoding for encoding in encodings)
        fits = mine.size == other.size or (interface.widens and not is_real and mine.size > other.size)
        return fits and (len(encodings) == 1 or (has_no_sign and not is_real))
    if mine.tag != other.tag:
        return False
    if mine.tag == "pointer_type":
        return VOID in (mine.target.bare, other.target.bare) or _agree(interface, mine.target, other.target)
    if mine.tag == "array_type":
        return mine.size == other.size and _agree(interface, mine.target, other.target)
    if mine.tag == "subroutine_type":
        return not _differences(interface, mine, other)
    patterns = [struct.theirs for struct in _counterparts(interface, mine.name)]
    return mine is VOID or any(re.fullmatch(pattern, name) for pattern in patterns for name in theirs.names)


def _differences(interface: Interface, ours: Entry, theirs: Entry) -> list[str]:
    if len(ours.children) != len(theirs.children):
        return [f"has {len(ours.children)} parameters, not {len(theirs.children)}"]
    places = [("the result", ours, theirs)]
    places += [(f"parameter {i}", *pair) for i, pair in enumerate(zip(ours.children, theirs.children), 1)]
    return [
        f"has {mine.target} for {place}, not {other.target}"
        for place, mine, other in places
        if not _agree(interface, mine.target, other.target)
    ]


def _layout_faults(interface: Interface, struct: Struct, ours: Entry, theirs: Entry) -> list[str]:
    mine, other = ours.fields(), theirs.fields()
    listed = {re.findall(r"\w+", word)[0] for word in struct.fields.split()}
    faults = [f"has {member.name}, which is not checked" for member in ours.children if member.name not in listed]
    if ours.size > theirs.size or (ours.size < theirs.size and not struct.is_prefix):
        faults.append(f"has {ours.size} bytes, not {theirs.size}")
    for word in struct.fields.split():
        if word.startswith("-"):
            continue
        name = word.partition("=")[0]
        (offset, kind), (their_offset, their_kind) = mine[name], other[word.rpartition("=")[2]]
        if offset != their_offset or not _agree(interface, kind, their_kind):
            faults.append(f"has {name} as {kind} at {offset}, not {their_kind} at {their_offset}")
    return faults


def _their_name(interface: Interface, constant: str) -> str:
    for pattern, replacement in interface.renamed.items():
        if match := re.fullmatch(pattern, constant):
            return match.expand(replacement)
    return constant


def _declared(interface: Interface, sources: Path) -> tuple[dict[str, int], dict[str, Entry]]:
    """Our constants and structs. They are found, not listed, so that none can be added unchecked."""
    source = f'#include "dynlib/{interface.name}.c"\nstruct elsewhere {{ {interface.elsewhere} }};'
    unit = Unit(source, [sources, SOURCES])
    text = unit.text_from(sources.glob(f"dynlib/{interface.name}.[ch]"))
    constants = re.findall(r"^#define (\w+) (?:\(*-?\d|\(\()", text, re.M)
    for body in re.findall(r"\benum\s*\w*\s*{(.*?)}", re.sub(r"^#.*", "", text, flags=re.M), re.S):
        constants += re.findall(r"(?:^|,)\s*(\w+)", body)
    structs = [*re.findall(r"\b((?:struct|union) \w+)\s*{", text), "struct elsewhere"]
    own = interface.own.split()
    return unit.probe(
        {name: name for name in constants if name not in own},
        {struct.split()[1]: struct for struct in structs if struct.split()[1] not in own},
    )


def compare(interface: Interface, theirs: Unit, sources: Path = SOURCES) -> Outcome:
    constants, structs = _declared(interface, sources)
    tables = {name for name, struct in structs.items() if any(member.target.function for member in struct.children)}
    functions = {member.name: member.target.function for name in tables for member in structs[name].children}
    prototypes = {name: function for name, function in functions.items() if function}
    outcome = Outcome(functions=set(prototypes), constants=set(constants))

    # A name that is a macro there stands for another version, with another prototype than our symbol has.
    macros = theirs.macros()
    wanted_types = {name: name for name in prototypes if name in theirs.words and macros.get(name, name) == name}
    wanted_numbers = {name: other for name in constants if (other := _their_name(interface, name)) in theirs.words}
    outcome.absent = {*prototypes, *constants} - {*wanted_types, *wanted_numbers}
    layouts = []
    for name in sorted(structs.keys() - tables - {"elsewhere"}):
        if name not in interface.structs:
            outcome.faults.append(f"struct {name} is not checked")
        for struct in _counterparts(interface, name):
            others = sorted(filter(re.compile(struct.theirs).fullmatch, theirs.words))
            outcome.absent |= set() if others else {name}
            wanted_types |= {other: other for other in others}
            layouts += [(name, struct, other) for other in others]

    numbers, types = theirs.probe(wanted_numbers, wanted_types)
    for name, number in numbers.items():
        if constants[name] != number:
            outcome.faults.append(f"{name} is {constants[name]}, not {number}")
    for name in sorted(prototypes.keys() & types.keys()):
        outcome.faults += [f"{name} {fault}" for fault in _differences(interface, prototypes[name], types[name].bare)]
    for name, struct, other in layouts:
        faults = _layout_faults(interface, struct, structs[name], types[other])
        outcome.faults += [f"struct {name}, as {other}, {fault}" for fault in faults]
    return outcome
