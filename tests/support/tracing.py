"""Puts the pretend CUPTI, and traced-job (see pretend/traced_job.c for its steps), on a rig."""

from __future__ import annotations

from typing import Any

from support.rig import TOOLS, Rig

TOOLKIT_CUPTI = "/usr/local/cuda-13.0/extras/CUPTI/lib64"
PROFILER = "/pretend/framework/libprofiler.so"


def install_traced_job(rig: Rig) -> None:
    rig.files.copy(rig.built / "bin/traced-job", f"{TOOLS}/traced-job")
    rig.files.copy(rig.built / "cupti/libprofiler.so", PROFILER)


def install_cupti(rig: Rig, folder: str = TOOLKIT_CUPTI, major: int = 13) -> str:
    """Returns its path."""
    path = f"{folder}/libcupti.so.{major}"
    content = (rig.built / "cupti/libcupti.so.13").read_bytes()
    rig.files.write(path, content.replace(b"libcupti.so.13", f"libcupti.so.{major}".encode()), mode=0o755)
    return path


def traceable(rig: Rig) -> Rig:
    """The rig, with both."""
    install_traced_job(rig)
    install_cupti(rig)
    return rig


def kernel_counts(document: Any) -> dict[str, int]:
    return {kernel["symbol"]: kernel["count"] for kernel in document["kernels"]}
