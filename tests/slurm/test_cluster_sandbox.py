"""The test cluster is what the other tests take it for."""

from pathlib import Path

from support.jobs import is_alive, wait_until
from support.rig import TOOLS
from support.slurm import ALICE
from support.slurm_layout import TYPED


def test_jobs_see_their_nodes_cards_and_the_login_node_has_none(cluster):
    job = cluster.sbatch("srun sh -c 'echo $(id -un) $(hostname) $(nvidia-smi -L | wc -l)'", "-N2", user=ALICE)
    assert sorted(cluster.log(job).splitlines()) == ["alice n1 2", "alice n2 2"]
    assert cluster.berth("machine").json["gpus"] == []


def test_the_controllers_clock_can_be_put_past_a_time_limit(make_cluster):
    cluster = make_cluster()
    job = cluster.sbatch("sleep 600", "--time=1")
    cluster.wait(job, "RUNNING")
    cluster.advance_clock(90)
    assert cluster.wait(job)["JobState"] == "TIMEOUT"


def test_nothing_outlives_a_cluster(start_cluster):
    cluster = start_cluster(TYPED)
    try:
        cluster.sbatch("setsid sh -c 'echo $$ >draft; mv draft pid; exec sleep 600'")
        wait_until(cluster.path("pid").exists, "the job runs")
        pid = int(cluster.path("pid").read_text())
    finally:
        cluster.stop()
    wait_until(lambda: not is_alive(pid), "the job's process is gone")


def test_installing_the_daemons_starts_none(rig, as_root):
    for path in ("/usr/sbin/slurmctld", "/usr/sbin/policy-rc.d"):
        rig.files.remove(path)
    installer = '[ "$1" != install ] || { /usr/sbin/policy-rc.d slurmctld start; echo "policy $?"; }'
    rig.files.write(f"{TOOLS}/apt-get", f"#!/bin/sh\n{installer}\n", 0o755)
    rig.files.write("/usr/sbin/update-rc.d", '#!/bin/sh\necho "$@" >>changed\n', 0o755)
    done = rig.run(Path(__file__).parents[2] / "scripts/setup", "test").expect()
    assert "policy 101" in done.err and "slurmctld disable" in rig.run("cat", "changed").out
    rig.run("test", "-e", "/usr/sbin/policy-rc.d").expect(1)
