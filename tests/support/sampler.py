"""The child of `run --stats` that samples the cards."""

from __future__ import annotations

from pathlib import Path

from support.jobs import Job, wait_until


def sampler_of(run: Job) -> int:
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    return int(wait_until(lambda: [c for c in children if "stats" in Path(f"/proc/{c}/comm").read_text()], "it")[0])


def await_samples(run: Job) -> None:
    """Until the sampler has been seen to go to sleep three times."""
    sampler = Path(f"/proc/{sampler_of(run)}")
    seen: set[str] = set()

    def slept() -> bool:
        status = (sampler / "status").read_text()
        if "(sleeping)" in status:
            seen.update(line for line in status.splitlines() if line.startswith("voluntary_ctxt"))
        return len(seen) > 3

    wait_until(slept, "the cards are sampled")
