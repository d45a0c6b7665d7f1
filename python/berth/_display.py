"""How a result shows: as plain text, and as tables in a notebook."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

# Each can be read on a light theme and on a dark one.
COLOURS = {
    **dict.fromkeys(("ok", "pass", "free"), "#2e9e44"),
    **dict.fromkeys(("warning", "warn", "busy", "leased"), "#c77700"),
    **dict.fromkeys(("error", "fail", "lost"), "#e0403a"),
}
CONTROL_CODES = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
CELL_STYLE = "text-align:left;vertical-align:top;white-space:pre-wrap"


def printable(text: str) -> str:
    """Another user's command line must not steer the terminal."""
    return CONTROL_CODES.sub("?", text)


class Table(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[str]]

    def as_text(self) -> str:
        rows = [[heading.upper() for heading in self.head], *self.rows] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ("  ".join(cell.replace("\n", " ").ljust(width) for cell, width in zip(row, widths)) for row in rows)
        return "\n".join(line.rstrip() for line in lines)

    def as_html(self) -> str:
        head = "".join(_element("th", heading) for heading in self.head)
        body = "".join("<tr>" + "".join(_element("td", cell) for cell in row) + "</tr>" for row in self.rows)
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if self.rows else ""


def _element(tag: str, text: str) -> str:
    colour = f";font-weight:bold;color:{COLOURS[text]}" if text in COLOURS else ""
    return f'<{tag} style="{CELL_STYLE}{colour}">{html.escape(printable(text))}</{tag}>'


class Shown:
    """A result made of tables and a last line."""

    summary: str

    def _tables(self) -> Sequence[Table]:
        return ()

    def _paragraphs(self) -> Sequence[str]:
        return [table.as_text() for table in self._tables()]

    def __repr__(self) -> str:
        return printable("\n\n".join(filter(None, [*self._paragraphs(), self.summary])))

    def _repr_html_(self) -> str:
        tables = "".join(table.as_html() for table in self._tables())
        # Jupyter would set whatever lies between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{_element("p", self.summary)}</div>'
