"""Names that a shell, a loader, SLURM or JSON would misread, and running what berth prints as a user would."""

from __future__ import annotations

import json
import os
from typing import Any

from support.outcome import Outcome
from support.rig import WORK, Changes, Rig, Word

# Few, so that each test can afford all: the first must work everywhere, and the others may be refused in places.
PRINTABLE = """-a b'c"d$HOME$(id)`id`%j%s\\n[e]*?{f}#=,!&~ данные数据😀"""
SPLITTING = "a:b;c$LIB"
UNPRINTABLE = "a\nb\tc\x1b[0m\udce9"
NAMES = {"printable": PRINTABLE, "splitting": SPLITTING, "unprintable": UNPRINTABLE}

FOLDER_VARIABLES = [
    "HOME",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
]


def odd_folder(rig: Rig, name: str) -> str:
    rig.files.make_folder(f"{WORK}/{name}", 0o777)
    return f"{WORK}/{name}"


def inside(folder: str, *command: Word) -> list[Word]:
    """The command, started in that folder."""
    return ["sh", "-c", 'cd "$0" && exec "$@"', folder, *command]


def in_json(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")


def strict_json(outcome: Outcome) -> Any:
    """With no byte that is not UTF-8, raw or as half a surrogate pair."""
    assert outcome.out.isascii(), outcome
    json.dumps(outcome.json, ensure_ascii=False).encode()
    return outcome.json


def offered(outcome: Outcome, indent: int = 6) -> list[str]:
    """The commands that a report gives to paste."""
    return [line[indent:] for line in outcome.out.splitlines() if line.startswith(" " * indent)]


def paste(rig: Rig, folder: str, text: str, shell: str = "bash", env: Changes = None) -> Outcome:
    return rig.run(*inside(folder, shell, "-c", text), env=env)
