"""A user other than root, with a home of their own and the real package indexes."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from support.components import component
from support.outcome import Outcome
from support.rig import NOBODY

NODE = ("--driver", "580.65.06", "--gpu", "H100")
HANDED_ON = ("PIP_", "UV_", "SSL_", "REQUESTS_", "http_proxy", "https_proxy", "no_proxy")


class User:
    """Their PATH has the system's Python and g++, but no nvcc and no conda."""

    def __init__(self, home: Path, berth: Path) -> None:
        self.home = home
        (home / "bin").mkdir()
        for program in (berth, component("uv") / "uv"):
            shutil.copy(program, home / "bin")
        self.uid = NOBODY if os.getuid() == 0 else None
        if self.uid:
            os.chown(home, self.uid, self.uid)
        self.variables = {name: value for name, value in os.environ.items() if name.startswith(HANDED_ON)}
        self.variables.update(HOME=str(home), PATH=f"{home}/bin:/usr/bin:/bin", BERTH_TORCH_INDEX="none")

    def berth(self, *arguments: str) -> Outcome:
        done = subprocess.run(
            ["berth", *arguments],
            cwd=self.home,
            env=self.variables,
            user=self.uid,
            group=self.uid,
            capture_output=True,
            text=True,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def create(self, name: str, *arguments: str) -> Any:
        made = self.berth("env", "create", name, *arguments, *NODE, "--json").expect().json
        assert made["doctor"]["ok"] and self.berth("doctor", "--env", name, *NODE, "--json").expect().json["ok"]
        return made

    def python(self, name: str, code: str) -> str:
        return self.berth("run", "--env", name, "--", "python", "-c", code).expect().out.strip()
