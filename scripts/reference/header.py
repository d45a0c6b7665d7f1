"""berth.h as Markdown: each run of declarations, and then the comment that stands over it."""

from __future__ import annotations

import re

from reference.markdown import code, paragraph, quote, table

COMMENT = re.compile(r"^/\*(.*?)\*/\n", re.DOTALL | re.MULTILINE)


def prose(comment: str) -> list[str]:
    blocks = []
    for part in re.sub(r"^ \* ?", "", comment, flags=re.MULTILINE).split("\n\n"):
        if part.startswith("  "):
            words = (row.split(None, 1) for row in part.splitlines())
            blocks.append(table(["word", "meaning"], ([word, quote(meaning)] for word, meaning in words)))
        elif part.strip():
            blocks.append(paragraph(re.sub(r"(?<![`\w])(berth|BERTH)_\w+(?![\w(])", r"`\g<0>`", quote(part))))
    return blocks


def declarations(header: str) -> str:
    """What C sees, from the first heading on."""
    body = header[header.index("/* ---- ") : header.index("#pragma GCC visibility pop")]
    body = re.sub(r"#ifdef __cplusplus\n.*?#else\n(.*?)#endif\n", r"\1", body, flags=re.DOTALL)
    return re.sub(r"/\* clang-format o\w+ \*/\n", "", body)


def overview(header: str) -> str:
    """The opening comment, after its first line."""
    return "\n\n".join(prose(COMMENT.findall(header)[0])[1:])


def calls(header: str, level: str) -> str:
    blocks = []
    first, *rest = COMMENT.split(declarations(header))
    assert not first.strip()
    for comment, following in zip(rest[::2], rest[1::2]):
        owned, _, loose = following.partition("\n\n")
        heading = re.match(r" ---- (.*?)(?:\. (.*?))? ----(.*)", comment, re.DOTALL)
        if heading:
            blocks += [f"{level} {heading[1]}", *prose(heading[2] or ""), *prose(heading[3]), code(following)]
        else:
            blocks += [code(owned), *prose(comment), code(loose)]
    return "\n\n".join(block for block in blocks if block)
