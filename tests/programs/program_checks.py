"""Steps that the tests of programs share: placing a file, and watching the real loader fail and then succeed."""

from __future__ import annotations

import io
import subprocess
import zipfile
from collections.abc import Mapping
from pathlib import Path

from support.outcome import Outcome, Report
from support.rig import WORK, Changes, Rig

APP = f"{WORK}/app"
AN_H100 = ("--driver", "580.65.06", "--gpu", "H100")


def put(rig: Rig, path: str, content: str | bytes) -> str:
    rig.files.write(path, content, 0o755)
    return path


def assert_fails(rig: Rig, complaint: str, env: Changes = None) -> None:
    done = rig.run(APP, env=env)
    assert done.status != 0 and "ran" not in done.out and complaint in done.err, done


def assert_mended(rig: Rig, env: Changes = None) -> Outcome:
    """The program works under `run`, which says what it did."""
    done = rig.berth("run", "--", APP, env=env).expect()
    assert done.out.endswith("ran\n") and done.err.startswith("berth: "), done
    return done


def assert_stopped(rig: Rig, reason: str, env: Changes = None) -> None:
    done = rig.berth("run", "--", APP, env=env).expect(125)
    assert done.out == "" and reason in done.err, done


def doctor_without_rig(berth: Path, *words: str | Path) -> Report:
    """For a machine that `words` describe. A crash, a sanitizer's report or a hang fails the test."""
    command = [berth, "doctor", "--json", *words]
    done = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace", timeout=60)
    assert done.stderr == "", words
    return Report(Outcome(done.returncode, done.stdout, done.stderr))


def command_of(report: Report, kind: str) -> str:
    """The fix to paste."""
    return str(next(entry["fix"]["command"] for entry in report.json["findings"] if entry["id"] == kind))


def paths_in(report: Report) -> dict[str, str | None]:
    return {entry["name"]: entry["path"] for entry in report.json["libraries"]}


def archive(members: Mapping[str, str | bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, member in members.items():
            packed.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    return content.getvalue()
