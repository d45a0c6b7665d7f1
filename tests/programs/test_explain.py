"""`berth explain` on the lines that users really report."""

import csv
from pathlib import Path

import pytest
from program_checks import AN_H100, APP, put

from support.binaries import library, program
from support.fatbin import linked

TABLE = Path(__file__).parents[2] / "data/messages.tsv"
NOT_FOUND = "cannot open shared object file: No such file or directory"
REPORTED = {
    "driver-version-skew": ["Failed to initialize NVML: Driver/library version mismatch"],
    "kernel-module-not-loaded": [
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
        "NVIDIA-SMI has failed because it couldn\u2019t communicate with the NVIDIA driver.",
        "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service",
        "could not insert 'off'",
        "The NVIDIA probe routine was not called for 3 device(s)",
    ],
    "kernel-module-flavour": ["RmInitAdapter failed! (0x62:0x1a:2631)", "No devices were found"],
    "gpu-lost": ["Xid (PCI:0000:06:00): 79, GPU has fallen off the bus.", "ERROR_GPU_IS_LOST"],
    "uvm-unusable": [
        "panic: Unknown",
        "panic:\u00a0Unknown",
        "failed call to cuInit: CUDA_ERROR_UNKNOWN",
        "Unable to init GPU: unknown error",
        "cudart init failure: 999",
        "cuda driver library init failure: 3",
    ],
    "fabric-manager-down": ["Error 802: system not yet initialized"],
    "device-access-denied": [
        "Failed to initialize NVML: Insufficient Permissions",
        "Failed to initialize NVML: Unknown Error",
    ],
    "gpu-not-passed": ["/bin/bash: nvidia-smi: command not found"],
    "driver-libs-incomplete": ["CUDA Version: N/A", "PTX JIT compiler library not found"],
    "driver-lib-not-on-path": ["NVIDIA-SMI couldn't find libnvidia-ml.so library in your system."],
    "wrong-libcuda": [
        "Call to cuInit results in UNKNOWN_CUDA_ERROR",
        "CUDA driver is a stub library",
        "Error 804: forward compatibility was attempted on non supported HW",
        "Call to cuInit results in CUDA_ERROR_NO_DEVICE (100)",
    ],
    "unversioned-so-missing": [
        "/usr/bin/ld: cannot find -lcuda",
        "AssertionError: libcuda.so cannot found!",
        f"Could not load library libcudnn_cnn_infer.so.8. Error: libcuda.so: {NOT_FOUND}",
    ],
    "visible-devices-mask": ["ggml_cuda_init: no CUDA-capable device"],
    "shm-too-small": [
        "Error while creating shared memory segment /dev/shm/nccl-abc",
        "DataLoader worker (pid 729) is killed by signal: Bus error.",
    ],
    "driver-too-old": [
        "The NVIDIA driver on your system is too old (found version 12090).",
        "undefined symbol: cuTensorMapEncodeTiled",
    ],
    "ptx-too-new": ["CUDA error: the provided PTX was compiled with an unsupported toolchain."],
    "fatbin-compression-too-new": ["CUDA error: device kernel image is invalid"],
    "arch-not-in-binary": ["CUDA error: no kernel image is available for execution on the device"],
    "lib-shadowed": [
        "RuntimeError: Unable to load cuSPARSE. Is it installed?",
        "undefined symbol: __nvJitLinkComplete_12_4, version libnvJitLink.so.12",
        "libtorch_cuda.so: undefined symbol: ncclCommRegister",
    ],
    "lib-not-on-path": [
        "Cannot dlopen some GPU libraries.",
        f"CuPy failed to load libnvrtc.so.12: OSError: libnvrtc.so.12: {NOT_FOUND}",
    ],
    "env-not-inherited": [f"ImportError: libcudart.so.7.5: {NOT_FOUND}", "Run 'conda init' before 'conda activate'"],
    "cuda-lib-version-absent": [
        f"ImportError: libcudart.so.13: {NOT_FOUND}",
        "no jnind4j in java.library.path",
        f"libjnicuda.so: libcudart.so.8.0: {NOT_FOUND}",
        "Could not load library libcudnn_ops_infer.so.8.",
        "Configured CUDA binary not found at /v/libbitsandbytes_cuda131.so",
        "undefined symbol: cget_col_row_stats",
    ],
    "cudnn-too-old": [
        "Loaded runtime CuDNN library: 8.5.0 but source was compiled with: 8.6.0.",
        "DNN library initialization failed.",
    ],
    "wheel-clobber": [
        "undefined symbol ncclCommResume",
        "Specified provider 'CUDAExecutionProvider' is not in available provider names.",
    ],
    "cpu-only-build": [
        "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed.",
        "__cuda =* *, which is missing on the system;",
    ],
    "abi-mismatch": [
        "RuntimeError: operator torchvision::nms does not exist",
        "flash_attn_2_cuda.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs",
    ],
    "glibc-too-old": [
        "libc.so.6: version `GLIBC_2.32' not found (required by /v/flash_attn_2_cuda.so)",
        "version `GLIBC_2.34' not found (required by /.singularity.d/libs/libGLdispatch.so.0)",
    ],
    "libstdcxx-too-old": ["libstdc++.so.6: version `GLIBCXX_3.4.29' not found"],
    "glibc-mixed": ["Segmentation Fault", "__vdso_time: invalid mode for dlopen()"],
    "execstack-refused": [
        "libtorch_cpu.so: cannot enable executable stack as shared object requires: Invalid argument"
    ],
    "noexec-mount": ["libext_server.so: failed to map segment from shared object"],
    "jit-toolchain-missing": [
        "OSError: CUDA_HOME environment variable is not set.",
        "InternalError: libdevice not found at ./libdevice.10.bc",
        "fatal error: Python.h: No such file or directory",
        "Failed to find C compiler. Please specify via CC environment variable.",
    ],
    "toolchain-mismatch": [
        "nvcc fatal   : Unsupported gpu architecture 'compute_120'",
        "The detected CUDA version (11.8) mismatches the version that was used to compile PyTorch (12.1).",
        "Unsupported .version 8.4; current version is '8.2'",
        "#error -- unsupported GNU version! gcc versions later than 13 are not supported!",
    ],
    "device-index-confusion": [
        "no CUDA-capable device is detected",
        "CUDA_ERROR_INVALID_DEVICE: invalid device ordinal",
    ],
    "uuid-or-mig-unsupported": [
        "ValueError: invalid literal for int() with base 10: 'GPU-a07b'",
        "ValueError: invalid literal for int() with base 10: 'MIG-a07b'",
        "device >= 0 && device < num_gpus INTERNAL ASSERT FAILED",
    ],
    "gpu-busy": [
        "CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
        "all CUDA-capable devices are busy or unavailable",
    ],
    "slurm-log-path": ["RaisedSignal:53"],
    "slurm-script-syntax": [r"sbatch: error: Batch script contains DOS line breaks (\r\n)"],
    "slurm-gpu-request": [
        "Invalid generic resource (gres) specification",
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    ],
    "library-missing": [f"ImportError: libcurl.so.4: {NOT_FOUND}"],
}
HARMLESS = [
    "E cuda_dnn.cc:9261] Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN",
    "E cuda_blas.cc:1515] Unable to register cuBLAS factory: Attempting to register factory for plugin cuBLAS",
    "I successful NUMA node read from SysFS had negative value (-1), but there must be at least one NUMA node",
    "W TF-TRT Warning: Could not find TensorRT",
    f"W Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: {NOT_FOUND}",
    "nv-fabricmanager: NV_WARN_NOTHING_TO_DO",
]
ELSEWHERE = (*AN_H100, "--for", "/bin/true")


