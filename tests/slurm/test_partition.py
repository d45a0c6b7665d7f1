"""machine --partition, and the commands that then answer for the partition."""

import json
import os
import signal

import pytest

from support.cards import A100, H100, T4
from support.jobs import wait_until
from support.outcome import Report
from support.rig import HOME, TOOLS
from support.slurm import ALICE
from support.slurm_layout import CONSTRAINT_ONLY, UNTYPED, Layout, Node
from support.slurm_waiting import told

STORE = f"{HOME}/.local/share/berth/partitions"
MIXED = Layout(
    nodes=(
        Node(cards=(T4,), gres="gpu:t4", driver="470.57.02", prepare=lambda node: node.files.remove(f"{TOOLS}/berth")),
        Node(cards=(A100,), gres="gpu:a100"),
    ),
    partitions=("all Nodes=ALL Default=YES", "old.cards Nodes=n1 MaxTime=1"),
    name="other",
)


def fetch(cluster, partition, *options, **keywords):
    return cluster.berth("machine", "--partition", partition, *options, **keywords)


def test_a_profile_is_fetched_once_and_again_on_request(cluster):
    first = fetch(cluster, "gpu", user=ALICE, env={"SBATCH_ARRAY_INX": "1-9", "SBATCH_OUTPUT": "/no/x"}).expect()
    about = first.json["partition"]
    assert [gpu["name"] for gpu in first.json["gpus"]] == [H100.name] * 2
    assert (about["format"], about["cluster"], about["name"], about["node"]) == (1, "sandbox", "gpu", "n1")
    assert "differ" not in first.err and not list(cluster.path(".").iterdir())

    stored = cluster.path(about["path"])
    stored.write_text(stored.read_text().replace(str(about["fetched"]), str(about["fetched"] - 40 * 86400)))
    old = fetch(cluster, "gpu", user=ALICE).expect()
    assert old.json["partition"]["age"] >= 40 * 86400 and "40d" in old.err and "--refresh" in old.err
    assert "queued" not in old.err
    assert fetch(cluster, "gpu", "--refresh", user=ALICE).expect().json["partition"]["age"] < 86400


@pytest.mark.parametrize("layout", [UNTYPED, CONSTRAINT_ONLY], ids=["untyped", "constraint"])
def test_the_job_asks_for_a_gpu_as_the_cluster_wants(shared_cluster, layout):
    cluster = shared_cluster(layout)
    script = fetch(cluster, "gpu", "--dry-run", "--account", "a b").expect().out
    assert ("--gres=gpu:1" if layout is UNTYPED else "--constraint=nvd") in script and "a b" in script
    assert not cluster.queue() and not list(cluster.path(HOME).iterdir())
    assert fetch(cluster, "gpu").expect().json["driver"]["version"] == "580.178.04"


def test_the_controller_gets_the_time_that_the_setting_gives_it(cluster):
    with cluster.silent_controller():
        assert "in 0.2 s" in fetch(cluster, "gpu", "--refresh", env={"BERTH_SLURM_TIMEOUT": "200ms"}).expect(1).err


def test_other_commands_answer_for_a_node_that_has_no_berth_of_its_own(shared_cluster):
    cluster = shared_cluster(MIXED)
    fetch(cluster, "old.cards").expect()
    with cluster.silent_controller():
        report = cluster.login.doctor("--partition", "old.cards", "gpu-job")
        plan = cluster.berth("driver", "plan", "--partition", "old.cards")
        choice = cluster.berth("env", "create", "work", "torch", "--partition", "old.cards", "--dry-run", "--json")
    assert report.json["machine"]["driver"]["version"] == "470.57.02" and "no-gpu" not in report
    assert "Tesla T4" in plan.out and "by its node n1, as that was" in plan.err
    assert choice.json["machine"]["gpus"][0]["sm"] == 75


def test_submit_checks_a_program_against_the_remembered_node(shared_cluster):
    cluster = shared_cluster(MIXED)
    cluster.write("job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\ngpu-job\n")
    stored = cluster.path(fetch(cluster, "old.cards").expect().json["partition"]["path"])
    check = ("submit", "--check", "--json", "--partition", "old.cards", "job.sh")
    Report(cluster.berth(*check)).assert_no_error()
    stored.write_text(json.dumps({**json.loads(stored.read_text()), "glibc": "2.1"}))
    assert "GLIBC" in str(Report(cluster.berth(*check)).errors)


