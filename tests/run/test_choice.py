"""berth run: which cards a job gets, and how they are named to it."""

import pytest

from support.cards import A100, EXCLUSIVE_PROCESS, GIB, H100, PROHIBITED, T4, bus, slice_uuid, uuid
from support.rig import TOOLS

SHOW = ("sh", "-c", 'echo "mask ${CUDA_VISIBLE_DEVICES-unset}"; echo "order ${CUDA_DEVICE_ORDER-unset}"; gpu-job')


def given(rig, *options, env=None):
    return rig.berth("run", *options, "--", *SHOW, env=env).expect()


@pytest.fixture
def rig4(make_rig):
    return make_rig(*[H100] * 4)


def test_one_card_by_default_and_a_line_says_so(rig4):
    done = given(rig4)
    assert done.buses == [bus(3)] and done.values("mask") == ["3"]
    assert "--gpus" in done.err and len(done.err.splitlines()) == 1


@pytest.mark.parametrize(("asked", "count"), [("1", 1), ("3", 3), ("all", 4)])
def test_as_many_as_asked_for(rig4, asked, count):
    assert len(set(given(rig4, "--gpus", asked).buses)) == count


def test_the_largest_card_is_named_by_its_place_on_the_bus(make_rig):
    done = given(make_rig(T4, H100, A100))
    assert (done.buses, done.values("mask"), done.values("order")) == ([bus(1)], ["1"], ["PCI_BUS_ID"])


def test_odd_node_numbers_do_not_change_the_index(make_rig):
    rig = make_rig(H100, T4)
    rig.load_module(minors=[5, 0])
    assert given(rig).buses == [bus(0)]


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["--nproc-per-node", "2"], 2),
        (["--standalone", "--nproc_per_node=3"], 3),
        (["--nproc-per-node=gpu"], 4),
        ([], 1),
    ],
)
def test_as_many_as_the_launcher_names(rig4, words, count):
    rig4.files.write(f"{TOOLS}/torchrun", "#!/bin/sh\nexec gpu-job\n", 0o755)
    assert len(rig4.berth("run", "--", "torchrun", *words, "train.py").expect().buses) == count


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("python3 -W ignore -m torch.distributed.run --nproc-per-node 2 train.py", 2),
        ("python3 -umtorch.distributed.run --nproc-per-node 3 train.py", 3),
        ("python3 train.py -m torch.distributed.run --nproc-per-node 3", 1),
        ("vllm serve model -tp 2 --pipeline-parallel-size=2", 4),
        ("vllm serve model --data-parallel-size 3", 3),
        ("vllm serve model -tp 4 -pp 2", 4),
        ("vllm serve model -dp 3 --data-parallel-rank 0", 1),
        ("vllm serve model -dp 4 --data-parallel-size-local 2", 2),
        ("vllm serve model -tp 2 -pp 2 --nnodes 2", 2),
        ("vllm serve model", 1),
        ("accelerate launch --num_processes 3 train.py", 3),
        ("deepspeed --num_gpus 3 train.py", 3),
        ("mpirun -np 2 ./a.out", 2),
    ],
)
def test_a_launcher_however_it_is_started(rig4, command, count):
    rig4.files.write(f"{TOOLS}/{command.split()[0]}", "#!/bin/sh\nexec gpu-job\n", 0o755)
    assert len(rig4.berth("run", "--", *command.split()).expect().buses) == count


@pytest.mark.parametrize("use", ["a process", "memory alone", "a process of the host"])
def test_a_card_in_use_outside_berth_is_not_free(rig2, use):
    if use == "a process":
        rig2.start("gpu-job", "--context", "--hold", env={"CUDA_VISIBLE_DEVICES": "1"}).expect("result 0")
        assert given(rig2).buses == [bus(0)]
        rig2.berth("run", "--gpus", "2", "--", "true").expect()  # a small context that is idle is no use of it
        rig2.set(1, load=90)
    elif use == "memory alone":
        rig2.set(1, used=30 * GIB)
    else:
        rig2.occupy(1, 4194000, 30 * GIB)
    assert given(rig2).buses == [bus(0)]
    rig2.berth("run", "--no-wait", "--gpus", "2", "--", "true").expect(124)


def test_with_none_free_it_joins_the_emptiest(make_rig):
    rig = make_rig(H100, H100, H100)
    for card, used in enumerate((60, 20, 40)):
        rig.set(card, used=used * GIB)
    done = given(rig)
    assert done.buses == [bus(1)] and "59." in done.err


