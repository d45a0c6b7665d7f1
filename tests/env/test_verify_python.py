"""`berth verify --python`, with stand-ins that have each framework's interface and ask the pretend driver."""

import pytest

from support.machine import LIBRARIES
from support.python_layout import make_venv
from support.python_stand_ins import COMMON, CUPY, EAGER, GRAPH, JAX, TORCH

PRODUCT = [[22, 28], [49, 64]]

ALL = {"torch": TORCH, "tensorflow": EAGER, "jax": JAX, "cupy": CUPY}


def with_frameworks(rig, **frameworks):
    environment = make_venv(rig)
    environment.write({f"{name}/__init__.py": COMMON + code for name, code in frameworks.items()})
    return environment


def verify(rig, *options, **env):
    return rig.berth("verify", "--python", "/pretend/venv", *options, env=env)


def column(outcome, key):
    return [check[key] for check in outcome.json["checks"]]


def test_each_framework_reports_its_values_and_its_card(rig2):
    with_frameworks(rig2, **ALL)
    outcome = verify(rig2, "--json", CUDA_VISIBLE_DEVICES="1").expect()
    assert column(outcome, "name") == list(ALL) and column(outcome, "values") == [PRODUCT] * 4
    assert column(outcome, "device") == ["gpu:1"] * 4 and column(outcome, "version") == ["1.2.3"] * 4
    assert outcome.json["summary"] == "4 frameworks compute correctly on the GPU."


def test_a_fall_back_to_the_cpu_fails(rig):
    with_frameworks(rig, **ALL)
    outcome = verify(rig, "--json", NO_CUDA="1").expect(1)
    assert column(outcome, "status") == ["fail"] * 4 and column(outcome, "device") == ["cpu", "cpu", "cpu", None]
    assert column(outcome, "values")[:3] == [PRODUCT] * 3
    assert column(outcome, "cause")[0] == "RuntimeError: no driver was found"


def test_a_process_that_a_framework_leaves_behind_keeps_no_lease(rig):
    with_frameworks(rig, torch=TORCH + "\nimport os\nos.system('sleep 60 >/dev/null 2>&1 & echo $! > helper')\n")
    verify(rig, "--json").expect()
    leases = rig.status()[0]["leases"]
    rig.run("sh", "-c", "kill $(cat helper)").expect()
    assert leases == []


def test_tensorflow_with_sessions(rig):
    with_frameworks(rig, tensorflow=GRAPH)
    assert "[[22, 28], [49, 64]] on GPU 0" in verify(rig).expect().out
    fallen = verify(rig, NO_CUDA="1").expect(1).out
    assert "fell back to the CPU" in fallen and "Cannot assign a device" in fallen


def test_it_gets_the_repairs_of_run(rig):
    environment = with_frameworks(rig, cupy=CUPY)
    rig.search()
    rig.run(environment.python, "-c", "import cupy; cupy.need_gpu()").expect(1)
    assert LIBRARIES in verify(rig, "--json").expect().json["repairs"][0]


def test_a_driver_that_cannot_be_mended_is_named(rig):
    with_frameworks(rig, torch=TORCH)
    rig.remove_libraries()
    outcome = verify(rig, "--json").expect(1)
    assert column(outcome, "summary")[0].startswith("not started") and outcome.json["findings"]


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SLIP": "0.5"}, "64.5]] on GPU 0"),
        ({"SLIP": "nan"}, "which should be [[22, 28], [49, 64]]"),
        ({"MISHAP": "os.kill(os.getpid(), 11)"}, "crashed while multiplying: Segmentation fault"),
        ({"MISHAP": "os._exit(0)"}, "exited with 0 while multiplying"),
        ({"MISHAP": "1 / 0"}, "failed while multiplying: ZeroDivisionError"),
    ],
)
def test_what_goes_wrong_is_named(rig, env, words):
    with_frameworks(rig, torch=TORCH)
    assert words in column(verify(rig, "--json", **env).expect(1), "summary")[0]


def test_a_hang_is_ended(rig):
    with_frameworks(rig, torch="import signal; signal.pause()")
    assert "it hung while" in verify(rig, "--timeout", "0.2s").expect(1).out


def test_without_a_gpu_the_cpu_will_do_unless_the_backend_says_otherwise(make_rig):
    rig = make_rig()
    with_frameworks(rig, torch=TORCH, cupy=CUPY)
    outcome = verify(rig, "--json").expect()
    assert column(outcome, "status") == ["pass", "skip"] and outcome.json["backend"] == "cpu"
    assert "no NVIDIA GPU" in verify(rig, "--backend", "gpu").expect(1).out


def test_only_the_environments_own_frameworks_count(rig):
    environment = with_frameworks(rig)
    environment.write({"torch/lib/left-behind": ""})
    rig.files.write("/pretend/work/jax.py", "raise SystemExit")
    assert "none of torch" in rig.berth("verify", "--python", environment.python).expect(1).out


def test_mistakes(rig):
    with_frameworks(rig)
    assert "does not exist" in rig.berth("verify", "--python", "/pretend/nothing").expect(2).err
    assert "does not answer as a Python" in rig.berth("verify", "--python", "/bin/true").expect(1).err
    assert "--stress" in verify(rig, "--stress", "1s").expect(2).err
    assert "--timeout" in verify(rig, "--json", "--timeout", "0").expect(2).json["error"]
