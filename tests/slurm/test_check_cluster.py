"""No SLURM, a silent controller, and what other releases and accounting answer."""

import pytest

from support.checking import GPU, Checked, script
from support.rig import WORK

IMPOSSIBLE, REFUSED = "slurm-request-impossible", "slurm-request-refused"
GOOD = script(GPU, "true")
QUICK = {"BERTH_SLURM_TIMEOUT": "0.3s"}


def failure(host, *words, env=None):
    host.files.write("/pretend/job.sh", GOOD)
    document = host.berth("submit", "--json", *words, "/pretend/job.sh", env=env).expect(1).json
    assert not document["ok"]
    return document.get("error") or document["findings"][0]["summary"]


@pytest.mark.parametrize("words", [(), ("--check",)])
def test_no_slurm_and_no_configuration(cluster, words):
    tools = cluster.login.env["PATH"].split(":")[0]
    assert "there is no SLURM here" in failure(cluster.login, *words, env={"PATH": tools})
    assert "SLURM_CONF names /absent" in failure(cluster.login, *words, env={"SLURM_CONF": "/absent"})
    cluster.write("broken.conf", "Nonsense=1\n")
    said = failure(cluster.login, *words, env={"SLURM_CONF": f"{WORK}/broken.conf"})
    assert "cannot read its configuration" in said and "Nonsense" in said


def test_a_controller_that_does_not_answer(make_cluster):
    cluster = make_cluster()
    with cluster.silent_controller():
        assert "controller does not answer" in failure(cluster.login, env=QUICK)
    assert cluster.queue() == []
    cluster.stop_controller()
    assert "controller does not answer" in failure(cluster.login, "--check", env=QUICK)


def answering(cluster, **answers):
    """Commands that print the answer whose name is among their arguments. sbatch's trial passes."""
    for name, text in answers.items():
        cluster.write(f"answers/{name}", text)
    answer = f'for word; do [ ! -f "{WORK}/answers/$word" ] || exec cat "{WORK}/answers/$word"; done'
    cluster.wrap("sacctmgr", f"{answer}; exit 1")
    cluster.wrap("sbatch", answer)
    return cluster.wrap("scontrol", answer)


PARTITION = "PartitionName=main Default=YES QoS=N/A MaxTime=2-00:00:00 Nodes=r[1-2]g[08-09] State=UP\n"
RELEASES = {
    "17.02.11": "CPUAlloc=0 CPUErr=0 CPUTot=16 Features=ib Gres=gpu:k80:4 GresUsed=gpu:k80:0(IDX:N/A),mic:0 OS=Linux "
    "RealMemory=64000 State=IDLE*",
    "20.11.9": "CPUTot=16 AvailableFeatures=ib Gres=gpu:k80:2(S:0,2),gpu:k80:2(S:1),lustre:no_consume:1 "
    "OS=Linux 5.4 #1 SMP RealMemory=66000 MemSpecLimit=2000 State=MIXED CfgTRES=cpu=16 AllocTRES=gres/gpu=1",
    "25.05.3": "CPUAlloc=0 CPUEfctv=16 CPUTot=20 AvailableFeatures=ib Gres=gpu:k80:4(S:0-1),shard:k80:16(S:0-1) "
    "GresUsed=gpu:(null):0(IDX:N/A) RealMemory=64000 State=IDLE+CLOUD+POWERED_DOWN Comment=CPUTot=99",
}


def listing(release, enforce="none"):
    nodes = "".join(f"NodeName=r{rack}g0{slot} {RELEASES[release]}\n" for rack in (1, 2) for slot in (8, 9))
    settings = {
        "AccountingStorageEnforce": enforce,
        "ClusterName": "site",
        "GresTypes": "gpu",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CORE_MEMORY",
        "SLURM_VERSION": release,
    }
    config = "Configuration data as of now\n" + "".join(f"{key:<24}= {value}\n" for key, value in settings.items())
    return {"config": config, "partition": PARTITION, "node": nodes}


@pytest.mark.parametrize("release", RELEASES)
def test_the_listings_of_other_releases(cluster, release):
    env = answering(cluster, **listing(release))
    lines = ["#SBATCH -C ib", "#SBATCH -N 5", "#SBATCH --gres=gpu:k80:5", "#SBATCH -c 17", "#SBATCH --mem=1T"]
    report = Checked(cluster, script(*lines, "#SBATCH -o logs/%j/out", "true"), env=env)
    mended = ["#SBATCH -N 4", "#SBATCH --gres=gpu:k80:4", "#SBATCH -c 16", "#SBATCH --mem=64000M"]
    assert [line for kind, _, line in report.brief() if kind == IMPOSSIBLE] == mended
    assert ("slurm-log-path" in report) == (release < "23.02")
    assert (f"{IMPOSSIBLE}?" in [kind for kind, _, _ in report.brief()]) == (release == "17.02.11")
    assert (
        "slurm-script-syntax" in Checked(cluster, script(GPU, "#SBATCH --extra-n=1 --segment=2", "true"), env=env)
    ) == (release < "24")


def test_the_limits_of_accounts_and_qos(cluster):
    """The answers are in the form that tests/real/test_real_slurm_check.py gets from a real database."""
    accounting = {
        "qos": "12:00:00|gres/gpu=2|||normal|||\n7-00:00:00|mem=62.50G|||long|PartitionTimeLimit|node=2|gres/gpu=1\n",
        "associations": "|||cpu=8|lab||normal|long,normal\n||||course|||normal\n",
        "user": "lab\n",
    }
    env = answering(cluster, **listing("25.05.3", "associations,limits,qos"), **accounting)
    for options, (kind, mended, words) in {
        "-G1 -t 1-0": (IMPOSSIBLE, "-G1 -t 12:00:00", "the QOS normal allows 12:00:00 (MaxWall)"),
        "-G3": (IMPOSSIBLE, "-G2", "the QOS normal allows 2 GPUs a job (MaxTRES)"),
        "-G1 -c9": (IMPOSSIBLE, "-G1 -c8", "the account lab allows 8 CPUs in all (GrpTRES)"),
        "-q long --gres=gpu -N3": (IMPOSSIBLE, "-q long --gres=gpu -N2", "2 nodes a user (MaxTRESPerUser)"),
        "-q long": ("slurm-gpu-request", "--gres=gpu:1", "(MinTRES)"),
        "-G1 -A labs": (REFUSED, "-G1 -A lab", "lab, course"),
        "-G1 -A course -q long": (REFUSED, "-G1 -A course -q normal", "no QOS long"),
    }.items():
        report = Checked(cluster, script(f"#SBATCH {options}", "true"), env=env)
        assert words in report.cause(kind).facts and [line for _, _, line in report.brief()] == [f"#SBATCH {mended}"]
    assert Checked(cluster, script(GPU, "#SBATCH -q long -t 5-0", "true"), env=env).findings == []


def test_accounting_that_does_not_answer_is_no_error(cluster):
    report = Checked(cluster, GOOD, env=answering(cluster, **listing("25.05.3", "associations,limits")))
    assert report.findings == [] and "sacctmgr does not answer" in report.json["unchecked"][0]
