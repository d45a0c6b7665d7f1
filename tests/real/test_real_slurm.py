"""PyTorch adds up a number from each of two nodes' processes, under SLURM's real daemons. gloo needs no card."""

import pytest

from support.slurm import Cluster, why_unavailable
from support.submitting import submit

ALL_REDUCE = """
import os, socket, torch, torch.distributed as group

group.init_process_group("gloo")
total = torch.tensor([group.get_rank() + 1.0])
group.all_reduce(total)
place = f"{socket.gethostname()} {os.environ['LOCAL_RANK']} {os.environ['CUDA_VISIBLE_DEVICES']}"
os.write(1, f"rank {group.get_rank()} on {place} has {total.item():g}\\n".encode())
group.destroy_process_group()
"""


@pytest.fixture(scope="module")
def cluster(build, tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    started = Cluster(tmp_path_factory.mktemp("cluster"), build)
    started.write("all_reduce.py", ALL_REDUCE)
    yield started
    started.stop()


@pytest.mark.parametrize("launcher", ["python", "torchrun", "torchrun --rdzv-backend c10d", "accelerate launch"])
def test_an_all_reduce_over_two_nodes(cluster, fetch, launcher):
    options = "--nodes", "2", "--gpus", "2", "--cpus", "2", "--mem", "8G", "--env", str(fetch("accelerate"))
    job = submit(cluster, *options, "--", *launcher.split(), "all_reduce.py")
    log = cluster.log(job)
    lines = sorted(line for line in log.splitlines() if line.startswith("rank "))
    assert lines == [f"rank {rank} on n{1 + rank // 2} {rank % 2} 0,1 has 10" for rank in range(4)], log
    assert cluster.job(job)["JobState"] == "COMPLETED", log
