"""Times berth's commands, on this machine and the python3 on PATH.

usage: commands.py BERTH [gpu] [python] [scale] [solver]
"""

from __future__ import annotations

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Sequence
from pathlib import Path

Command = Sequence[str]
ELSEWHERE = ["--driver", "580.65.06", "--gpu", "H100"]


def seconds(command: Command) -> float:
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def race(commands: dict[str, Command], rounds: int, pause: float = 0) -> dict[str, float]:
    """Runs them in turn, after one round to warm the files, and prints each one's median and range in ms."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            time.sleep(pause)
            times[name].append(1000 * seconds(command))
    medians = {name: statistics.median(taken[1:]) for name, taken in times.items()}
    for name, taken in times.items():
        print(f"  {name:<52}{medians[name]:9.1f} ms   ({min(taken[1:]):.1f} to {max(taken[1:]):.1f})")
    return medians


def figure(name: str, text: str) -> None:
    print(f"  {name:<52}{text:>12}")


def added_time(berth: str, name: str, job: Command) -> None:
    bare, wrapped = race({name: job, f"berth run -- {name}": [berth, "run", "--", *job]}, 20).values()
    figure("run adds", f"{wrapped - bare:.1f} ms")


def added_memory(berth: str, job: Command) -> None:
    """The resident memory of run and its keeper while the job runs. Pages that they share count twice."""
    with subprocess.Popen([berth, "run", "--", *job], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        keeper = int(process.stdout.readline())
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (process.pid, keeper))
        process.communicate(b"\n")
    figure("run and its keeper hold", f"{pages * resource.getpagesize() / 1e6:.1f} MB")


def measure_gpu(berth: str) -> None:
    cards = json.loads(subprocess.run([berth, "machine"], capture_output=True, check=True).stdout)["gpus"]
    if not cards:
        print("skipped: doctor, run and verify on a GPU, as this machine has none")
        return
    print(f"{len(cards)} x {cards[0]['name']}")
    added_time(berth, "true", ["true"])
    added_memory(berth, ["sh", "-c", "echo $PPID; read -r _"])
    # The driver is still letting go of the last process for a moment after it has ended.
    race({"berth doctor": [berth, "doctor"], "berth verify": [berth, "verify"]}, 7, pause=0.5)


def least_heap(command: Command) -> int:
    """The smallest `ulimit -d`, in MB, under which it still gives the same answer."""

    def answer(megabytes: int) -> bytes:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6,) * 2)

        return subprocess.run(command, capture_output=True, preexec_fn=limit, check=False).stdout

    too_few, enough, right = 0, 1024, answer(1024)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if answer(middle) == right else (middle, enough)
    return enough


def file_operations(name: str, command: Command) -> None:
    """Calls that name a path or list a folder: on a network file system each can be a round trip."""
    if not shutil.which("strace"):
        print(f"  skipped: the file operations of {name}, which need strace")
        return
    with tempfile.NamedTemporaryFile() as log:
        seconds(["strace", "-f", "-qq", "-e", "trace=%file,getdents64", "-e", "signal=none", "-o", log.name, *command])
        calls = [
            line for line in Path(log.name).read_text().splitlines() if ', "", ' not in line and "resumed" not in line
        ]
    figure(f"file operations of {name}", str(len(calls)))


def measure_python(berth: str) -> None:
    doctor, collect_env = [berth, "doctor", *ELSEWHERE, "python3"], ["python3", "-m", "torch.utils.collect_env"]
    print(
        json.loads(subprocess.run([*doctor, "--json"], capture_output=True, check=False).stdout)["target"][
            "description"
        ]
    )
    if subprocess.run(["python3", "-c", "import torch"], stderr=subprocess.DEVNULL, check=False).returncode:
        print("  skipped: torch.utils.collect_env, as that python3 has no torch")
    else:
        file_operations("collect_env", collect_env)
    race({"berth doctor --driver ... --gpu ... python3": doctor}, 5)
    file_operations("doctor", doctor)
    figure("doctor's heap", f"{least_heap(doctor)} MB")
    added_time(berth, "python3 -c pass", ["python3", "-c", "pass"])
    file_operations("that repeat run, with Python's own", [berth, "run", "--", "python3", "-c", "pass"])
    added_memory(berth, ["python3", "-c", "import os; print(os.getppid(), flush=True); input()"])


def make_environment(folder: Path, packages: int) -> None:
    """Each package records 40 files, and every third has an extension module: a copy of one of this Python's."""
    import _posixshmem as sample  # type: ignore[import-not-found,unused-ignore]

    venv.create(folder, symlinks=True)
    site, module = next(folder.glob("lib/*/site-packages")), Path(sample.__file__ or "")
    for number in range(packages):
        name = f"package{number}"
        lines = [f"{name}/file{index}.py,sha256={'x' * 43},100" for index in range(40)]
        (site / name).mkdir()
        (site / f"{name}-1.0.dist-info").mkdir()
        if number % 3 == 0:
            shutil.copy(module, site / name)
            lines.append(f"{name}/{module.name},sha256={'x' * 43},{module.stat().st_size}")
        (site / f"{name}-1.0.dist-info/RECORD").write_text("\n".join(lines))


def measure_scale(berth: str) -> None:
    print("made-up environments")
    with tempfile.TemporaryDirectory() as scratch:
        commands: dict[str, Command] = {}
        for packages in (0, 300, 1000, 3000):
            make_environment(Path(scratch, str(packages)), packages)
            commands[f"doctor on {packages} packages"] = [berth, "doctor", *ELSEWHERE, f"{scratch}/{packages}"]
        race(commands, 7)
        for name, command in commands.items():
            file_operations(name, command)


def measure_solver(berth: str) -> None:
    """The whole command, so an upper bound on solving, which has 20 ms. With an empty PATH it asks no interpreter."""
    print("env create --dry-run")
    with tempfile.TemporaryDirectory() as scratch:
        create = [
            "env",
            f"PATH={scratch}",
            berth,
            "env",
            "create",
            "bench",
            "--dry-run",
            "--json",
            "--prefix",
            f"{scratch}/bench",
        ]
        older = ["--driver", "535.104.05", "--gpu", "A100"]
        everything = "torch tensorflow jax cupy torchvision xformers"
        clash = "torch==2.6 tensorflow==2.15 jax==0.10.2 vllm==0.35"
        race(
            {
                "torch": [*create, *ELSEWHERE, "torch"],
                "six packages, on an older driver": [*create, *older, *everything.split()],
                "four pins that clash, and the smallest change": [
                    "sh",
                    "-c",
                    '! "$@"',
                    "-",
                    *create,
                    *older,
                    *clash.split(),
                ],
            },
            20,
        )


def main() -> None:
    parts: dict[str, Callable[[str], None]] = {
        "gpu": measure_gpu,
        "python": measure_python,
        "scale": measure_scale,
        "solver": measure_solver,
    }
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        for name in sys.argv[2:] or parts:
            parts[name](os.path.abspath(sys.argv[1]))


if __name__ == "__main__":
    main()
