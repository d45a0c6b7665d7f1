"""`submit --stats` puts the summary in the job's log."""

from support.jobs import wait_until
from support.stats_records import LEAVE, Gpu, Record, write_records
from support.submitting import log_of, submit


def test_the_log_ends_with_the_summary(cluster):
    write_records(cluster.path("records"), [Record([Gpu(0, {b"_Z4stepPf": (42, 1.0)}, [(1, 2)])])])
    lines = log_of(cluster, "--stats", "--", "sh", "-c", f"{LEAVE}; echo done").splitlines()
    assert lines[lines.index("done") + 2].startswith("berth statistics: ") and lines[-1].endswith("42  step")


def test_a_cancelled_job_gets_it_too(cluster):
    job = submit(cluster, "--stats", "--", "sh", "-c", "touch started; exec sleep 600")
    wait_until(cluster.path("started").exists, "the job runs")
    cluster.slurm("scancel", str(job))
    assert "never used the GPU" in cluster.log(job)
