"""Measures the queue on this machine's cards, all of which must be free. As root, the jobs are three users'.

hand-over  from the end of a job to the grant of its card, and to the start of the next job
stopped    for how long a stopped waiter holds the next one up
waiting    the processor time and memory of those who wait
crowd      many jobs at once, some of them killed: no card may be held twice, and all must end
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

USERS = (61001, 61002, 61003) if os.getuid() == 0 else (None,)
PIPE, NOTHING = subprocess.PIPE, subprocess.DEVNULL
PATIENCE = 120  # seconds in which no job at all ends

# It holds a lock of its own for each of its cards, which owes nothing to berth's.
WITNESS = """
for card in ${CUDA_VISIBLE_DEVICES//,/ }; do
    exec {held}<"$1/$card"
    flock -n "$held" || echo "$card" >>"$1/twice"
done
echo "$$ $PPID" >>"$1/started"
exec sleep "$2"
"""


class Bench:
    def __init__(self, berth: Path, folder: Path) -> None:
        self.folder = folder
        folder.chmod(0o755)
        self.berth = str(shutil.copy(berth, folder))
        self.jobs: list[subprocess.Popen[bytes]] = []

    def status(self) -> Any:
        return json.loads(subprocess.run([self.berth, "status", "--json"], capture_output=True, check=True).stdout)

    def start(self, *words: str, user: int | None = None, streams: int = NOTHING) -> subprocess.Popen[bytes]:
        job = subprocess.Popen(
            [self.berth, "run", *words],
            stdin=streams,
            stdout=streams,
            stderr=streams,
            bufsize=0,
            cwd="/",
            user=user,
            start_new_session=True,
        )
        self.jobs.append(job)
        return job

    def enqueue(self, number: int) -> subprocess.Popen[bytes]:
        """A job for all the cards that prints a line when it starts, and ends with its input."""
        job = self.start("--gpus", "all", "--", "cat", user=USERS[number % len(USERS)], streams=PIPE)
        assert job.stdin and job.stdout and job.stderr
        job.stdin.write(b"\n")
        if number:
            read_until(job, b"waiting")
        else:
            job.stdout.readline()
        return job

    def lengthen_queue(self, length: int) -> None:
        for number in range(length - len(self.status()["queue"])):
            self.start("--gpus", "all", "--", "true", user=USERS[number % len(USERS)])
        while len(self.status()["queue"]) < length:
            if any(job.poll() is not None for job in self.jobs):
                sys.exit("a job ended while it should have waited")
            time.sleep(0.5)

    def end_all(self) -> None:
        for job in reversed(self.jobs):
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
        for job in self.jobs:
            with job:
                pass
        self.jobs.clear()


def read_until(job: subprocess.Popen[bytes], word: bytes) -> None:
    assert job.stderr
    while word not in (said := job.stderr.read(65536)):
        if not said:
            sys.exit(f"a job ended with {job.wait()} before it said {word!r}")


def figure(name: str, value: str) -> None:
    print(f"  {name:<58} {value}", flush=True)


def spread(seconds: list[float]) -> str:
    return f"{1000 * statistics.median(seconds):.1f} ms ({1000 * min(seconds):.1f} to {1000 * max(seconds):.1f})"


def time_hand_overs(chain: list[subprocess.Popen[bytes]], name: str) -> None:
    grants, starts = [], []
    for holder, waiter in zip(chain, chain[1:]):
        assert holder.stdin and waiter.stdout
        time.sleep(0.15)
        ended = time.perf_counter()
        holder.stdin.close()
        read_until(waiter, b"got ")
        grants.append(time.perf_counter() - ended)
        waiter.stdout.readline()
        starts.append(time.perf_counter() - ended)
    figure(f"grant, {name}", spread(grants))
    figure("  and the next job's first output", spread(starts))


def hand_over(bench: Bench, options: argparse.Namespace) -> None:
    time_hand_overs([bench.enqueue(number) for number in range(16)], "in a short queue")
    bench.end_all()
    chain = [bench.enqueue(number) for number in range(16)]
    bench.lengthen_queue(options.jobs)
    time.sleep(5)
    time_hand_overs(chain, f"after a long wait among {options.jobs}")


def stopped(bench: Bench, _: argparse.Namespace) -> None:
    holder, sleeper, waiter = (bench.enqueue(number) for number in range(3))
    assert holder.stdin
    began = time.perf_counter()
    os.killpg(sleeper.pid, signal.SIGSTOP)
    holder.stdin.close()
    read_until(waiter, b"got ")
    figure("the delay behind a waiter that is stopped", f"{time.perf_counter() - began:.1f} s")


def children_of(pid: int) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def processor_seconds(pids: list[int]) -> float:
    """By each process's own clock, which is finer than /proc's."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def own_mebibytes(pids: list[int]) -> float:
    lines = [line.split() for pid in pids for line in Path(f"/proc/{pid}/smaps").read_text().splitlines()]
    return sum(int(line[1]) for line in lines if line[0] == "Anonymous:") / 1024


def waiting(bench: Bench, options: argparse.Namespace) -> None:
    holder, head, *_, last = [bench.enqueue(number) for number in range(2 * len(USERS) + 1)]
    bench.lengthen_queue(options.jobs)
    time.sleep(3)
    groups = {
        "the first waiter, with its child that reads the driver": [head.pid, *children_of(head.pid)],
        f"one behind it, among {options.jobs}": [last.pid],
        "the holder's run, keeper and child": [holder.pid, *children_of(holder.pid)],
    }
    before, started = {name: processor_seconds(pids) for name, pids in groups.items()}, time.perf_counter()
    time.sleep(5)
    for name, pids in groups.items():
        share = (processor_seconds(pids) - before[name]) / (time.perf_counter() - started)
        figure(name, f"{share:.3%} of a core, {own_mebibytes(pids):.1f} MiB")


def pick_victims(chance: random.Random, live: list[subprocess.Popen[bytes]], started: Path) -> tuple[int, list[int]]:
    """A run, and which of its processes die: a waiter, or of the latest job any of its run, keeper and command."""
    latest = [int(word) for word in started.read_text().split()[-2:]]
    with contextlib.suppress(ProcessLookupError):
        run = os.getpgid(latest[0]) if latest and chance.random() < 0.7 else 0
        if run in (job.pid for job in live):
            return run, chance.sample([run, *latest], chance.randint(1, 3))
    run = chance.choice(live).pid
    return run, [run]


def crowd(bench: Bench, options: argparse.Namespace) -> None:
    chance = random.Random(options.seed)
    cards = [card["index"] for card in bench.status()["gpus"]]
    for name in (*cards, "twice", "started"):
        (bench.folder / str(name)).touch()
        (bench.folder / str(name)).chmod(0o666)
    began = time.perf_counter()
    gate = bench.enqueue(0)
    live = []
    for _ in range(options.jobs):
        count = min(chance.choice((1, 1, 1, 1, 2, 2, 3, len(cards))), len(cards))
        script = ("bash", "-c", WITNESS, "bash", str(bench.folder), f"{chance.uniform(0, 0.03):.3f}")
        # Unlike wishes put one user's jobs in several lines.
        wish = ("--gpus", str(count), *chance.choice(((), (), ("--memory", "1G"))))
        live.append(bench.start(*wish, "--", *script, user=chance.choice(USERS)))
    assert gate.stdin
    gate.stdin.close()

    jobs, last_end = list(live), time.monotonic()
    hit: set[int] = set()
    while live:
        if len(hit) < 0.15 * (len(jobs) - len(live)):
            run, victims = pick_victims(chance, live, bench.folder / "started")
            hit.add(run)
            for pid in victims:
                with contextlib.suppress(ProcessLookupError):
                    if os.getpgid(pid) == run:
                        os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
        left = [job for job in live if job.poll() is None]
        live, last_end = left, time.monotonic() if len(left) < len(live) else last_end
        if time.monotonic() > last_end + PATIENCE:
            sys.exit(f"{len(live)} jobs never ended")
    while (status := bench.status())["queue"] or any(card["leases"] for card in status["gpus"]):
        if time.monotonic() > last_end + PATIENCE:
            sys.exit(f"something stale is left: {status}")

    twice = len((bench.folder / "twice").read_text().split())
    ran = len((bench.folder / "started").read_text().splitlines())
    failed = sum(job.returncode != 0 for job in jobs if job.pid not in hit)
    figure(f"{len(jobs)} jobs of {len(USERS)} users on {len(cards)} cards", f"{time.perf_counter() - began:.1f} s")
    figure("ran, and were aimed at", f"{ran}, {len(hit)}")
    figure("cards held twice, and jobs that failed unhit", f"{twice}, {failed}")
    if twice or failed or ran < len(jobs) - len(hit):
        sys.exit("the queue broke its promise")


PARTS = {"hand-over": hand_over, "stopped": stopped, "waiting": waiting, "crowd": crowd}


@contextlib.contextmanager
def new_bench(berth: Path) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(berth, Path(folder))
        try:
            yield bench
        finally:
            bench.end_all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("berth", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        with new_bench(options.berth) as bench:
            cards = bench.status()["gpus"]
            if not cards or any(card["state"] != "free" for card in cards):
                print("leases: skipped, since they need a machine whose cards are all free")
                return
            print(f"leases, {name}: {len(cards)} x {cards[0]['name']}")
            PARTS[name](bench, options)


if __name__ == "__main__":
    main()
