"""The check of what a job asks for, against the real controller's own verdict."""

import random

import pytest

from support.cards import H100, T4
from support.checking import GPU, Checked, sbatch_takes, script
from support.slurm_layout import CONSTRAINT_ONLY, Layout, Node

IMPOSSIBLE, GPU_REQUEST = "slurm-request-impossible", "slurm-gpu-request"
MIXED = Layout(
    nodes=(
        Node(cards=(H100,) * 4, features="fast,ib", cpus=8, megabytes=64000),
        Node(cards=(T4,), gres="gpu:tesla_t4", features="old,ib", cpus=32, megabytes=16000),
        Node(cards=(), gres=None, features="plain"),
    ),
    partitions=("cpu Nodes=n3 Default=YES", "gpu Nodes=n[1-2] MaxTime=60", "closed Nodes=n3 State=DRAIN"),
)

NEVER = {
    "--gres=gpu:3": ("--gres=gpu:2", "at most 2 GPUs"),
    "--gres gpu:H100:1": ("--gres gpu:h100:1", "h100"),
    "--gres=gpu:v100:8": ("--gres=gpu:h100:2", "h100"),
    "--gpus=gpu:1": ("--gpus=h100:1", "h100"),
    "--gres=gpu:h100:1,gpu:h:1": ("--gres=gpu:h100:1,gpu:h100:1", "h100"),
    "--gres=gpu:x:1,gpu:h100:1": ("--gres=gpu:h100:1,gpu:h100:1", "the type x"),
    "--gres=gpu:x:1,gpu:y:1": ("--gres=gpu:h100:1,gpu:h100:1", "the type x or y"),
    "-G 5": ("-G 4", "2 nodes"),
    "-G 3 -N1": ("-G 2 -N1", "may have 1 of them"),
    "--gpus-per-task=1 -n5": ("--gpus-per-task=1 -n4", "2 GPUs"),
    "-G2 -N1 --cpus-per-gpu=9": ("-G2 -N1 --cpus-per-gpu=8", "16 CPUs"),
    "-G2 -N1 --mem-per-gpu=20G": ("-G2 -N1 --mem-per-gpu=16000M", "32000M"),
    "-G1 --mem=40G": ("-G1 --mem=32000M", "32000M"),
    "--gres=gpu -N1 -n16 --mem-per-cpu=3000": ("--gres=gpu -N1 -n16 --mem-per-cpu=2000M", "32000M"),
    "--gres=gpu -N 3": ("--gres=gpu -N 2", "2 nodes"),
    "--gres=gpu -c9 -n3": ("--gres=gpu -c9 -n2", "16 CPUs"),
    "--gres=gpu --ntasks-per-node=17": ("--gres=gpu --ntasks-per-node=16", "16 CPUs"),
    "-G1 -C nvdd": ("-G1 -C nvd", "nvd"),
    "-G1 -p shrot": ("-G1 -p short", "gpu, short"),
    "-G1 -w n3": ("-G1", "n3"),
    "-G1 -x n[1-2]": ("-G1", "no node"),
    "-G1 -a 1-2000%5": ("-G1 -a 1-1000%5", "MaxArraySize"),
    "--gres=gpu -p short -N2": ("--gres=gpu -p short -N1", "MaxNodes"),
}


def test_a_request_that_can_never_be_met(cluster):
    found = {}
    for options, (mended, limit) in NEVER.items():
        text = script(f"#SBATCH {options}", "true")
        report = Checked(cluster, text)
        found[options] = report.brief()
        assert limit in report.cause(IMPOSSIBLE).facts, options
        assert not sbatch_takes(cluster, text) and sbatch_takes(cluster, script(f"#SBATCH {mended}", "true")), options
    assert found == {options: [(IMPOSSIBLE, 2, f"#SBATCH {mended}")] for options, (mended, _) in NEVER.items()}


def test_a_time_over_the_limit_which_sbatch_would_leave_pending(cluster):
    text = script(GPU, "#SBATCH -p short", "#SBATCH --time=00:30:01", "true")
    report = Checked(cluster, text)
    assert report.brief() == [(IMPOSSIBLE, 4, "#SBATCH --time=00:30:00")]
    found = report.cause(IMPOSSIBLE)
    assert "the partition short allows 00:30:00 (MaxTime)" in found.summary and "the partition gpu" in found.fix
    job = cluster.run("sbatch", "--parsable", "job.sh").expect().out.strip()
    assert cluster.job(job)["Reason"] in ("PartitionTimeLimit", "PartitionConfig")


