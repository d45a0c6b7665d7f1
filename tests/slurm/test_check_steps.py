"""The check of srun's options, against what the real srun does in the job."""

from support.checking import Checked, script
from support.slurm_layout import Layout, Node

IMPOSSIBLE = "slurm-request-impossible"
# The job, a step that cannot start in it, and the mended step.
TOO_MUCH = [
    ("-G1 -N1", "-N 2", "-N 1"),
    ("-G1 -n2", "--label -n4", "--label -n2"),
    ("-G1 -n2 -c2", "--cpus-per-task=3", "--cpus-per-task=2"),
    ("--gres=gpu:h100:1", "--gres=gpu:h100:2", "--gres=gpu:h100:1"),
    ("--gres=gpu:1 -N2", "-G 3", "-G 2"),
    ("--gres=gpu:1 -N1 -n2", "--gpus-per-task=1", None),
    ("-G1 --mem=1G", "--mem=2G", "--mem=1G"),
    ("--gres=gpu:h100:1", "--gres=gpu:a100:1", "--gres=gpu:h100:1"),
    ("--gres=gpu:h100:1 -w n1", "--gres=gpu:a100:1", "--gres=gpu:h100:1"),
    ("-G1", "-G h100:1", "-G 1"),
]
ENOUGH = [
    ("-G1 -N1", "-N1 -n1 -c1 --gres=gpu:1"),
    ("-G1 -n1", "-O -n4"),
    ("--gres=gpu:h100:1", "--gpus=h100:1"),
    ("-G1 -N1 --exclusive", "-n8 --gres=gpu:2"),
    ("-G1 -N1 -n1 -c4", "-n4 -c1"),
    ("-G1 -N1", "-n $SLURM_CPUS_ON_NODE"),
]


def batch(job, step):
    return script(f"#SBATCH {job}", f"srun {step} true" if step else "true")


def test_a_step_that_asks_for_more_than_the_job_has(cluster):
    for job, step, mended in TOO_MUCH:
        assert Checked(cluster, batch(job, step)).brief() == [(IMPOSSIBLE, 3, mended and f"srun {mended} true")], step
    for job, step in ENOUGH:
        assert Checked(cluster, batch(job, step)).brief() == [], step


def test_srun_agrees(cluster):
    texts = [
        script(f"#SBATCH {job}", f"srun {step} true && exit 1", f"srun {mended} true" if mended else "true")
        for job, step, mended in TOO_MUCH
    ]
    jobs = {cluster.sbatch(text): text for text in texts + [batch(*pair) for pair in ENOUGH]}
    for job, text in jobs.items():
        assert cluster.wait(job, "COMPLETED", "FAILED")["JobState"] == "COMPLETED", text + cluster.log(job)


def test_a_line_that_may_not_be_reached_is_a_warning(cluster):
    text = script("#SBATCH -G1", "tasks=4", 'if [ -e big ]; then srun -n "$tasks" true; fi')
    assert Checked(cluster, text).brief() == [(f"{IMPOSSIBLE}?", 4, None)]


def test_a_partition_that_gives_whole_nodes_is_a_warning(make_cluster):
    cluster = make_cluster(Layout(nodes=(Node(),), partitions=("whole Nodes=ALL Default=YES OverSubscribe=EXCLUSIVE",)))
    report = Checked(cluster, batch("-G1", "-n4"))
    assert "whole nodes" in report.finding(IMPOSSIBLE, "warning").evidence
