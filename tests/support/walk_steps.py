"""Reads a walk-through as a list of steps. No block of code is passed over, unless the page says why.

A `console` block holds commands after `$ ` or `NAME$ `, each followed by all that it prints. A `python` block is a
notebook's cell, and a `text` block directly after it is what the cell shows. In output, a line of `...` stands for any
lines, and `...` within a line for any part of that line.

A comment directly above a block says more:

    <!-- not run: REASON -->
    <!-- file: NAME -->         the block is saved under this name, and a later command must use it
    <!-- exits with N -->       its last command does; all others must exit with 0
    <!-- keeps running -->      its last command stays in a terminal of its own
    <!-- goes on: NAME -->      the block is what that user's running command prints next

Two comments stand by themselves:

    <!-- ends: NAME -->         that user's running command loses its input, and must then end with 0
    <!-- event: WORDS -->       the test does what the prose describes, such as a reboot
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from support.pages import Piece, pieces

PROMPT = re.compile(r"^([a-z]*)\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
MARK = re.compile(r"(not run|file|goes on|ends|event): (.+)|(exits with) (\d+)|(keeps running)()")


class PageError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@dataclass
class Step:
    line: int
    kind: Literal["command", "start", "goes on", "ends", "event", "file", "cell"]
    name: str = ""  # of the user, the file or the event
    text: str = ""  # the command, the cell or the file's content
    shown: str = ""
    status: int = 0


def fits(shown: str, printed: str) -> bool:
    pattern = ""
    for line in shown.splitlines():
        parts = [re.escape(part) for part in line.rstrip().split("...")]
        pattern += r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(parts) + r"\n"
    return bool(re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in printed.splitlines())))


def _commands(block: Piece, mark: str, value: str) -> list[Step]:
    before, *parts = PROMPT.split(block.text)
    if before or not parts:
        raise PageError(block.line, "a console block must begin with a command")
    steps = [Step(block.line, "command", *entry) for entry in zip(parts[::3], parts[1::3], parts[2::3])]
    if mark == "exits with":
        steps[-1].status = int(value)
    if mark == "keeps running":
        steps[-1].kind = "start"
    return steps


def _steps_of(block: Piece, mark: str, value: str) -> list[Step]:
    if mark == "not run":
        return []
    if mark == "file":
        return [Step(block.line, "file", value, block.text)]
    if mark == "goes on":
        return [Step(block.line, "goes on", value, shown=block.text)]
    if block.language == "console":
        return _commands(block, mark, value)
    if block.language == "python" and not mark:
        return [Step(block.line, "cell", text=block.text)]
    raise PageError(block.line, "this block would not be run: make it `console`, or mark it `not run: REASON`")


def _mark_of(comment: Piece) -> tuple[str, str]:
    found = MARK.fullmatch(comment.text)
    if not found:
        raise PageError(comment.line, f"no such mark: {comment.text}")
    mark, value = (group for group in found.groups() if group is not None)
    return mark, value


def read_steps(page: str) -> list[Step]:
    steps: list[Step] = []
    mark, value, marked_at, after_cell = "", "", 0, False
    for piece in pieces(page):
        if mark and (piece.language is None or not piece.follows_directly):
            break
        if piece.language is None:
            (mark, value), marked_at = _mark_of(piece), piece.line
            if mark in ("ends", "event"):
                steps.append(Step(piece.line, "ends" if mark == "ends" else "event", value))
                mark = ""
        elif piece.language == "text" and piece.follows_directly and after_cell:
            steps[-1].shown = piece.text
        else:
            steps += _steps_of(piece, mark, value)
            mark = ""
        after_cell = bool(steps) and steps[-1].kind == "cell" and steps[-1].line == piece.line
    if mark:
        raise PageError(marked_at, "no block follows this mark")
    for at, step in enumerate(steps):
        if step.kind == "file" and not any(step.name in later.text for later in steps[at:] if later.kind != "file"):
            raise PageError(step.line, f"no command uses {step.name}")
    return steps
