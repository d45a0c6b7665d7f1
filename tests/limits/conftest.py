"""berth in a folder of its own, under caps on processor time and memory."""

import resource
import subprocess

import pytest

from support.outcome import Outcome

SECONDS = 20
MEMORY = 256 << 20


class Capped:
    def __init__(self, berth, folder):
        self.berth, self.folder = berth, folder
        self.env = {"HOME": str(folder), "PATH": f"{folder}/bin"}

    def write(self, name, content=b"", size=None):
        """`size` adds a hole at its end."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.truncate(size)
        path.chmod(0o755)
        return path

    def run(self, *arguments, stdin=subprocess.DEVNULL, memory=MEMORY):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

        options = {"cwd": self.folder, "env": self.env, "stdin": stdin, "preexec_fn": cap, "timeout": 300}
        done = subprocess.run([self.berth, *arguments], capture_output=True, text=True, errors="replace", **options)
        outcome = Outcome(done.returncode, done.stdout, done.stderr)
        assert outcome.status in (0, 1, 2) and "berth: out of memory" not in outcome.err, str(outcome)[:2000]
        return outcome

    def says(self, *arguments, **options):
        """All that it prints, on one line."""
        outcome = self.run(*arguments, **options)
        return " ".join((outcome.out + outcome.err).split())


@pytest.fixture
def capped(berth_path, tmp_path, unsanitized):
    return Capped(berth_path, tmp_path)
