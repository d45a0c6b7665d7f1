"""The check of accounts and QOS, against the real accounting database and the controller that enforces it."""

import pytest

from support.checking import Checked, script
from support.jobs import wait_until
from support.slurm import ALICE
from support.slurm_accounting import AccountedCluster, why_no_accounting
from support.slurm_layout import Layout

IMPOSSIBLE, REFUSED = "slurm-request-impossible", "slurm-request-refused"
LAYOUT = Layout(settings=("AccountingStorageEnforce=associations,limits,qos", "AccountingStorageTRES=gres/gpu"))
SETUP = [
    "modify qos normal set MaxWall=12:00:00 MaxTRES=gres/gpu=2 Flags=DenyOnLimit",
    "add qos long MaxWall=7-0 MaxTRES=mem=20G MaxTRESPerUser=node=1 MinTRES=gres/gpu=1"
    " Flags=PartitionTimeLimit,DenyOnLimit",
    "add account lab,course",
    "add user alice Account=course",
    "add user alice Account=lab DefaultAccount=lab QOS=normal,long DefaultQOS=normal MaxTRES=cpu=8",
    "modify user alice set DefaultAccount=lab",
]
CASES = {
    "-G1 -t 20:00:00": (IMPOSSIBLE, "the QOS normal allows 12:00:00 (MaxWall)"),
    "-G3": (IMPOSSIBLE, "the QOS normal allows 2 GPUs a job (MaxTRES)"),
    "-G1 -c9": (IMPOSSIBLE, "the account lab allows 8 CPUs a job (MaxTRES)"),
    "-G1 -q long --mem=21G": (IMPOSSIBLE, "20G of memory"),
    "-q long --gres=gpu -N2": (IMPOSSIBLE, "1 node a user (MaxTRESPerUser)"),
    "-q long": ("slurm-gpu-request", "(MinTRES)"),
    "-G1 -A labs": (REFUSED, "no account labs"),
    "-G1 -A course -q long": (REFUSED, "no QOS long"),
}


def test_each_limit_is_one_that_the_controller_enforces(build, tmp_path):
    if reason := why_no_accounting():
        pytest.skip(reason)
    cluster = AccountedCluster(tmp_path, build, LAYOUT)

    def is_queued(text):
        return cluster.run("sbatch", "--hold", stdin=text, user=ALICE).status == 0

    try:
        for line in SETUP:
            done = cluster.run("sacctmgr", "--immediate", *line.split(), user=0)
            assert done.status == 0 or "Nothing modified" in done.out + done.err, done
        allowed = script("#SBATCH -G1 -q long -t 5-0", "true")
        wait_until(lambda: is_queued(allowed), "the controller knows the user")
        assert Checked(cluster, allowed, user=ALICE).findings == []
        assert Checked(cluster, script("#SBATCH -G1 -A course -c9", "true"), user=ALICE).findings == []
        for options, (kind, words) in CASES.items():
            report = Checked(cluster, script(f"#SBATCH {options}", "true"), user=ALICE)
            assert words in report.cause(kind).facts, options
            assert not is_queued(report.text) and is_queued(report.mended()), options
    finally:
        cluster.stop()
