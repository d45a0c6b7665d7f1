"""The JSON of the commands that ask a cluster, and the stored samples that need one."""

import json

from support.promises import FORMATS
from support.rig import HOME


def test_submit(cluster, seen):
    def ask(outcome, *words, **env):
        seen.add(outcome, cluster.berth("submit", "--json", *words, env=env))

    cluster.write("job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\n$1\n")
    cluster.write("late.sh", "#!/bin/sh\r\ntrue\r\n#SBATCH --time=1\r\n")
    ask("check", "--check", "--time=1", "job.sh", "true")
    ask("check-fails", "--check", "late.sh")
    ask("dry-run", "--dry-run", "--time=90", "--nodes=2", "--gpus=1", "--", "true")
    ask("impossible", "--gpus=9", "--", "true")
    ask("queued", "--hold", "--", "true")
    ask("in-doubt", "--", "true", **cluster.wrap("sbatch", "exit 0"))
    ask("waited", "--wait", "--error=errors", "--", "false")
    seen.hold("submit")


def test_the_cluster_in_status(cluster, seen):
    cluster.sbatch("#!/bin/sh\ntrue\n", "--hold")
    cluster.wait(cluster.sbatch("#!/bin/sh\nexec sleep 600\n", "--gres=gpu:1"), "RUNNING")
    seen.add("cluster", cluster.berth("status", "--json", "--cluster"))
    seen.add("no-slurm", cluster.berth("status", "--json", "--cluster", env={"PATH": "/pretend/bin"}))
    seen.hold("status-cluster")


def test_a_partitions_profile(cluster, seen):
    text = (FORMATS / "partition-1.json").read_text()
    cluster.write(f"{HOME}/.local/share/berth/partitions/sandbox/gpu.json", text)
    stored, printed = json.loads(text), cluster.berth("machine", "--partition=gpu").expect().json
    assert printed.pop("partition").items() >= stored.pop("partition").items() and printed == stored
    assert cluster.login.doctor("--partition=gpu", "true").json["machine"]["gpus"] == stored["gpus"]

    seen.add("dry-run", cluster.berth("machine", "--json", "--partition=gpu", "--refresh", "--dry-run"))
    fetched = cluster.berth("machine", "--json", "--partition=gpu", "--refresh").expect().json
    assert fetched.keys() >= stored.keys()
    seen.add_document("fetched", {"partition": fetched["partition"]})  # the rest is as in machine.txt
    seen.hold("machine-partition")


def test_a_script_that_was_queued_before_an_upgrade(cluster):
    job = cluster.sbatch((FORMATS / "job-1.slurm").read_text())
    log = cluster.log(job)
    assert "double\n0\n" in log and "berth statistics" in log and cluster.job(job)["JobState"] == "COMPLETED"


def test_a_submission_whose_answer_was_lost_before_an_upgrade(cluster):
    [record] = (FORMATS / "unanswered-1").iterdir()
    cluster.write(f"{HOME}/.local/state/berth/unanswered/{record.name}", record.read_text())
    script = "#!/bin/sh\n#SBATCH --gres=gpu:1\ntrue\n"
    cluster.write("job.sh", script)
    job = cluster.sbatch(script, "--hold", f"--comment={record.read_text().split()[1]}")
    assert str(cluster.berth("submit", "--json", "--hold", "job.sh").expect().json["job"]) == job
    assert cluster.queue() == [job]
