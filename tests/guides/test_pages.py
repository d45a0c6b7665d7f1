"""Every link of the manual leads somewhere, every page can be found, and none repeats another."""

import re
from urllib.parse import unquote, urlsplit

import pytest

from support.pages import PROJECT, all_pages, anchors, links

INDEX = PROJECT / "docs/README.md"
SOURCES = ("bench", "cmake", "examples", "include", "python", "scripts", "src")


def targets(page):
    for link in map(urlsplit, links(page.read_text())):
        if not link.scheme:
            yield (page.parent / unquote(link.path)).resolve() if link.path else page, unquote(link.fragment)


def dead_links(page):
    return [
        f"{path.name}#{anchor}"
        for path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in anchors(path.read_text()))
    ]


@pytest.mark.parametrize("page", all_pages(), ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_and_anchors_resolve(page):
    assert not dead_links(page)


def test_a_dead_link_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# `--share` it\n[a](#--share-it) [b](a.md#gone) ![c](c.svg) `[d](d.md)` [e](https://example.org)\n"
    )
    assert dead_links(page) == ["a.md#gone", "c.svg#"]


def test_the_index_has_every_page():
    assert set(PROJECT.glob("docs/**/*.md")) - {path for path, _ in targets(INDEX)} == {INDEX}


def test_the_pages_that_the_code_names_exist():
    files = [file for folder in SOURCES for file in (PROJECT / folder).rglob("*") if file.is_file()]
    named = {name for file in files for name in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md", file.read_bytes())}
    assert named and not [name for name in named if not (PROJECT / name.decode()).exists()]


@pytest.mark.parametrize("name", ["architecture", "extending", "promises", "untested"])
def test_the_files_that_a_maintainer_is_sent_to_exist(name):
    text = (PROJECT / f"docs/{name}.md").read_text()
    paths = re.findall(r"`((?:src|tests|data|scripts|python|include|docs)/[\w/.-]*)`", text)
    assert paths and not [path for path in paths if not (PROJECT / path).exists()]
    named = re.findall(r"`(\w+)`\s+in\s+`(\w+/[\w/.-]+\.\w+)`", text)
    assert not [word for word, path in named if not re.search(rf"\b{word}\b", (PROJECT / path).read_text())]


def test_no_page_repeats_a_sentence_of_another():
    """The walk-throughs may, since each must stand alone."""
    first_seen, repeats = {}, []
    for page in sorted(PROJECT.glob("docs/*.md")):
        prose = " ".join(line for line in page.read_text().splitlines() if not line.startswith(("    ", "<!--")))
        for sentence in re.split(r"[.|] ", prose):
            if len(sentence.split()) >= 12 and first_seen.setdefault(sentence.strip(), page) != page:
                repeats.append(f"{first_seen[sentence.strip()].name} and {page.name}: {sentence}")
    assert not repeats


def test_the_pages_that_are_read_whole_stay_short():
    pages = [PROJECT / "README.md", PROJECT / "docs/architecture.md", *PROJECT.glob("docs/guides/*.md")]
    assert not [page.name for page in pages if len(page.read_text().split()) > 800]
