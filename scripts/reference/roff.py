"""Turns the references' Markdown into a man page."""

from __future__ import annotations

import re

ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha", '"': r"\(dq"}
INLINE = re.compile(r"`([^`]*)`|\\(.)|\[([^\]]*)\]\(([^)#]*)[^)]*\)|(.)", re.DOTALL)
# The guides are no man pages, so a link to one keeps its file's name.
PAGES = {"settings.md": "berth-config(5)", "findings.md": "berth-findings(7)", "commands.md": "berth(1)"}


def quote(text: str) -> str:
    return "".join(ESCAPES.get(letter, letter if letter.isascii() else f"\\[u{ord(letter):04X}]") for letter in text)


def line(roff: str) -> str:
    return "\\&" + roff if roff.startswith(".") else roff


def inline(markdown: str) -> str:
    def piece(found: re.Match[str]) -> str:
        literal, escaped, label, target, letter = found.groups()
        if literal is not None:
            return f"\\fB{quote(literal)}\\fR"
        if label is not None:
            return f"{inline(label)} ({quote(PAGES.get(target, 'docs/' + target))})"
        return quote(escaped or letter)

    return line(INLINE.sub(piece, " ".join(markdown.split())))


def terms(block: str) -> list[str]:
    """A table: the first cell is the term, and the rest its text. A default goes last."""
    headings, _, *rows = ([cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in block.splitlines())
    lines = []
    for row in rows:
        cells = {heading: cell.replace("\\|", "|") for heading, cell in zip(headings, row)}
        term, variable, default = cells.pop(headings[0]), cells.pop("variable", ""), cells.pop("default", "")
        text = " ".join([*cells.values(), f"The default is {default}." if default else ""])
        lines += [".TP", inline(f"{term}, {variable}" if variable else term), inline(text)]
    return lines


def man_page(name: str, section: int, purpose: str, markdown: str, date: str) -> str:
    lines = [
        '.\\" Written by `make reference`. Change the tables, or scripts/reference/text.',
        f'.TH "{name.upper()}" {section} {date} berth "berth manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        f"{name} \\- {quote(purpose)}",
    ]
    for block in re.split(r"\n{2,}", markdown.strip("\n")):
        gap = [] if lines[-1].startswith((".SH", ".SS")) else [".PP"]
        if block.startswith("## "):
            lines.append(f".SH {quote(block[3:].upper())}")
        elif block.startswith("### "):
            lines.append(f".SS {quote(block[4:])}")
        elif block.startswith("|"):
            lines += terms(block)
        elif block.startswith("    "):
            lines += [*gap, ".RS 2", ".nf", *(line(quote(text[4:])) for text in block.splitlines()), ".fi", ".RE"]
        else:
            lines += [*gap, inline(block)]
    return "\n".join(lines) + "\n"
