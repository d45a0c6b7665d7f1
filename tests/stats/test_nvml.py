"""What NVML's samples give for a job that CUPTI did not measure."""

import os
import signal
from pathlib import Path

import pytest

from support import stats_records as made
from support.cards import GIB, MIB
from support.jobs import is_alive
from support.sampler import await_samples, sampler_of
from support.stats_records import LEAVE, Record, conclusions, document_of, lay_out

NO_CUPTI = Record(troubles={made.NO_CUPTI: b"no CUPTI that fits the driver was found"})
UNTRACEABLE = 4194305  # above every process's number


class Sampled:
    """A job that holds a context, out of the injected library's reach, until `finish`."""

    def __init__(self, rig, *records):
        lay_out(rig, records)
        script = f"{LEAVE if records else ':'}; echo pid $$; exec env -u CUDA_INJECTION64_PATH gpu-job --context --hold"
        self.rig, self.run = rig, rig.start("berth", "run", "--stats-json", "stats.json", "--", "sh", "-c", script)
        self.pid = int(self.run.line_after("pid "))
        self.run.expect("result 0")

    def finish(self):
        return self.run.finish().expect(), document_of(self.rig)


def test_without_cupti_there_are_samples_and_a_command(rig):
    job = Sampled(rig, NO_CUPTI)
    rig.set(0, load=80, processes=f"{job.pid} {2 * GIB}")
    await_samples(job.run)
    sampler = sampler_of(job.run)
    assert "libnvidia-ml" not in Path(f"/proc/{job.run.pid}/maps").read_text()
    outcome, document = job.finish()
    assert (document["source"], document["kernels"], conclusions(document)) == ("nvml", None, [])
    assert 0 < document["busy_share"] <= 0.8 and 2 * GIB <= document["peak_memory_bytes"] < 3 * GIB
    assert "NVML's samples" in outcome.err and "no CUPTI that fits" in document["reason"]
    assert "cupti" in document["cupti_command"] and f"\n    {document['cupti_command']}\n" in outcome.err
    assert document["notes"] == [] and not is_alive(sampler)


def test_a_job_out_of_reach_is_not_said_to_have_left_the_gpu_alone(rig):
    job = Sampled(rig)
    await_samples(job.run)
    outcome, document = job.finish()
    assert document["source"] == "nvml" and "out of reach" in document["reason"] and "never" not in outcome.err
    assert document["cupti_command"] is None


def test_the_memory_of_others_is_left_out(rig):
    other = rig.start("gpu-job", "--context", "--hold")
    other.expect("result 0")
    job = Sampled(rig, NO_CUPTI)
    rig.set(0, processes=f"{other.pid} {30 * GIB}")
    await_samples(job.run)
    outcome, document = job.finish()
    assert 0 < document["peak_memory_bytes"] < GIB and "Other jobs" in outcome.err


def test_in_a_container_what_came_after_the_start_counts(rig):
    rig.occupy(0, UNTRACEABLE, 500 * MIB)
    job = Sampled(rig, NO_CUPTI)
    rig.set(0, processes=f"{UNTRACEABLE} {30 * GIB}\n{UNTRACEABLE + 1} {4 * GIB}")
    await_samples(job.run)
    outcome, document = job.finish()
    assert 4 * GIB <= document["peak_memory_bytes"] < 5 * GIB and "cannot tell processes apart" in outcome.err


def test_without_a_list_of_processes_the_growth_of_memory_counts(rig):
    rig.set(0, processes="unsupported", used=500 * MIB)
    job = Sampled(rig, NO_CUPTI)
    rig.set(0, used=500 * MIB + 4 * GIB)
    await_samples(job.run)
    outcome, document = job.finish()
    assert 4 * GIB <= document["peak_memory_bytes"] < 4.1 * GIB and "cannot tell processes apart" in outcome.err


def test_a_job_that_the_samples_miss_is_not_said_to_have_left_the_gpu_alone(rig):
    lay_out(rig, [NO_CUPTI])
    job = rig.start("berth", "run", "--stats", "--", "sh", "-c", f"{LEAVE}; echo ready; exec cat")
    job.expect("ready")
    await_samples(job)
    assert "only for a moment" in job.finish().expect().err and "never" not in job.err


def test_a_reading_that_the_card_lacks_is_not_zero(rig):
    rig.set(0, load="unsupported")
    job = Sampled(rig, NO_CUPTI)
    await_samples(job.run)
    assert job.finish()[1]["busy_seconds"] is None


def test_the_samplers_memory_does_not_grow(rig, unsanitized):
    job = Sampled(rig, NO_CUPTI)
    sizes = []
    for _ in range(2):
        await_samples(job.run)
        sizes.append(Path(f"/proc/{sampler_of(job.run)}/statm").read_text().split()[0])
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL])
def test_a_sampler_that_hangs_or_dies_leaves_the_job_alone(rig, fault):
    job = Sampled(rig, NO_CUPTI)
    await_samples(job.run)
    os.kill(sampler_of(job.run), fault)
    assert job.finish()[1]["source"] == "nvml"
