"""status on a login node."""

import json

from support.cards import A100
from support.jobs import wait_until
from support.rig import TOOLS, WORK
from support.slurm import ALICE, BOB
from support.slurm_layout import CONSTRAINT_ONLY, UNTYPED, Layout, Node


def gpus_of(cluster, keys=("type", "free", "total")):
    partitions = cluster.berth("status", "--cluster", "--json").expect().json["cluster"]["partitions"]
    return {each["name"]: [tuple(stock[key] for key in keys) for stock in each["gpus"]] for each in partitions}


def text_of(cluster, user=None):
    """Unasked, berth gives the controller only a second, which a loaded machine may miss."""
    text = wait_until(lambda: cluster.berth("status", user=user).expect().out.partition("PARTITION")[2], "it is shown")
    return " ".join(text.split())


def test_free_gpus_and_the_users_own_jobs(cluster):
    running = cluster.sbatch("sleep 600", "--gres=gpu:1", "-wn1", "-J", "mine\033[2J", user=ALICE)
    cluster.wait(running, "RUNNING")
    cluster.wait(cluster.sbatch("sleep 600", "--gpus=2", "-wn2", "-J", "theirs", user=BOB), "RUNNING")
    held = cluster.sbatch("true", "--gpus=3", "--hold", "--array=1-500", user=ALICE)
    assert gpus_of(cluster) == {"gpu": [("h100", 1, 4)], "short": [("h100", 1, 2)]}

    jobs = cluster.berth("status", "--cluster", "--json", user=ALICE, env={"SQUEUE_STATES": "CD"}).json["cluster"][
        "jobs"
    ]
    assert [(job["job"], job["state"], job["gpus"], job["nodes"], job["reason"]) for job in jobs] == [
        (running, "RUNNING", 1, "n1", None),
        (f"{held}_[1-500]", "PENDING", 3, None, "JobHeldUser"),
    ]
    text = text_of(cluster, ALICE)
    assert "gpu (default) 1-00:00:00 h100 1 of 4" in text and "running on n1" in text and "waits: it is held" in text
    assert "theirs" not in text and "\033" not in text


def test_types_are_apart_and_cards_that_no_job_can_have_are_not_free(make_cluster):
    nodes = (Node(), Node(cards=(A100,), gres="gpu:a100", cpus=2), Node(cards=(), features=""))
    partitions = ("all Nodes=ALL Default=YES", "cpu Nodes=n3", "shut Nodes=n1 State=DOWN", "x Nodes=n1 Hidden=YES")
    cluster = make_cluster(Layout(nodes, partitions))
    assert gpus_of(cluster) == {"all": [("h100", 2, 2), ("a100", 1, 1)], "cpu": [], "shut": [("h100", 0, 2)]}
    cluster.slurm("scontrol", "update", "node=n1", "state=drain", "reason=repair")
    cluster.wait(cluster.sbatch("sleep 600", "-wn2", "-c2"), "RUNNING")
    assert gpus_of(cluster, ("free", "down"))["all"] == [(0, 2), (0, 0)]
    assert "0 of 2 (2 down)" in text_of(cluster)


def test_clusters_that_name_no_type_or_count_no_gpu(shared_cluster):
    assert gpus_of(shared_cluster(UNTYPED))["gpu"] == [(None, 4, 4)]
    cluster = shared_cluster(CONSTRAINT_ONLY)
    assert gpus_of(cluster, ("type", "free", "nodes", "idle_nodes"))["gpu"] == [("nvd", None, 1, 1)]
    text = text_of(cluster)
    assert "1 of 1 nodes idle" in text and "You have no job" in text


def test_a_silent_controller_does_not_fail_it(cluster):
    with cluster.silent_controller():
        done = cluster.berth("status", "--json").expect()
    assert done.json["ok"] and "no reply in 1 s" in done.json["cluster"]["error"] and "does not answer" in done.err


def test_a_machine_with_gpus_asks_only_when_told(cluster):
    node = cluster.nodes["n1"]
    with cluster.silent_controller():
        done = node.berth("status").expect()
    assert "status --cluster" in done.out and not done.err
    document = node.berth("status", "--cluster", "--json").expect().json
    assert len(document["gpus"]) == 2 and document["cluster"]["name"] == "sandbox"


def test_watching_does_not_ask_for_each_picture(cluster):
    cluster.write("squeue", '#!/bin/sh\necho >>asked\nexec /usr/bin/squeue "$@"\n', 0o755)
    env = {"PATH": f"{WORK}:{cluster.login.env['PATH']}"}
    watcher = cluster.login.start("berth", "status", "--cluster", "--json", "--interval=10ms", env=env)
    assert all("cluster" in json.loads(watcher.expect("\n")) for _ in range(5))
    assert cluster.path("asked").read_text() == "\n"


def test_sbatch_alone_is_no_cluster(make_rig):
    rig = make_rig()
    for name in ("sbatch", "scontrol", "squeue", "sinfo"):
        rig.files.write(f"{TOOLS}/{name}", "#!/bin/sh\ntouch asked\n", 0o755)
    done = rig.berth("status").expect()
    assert (done.out, done.err) == ("This machine has no NVIDIA GPU.\n", "")
    assert rig.berth("status", "--json").json["cluster"] is None and not rig.files.path(f"{WORK}/asked").exists()


def test_asking_for_a_cluster_that_is_not_there_fails(make_rig):
    document = make_rig().berth("status", "--cluster", "--json", env={"PATH": TOOLS}).expect(1).json
    assert not document["ok"] and "no SLURM here" in document["error"]


def test_the_setting_limits_the_wait(cluster):
    with cluster.silent_controller():
        asked = cluster.berth("status", "--cluster", env={"BERTH_SLURM_TIMEOUT": "200ms"}).expect(1)
        unasked = cluster.berth("status", env={"BERTH_SLURM_TIMEOUT": "200ms"}).expect()
    assert "no reply in 0.2 s" in asked.err and "no reply in 0.2 s" in unasked.err and "longer" not in unasked.err
