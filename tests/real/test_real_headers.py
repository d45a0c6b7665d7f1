"""Holds src/dynlib to the oldest and the newest release of each library that NVIDIA has as a wheel."""

from __future__ import annotations

import pytest

from support.c_types import Unit
from support.nvidia_wheels import exported_by, include_folders
from support.vendor_check import compare
from support.vendor_interfaces import INTERFACES

CUDNN_8 = "cudnnOpsTrainVersionCheck cudnnCnnInferVersionCheck cudnnCnnTrainVersionCheck"
CUDNN_9 = "cudnnOpsVersionCheck cudnnCnnVersionCheck"
AFTER_CUDA_11_7 = """cuCtxRecordEvent cuCtxWaitEvent cuFuncGetParamInfo
    CUDA_ERROR_CONTAINED CUDA_ERROR_TENSOR_MEMORY_LEAK CUDA_ERROR_MPS_CLIENT_TERMINATED"""
# Ours, the wheel, its release, its CUDA, and what it does not have.
RELEASES = [
    ("cuda", "nvidia-cuda-runtime", "11.7.99", 11, AFTER_CUDA_11_7),
    ("cuda", "nvidia-cuda-runtime", "13.5.76", 13, ""),
    ("nvml", "nvidia-nvml-dev", "11.7.91", 11, ""),
    ("nvml", "nvidia-nvml-dev", "12.2.81", 12, ""),  # which changed the process's struct, for _v3 alone
    ("nvml", "nvidia-nvml-dev", "13.5.79", 13, ""),
    ("nvrtc", "nvidia-cuda-nvrtc", "11.7.99", 11, ""),
    ("nvrtc", "nvidia-cuda-nvrtc", "13.5.79", 13, ""),
    ("cublas", "nvidia-cublas", "11.10.3.66", 11, ""),
    ("cublas", "nvidia-cublas", "13.11.0.59", 13, ""),
    ("cudnn", "nvidia-cudnn-cu11", "8.6.0.163", 11, CUDNN_9),
    ("cudnn", "nvidia-cudnn-cu13", "9.29.0.40", 13, CUDNN_8),
]


@pytest.mark.parametrize(
    ("name", "wheel", "release", "cuda", "absent"), RELEASES, ids=[f"{r[0]}-{r[2]}" for r in RELEASES]
)
def test_our_declarations_are_nvidias(name: str, wheel: str, release: str, cuda: int, absent: str) -> None:
    interface = INTERFACES[name]
    outcome = compare(interface, Unit(interface.includes, include_folders(wheel, release, cuda)))
    assert (outcome.faults, outcome.absent) == ([], set(absent.split()))
    if name not in ("cuda", "nvml"):  # whose libraries come with the driver
        assert outcome.functions - exported_by(wheel, release) == outcome.absent
