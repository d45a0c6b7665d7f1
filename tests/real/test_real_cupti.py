"""Holds src/dynlib/cupti.h to NVIDIA's own headers and libraries, from their wheels."""

from __future__ import annotations

import functools
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.rig import WORK, Rig
from support.tracing import TOOLKIT_CUPTI, install_traced_job

HEADER = Path(__file__).resolve().parents[2] / "src/dynlib/cupti.h"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "berth-tests/cupti"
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

WORK_FIELDS = {"kind": "kind", "start": "start", "end": "end", "device": "deviceId", "stream": "streamId"}
COPY_FIELDS = {**WORK_FIELDS, "bytes": "bytes", "direction": "copyKind", "from": "srcKind", "to": "dstKind"}
CALL_FIELDS = {"site": "callbackSite", "arguments": "functionParams", "result": "functionReturnValue"}
# NVIDIA's struct, the first of its versions since CUDA 11.0, ours, and the fields that are read.
RECORDS = [
    ("CUpti_ActivityKernel", 5, "cupti_kernel", {**WORK_FIELDS, "name": "name", "graph_node": "graphNodeId"}),
    ("CUpti_ActivityMemcpy", 3, "cupti_copy", COPY_FIELDS),
    ("CUpti_ActivityMemcpyPtoP", 2, "cupti_copy", COPY_FIELDS),
    ("CUpti_ActivityMemset", 2, "cupti_copy", {**WORK_FIELDS, "bytes": "bytes"}),
    ("CUpti_CallbackData", 0, "cupti_call", {**CALL_FIELDS, "context": "context", "kept": "correlationData"}),
    ("CUpti_ResourceData", 0, "cupti_resource", {"context": "context"}),
]
# The first arguments of each call, as src/trace/calls.c takes them.
ARGUMENTS = {
    "cuMemAlloc_v2 cuMemAllocManaged cuMemAllocAsync_ptsz cuMemAllocFromPoolAsync_ptsz": "dptr bytesize",
    "cuMemAllocPitch_v2": "dptr pPitch WidthInBytes Height",
    "cuMemFree_v2 cuMemFreeAsync_ptsz": "dptr",
    "cuMemHostAlloc cuMemAllocHost_v2": "pp bytesize",
    "cuMemHostRegister_v2": "p bytesize",
    "cuMemCreate": "handle size prop",
    "cuMemRelease cuMemRetainAllocationHandle": "handle",
    "cuMemMap": "ptr size offset handle",
    "cuMemUnmap": "ptr size",
}


@functools.cache
def unpacked(name: str, release: str) -> Path:
    folder = CACHE / f"{name}-{release}"
    major = int(release.split(".")[0])
    if not (folder / "nvidia").exists():
        wanted = f"{name}{f'-cu{major}' if major < 13 else ''}=={release}"
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, wanted], check=True)
        for wheel in folder.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder, [n for n in archive.namelist() if re.search(r"\.h$|/libcupti\.so", n)])
            wheel.unlink()
    return folder


def include_folder(name: str, release: str) -> Path:
    return next(unpacked(name, release).glob("nvidia/*/include"))


def evaluate(folder: Path, start: str, expressions: list[str], *includes: Path) -> list[int]:
    lines = "".join(f'printf("%ld\\n", (long)({expression}));\n' for expression in expressions)
    (folder / "values.c").write_text(f"#include <stdio.h>\n#include <stddef.h>\n{start}\nint main(void) {{\n{lines}}}")
    subprocess.run(
        ["cc", "-w", *(f"-I{path}" for path in includes), "-o", "values", "values.c"], cwd=folder, check=True
    )
    return list(map(int, subprocess.check_output([folder / "values"]).split()))


def place(struct: str, field: str) -> str:
    return f"offsetof({struct}, {field}) * 100 + sizeof((({struct} *)0)->{field})"


@pytest.mark.parametrize("release", RELEASES)
def test_our_offsets_and_constants_are_nvidias(release: str, tmp_path: Path) -> None:
    headers = include_folder("nvidia-cuda-cupti", release)
    text = "".join(path.read_text(errors="replace") for path in headers.glob("cupti*.h"))
    pairs = {f"CUPTI_{name}": f"CUPTI_{name}" for name in re.findall(r"X\(([A-Z_0-9]+), \d", HEADER.read_text())}
    for call in re.findall(r"X\((cu[A-Z]\w+), \d", HEADER.read_text()):
        if call != "cuCtxSynchronize_v2" or release >= "13":
            pairs[f"CUPTI_DRIVER_TRACE_CBID_{call}"] = f"CUPTI_CALL_{call}"
    for theirs, first, ours, fields in RECORDS:
        versions = [version for version in re.findall(rf"}} {theirs}(\d*);", text) if int(version or 0) >= first]
        assert versions, theirs
        for version in versions:
            pairs[f"sizeof({theirs}{version}) <= 320"] = "1"
            pairs |= {place(theirs + version, other): place(f"struct {ours}", own) for own, other in fields.items()}
    for calls, names in ARGUMENTS.items():
        for call in calls.split():
            pairs |= {place(f"{call}_params", name): f"{800 * i + 8}" for i, name in enumerate(names.split())}

    # The wheel's own cupti.h also wants the runtime's headers, and OpenGL's.
    start = (
        "#include <cuda.h>\n#include <cupti_version.h>\n#include <cupti_activity.h>\n#include <cupti_driver_cbid.h>\n"
    )
    meta = (headers / "generated_cuda_meta.h").read_text()
    for call in " ".join(ARGUMENTS).split():
        start += re.findall(rf"typedef struct {call}_params_st [^}}]*}}[^;]*;", meta)[0]
    runtime = {"11": "11.8.89", "12": "12.9.79", "13": "13.2.86"}[release[:2]]
    includes = [headers, include_folder("nvidia-cuda-runtime", runtime), include_folder("nvidia-cuda-crt", "13.0.88")]
    *values, version = evaluate(tmp_path, start, [*pairs, "CUPTI_API_VERSION"], *includes)
    ours_too = [*pairs.values(), f"cupti_is_known({version})"]
    *our_values, is_known = evaluate(tmp_path, f'#include "{HEADER}"', ours_too, HEADER.parents[1])
    assert dict(zip(pairs, our_values)) == dict(zip(pairs, values)) and is_known


@pytest.mark.parametrize("release", RELEASES)
def test_each_has_our_functions_and_its_failure_leaves_the_job_alone(release: str, rig: Rig) -> None:
    """No real CUPTI can start on the pretend driver."""
    if release.startswith("13.2"):
        pytest.skip("with or without berth, this one recurses for ever on a driver that lacks NVIDIA's private calls")
    library = next(unpacked("nvidia-cuda-cupti", release).rglob("libcupti.so.*"))
    rig.files.copy(library, f"{TOOLKIT_CUPTI}/{library.name}")
    install_traced_job(rig)
    rig.berth("run", "--stats-json", "stats.json", "--", "traced-job", "kernel", "k", "1", "exit", "4").expect(4)
    assert "CUPTI did not start" in json.loads(rig.files.path(f"{WORK}/stats.json").read_text())["reason"]
