"""Jobs that wait for cards on a pretend machine, and what the queue then shows."""

from __future__ import annotations

import os
from typing import Any

from support.jobs import Job, wait_until
from support.rig import Changes, Holder, Rig

ALICE, BOB, CAROL = 61001, 61002, 61003
# Before a command: it is then the first process of a namespace of its own.
CONTAINER = ("unshare", *(["--map-root-user"] if os.getuid() else []), "--pid", "--fork")
ONE = ("--gpus", "1")
HOLD = ("sh", "-c", 'echo "holding $$ $CUDA_VISIBLE_DEVICES"; exec cat')


def enqueue(rig: Rig, *options: str, user: int | None = None, env: Changes = None, command: Any = HOLD) -> Job:
    """Returns when the job has said that it waits, and why for the first card. Holder(job) then waits for its start."""
    job = rig.start("berth", "run", *options, "--", *command, user=user, env=env)
    wait_until(lambda: " is " in job.err.partition("waiting")[2] or job.process.poll() is not None, "the job waits")
    assert "in the queue" in job.err, job.err
    return job


def queue(rig: Rig) -> Any:
    return rig.berth("status", "--json").expect().json["queue"]


def waiting(rig: Rig) -> list[int]:
    return [ticket["pid"] for ticket in queue(rig)]


def can_have(rig: Rig, *options: str, user: int | None = None, env: Changes = None) -> str | None:
    """The mask that a job would get at once, or None."""
    done = rig.berth("run", "--no-wait", *options, "--", "printenv", "CUDA_VISIBLE_DEVICES", user=user, env=env)
    assert done.status in (0, 124), done
    return done.out.strip() if done.status == 0 else None


def hand_over(holder: Holder, waiter: Job) -> Holder:
    holder.finish().expect()
    return Holder(waiter)
