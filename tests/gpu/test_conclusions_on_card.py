"""`run --stats` on real jobs with known habits: each gets its conclusion, and a healthy one gets none."""

import json
import subprocess
from pathlib import Path

import pytest

# A few steps of a small network, which is all start-up, and then products for a second and a half.
TRAINING = """
import sys, time, torch
from torch import nn
kind = getattr(torch, sys.argv[1])
net = nn.Sequential(nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.MaxPool2d(2),
                    nn.Flatten(), nn.Linear(64 * 14 * 14, 256), nn.LayerNorm(256), nn.GELU(), nn.Dropout()).cuda()
for step in range(3):
    with torch.autocast("cuda", kind, enabled=kind != torch.float32):
        y = net(torch.randn(64, 3, 32, 32, device="cuda"))
        q = y.view(4, 4, 16, 64)
        loss = nn.functional.scaled_dot_product_attention(q, q, q).sum() + y.softmax(1).mean()
    loss.backward()
    torch._foreach_mul_([p.grad for p in net.parameters()], 0.5)
x = torch.randn(8192, 8192, device="cuda", dtype=kind)
end = time.monotonic() + 1.5
while time.monotonic() < end:
    for _ in range(4):
        x @ x
    torch.cuda.synchronize()
"""


@pytest.fixture(scope="module")
def habits(toolkit, tmp_path_factory):
    program = tmp_path_factory.mktemp("habits") / "habits"
    subprocess.run(
        [toolkit / "bin/nvcc", "-arch=native", "-o", program, Path(__file__).parent / "habits.cu"], check=True
    )
    return program


@pytest.fixture
def measure(host, tmp_path):
    """measure(COMMAND...) is its document. The summary is printed, for `pytest -rP`."""

    def run(*command):
        options = ("--stats-detail", "--stats-top", "200", "--stats-json", tmp_path / "stats.json")
        outcome = host.berth("run", *options, "--", *command).expect()
        print(outcome.err)
        return json.loads((tmp_path / "stats.json").read_text())

    return run


def conclusions(document):
    return [conclusion["id"] for conclusion in document["conclusions"]]


@pytest.mark.parametrize(
    ("habit", "expected"),
    [
        ("healthy", []),
        ("pinned", []),
        ("idle", ["gpu-idle"]),
        ("pageable", ["pageable-copies"]),
        ("small", ["small-kernels"]),
        ("nothing", ["gpu-never-used"]),
    ],
)
def test_a_habit_gets_its_conclusion(measure, habits, habit, expected):
    document = measure(habits, habit)
    assert (document["source"], conclusions(document)) == ("cupti", expected)


def test_a_job_that_never_starts_the_driver(measure):
    assert conclusions(measure("true")) == ["gpu-never-used"]


@pytest.mark.parametrize(("kind", "expected"), [("float32", ["f32-products"]), ("float16", [])])
def test_products_by_their_precision(measure, python_with, kind, expected):
    document = measure(python_with("torch"), "-c", TRAINING, kind)
    assert conclusions(document) == expected
    assert document["kernels"][0]["family"] == "matrix-product"
    for family in ("convolution", "attention", "element-wise", "reduction", "normalisation"):
        assert document["families"][family]["count"], family
    assert not [kernel for kernel in document["kernels"] if kernel["name"].startswith(("_Z", "void"))]


def test_a_leased_card_is_left_alone(host, habits, tmp_path):
    if len(host.berth("machine").json["gpus"]) < 2:
        pytest.skip("this needs two cards")
    host.berth("run", "--gpus", "2", "--stats-json", tmp_path / "stats.json", "--", habits, "healthy").expect()
    assert conclusions(json.loads((tmp_path / "stats.json").read_text())) == ["gpu-unused"]


def test_out_of_cuptis_reach_there_are_nvmls_figures(measure, habits):
    document = measure("env", "-u", "CUDA_INJECTION64_PATH", habits, "healthy")
    assert (document["source"], conclusions(document)) == ("nvml", [])
    assert 0.5 < document["busy_seconds"] < 2.5 and document["peak_memory_bytes"] >= 64 << 20