def test_nodes_that_differ_get_a_note_and_can_be_chosen(shared_cluster):
    cluster = shared_cluster(MIXED)
    done = fetch(cluster, "all", "--gpu-type", "A100").expect()
    assert done.json["gpus"][0]["name"] == A100.name
    for said in (done.err, cluster.berth("doctor", "--partition", "all", "gpu-job").err):
        assert "its nodes differ: n1 (gpu:t4, nvd); n2 (gpu:a100, nvd)" in said
    assert "add --refresh" in fetch(cluster, "all", "--gpu-type", "t4").expect(2).err
    assert fetch(cluster, "all", "--gpu-type", "t4", "--refresh").expect().json["gpus"][0]["name"] == T4.name
    assert "no GPU of the type V100" in fetch(cluster, "all", "--gpu-type", "V100", "--refresh").expect(2).err


def test_each_cluster_and_partition_has_its_own(cluster):
    fetch(cluster, "gpu").expect()
    configuration = cluster.path("/pretend/slurm/slurm.conf").read_text()
    cluster.write("other.conf", configuration.replace("ClusterName=sandbox", "ClusterName=other"))
    for name, env in (("short", {}), ("gpu", {"SLURM_CONF": "other.conf"})):
        done = cluster.berth("doctor", "--partition", name, env=env).expect(2)
        assert f"`berth machine --partition {name}` fetches one" in done.err
    assert not cluster.queue()


def test_a_fetch_outlasts_ctrl_c_and_is_not_queued_twice(cluster):
    blocker = cluster.sbatch("sleep 600", "--gpus=4")
    cluster.wait(blocker, "RUNNING")
    for news in ("queued job", "is already queued"):
        waiter = cluster.login.start("berth", "machine", "--partition", "gpu")
        told(waiter, "waits: ")
        os.killpg(waiter.pid, signal.SIGINT)
        done = waiter.wait().expect(-signal.SIGINT)
        assert news in done.err and "scancel" in done.err and len(cluster.queue()) == 2
    cluster.slurm("scancel", blocker)
    wait_until(cluster.path(f"{STORE}/sandbox/gpu.json").exists, "the job has left the profile")
    assert len(cluster.login.doctor("--partition", "gpu", "gpu-job").json["machine"]["gpus"]) == 2


def test_any_home_will_do_that_the_nodes_share(cluster):
    odd = f"{HOME}/it's 100%j $(here)"
    assert fetch(cluster, "gpu", env={"XDG_DATA_HOME": odd}).expect().json["partition"]["path"].startswith(odd)
    done = fetch(cluster, "gpu", "--json", env={"XDG_DATA_HOME": "/pretend/tmp/own"}).expect(1)
    assert "a folder that the nodes share" in done.json["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "gpu.json"), ("{}", "not a partition's profile"), (json.dumps({"partition": {"format": 2}}), "format 2")],
)
def test_a_damaged_or_newer_file_is_named(cluster, content, cause):
    cluster.write(f"{STORE}/sandbox/gpu.json", content)
    for command in ("machine", "doctor"):
        done = cluster.berth(command, "--partition", "gpu").expect(1)
        assert cause in done.err and "--refresh" in done.err


def test_mistakes(cluster):
    assert "no partition '../x'; it has: gpu, short" in fetch(cluster, "../x").expect(2).err
    assert "needs --partition" in cluster.berth("machine", "--refresh").expect(2).err
    assert "not both" in cluster.berth("doctor", "--partition=gpu", "--machine=x").expect(2).err
    assert "no SLURM here" in fetch(cluster, "gpu", env={"PATH": TOOLS, "SLURM_CONF": None}).expect(1).err


def test_a_login_node_is_told_of_partitions(cluster):
    assert "--partition" in cluster.berth("doctor").expect().out
    assert "--partition NAME" in cluster.berth("env", "create", "work", "torch").expect(2).err