def test_memory_over_the_partitions_limit_which_sbatch_would_leave_pending(cluster):
    report = Checked(cluster, script(GPU, "#SBATCH -p short --mem=9000", "true"))
    assert report.brief() == [(IMPOSSIBLE, 3, "#SBATCH -p short --mem=8000M")]
    assert "allows 8000M of memory on a node (MaxMemPerNode)" in report.cause(IMPOSSIBLE).evidence
    job = cluster.run("sbatch", "--parsable", "job.sh").expect().out.strip()
    assert cluster.job(job)["Reason"] in ("MaxMemPerLimit", "PartitionConfig")


def test_random_requests_get_an_error_only_where_the_controller_refuses(shared_cluster):
    cluster, chance = shared_cluster(MIXED), random.Random(1)
    choices = [
        ["-N 1", "-N 2", "-N 1-2", "-N 3"],
        ["-n 2", "-n 9", "-n 36", "--ntasks-per-node=4", "--ntasks-per-node=12"],
        ["-c 2", "-c 8", "-c 12"],
        ["--mem=10G", "--mem=20G", "--mem=70G", "--mem-per-cpu=1G", "--mem-per-cpu=9G"],
        ["--gres=gpu:1", "--gres=gpu:2", "--gres=gpu:tesla_t4:1", "--gres=gpu:h100:5", "--gpus-per-node=4"],
        ["-C ib", "-C old", "-C fast|old", "-C fast&old"],
    ]
    refused = found = 0
    for _ in range(40):
        lines = [f"#SBATCH {chance.choice(each)}" for each in choices if chance.random() < 0.5]
        text = script("#SBATCH -p gpu", *lines, "true")
        report = Checked(cluster, text)
        has_error = any(entry["severity"] == "error" for entry in report.entries)
        takes = sbatch_takes(cluster, text)
        assert not (takes and has_error), f"{text}{report}"
        refused, found = refused + (not takes), found + has_error
        if has_error:
            assert sbatch_takes(cluster, report.mended()), f"{text}{report.mended()}"
    assert 10 < refused < 35 and found == refused


def test_gpus_in_a_partition_that_has_none(shared_cluster):
    cluster = shared_cluster(MIXED)
    assert Checked(cluster, script(GPU, "true")).brief() == [(IMPOSSIBLE, 3, "#SBATCH --partition=gpu")]
    assert Checked(cluster, script("true")).findings == []
    report = Checked(cluster, script("nvidia-smi"))
    assert report.brief() == [(f"{GPU_REQUEST}?", 2, "#SBATCH --partition=gpu --gres=gpu:1")]
    assert Checked(cluster, report.mended()).findings == []
    assert Checked(cluster, script("#SBATCH -p closed", "true")).brief() == [(IMPOSSIBLE, 2, "#SBATCH -p cpu")]


def test_a_constraint_gives_no_gpu_where_they_are_counted(cluster):
    report = Checked(cluster, script("#SBATCH -C nvd", 'echo "[$CUDA_VISIBLE_DEVICES]"'))
    assert report.brief() == [(f"{GPU_REQUEST}?", 3, GPU)]
    logs = [
        cluster.log(cluster.run("sbatch", "--parsable", stdin=text).out.strip())
        for text in (report.text, report.mended())
    ]
    assert logs == ["[]\n", "[0]\n"]


def test_a_cluster_that_knows_gpus_by_a_feature_alone(shared_cluster):
    cluster = shared_cluster(CONSTRAINT_ONLY)
    assert Checked(cluster, script("#SBATCH -C nvd", "true")).findings == []
    assert Checked(cluster, script("true")).brief() == [(f"{GPU_REQUEST}?", 2, "#SBATCH --constraint=nvd")]
    assert not sbatch_takes(cluster, script(GPU, "true"))
    assert Checked(cluster, script(GPU, "true")).brief() == [(GPU_REQUEST, 2, "#SBATCH --constraint=nvd")]


def test_forms_of_gres_that_the_cluster_refuses(cluster):
    for value, mended in {
        "1": "gpu:1",
        "GPU:2": "gpu:2",
        "gpu=1": "gpu:1",
        "h100:1": "gpu:h100:1",
        "gpu:1:h100": "gpu:h100:1",
    }.items():
        text = script(f"#SBATCH --gres={value}", "true")
        assert not sbatch_takes(cluster, text)
        assert Checked(cluster, text).brief() == [(GPU_REQUEST, 2, f"#SBATCH --gres={mended}")]