def causes(answer):
    return [cause["id"] for cause in answer["causes"]]


def explain(rig, *words, **options):
    return rig.berth("explain", "--json", *words, **options).expect().json


def test_every_reported_line_leads_to_its_cause(rig):
    lines = [(kind, line) for kind, texts in REPORTED.items() for line in texts]
    answers = [(kind, line, rig.berth("explain", "--json", *ELSEWHERE, line).json) for kind, line in lines]
    assert [(kind, line) for kind, line, answer in answers if not answer["ok"] or kind not in causes(answer)] == []


def test_harmless_lines(rig):
    answer = explain(rig, "-", stdin="\n".join(HARMLESS))
    assert answer["causes"] == [] and all(message["harmless"] for message in answer["messages"])
    assert sum(message["count"] for message in answer["messages"]) == len(HARMLESS)
    assert "Harmless." in rig.berth("explain", HARMLESS[0]).expect().out


def test_every_id_in_the_table_is_a_finding(rig):
    with TABLE.open() as table:
        ids = {kind for row in csv.DictReader(table, delimiter="\t") for kind in row["faults"].split()} - {"-"}
    assert ids >= set(REPORTED)
    for kind in ids:
        (cause,) = explain(rig, *ELSEWHERE, kind)["causes"]
        assert cause["id"] == kind and cause["meaning"] and cause["advice"]


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (["209"], "arch-not-in-binary"),
        (["CUDA", "error", "222"], "ptx-too-new"),
        (["error=803"], "wrong-libcuda"),
        (["cudaGetDeviceCount returned 35"], "driver-too-old"),
        (["CUDA error at main.cu:12 code=35"], "driver-too-old"),
        (["CUDA error: call failed with error: 802"], "fabric-manager-down"),
    ],
)
def test_numbers(rig, words, kind):
    assert causes(explain(rig, *words))[0] == kind


