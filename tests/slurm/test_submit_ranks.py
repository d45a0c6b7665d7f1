"""Jobs of several tasks and nodes. tests/real has PyTorch's own launchers; these record what they are given."""

import pytest

from support.slurm_layout import address_of
from support.submitting import directives, log_of, script_of, submit

SHOW = "echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $NODE_RANK $(hostname) $CUDA_VISIBLE_DEVICES"
LAUNCHER = '#!/bin/sh\necho "$(hostname) $CUDA_VISIBLE_DEVICES $SLURM_CPUS_PER_TASK $*"\n'


def lines_of(cluster, *arguments):
    return sorted(log_of(cluster, *arguments).splitlines())


def port_of(job):
    return 10000 + job % 19000


def test_any_command_gets_a_task_for_each_gpu_and_sees_its_nodes_cards(cluster):
    lines = lines_of(cluster, "--nodes", "2", "--gpus", "2", "--", "sh", "-c", f"{SHOW} $MASTER_ADDR $MASTER_PORT")
    meeting = f"{address_of(1)} {lines[0].split()[-1]}"
    places = ["0 4 0 2 0 n1", "1 4 1 2 0 n1", "2 4 0 2 1 n2", "3 4 1 2 1 n2"]
    assert lines == [f"{place} 0,1 {meeting}" for place in places]


def test_nodes_with_unequal_tasks(cluster):
    lines = lines_of(cluster, "--nodes", "2", "--tasks", "3", "--export=NONE", "--", "/bin/sh", "-c", SHOW)
    assert lines == ["0 3 0 2 0 n1 0", "1 3 1 2 0 n1 0", "2 3 0 1 1 n2 0"]


def test_without_nodes_the_command_runs_once(cluster):
    assert lines_of(cluster, "--gpus", "2", "--", "sh", "-c", SHOW) == ["n1 0,1"]


def test_each_task_has_its_cpus(cluster):
    count = "scontrol show step $SLURM_JOB_ID.0 | grep -o 'CPUs=[0-9]*'"
    assert lines_of(cluster, "--nodes", "2", "--cpus", "3", "--", "sh", "-c", count) == ["CPUs=6"] * 2


def test_one_tasks_failure_ends_the_others(cluster):
    job = submit(cluster, "--nodes", "2", "--", "sh", "-c", '[ "$RANK" = 1 ] && exit 3; exec sleep 600')
    assert cluster.wait(job)["JobState"] == "FAILED"


@pytest.mark.parametrize(
    ("command", "given"),
    [
        ("torchrun", "--nnodes=2 --nproc_per_node=2 --node_rank={rank} --master_addr={host} --master_port={port}"),
        (
            "accelerate launch",
            "launch --multi_gpu --num_machines=2 --num_processes=4 --machine_rank={rank} --main_process_ip={host} "
            "--main_process_port={port}",
        ),
    ],
)
def test_a_launcher_gets_one_task_a_node_and_its_rendezvous(cluster, command, given):
    cluster.write(command.split()[0], LAUNCHER, 0o755)
    job = submit(cluster, *f"--nodes 2 --gpus 2 --cpus 4 -- ./{command} train.py --nnodes 9".split())
    assert sorted(cluster.log(job).splitlines()) == [
        f"n{rank + 1} 0,1 4 {given.format(rank=rank, host=address_of(1), port=port_of(job))} train.py --nnodes 9"
        for rank in (0, 1)
    ]


def test_jobs_on_one_node_get_ports_of_their_own_that_nothing_uses(cluster):
    cluster.write("torchrun", LAUNCHER, 0o755)
    jobs = [submit(cluster, "--hold", "--nodelist", "n1", "--", "./torchrun", "train.py") for _ in range(2)]
    listen = f"import socket; s = socket.create_server(('', {port_of(jobs[0])})); print('up', flush=True); input()"
    server = cluster.nodes["n1"].start("python3", "-c", listen)
    server.expect("up")
    cluster.slurm("scontrol", "release", ",".join(map(str, jobs)))
    ports = [int(cluster.log(job).split("--master_port=")[1].split()[0]) for job in jobs]
    server.finish()
    assert ports[0] not in map(port_of, jobs) and ports[1] == port_of(jobs[1])


@pytest.mark.parametrize(
    ("words", "wanted", "has", "lacks"),
    [
        ("-- torchrun --nproc-per-node 2 t.py", "1 gpu:2", "--master_port", "srun"),
        ("-- torchrun --standalone t.py", "1 gpu:1", "--nproc_per_node=1", "--master_port"),
        ("-- python -u -m torch.distributed.run --nnodes=2 t.py", "2 gpu:1", "--node_rank", '--nnodes="'),
        ("-N2 -- uv run torchrun --rdzv-backend c10d -m t", "2 gpu:1", "--rdzv_endpoint", "--node_rank"),
        ("-N2 -- accelerate launch --num_processes 4 --use_fsdp t.py", "2 gpu:2", "--machine_rank", "--multi_gpu"),
        ("-N2 -- python t.py torchrun", "2 gpu:1", "export RANK", "--node_rank"),
        ("-N2 --gpus 2 -- mpirun ./a.out", "2 gpu:2", "--ntasks-per-node=2", "srun"),
    ],
)
def test_a_launchers_own_flags_hold(cluster, words, wanted, has, lacks):
    script = script_of(cluster, *words.split())
    assert f"{directives(script)['nodes']} {directives(script)['gres']}" == wanted
    assert has in script and lacks not in script


@pytest.mark.parametrize(
    ("words", "culprit"),
    [
        ("-- torchrun --standalone t.py", "--standalone"),
        ("-- torchrun --nnodes 3 t.py", "--nnodes 3"),
        ("-- torchrun --node-rank=0 t.py", "--node_rank"),
        ("-- accelerate launch --main_process_ip localhost t.py", "--main_process_ip"),
        ("--tasks 4 -- torchrun t.py", "--tasks"),
    ],
)
def test_a_rendezvous_that_would_hang_is_refused(cluster, words, culprit):
    assert culprit in cluster.berth("submit", "--nodes", "2", *words.split()).expect(2).err


def test_more_processes_than_gpus_is_a_warning(cluster):
    words = "submit --dry-run --force --gpus 1 -- torchrun --nproc-per-node 2 t.py"
    assert "2 processes on each node, for 1 GPU" in cluster.berth(*words.split()).expect().err
