"""Which files are made, and where they go."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from reference import pages
from reference.markdown import page
from reference.roff import man_page

PROJECT = Path(__file__).resolve().parents[2]
MAN = PROJECT / "share/man"
NOTICE = "<!-- Written by `make reference`. Change the tables, berth.h or scripts/reference/text. -->"


def tables_of(berth: str | Path) -> Any:
    return json.loads(subprocess.run([berth, "--help", "--json"], capture_output=True, check=True, env={}).stdout)


def files(tables: Any, today: str) -> dict[Path, str]:
    """Each file's text. A man page keeps its date until its words change."""
    settings, findings = pages.settings_text(tables), pages.findings_text(tables)
    library = pages.library_text((PROJECT / "include/berth.h").read_text(encoding="utf-8"))
    made = {
        PROJECT / "docs/commands.md": page(NOTICE, pages.commands_page(tables)),
        PROJECT / "docs/settings.md": page(NOTICE, "# Settings", settings),
        PROJECT / "docs/findings.md": page(NOTICE, "# Findings", findings),
        PROJECT / "docs/library-reference.md": page(NOTICE, "# libberth's calls", library),
    }
    manual = [
        (pages.whole_name(command, "-"), 1, command["question"], pages.command_man_page(tables, command))
        for command in tables["commands"]
    ]
    for name, section, purpose, text in [
        ("libberth", 3, "tensors on a GPU with the driver alone, or on the CPU", library),
        ("berth-config", 5, "berth's settings, and its file config.ini", settings),
        ("berth-findings", 7, "what berth can find wrong, and what to do about it", findings),
    ]:
        manual.append((name, section, purpose, page("## Description", text, "## See also", "`berth`(1)")))
    for name, section, purpose, markdown in manual:
        path = MAN / f"man{section}/{name}.{section}"
        old = path.read_text(encoding="utf-8") if path.exists() else ""
        date = re.search(r"(?m)^\.TH \S+ \d (\S+)", old)
        is_same = date and man_page(name, section, purpose, markdown, date[1]) == old
        made[path] = old if is_same else man_page(name, section, purpose, markdown, today)
    return made


def left_over(wanted: dict[Path, str]) -> list[Path]:
    return sorted(set(MAN.glob("*/*")) - set(wanted))