def test_an_older_select_plugin_and_a_drained_node(make_cluster):
    cluster = make_cluster(Layout(settings=("SelectType=select/cons_res",)))
    assert not sbatch_takes(cluster, script("#SBATCH -G 2", "true"))
    assert Checked(cluster, script("#SBATCH -G 2", "true")).brief() == [(GPU_REQUEST, 2, "#SBATCH --gres=gpu:2")]

    cluster.slurm("scontrol", "update", "nodename=n2", "state=drain", "reason=Gres=gpu:9 State=IDLE")
    assert Checked(cluster, script(GPU, "#SBATCH -N2", "true")).brief() == [(f"{IMPOSSIBLE}?", None, None)]
    assert Checked(cluster, script(GPU, "true")).findings == []


def test_a_plugin_that_may_choose_the_partition_leaves_only_what_is_certain(make_cluster):
    partitions = ("short Nodes=n1 Default=YES MaxTime=30", "long Nodes=n2")
    cluster = make_cluster(Layout(partitions=partitions, settings=("JobSubmitPlugins=all_partitions",)))
    assert Checked(cluster, script(GPU, "#SBATCH -t 60", "true")).findings == []
    assert Checked(cluster, script(GPU, "#SBATCH -p short -t 60", "true")).brief()[0][0] == f"{IMPOSSIBLE}?"
    assert Checked(cluster, script(GPU, "#SBATCH -c 17", "true")).brief()[0][0] == IMPOSSIBLE


def test_what_only_sbatch_knows_comes_from_its_trial(cluster):
    found = Checked(cluster, script(GPU, "#SBATCH --reservation=course", "true")).cause("slurm-request-refused")
    assert "Requested reservation is invalid" in found.evidence and cluster.queue() == []


def test_a_check_asks_a_few_questions_whatever_the_script(cluster):
    def questions(text):
        cluster.slurm("sdiag", "--reset")
        Checked(cluster, text)
        lines = cluster.slurm("sdiag").split("by message type")[1].split("by user")[0].splitlines()
        counts = {line.split()[0]: int(line.split("count:")[1].split()[0]) for line in lines if "count:" in line}
        return {name: count for name, count in counts.items() if count and "STATS" not in name and "REQUEST" in name}

    asked = questions(script(GPU, "#SBATCH -p gpu,short -C nvd -N 1-2 -t 20", *["srun true"] * 50))
    assert sum(asked.values()) <= 7 and asked["REQUEST_NODE_INFO"] == 1, asked
    assert not any("SUBMIT" in name for name in asked)


def test_the_users_variables_do_not_change_an_answer(cluster):
    noisy = {
        "SLURM_TIME_FORMAT": "relative",
        "SCONTROL_FEDERATION": "1",
        "SLURM_BITSTR_LEN": "1",
        "SINFO_PARTITION": "x",
    }
    env = cluster.wrap("scontrol", 'env >> seen; exec /usr/bin/scontrol "$@"')
    text = script(GPU, "#SBATCH -t 2-0", "true")
    report = Checked(cluster, text, env={**noisy, **env})
    assert report.brief() == [(IMPOSSIBLE, 3, "#SBATCH -t 1-00:00:00")]
    seen = cluster.path("seen").read_text()
    assert "SLURM_CONF=" in seen and not any(name in seen for name in noisy)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("-J a b", "slurm-script-syntax"),
        ("--partiton=gpu", "slurm-script-syntax"),
        ("-t 10m", "slurm-script-syntax"),
        ("--gres=", GPU_REQUEST),
        ("-p none", IMPOSSIBLE),
        ("-C none", IMPOSSIBLE),
        ("-a 0-5000", IMPOSSIBLE),
        ("--mem=1T", IMPOSSIBLE),
        ("--reservation=none", "slurm-request-refused"),
    ],
)
def test_explain_knows_sbatchs_own_words(cluster, options, kind):
    said = cluster.run("sbatch", stdin=script(f"#SBATCH {options}", "true")).err
    assert cluster.berth("explain", "--json", "-", stdin=said).expect().json["causes"][0]["id"] == kind


def test_several_types_are_each_judged(shared_cluster):
    cluster = shared_cluster(MIXED)
    cases = {
        "gpu:x:1,gpu:h100:1": [(IMPOSSIBLE, 3, "#SBATCH --gres=gpu:h100:1")],
        "gpu:h100:1,gpu:tesla_t4:1": [(IMPOSSIBLE, 3, None)],
        "gpu:h100:1,gpu:h100:9": [(IMPOSSIBLE, 3, None)],
        "gpu:h100:9,gpu:h100:1": [],
        "gpu:h100:1,gpu:tesla_t4:0": [],
        "gpu:h100:1": [],
    }
    for value, expected in cases.items():
        text = script("#SBATCH -p gpu", f"#SBATCH --gres={value}", "true")
        assert (Checked(cluster, text).brief(), sbatch_takes(cluster, text)) == (expected, not expected), value