def test_it_does_not_join_a_card_that_would_refuse_it(rig2):
    rig2.set(0, used=70 * GIB)
    rig2.set(1, compute_mode=EXCLUSIVE_PROCESS)
    rig2.occupy(1, 4194000, GIB // 16)
    assert given(rig2).buses == [bus(0)]


def test_a_prohibited_card_is_passed_over(rig2):
    rig2.set(1, compute_mode=PROHIBITED)
    assert given(rig2).buses == [bus(0)]


@pytest.mark.parametrize("mask", ["2,0", " 1", "3,", f"{uuid(2)},{uuid(1)}", uuid(3)[:8], "0,9,1"])
def test_an_inherited_mask_is_kept_whole_and_leased(rig4, mask):
    env = {"CUDA_VISIBLE_DEVICES": mask}
    bare = rig4.run("gpu-job", env=env).expect().buses
    done = given(rig4, env=env)
    assert done.buses == bare and done.values("mask") == [mask]
    rig4.hold(env=env)
    assert {bus(gpu["index"]) for gpu in rig4.status() if gpu["leases"]} == set(bare)


def test_an_inherited_index_keeps_its_meaning_among_different_cards(make_rig):
    rig = make_rig(T4, H100)
    env = {"CUDA_VISIBLE_DEVICES": "0"}
    assert rig.run("gpu-job", env=env).buses == given(rig, env=env).buses == [bus(1)]
    assert given(rig, "--gpus", "1", env=env).buses == [bus(1)]
    rig.hold(env=env)
    assert [len(gpu["leases"]) for gpu in rig.status()] == [0, 1]


@pytest.mark.parametrize("mask", ["0,2", f"{uuid(0)},{uuid(2)}"])
def test_cards_are_chosen_within_the_mask(rig4, mask):
    rig4.env["CUDA_VISIBLE_DEVICES"] = mask
    assert sorted(given(rig4, "--gpus", "all").buses) == [bus(0), bus(2)]
    rig4.berth("run", "--gpus", "3", "--", "true").expect(125)
    assert {rig4.hold("--gpus", "1").mask for _ in range(2)} == {"0", "2"}
    rig4.berth("run", "--no-wait", "--gpus", "1", "--", "true").expect(124)


def test_a_slurm_allocation_is_kept_whole(rig4):
    rig4.env |= {"SLURM_JOB_ID": "4711", "SLURM_JOB_GPUS": "1,2", "CUDA_VISIBLE_DEVICES": "1,2"}
    done = given(rig4)
    assert done.buses == [bus(1), bus(2)] and done.err == ""
    assert given(rig4, "--gpus", "1").buses in ([bus(1)], [bus(2)])
    rig4.berth("run", "--gpus", "3", "--", "true").expect(125)


def test_on_a_cluster_that_allocates_no_cards_the_job_keeps_them_all(rig4):
    assert len(given(rig4, env={"SLURM_JOB_ID": "4711"}).buses) == 4


def test_two_slurm_jobs_that_are_both_told_gpu_0_do_not_collide(rig2):
    """A device cgroup leaves each job its own card, which it then counts as the first."""
    for job, hidden in enumerate(("nvidia1", "nvidia0")):
        rig2.files.extra_mounts = ["--ro-bind", "/dev/null", f"/dev/{hidden}"]  # a device on a nodev mount
        env = {"SLURM_JOB_ID": f"471{job}", "SLURM_JOB_GPUS": str(job), "CUDA_VISIBLE_DEVICES": "0"}
        assert given(rig2, "--gpus", "1", env=env).buses == [bus(job)]
        rig2.hold("--gpus", "1", env=env)
    rig2.files.extra_mounts = []
    assert [len(gpu["leases"]) for gpu in rig2.status()] == [1, 1]


def test_mig_slices_are_leased_by_name(rig):
    rig.set(0, slices=2)
    assert {rig.hold("--gpus", "1").mask for _ in range(2)} == {slice_uuid(0, 0), slice_uuid(0, 1)}
    rig.berth("run", "--no-wait", "--gpus", "1", "--", "true").expect(124)


def test_an_inherited_mig_slice_is_kept(rig):
    rig.set(0, slices=3)
    assert given(rig, env={"CUDA_VISIBLE_DEVICES": slice_uuid(0, 1)}).values("mask") == [slice_uuid(0, 1)]
