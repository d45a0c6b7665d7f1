"""The little Markdown that the references are written in."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 120


def quote(text: str) -> str:
    """A table's own text, in which only `code` is markup. A flag becomes code."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    for place in range(0, len(parts), 2):
        parts[place] = re.sub(r"[\\*<\[~]", r"\\\g<0>", parts[place])
        parts[place] = re.sub(r"(?<![\w-])--[a-z][a-z0-9-]*(?:=[\w:]*\w| all\b)?", r"`\g<0>`", parts[place])
    return "".join(parts)


def sentence(text: str) -> str:
    """A line of help, which starts in lower case and has no stop."""
    return quote(text[0].upper() + text[1:] + ("" if text[-1] in ".?" else "."))


def paragraph(markdown: str) -> str:
    # A line that starts with a dash or a number would be a list.
    glued = re.sub(r" (?=[-+#>|] |\d+[.)](?: |$))", "\0", markdown)
    return textwrap.fill(glued, WIDTH, break_long_words=False, break_on_hyphens=False).replace("\0", " ")


def code(text: str) -> str:
    return textwrap.indent(textwrap.dedent(text).strip("\n"), "    ")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def page(*blocks: str) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block) + "\n"
