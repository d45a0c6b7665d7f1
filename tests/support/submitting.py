"""What the tests of `berth submit` share."""

from __future__ import annotations

from support.rig import Changes
from support.slurm import Cluster


def submit(cluster: Cluster, *arguments: str, env: Changes = None, user: int | None = None) -> int:
    """Queues a job, and returns its number."""
    document = cluster.berth("submit", "--json", *arguments, env=env, user=user).expect().json
    assert document["ok"] and document["queued"]
    return int(document["job"])


def log_of(cluster: Cluster, *arguments: str, env: Changes = None, user: int | None = None) -> str:
    """Of a job that must succeed."""
    job = submit(cluster, *arguments, env=env, user=user)
    log = cluster.log(job)
    assert cluster.job(job)["JobState"] == "COMPLETED", log
    return log


def held(cluster: Cluster, *arguments: str, env: Changes = None) -> dict[str, str]:
    """What the controller made of a job that is not let run."""
    return cluster.job(submit(cluster, "--hold", *arguments, env=env))


def script_of(cluster: Cluster, *arguments: str, env: Changes = None) -> str:
    return cluster.berth("submit", "--dry-run", "--force", *arguments, env=env).expect().out


def directives(script: str) -> dict[str, str]:
    lines = [line.removeprefix("#SBATCH --") for line in script.splitlines() if line.startswith("#SBATCH ")]
    return {line.partition("=")[0]: line.partition("=")[2] for line in lines}
