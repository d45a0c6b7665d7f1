"""Brings a kill or a full disk upon a command at each call that changes the file system, through tools/fault_at.c.

`make test` tries a sample of berth's own calls. With BERTH_TEST_ALL_POINTS=1 it is all of them, and its children's too.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import pytest

from support.outcome import Outcome
from support.rig import HOME, TOOLS, WORK, Rig

ALL_POINTS = bool(os.environ.get("BERTH_TEST_ALL_POINTS"))
KILL, FULL, QUOTA = "kill", str(errno.ENOSPC), str(errno.EDQUOT)
CAUSES = re.compile("No space left|Disk quota exceeded|the disk is full")
CANNOT_WATCH = 99
KILLED = 128 + signal.SIGKILL
LOG = "/pretend/points/log"
T = TypeVar("T")

every_fault = pytest.mark.parametrize("fault", [KILL, FULL], ids=["kill", "full"])
# For the commands that take longest.
kill_or_every_fault = every_fault if ALL_POINTS else pytest.mark.parametrize("fault", [KILL])
only_with_all_points = pytest.mark.skipif(not ALL_POINTS, reason="BERTH_TEST_ALL_POINTS is not set")


def sample(points: Sequence[T], count: int) -> Sequence[T]:
    """Evenly spread."""
    if ALL_POINTS or len(points) <= count:
        return points
    return [points[(2 * index + 1) * len(points) // (2 * count)] for index in range(count)]


class Sweep:
    """Each try starts from the folders as they are when this is made. A Path is a folder as the test sees it."""

    def __init__(self, rig: Rig, build: Path, folders: Sequence[str | Path] = (HOME, WORK, "/pretend/tmp")) -> None:
        self.rig = rig
        rig.files.copy(build / "tests/tools/fault_at", f"{TOOLS}/fault-at")
        rig.files.make_folder(os.path.dirname(LOG), 0o777)
        self._folders = [rig.files.path(folder) if isinstance(folder, str) else folder for folder in folders]
        self._saved = [rig.files.folder / f"saved-{index}" for index in range(len(folders))]
        for folder, saved in zip(self._folders, self._saved):
            subprocess.run(["cp", "-a", folder, saved], check=True)

    def restore(self) -> None:
        for folder, saved in zip(self._folders, self._saved):
            for entry in folder.iterdir():
                shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
            subprocess.run(["cp", "-a", f"{saved}/.", folder], check=True)

    def files(self) -> Counter[str]:
        """Names that are chosen by chance count as one. The installers' caches and temporary files are their own."""
        found: Counter[str] = Counter()
        for folder in self._folders:
            for parent, folders, names in os.walk(folder):
                folders[:] = [name for name in folders if not re.fullmatch(r"uv|pip(-.*)?|__pycache__|\.tmp\w+", name)]
                for name in [*folders, *(name for name in names if not re.match(r"uv-|\.tmp", name))]:
                    path = os.path.relpath(os.path.join(parent, name), folder.parent)
                    found[re.sub(r"\b[0-9a-f]{8}\b|\.kept\b(-\d+)?", "*", path)] += 1
        return found

    def attempt(self, command: Sequence[str], fault: str, point: int) -> Outcome:
        done = self.rig.run("fault-at", LOG, "all" if ALL_POINTS else "own", str(point), fault, *command)
        if done.status == CANNOT_WATCH:
            pytest.skip(done.err)
        return done

    def points(self, command: Sequence[str], fault: str) -> list[tuple[int, str]]:
        """Runs the command to its end."""
        self.restore()
        self.attempt(command, fault, 0).expect()
        return list(enumerate(self.rig.files.path(LOG).read_text(errors="replace").splitlines(), 1))

    def check(
        self,
        command: Sequence[str],
        fault: str,
        count: int,
        after_fault: Callable[[Outcome], object],
        after_retry: Callable[[Outcome], object] = Outcome.expect,
    ) -> None:
        """After each fault the command runs again, and may then have left only what runs without a fault leave."""
        points = self.points(command, fault)
        assert points
        allowed = self.files()
        self.rig.run(*command)
        allowed |= self.files()
        for point, call in sample(points, count):
            print(f"{fault} at {point} of {len(points)}: {call}")
            self.restore()
            done = self.attempt(command, fault, point)
            if fault != KILL and done.status != 0:
                assert done.status != KILLED and CAUSES.search(done.out + done.err), done
            after_fault(done)
            after_retry(self.rig.run(*command))
            assert not self.files() - allowed