@pytest.mark.parametrize(
    "text",
    [
        "12345",
        "KeyError: 'loss'",
        "HTTP error 100",
        "cuda step returned 2.5",
        "pip: device is busy",
    ],
)
def test_what_berth_does_not_know(rig, text):
    assert "not a GPU error" in rig.berth("explain", text).expect(1).err


def test_a_message_that_was_wrapped(rig):
    line = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    by_terminal = [f"{line[:width]}\r\n{line[width:]}" for width in range(1, len(line))]
    by_logger = [line.replace(" image", "\n    image")]
    for log in by_terminal, by_logger:
        (message,) = explain(rig, *ELSEWHERE, "-", stdin="\n".join(log))["messages"]
        assert message["count"] == len(log) and message["line"] in line
    assert explain(rig, *ELSEWHERE, by_logger[0])["messages"][0]["line"] == line


def test_lines_that_only_look_like_a_message_together(rig):
    log = "using cuda:0\nOut of memory: killed process 7\ncuda worker exits with error\n2 files were written\n"
    assert "no line of that log" in rig.berth("explain", "-", stdin=log).expect(1).err


def test_a_mistyped_id(rig):
    assert "did you mean 'wrong-libcuda'" in rig.berth("explain", "wrong-libcdua").expect(2).err


@pytest.mark.parametrize(
    "encode", [str, lambda log: log.replace("\n", "\r\n"), "\0".join], ids=["LF", "CRLF", "UTF-16"]
)
def test_a_whole_log(rig, encode):
    error = "\x1b[31mRuntimeError\x1b[0m: CUDA error: no kernel image is available for execution on the device"
    log = "\n".join([HARMLESS[0], "x" * 20000, " 10%|#\r 20%|##", *[f"[rank{rank}] {error}" for rank in range(8)]])
    answer = explain(rig, "-", stdin=encode(log))
    assert [(message["harmless"], message["count"]) for message in answer["messages"]] == [(True, 1), (False, 8)]
    assert answer["messages"][1]["line"].startswith("[rank0] RuntimeError: CUDA error")
    assert causes(answer)[0] == "arch-not-in-binary"


def test_an_error_at_the_end_of_a_very_long_line(rig):
    answer = explain(rig, "-", stdin=f"{'step ' * 3000}CUDA driver is a stub library\n")
    assert causes(answer) == ["wrong-libcuda"] and "stub library" in answer["messages"][0]["line"]


def test_what_the_machine_shows_comes_first(rig):
    line = "no CUDA-capable device is detected"
    assert not any(cause["seen"] for cause in explain(rig, line)["causes"])
    first = explain(rig, line, env={"CUDA_VISIBLE_DEVICES": ""})["causes"][0]
    assert (first["id"], first["seen"]) == ("visible-devices-mask", True)
    rig.unload_module()
    assert causes(explain(rig, line))[0] == "kernel-module-not-loaded"


def test_what_the_program_shows_comes_first(rig):
    put(rig, APP, program(["libcudart.so.12"], fatbin=linked("sm_90")))
    put(rig, "/usr/local/cuda/lib64/libcudart.so.12", library("libcudart.so.12"))
    line = rig.run(APP).expect(127).err
    assert causes(explain(rig, line))[0] == "cuda-lib-version-absent"
    assert causes(explain(rig, line, "--for", APP))[0] == "lib-not-on-path"
    assert f"berth run -- {APP}" in rig.berth("explain", line, "--for", APP).expect().out
