"""Asks the solver alone, through tests/support/tools/solve.c."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Request = dict[str, Any]
Answer = dict[str, Any]


def solve_all(build: Path, requests: Sequence[Request]) -> list[Answer]:
    text = "".join(json.dumps(request) + "\n" for request in requests)
    done = subprocess.run([build / "tests/tools/solve"], input=text, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]
