"""The manual's pages, as a Markdown parser reads them: their links, anchors and blocks of code."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

PROJECT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Piece:
    """A block of code, or a comment. An indented block has the language ""."""

    line: int
    language: str | None  # None for a comment
    text: str
    follows_directly: bool  # no prose stands between the piece before and this one


def all_pages() -> list[Path]:
    return sorted([*PROJECT.glob("*.md"), *PROJECT.glob("data/*.md"), *PROJECT.glob("docs/**/*.md")])


def _tokens(text: str) -> Any:
    markdown = pytest.importorskip("markdown_it", reason="markdown-it is not installed: run scripts/setup test")
    return markdown.MarkdownIt("commonmark").enable("table").parse(text)


def links(text: str) -> Iterator[str]:
    for token in _tokens(text):
        for child in token.children or ():
            if child.type in ("link_open", "image"):
                yield child.attrs.get("href", child.attrs.get("src"))


def anchors(text: str) -> set[str]:
    """As GitHub makes them from the headings."""
    found: set[str] = set()
    tokens = _tokens(text)
    for opening, heading in zip(tokens, tokens[1:]):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children if child.type in ("text", "code_inline"))
            name = anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{name}-{repeats}"
            found.add(anchor)
    return found


def pieces(text: str) -> Iterator[Piece]:
    follows_directly = False
    for token in _tokens(text):
        if token.type in ("fence", "code_block"):
            yield Piece(token.map[0] + 1, token.info.strip(), token.content, follows_directly)
        elif token.type == "html_block" and (comment := re.fullmatch(r"\s*<!--(.*)-->\s*", token.content, re.DOTALL)):
            yield Piece(token.map[0] + 1, None, " ".join(comment[1].split()), follows_directly)
        elif token.type == "html_block":
            yield Piece(token.map[0] + 1, "html", token.content, follows_directly)
        follows_directly = token.type in ("fence", "code_block", "html_block")
