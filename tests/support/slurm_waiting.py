"""`berth submit --wait` in the background."""

from __future__ import annotations

from support.jobs import Job, wait_until
from support.rig import Changes
from support.slurm import Cluster


def told(waiter: Job, text: str, times: int = 1) -> None:
    """Waits until its stderr has the text."""
    wait_until(lambda: waiter.err.count(text) >= times or waiter.process.poll() is not None, f"berth says {text!r}")
    assert waiter.err.count(text) >= times, waiter.err


def start(cluster: Cluster, *arguments: str, env: Changes = None, user: int | None = None) -> tuple[Job, str]:
    """Returns berth's process and the job's number."""
    waiter = cluster.login.start("berth", "submit", "--wait", *arguments, env=env, user=user)
    told(waiter, "queued job ")
    return waiter, waiter.err.split("queued job ")[1].split()[0]
