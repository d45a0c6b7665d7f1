"""Holds src/dynlib/cupti.h and src/trace to each CUPTI release, from NVIDIA's wheels."""

from __future__ import annotations

import json

import pytest

from support.c_types import Unit
from support.nvidia_wheels import include_folders, unpacked
from support.rig import WORK, Rig
from support.tracing import TOOLKIT_CUPTI, install_traced_job
from support.vendor_check import compare
from support.vendor_interfaces import CUPTI, trace_faults

RELEASES = [
    "11.8.87",
    "12.1.105",
    "12.4.127",
    "12.6.80",
    "12.8.90",
    "12.9.79",
    "13.0.85",
    "13.1.115",
    "13.2.86",
    "13.5.76",
]


@pytest.mark.parametrize("release", RELEASES)
def test_our_declarations_are_nvidias(release: str) -> None:
    folders = include_folders("nvidia-cuda-cupti", release)
    outcome = compare(CUPTI, Unit(CUPTI.includes, folders))
    assert (outcome.faults, outcome.absent) == ([], set() if release >= "13" else {"CUPTI_CALL_cuCtxSynchronize_v2"})
    faults, absent = trace_faults(folders)
    assert faults == []
    assert all(call.endswith("_v2") for call in absent) and not (absent and release == RELEASES[-1])


@pytest.mark.parametrize("release", RELEASES)
def test_each_has_our_functions_and_its_failure_leaves_the_job_alone(release: str, rig: Rig) -> None:
    """No real CUPTI can start on the pretend driver."""
    if release.startswith("13.2"):
        pytest.skip("with or without berth, this one recurses for ever on a driver that lacks NVIDIA's private calls")
    library = next(unpacked("nvidia-cuda-cupti", release).rglob("libcupti.so.*[0-9]"))
    rig.files.copy(library, f"{TOOLKIT_CUPTI}/{library.name}")
    install_traced_job(rig)
    rig.berth("run", "--stats-json", "stats.json", "--", "traced-job", "kernel", "k", "1", "exit", "4").expect(4)
    assert "CUPTI did not start" in json.loads(rig.files.path(f"{WORK}/stats.json").read_text())["reason"]
