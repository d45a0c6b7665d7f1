"""berth verify, on the CPU and on pretend cards that are healthy, slow, wrong or busy."""

import re
import signal

import pytest

from support.cards import GIB, M40
from support.jobs import wait_until

CHECKS = ["vector_add", "matmul", "nbody", "memory", "device_bandwidth", "pcie_bandwidth"]


def verify(rig, *options, status=0, env=None):
    document = rig.berth("verify", "--json", *options, env=env).expect(status).json
    assert document["ok"] == (status == 0)
    return document


def having(document, status):
    return [check for check in document["checks"] if check["status"] == status]


def names(checks):
    return [check["name"] for check in checks]


def test_with_no_gpu_it_computes_on_the_cpu_and_says_so(make_rig):
    rig = make_rig()
    document = verify(rig)
    assert document["backend"] == "cpu" and names(document["checks"]) == CHECKS
    assert set(CHECKS[:4]) <= set(names(having(document, "pass")))
    done = rig.berth("run", "--", "berth", "verify").expect()
    assert "CPU" in done.out and "1.000000" in done.out


def test_a_healthy_card_passes_every_check(rig):
    document = verify(rig)
    assert document["backend"] == "gpu" and names(having(document, "pass")) == CHECKS
    checks = {check["name"]: check for check in document["checks"]}
    assert checks["vector_add"]["mean"] == pytest.approx(1, abs=1e-9)
    assert checks["nbody"]["interactions_per_second"] > 0
    assert "gpu:0" in {step["device"] for step in checks["matmul"]["steps"]}


def test_each_card_is_checked(rig2):
    assert names(having(verify(rig2), "pass")) == CHECKS * 2
    assert names(having(verify(rig2, env={"CUDA_VISIBLE_DEVICES": "1"}), "pass")) == CHECKS


def test_cards_under_driver_361(make_rig):
    assert names(having(verify(make_rig(M40, M40, version="361.93.02")), "pass")) == CHECKS * 2


@pytest.mark.parametrize(
    ("corrupt", "check"),
    list(zip(["vector_add", "matmul", "nbody_step", "pattern_write", "on_device", "to_host"], CHECKS)),
)
def test_a_wrong_value_fails(rig, corrupt, check):
    rig.set(0, corrupt=corrupt)
    assert check in names(having(verify(rig, status=1), "fail"))


def test_a_bad_card_does_not_hide_a_good_one(rig2):
    rig2.set(0, corrupt="matmul")
    document = verify(rig2, status=1)
    assert names(having(document, "fail")) == ["matmul"] and len(having(document, "pass")) == 2 * len(CHECKS) - 1


def test_a_narrow_link_warns(rig):
    rig.set(0, link_width=4)
    [slow] = having(verify(rig), "warn")
    assert slow["name"] == "pcie_bandwidth" and "x4" in slow["cause"]
    assert "x4" in rig.berth("verify").expect().out


def test_a_hot_card_warns(rig):
    rig.set(0, slowdown=4, throttle=0x40, temperature=91, sm_clock=500)
    slow = {check["name"]: check["cause"] for check in having(verify(rig), "warn")}
    assert re.search("thermal|hot|heat", slow["device_bandwidth"])


@pytest.mark.parametrize("busy", ["leased", "in use"])
def test_a_busy_card_is_skipped(rig2, busy):
    if busy == "leased":
        rig2.hold(env={"CUDA_VISIBLE_DEVICES": "1"})
    else:
        rig2.occupy(1, 4194000, 20 * GIB)
    rig2.set(1, corrupt="vector_add")
    document = verify(rig2)
    assert names(having(document, "pass")) == CHECKS and having(document, "skip")


def test_with_every_card_busy_nothing_is_said_to_pass(rig):
    rig.hold()
    document = verify(rig, status=1)
    assert document["backend"] == "gpu" and {check["status"] for check in document["checks"]} == {"skip"}
    assert "context" not in rig.calls()


def test_it_leases_the_card_while_it_works(rig):
    rig.fail("cuLaunchKernel", "hang")
    running = rig.start("berth", "verify", env={"BERTH_PROBE_TIMEOUT": "5m"})
    wait_until(lambda: "cuLaunchKernel" in rig.calls(), "it is computing")
    rig.berth("run", "--no-wait", "--gpus", "1", "--", "true").expect(124)
    rig.fail("cuLaunchKernel", 0)
    running.wait().expect()
    assert rig.status()[0]["leases"] == []


def test_inside_run_it_uses_that_lease_and_repair(rig2):
    rig2.search()
    document = rig2.berth("run", "--gpus", "1", "--", "berth", "verify", "--json").expect().json
    assert document["backend"] == "gpu" and names(document["checks"]) == names(having(document, "pass")) == CHECKS


def test_a_broken_gpu_is_a_failure_and_not_a_pass_on_the_cpu(rig):
    rig.unload_uvm()
    assert having(verify(rig, status=1), "pass") == []
    done = rig.berth("verify").expect(1)
    assert "uvm" in (done.out + done.err).lower()


def test_the_cpu_can_be_asked_for(rig):
    assert verify(rig, "--backend", "cpu")["backend"] == "cpu"
    assert "cuInit" not in rig.calls()


def test_the_gpu_can_be_insisted_on(make_rig):
    assert having(verify(make_rig(), "--backend", "gpu", status=1), "pass") == []


@pytest.mark.parametrize(
    ("fault", "word"), [("hang", "hung|answer|silent"), ("crash", "segmentation|SIGSEGV"), (719, "719")]
)
def test_a_driver_that_gives_out_during_a_check(rig, fault, word):
    rig.fail("cuLaunchKernel", fault)
    env = {"BERTH_PROBE_TIMEOUT": "2s"} if fault == "hang" else None
    assert re.search(word, str(verify(rig, status=1, env=env)), re.IGNORECASE)
    assert rig.status()[0]["leases"] == []


def test_a_variable_that_forbids_the_jit_is_not_the_cards_fault(rig):
    assert names(having(verify(rig, env={"CUDA_DISABLE_PTX_JIT": "1"}), "pass")) == CHECKS


def test_stress_shows_progress_only_on_a_terminal(rig):
    piped = rig.berth("verify", "--stress", "1s").expect()
    assert not re.search("[\r\x1b]", piped.out + piped.err)
    assert re.search("\r[^\n]*%", rig.terminal("berth", "verify", "--stress", "1s").wait().expect().out)


def test_stress_catches_a_card_that_goes_wrong_later(rig):
    running = rig.start("berth", "verify", "--json", "--stress", "10m")
    wait_until(lambda: rig.calls().count("cuLaunchKernel") > 200, "it is well under way")
    rig.set(0, corrupt="vector_add")
    assert names(having(running.wait().expect(1).json, "fail")) == ["vector_add"]


def test_ctrl_c_ends_a_stress_test_and_frees_the_card(rig):
    running = rig.terminal("berth", "verify", "--stress", "10m")
    wait_until(lambda: "cuLaunchKernel" in rig.calls(), "it is computing")
    running.type("\x03")
    running.wait().expect(-signal.SIGINT)
    wait_until(lambda: rig.status()[0]["state"] == "free", "the card is free")
