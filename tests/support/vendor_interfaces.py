"""How the names in src/dynlib answer to those in their makers' headers, and what src/trace assumes of CUPTI."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from support.c_types import Unit
from support.vendor_check import SOURCES, Interface, Struct

CONTEXT = {"cuda_context": Struct("CUctx_st")}
STREAM = {"cuda_stream": Struct("CUstream_st")}
NODE_FIELDS = " ".join(
    f"{ours}[{index}]={theirs}{axis}"
    for ours, theirs in (("blocks", "gridDim"), ("threads", "blockDim"))
    for index, axis in enumerate("XYZ")
)

CUDA = Interface(
    "cuda",
    # With this the header declares each version of a function under its symbol's name.
    "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n#include <cuda_runtime_api.h>",
    {
        **CONTEXT,
        **STREAM,
        "cuda_event": Struct("CUevent_st"),
        "cuda_user_object": Struct("CUuserObject_st"),
        "cuda_module": Struct("CUmod_st"),
        "cuda_function": Struct("CUfunc_st"),
        "cuda_graph": Struct("CUgraph_st"),
        "cuda_graph_node": Struct("CUgraphNode_st"),
        "cuda_graph_run": Struct("CUgraphExec_st"),
        "cuda_uuid": Struct("CUuuid", "bytes"),
        "cuda_location": Struct("CUmemLocation", "type id"),
        "cuda_access": Struct("CUmemAccessDesc", "location flags"),
        "cuda_allocation_properties": Struct(
            "CUmemAllocationProp",
            "type handle_types=requestedHandleTypes location windows_only=win32HandleMetaData -flags",
        ),
        "cuda_kernel_node": Struct(
            "CUDA_KERNEL_NODE_PARAMS_v1",
            f"function=func {NODE_FIELDS} shared_bytes=sharedMemBytes parameters=kernelParams extra",
        ),
    },
    own="CUDA_USUAL_SHARED_BYTES",
    # By python/berth/_driver.py.
    elsewhere="int (*cuDevicePrimaryCtxGetState)(int, unsigned *, int *), (*cudaDriverGetVersion)(int *);",
)

NVML = Interface(
    "nvml",
    "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>",
    {
        "nvml_device": Struct("nvmlDevice_st"),
        "nvml_memory": Struct("nvmlMemory_t", "total free used"),
        "nvml_memory_v2": Struct("nvmlMemory_v2_t", "version total reserved free used"),
        "nvml_utilization": Struct("nvmlUtilization_t", "gpu memory"),
        "nvml_pci": Struct(
            "nvmlPciInfo_t",
            "legacy_bus_id=busIdLegacy domain bus device device_and_vendor=pciDeviceId subsystem=pciSubSystemId "
            "rest=busId",
        ),
        "nvml_process_v1": Struct("nvmlProcessInfo_v1_t", "pid memory=usedGpuMemory"),
        "nvml_process": Struct(
            "nvmlProcessInfo_v2_t",
            "pid memory=usedGpuMemory gpu_instance=gpuInstanceId compute_instance=computeInstanceId",
        ),
    },
    renamed={
        "NVML_MEMORY_V2": "nvmlMemory_v2",
        "NVML_THROTTLE_CLOCK_SETTING": "nvmlClocksThrottleReasonApplicationsClocksSetting",
        "NVML_THROTTLE_POWER_CAP": "nvmlClocksThrottleReasonSwPowerCap",
        "NVML_THROTTLE_HARDWARE": "nvmlClocksThrottleReasonHwSlowdown",
        "NVML_THROTTLE_SOFTWARE_THERMAL": "nvmlClocksThrottleReasonSwThermalSlowdown",
        "NVML_THROTTLE_HARDWARE_THERMAL": "nvmlClocksThrottleReasonHwThermalSlowdown",
        "NVML_THROTTLE_POWER_BRAKE": "nvmlClocksThrottleReasonHwPowerBrakeSlowdown",
    },
)

CUBLAS = Interface(
    "cublas",
    "#include <cublas_v2.h>",
    {**STREAM, "cublas_handle": Struct("cublasContext")},
    renamed={r"CUBLAS_(B?)F(\d+)": r"CUDA_R_\2\1F"},
    own="release attempt",
)

PART_CHECKS = ["Ops", "Cnn", "OpsTrain", "CnnInfer", "CnnTrain"]
CUDNN = Interface(
    "cudnn",
    "#include <cudnn.h>",
    {
        **STREAM,
        "cudnn_handle": Struct("cudnnContext"),
        "cudnn_descriptor": Struct("cudnn(Tensor|Filter|Convolution|Pooling)Struct"),
    },
    own="MOST_PARTS release part attempt",
    elsewhere="".join(f"int (*cudnn{part}VersionCheck)(void);" for part in PART_CHECKS),
)

NVRTC = Interface("nvrtc", "#include <nvrtc.h>", {"nvrtc_program": Struct("_nvrtcProgram")}, own="wish")

WORK = "kind start end device=deviceId stream=streamId"
COPY = f"{WORK} bytes direction=copyKind from=srcKind to=dstKind -flags -context"
CUPTI = Interface(
    "cupti",
    # cupti.h itself wants OpenGL's headers too.
    "".join(
        f"#include <{name}.h>\n"
        for name in ["stdbool", "cuda", "cupti_version", "cupti_activity", "cupti_driver_cbid", "cupti_profiler_target"]
    ),
    {
        **CONTEXT,
        "cupti_subscriber": Struct("CUpti_Subscriber_st"),
        # Each record from the version that CUDA 11.0 has.
        "cupti_kernel": Struct(
            r"CUpti_ActivityKernel([5-9]|\d\d)",
            f"{WORK} name graph_node=graphNodeId -unread -completed -context -shape -grid -launch",
            True,
        ),
        "cupti_copy": [
            Struct(r"CUpti_ActivityMemcpy([3-9]|\d\d)", COPY, True),
            Struct(r"CUpti_ActivityMemcpyPtoP([2-9]|\d\d)", COPY, True),
            Struct(r"CUpti_ActivityMemset([2-9]|\d\d)", f"{WORK} bytes -direction -from -to -flags -context", True),
        ],
        "cupti_call": Struct(
            "CUpti_CallbackData",
            "site=callbackSite arguments=functionParams result=functionReturnValue context kept=correlationData "
            "-function -symbol -context_id",
            True,
        ),
        "cupti_resource": Struct("CUpti_ResourceData", "context", True),
    },
    renamed={r"CUPTI_CALL_(\w+)": r"CUPTI_DRIVER_TRACE_CBID_\1"},
    own="CUPTI_OLDEST_MAJOR CUPTI_NEWEST_MAJOR CUPTI_NEWEST_MINOR",
)

OPENBLAS = Interface(
    "openblas",
    "#include <cblas.h>\n#include <omp.h>",
    {},
    renamed={
        "ROW_MAJOR": "CblasRowMajor",
        "AS_IT_IS": "CblasNoTrans",
        "TRANSPOSED": "CblasTrans",
        "WITH_PTHREADS": "OPENBLAS_THREAD",
        "WITH_OPENMP": "OPENBLAS_OPENMP",
    },
    own="FEWEST_BUFFERS openblas_matrix openblas_product callers",
    widens=True,
)

INTERFACES = {interface.name: interface for interface in (CUDA, NVML, CUBLAS, CUDNN, NVRTC, CUPTI, OPENBLAS)}

# The first arguments of a driver call, as each function of src/trace/calls.c takes them.
ARGUMENTS = {
    "allocated": "dptr bytesize",
    "allocated_from_pool": "dptr bytesize",
    "allocated_rows": "dptr pPitch WidthInBytes Height",
    "created": "handle size prop",
    "retained": "handle",
    "mapped": "ptr size offset handle",
    "pinned": "pp? bytesize",
    "freeing": "dptr",
    "releasing": "handle",
    "unmapping": "ptr size",
}


def profiler_calls() -> list[str]:
    return re.findall(r"X\((cupti\w+)\)", (SOURCES / "trace/divert.c").read_text())


def _is_known(version: int) -> bool:
    source = f'#include "dynlib/cupti.h"\nint main(void) {{ return cupti_is_known({version}); }}'
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", f"-I{SOURCES}", "-xc", "-o", f"{folder}/ask", "-"], input=source, text=True, check=True)
        return subprocess.run([f"{folder}/ask"]).returncode == 1


def trace_faults(folders: Sequence[Path]) -> tuple[list[str], set[str]]:
    """Where src/trace is wrong about the CUPTI in the first folder, and the profilers' calls that this one lacks."""
    readers = dict(
        re.findall(r"{CUPTI_CALL_(\w+), \w+, (?:\.before = )?(\w+)}", (SOURCES / "trace/calls.c").read_text())
    )
    # This header too wants OpenGL's.
    meta = (folders[0] / "generated_cuda_meta.h").read_text()
    structs = [re.findall(rf"typedef struct {call}_params_st [^}}]*}}[^;]*;", meta)[0] for call in readers]
    unit = Unit(CUPTI.includes + "\n".join(structs), folders)
    passed_on = [call for call in profiler_calls() if call in unit.words]
    records = [word for word in unit.words if re.fullmatch(r"CUpti_Activity(Kernel|Memcpy|MemcpyPtoP|Memset)\d+", word)]
    wanted = {name: name for name in passed_on + records} | {call: f"{call}_params" for call in readers}
    numbers, types = unit.probe({"version": "CUPTI_API_VERSION"}, wanted)

    room = int(re.findall(r"RECORD_BYTES = (\d+)", (SOURCES / "trace/activity.c").read_text())[0])
    faults = [f"{record} has more than {room} bytes" for record in records if types[record].size > room]
    for call, reader in readers.items():
        places = [(name, offset, kind.size) for name, (offset, kind) in types[call].fields().items()]
        for index, pattern in enumerate(ARGUMENTS[reader].split()):
            if not re.fullmatch(pattern, places[index][0]) or places[index][1:] != (8 * index, 8):
                faults.append(f"{reader} misreads argument {index} of {call}")
    for call in passed_on:
        kinds = [parameter.target.bare for parameter in types[call].bare.children]
        in_registers = all(kind.tag != "structure_type" and not re.search("float|double", kind.name) for kind in kinds)
        if len(kinds) > 6 or not in_registers or types[call].bare.target.size != 4:
            faults.append(f"{call} cannot be passed on in six integer registers")
    if not _is_known(numbers["version"]):
        faults.append(f"version {numbers['version']} is not taken for a known one")
    return faults, set(profiler_calls()) - set(passed_on)
