"""Calls the bundled command, and reads its one JSON document."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from typing import Any

from ._errors import Error
from ._failures import ArgumentError
from ._files import get_command, unusable

Document = dict[str, Any]
SCHEMA = 1
WRONG_USAGE = 2


def flags(**options: object) -> list[str]:
    """Keywords as the command's flags. None and False give none."""
    named = {"--" + name.replace("_", "-"): value for name, value in options.items()}
    return [
        flag if value is True else f"{flag}={value}"
        for flag, value in named.items()
        if value is not None and value is not False
    ]


def duration(value: float | str | None) -> str | None:
    """A number is of seconds."""
    return value if value is None or isinstance(value, str) else f"{value:f}s"


def parse(output: bytes, status: int | None, complaints: bytes = b"") -> Document:
    try:
        document: Document = json.loads(output)
    except ValueError:
        said = complaints.decode(errors="replace").strip()
        ending = f"was killed by signal {-status}" if status and status < 0 else f"ended with status {status}"
        raise Error(f"the berth command {ending} and gave no answer" + (f": {said}" if said else "")) from None
    if document.get("schema") != SCHEMA:
        raise Error(f"{get_command()} is of another release than this package; install berth-gpu again")
    return document


def call(*arguments: str, answer: str) -> Document:
    """A document without the key `answer` is a refusal, which is raised."""
    command = [get_command(), arguments[0], "--json", *arguments[1:]]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise unusable(command[0], "start", error.strerror) from error
    document = parse(done.stdout, done.returncode, done.stderr)
    if answer not in document:
        raise (ArgumentError if done.returncode == WRONG_USAGE else Error)(document["error"])
    return document


def tell(line: str) -> None:
    """To sys.stderr as it is now, which in a notebook is the cell."""
    if sys.stderr is not None:
        # A line that cannot be shown must not undo a lease, or leave a repair half made.
        with contextlib.suppress(OSError, ValueError):
            print(line, file=sys.stderr, flush=True)
