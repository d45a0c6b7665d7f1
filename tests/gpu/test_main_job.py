"""A job that fails on a broken machine is explained, and works under `berth run`."""

import pytest

TRAINING_STEP = """
import torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.Linear(288, 2)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
images, labels = torch.randn(16, 3, 8, 8, device="cuda"), torch.randint(2, (16,), device="cuda")
before = torch.nn.functional.cross_entropy(model(images), labels)
before.backward()
optimiser.step()
print("learnt", bool(torch.nn.functional.cross_entropy(model(images), labels) < before))
"""
CAUSES = {"broken_container": ("driver-lib-not-on-path", 35), "stub_first": ("wrong-libcuda", 34)}


@pytest.fixture(params=CAUSES)
def broken(request):
    """The machine, the finding that names its fault, and the error that CUDA gives there."""
    return request.getfixturevalue(request.param), *CAUSES[request.param]


@pytest.mark.parametrize("code", ["sm", "compute"], ids=["cubin", "PTX"])
def test_vector_add(broken, vector_add, card, code):
    machine, cause, error = broken
    program = vector_add(f"-gencode=arch=compute_{card['sm']},code={code}_{card['sm']}")
    assert machine.run(program).result == error
    assert machine.doctor(program).cause(cause).automatic
    done = machine.berth("run", "--", program).expect()
    assert done.result == 0 and done.err.count("repair:") == 1


def test_a_training_step(broken, python_with):
    machine, cause, _ = broken
    job = (python_with("torch"), "-c", TRAINING_STEP)
    machine.run(*job).expect(1)
    assert machine.doctor("--", *job).cause(cause).automatic
    assert machine.berth("run", "--", *job).expect().out == "learnt True\n"


def test_nvidia_smi(broken_container, card):
    assert "couldn't find libnvidia-ml.so" in broken_container.run("nvidia-smi").out
    assert card["uuid"] in broken_container.berth("run", "--", "nvidia-smi", "-L").expect().out


def test_verify(broken):
    machine, cause, _ = broken
    assert machine.berth("verify", "--json").expect(1).json["findings"][0]["id"] == cause
    proof = machine.berth("run", "--", machine.berth_path, "verify", "--json").expect().json
    assert proof["ok"] and proof["backend"] == "gpu"
    assert [check["status"] for check in proof["checks"]] == ["pass"] * 6, proof


def test_status_reads_the_cards_all_the_same(broken, card):
    assert broken[0].berth("status", "--json").expect().json["gpus"][0]["memory_total"] == card["memory"]


def test_the_healthy_machine(host):
    host.doctor().assert_no_error()
    assert host.berth("verify", "--json").expect().json["backend"] == "gpu"


def test_status_agrees_with_nvidia_smi(host):
    query = host.run("nvidia-smi", "--query-gpu=uuid,name,memory.total", "--format=csv,noheader,nounits").expect()
    ours = host.berth("status", "--json").expect().json["gpus"]
    assert [f"{gpu['uuid']}, {gpu['name']}, {round(gpu['memory_total'] / 2**20)}" for gpu in ours] == (
        query.out.splitlines()
    )


def test_a_lease_holds_through_a_real_job(host, python_with):
    holding = "import torch; block = torch.ones(2**30, device='cuda'); print('holding', flush=True); input()"
    job = host.start(host.berth_path, "run", "--gpus", "all", "--", python_with("torch"), "-c", holding)
    try:
        assert job.stdout.readline() == "holding\n"
        [used] = [gpu for gpu in host.berth("status", "--json").json["gpus"] if gpu["processes"]]
        assert used["state"] == "leased" and used["memory_used"] > 4 * 2**30
        assert used["processes"][0]["pid"] == used["leases"][0]["pid"] and "torch" in used["processes"][0]["command"]
        host.berth("run", "--no-wait", "--gpus", "1", "--", "true").expect(124)
        assert "sharing GPU" in host.berth("run", "--", "true").expect().err
        assert {check["status"] for check in host.berth("verify", "--json").json["checks"]} == {"skip"}
    finally:
        job.communicate("\n", timeout=60)
    assert job.returncode == 0
    host.berth("run", "--gpus", "all", "--", "true").expect()
