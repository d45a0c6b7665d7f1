"""The test cluster is what the other tests take it for."""

from support.slurm import ALICE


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
