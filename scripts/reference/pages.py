"""What each page says. `tables` is the document of `berth --help --json`."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any

from reference import header
from reference.markdown import code, page, paragraph, quote, sentence, table

TEXT = Path(__file__).parent / "text"


def text(name: str, **parts: str) -> str:
    """A file of text/, with each line such as {name} replaced."""
    return re.sub(r"(?m)^\{(\w+)\}$", lambda found: parts[found[1]], (TEXT / f"{name}.md").read_text(encoding="utf-8"))


def whole_name(command: Any, space: str = " ") -> str:
    return space.join(["berth", *command["name"].split()])


def members(tables: Any, group: Any) -> list[Any]:
    return [one for one in tables["commands"] if one["name"] and one["name"].rpartition(" ")[0] == group["name"]]


def flag(option: Any) -> str:
    letter = f"`{option['letter']}`, " if option["letter"] else ""
    return f"{letter}`--{option['name']}{' ' + option['value'] if option['value'] else ''}`"


def options(command: Any, level: str) -> str:
    blocks = []
    for section in command["sections"]:
        if len(command["sections"]) > 1:
            heading = section["heading"].partition(" (")[0].replace("`", "")
            blocks.append(f"{level} {heading[0].upper()}{heading[1:]}")
        if section["brief"]:
            blocks.append(paragraph(", ".join(f"`--{one['name']}`" for one in section["options"]) + "."))
        else:
            blocks.append(table(["option", "meaning"], ([flag(one), quote(one["help"])] for one in section["options"])))
    return page(*blocks)


def description(command: Any) -> str:
    more = TEXT / f"{whole_name(command, '-')}.md"
    parts = re.split(r"\n(?=Exits )", command["description"])
    return page(*(paragraph(quote(part)) for part in parts), text(more.stem) if more.exists() else "")


def everywhere(tables: Any) -> str:
    rows = ([str(one["code"]), quote(one["meaning"])] for one in tables["exit_codes"])
    return text("everywhere", exit_codes=table(["code", "meaning"], rows))


def commands_page(tables: Any) -> str:
    leaves = [command for command in tables["commands"] if not members(tables, command)]
    rows = ([f"[`{whole_name(one)}`](#{whole_name(one, '-')})", quote(one["question"])] for one in leaves)
    blocks = ["# Commands", table(["command", "what it is for"], rows), everywhere(tables)]
    for command in leaves:
        blocks += [f"## {whole_name(command)}", code(command["usage"]), description(command), code(command["examples"])]
        blocks.append(options(command, "###"))
    return page(*blocks)


def command_man_page(tables: Any, command: Any) -> str:
    blocks = ["## Synopsis", code(command["usage"]), "## Description", description(command)]
    if members(tables, command):
        rows = ([f"`{whole_name(one, '-')}`(1)", sentence(one["question"])] for one in members(tables, command))
        blocks += ["## Commands", table(["command", "what it is for"], rows)]
    blocks += ["## Options", options(command, "###").replace("### Options\n\n", "")]
    if not command["name"]:
        blocks.append(everywhere(tables))
    others = ["`berth`(1)" if command["name"] else "`libberth`(3)", "`berth-config`(5)", "`berth-findings`(7)"]
    return page(*blocks, "## Examples", code(command["examples"]), "## See also", ", ".join(others))


def settings_text(tables: Any) -> str:
    choices = {
        option["name"]: option
        for command in tables["commands"]
        if command["name"] == "config"
        for section in command["sections"]
        for option in section["options"]
    }

    def row(setting: Any) -> list[str]:
        option = choices[setting["name"]]
        words = [word for word in option["choices"] if word not in (option["value"] or "").split("|")]
        value = "|".join(filter(None, [option["value"], *(words if setting["for"] != "submit" else [])]))
        return [
            f"`{setting['name']} = {value}`",
            f"`{setting['variable']}`",
            f"`{setting['default']}`" if setting["default"] else "",
            f"{sentence(setting['help'])} {quote(setting['more'] or '')}".strip(),
        ]

    headings = ["setting", "variable", "default", "meaning"]
    parts = {
        reader: table(headings, (row(setting) for setting in tables["settings"] if setting["for"] == reader))
        for reader in ("berth", "job", "submit")
    }
    return text("settings", **parts)


def findings_text(tables: Any) -> str:
    def rows(kinds: Any, meaning: str = "{}", advice: str = "{}") -> str:
        cells = (
            [f"`{one['id']}`", quote(meaning.format(one["meaning"])), quote(advice.format(one["advice"]))]
            for one in kinds
        )
        return table(["id", "meaning", "what to do"], cells)

    layers = itertools.groupby(tables["findings"], lambda finding: finding["heading"])
    findings = "\n\n".join(f"## {heading}\n\n{rows(kinds)}" for heading, kinds in layers)
    return text("findings", findings=findings, conclusions=rows(tables["conclusions"], "{}.", "Try {}."))


def library_text(source: str) -> str:
    return text("library", overview=header.overview(source), calls=header.calls(source, "##"))
