"""berth run: when it stops, when it goes on, and what it says."""

import shlex

import pytest

from support.cards import bus
from support.jobs import wait_until
from support.machine import LIBRARIES


def test_no_gpu_means_the_cpu_and_one_line(make_rig):
    done = make_rig().berth("run", "--", "echo", "ran").expect()
    assert done.out == "ran\n" and "CPU" in done.err and len(done.err.splitlines()) == 1


@pytest.mark.parametrize("options", [["--gpus", "1"], ["--gpus", "all"], ["--backend", "gpu"]])
def test_asking_for_a_gpu_where_there_is_none(make_rig, options):
    rig = make_rig()
    done = rig.berth("run", *options, "--", "echo", "ran").expect(125)
    assert done.out == "" and "GPU" in done.err
    assert rig.berth("run", "--force", *options, "--", "echo", "ran").expect().out == "ran\n"


def test_more_cards_than_the_machine_has(rig2):
    done = rig2.berth("run", "--gpus", "3", "--", "echo", "ran").expect(125)
    assert done.out == "" and "--gpus 3 cannot be met: this machine has only 2 GPUs" in done.err


FAULTS = {
    "kernel-module-not-loaded": lambda rig: (rig.unload_module(), rig.install_module_file()),
    "driver-version-skew": lambda rig: rig.load_module("590.48.01"),
    "uvm-unusable": lambda rig: rig.unload_uvm(),
    "gpu-lost": lambda rig: rig.lose_card(0),
    "gpu-not-passed": lambda rig: (rig.become_container(), rig.remove_nodes()),
    "visible-devices-mask": lambda rig: rig.env.update(CUDA_VISIBLE_DEVICES="7"),
    "driver-hung": lambda rig: (rig.fail("nvmlInit", "hang"), rig.env.update(BERTH_PROBE_TIMEOUT="0.5s")),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_broken_gpu_stops_the_run_unless_it_is_forced(rig, kind):
    FAULTS[kind](rig)
    done = rig.berth("run", "--", "echo", "ran").expect(125)
    assert done.out == "" and kind in done.err and "--force" in done.err, done
    assert rig.berth("run", "--force", "--", "echo", "ran").expect().out == "ran\n"


def test_the_cpu_can_be_chosen_on_a_broken_machine(rig):
    rig.unload_uvm()
    assert rig.berth("run", "--backend", "cpu", "--", "printenv", "BERTH_BACKEND").expect().out == "cpu\n"


def test_a_cpu_job_gets_no_card(rig):
    holder = rig.hold("--backend", "cpu")
    assert holder.mask == "" and rig.status()[0]["leases"] == []
    assert rig.berth("run", "--backend", "cpu", "--", "gpu-job").result == 100


def test_force_still_repairs(rig):
    rig.search()
    rig.unload_uvm()
    rig.berth("run", "--", "gpu-job").expect(125)
    assert rig.berth("run", "--force", "--", "gpu-job").expect(1).result == 999


def test_one_lost_card_does_not_stop_a_job_on_the_other(rig2):
    rig2.lose_card(0)
    assert rig2.berth("run", "--", "gpu-job").expect().buses == [bus(1)]


def test_a_warning_does_not_stop_a_job(rig):
    rig.berth("run", "--", "gpu-job", env={"CUDA_FORCE_PTX_JIT": "1"}).expect()


def test_after_a_failure_it_looks_deeper(rig):
    rig.fail("cuInit", 3)
    assert rig.berth("run", "--", "true").expect().err == ""
    done = rig.berth("run", "--", "gpu-job").expect(1)
    assert "uvm-unusable" in done.err and "uvm_disable_hmm=1" in done.err
    assert done.out.endswith("result 3\n")


def test_a_card_lost_during_the_job_is_named_afterwards(rig):
    job = rig.start("berth", "run", "--", "sh", "-c", "echo up; read -r line; exit 9")
    job.expect("up")
    rig.lose_card(0)
    assert "gpu-lost" in job.finish().expect(9).err


def test_a_repaired_fault_is_not_blamed_for_a_failure(rig):
    rig.search()
    assert rig.berth("run", "--", "false").expect(1).err == rig.berth("run", "--", "true").expect().err


def test_a_hung_driver_does_not_keep_a_failed_jobs_status_back(rig):
    rig.fail("cuInit", "hang")

    def attempt():
        """With so little patience, a loaded machine can fail the check before the job."""
        done = rig.berth("run", "--", "sh", "-c", "echo ran; exit 3", env={"BERTH_PROBE_TIMEOUT": "0.5s"})
        return done.out and done

    assert "driver-hung" in wait_until(attempt, "the job runs").expect(3).err


def test_a_dry_run_prints_the_command_and_the_changes(rig):
    rig.search()
    command = ["touch", "it's here", "$HOME"]
    text = rig.berth("run", "--dry-run", "--", *command).expect().out
    assert "LD_LIBRARY_PATH=" in text and "CUDA_VISIBLE_DEVICES=0" in text
    assert shlex.split(text.splitlines()[-1])[-3:] == command
    assert rig.run("ls").out == ""


def test_a_dry_run_as_json(rig2):
    rig2.search()
    plan = rig2.berth("run", "--dry-run", "--json", "--gpus", "2", "--", "gpu-job", "a b").expect().json
    assert plan["command"] == ["gpu-job", "a b"] and len(plan["gpus"]) == 2
    assert sorted(plan["environment"]["CUDA_VISIBLE_DEVICES"].split(",")) == ["0", "1"]
    assert "LD_LIBRARY_PATH" in plan["environment"] and "HOME" not in plan["environment"]
    assert len(plan["repairs"]) == 1 and LIBRARIES in str(plan["repairs"])
    errors = [finding for finding in plan["findings"] if finding["severity"] == "error"]
    assert [(error["id"], error["fix"]["automatic"]) for error in errors] == [("driver-lib-not-on-path", True)]


def test_a_dry_run_foretells_the_environment(rig):
    rig.search()
    planned = rig.berth("run", "--dry-run", "--json", "--", "env").expect().json["environment"]
    given = dict(line.split("=", 1) for line in rig.berth("run", "--", "env").expect().out.splitlines())
    names = [name for name in planned if not name.startswith("BERTH_")]
    assert names and {name: given.get(name) for name in names} == {name: planned[name] for name in names}


def test_a_dry_run_that_would_be_stopped(rig):
    rig.unload_uvm()
    plan = rig.berth("run", "--dry-run", "--json", "--", "true").expect(125).json
    assert plan["ok"] is False and plan["findings"][0]["id"] == "uvm-unusable"
