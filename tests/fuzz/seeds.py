"""Sound inputs for each fuzz target, made by the tests' own builders."""

from __future__ import annotations

import io
import json
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path

from support import binaries, fatbin, python_layout
from support import stats_records as records

# Without these the linker pads a file of 2 kB to 14 kB.
SMALL = [
    "-s",
    "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id=none",
    "-fno-asynchronous-unwind-tables",
]


def elf() -> list[bytes]:
    needs = {"libtwo.so.2": ["taken@TWO_2.0", "&counter@TWO_2.1"]}
    defines = ["first@ONE_1.0", "second@ONE_1.1", "&shared@ONE_1.0"]
    entry = ["-nostdlib", "-no-pie", "-fno-pie", "-Wl,-e,main", "-Dputs=(void)", "-D_STDIO_H"]
    return [
        binaries.library("libone.so.1", defines, needs=needs, runpath="$ORIGIN/../lib", flags=SMALL),
        binaries.library("", ["first"], undefined=["lost"], rpath="/opt", flags=[*SMALL, "-Wl,--hash-style=sysv"]),
        binaries.library(
            "libkernels.so",
            needs=["libcudart.so.12"],
            fatbin=fatbin.linked("sm_80", "compute_80"),
            flags=[*SMALL, "-Wl,-z,now"],
        ),
        binaries.program(needs, flags=[*SMALL, *entry]),
    ]


def gpu_code() -> list[bytes]:
    empty = fatbin.container_of(fatbin.entry("sm_80", payload=b"\x7fELF.symtab"))
    return [
        fatbin.linked("sm_75", "sm_90a", "compute_90"),
        fatbin.container("sm_100f", "compute_120", "lto_90", ptx="8.8", compression=fatbin.ZSTD) + bytes(16) + empty,
        fatbin.container("sm_86") * 7 + fatbin.container("sm_52", compression=fatbin.LZ4),
    ]


def loader_cache() -> list[bytes]:
    paths = ["/lib/glibc-hwcaps/x86-64-v3/libm.so.6", "/lib/libm.so.6", "/usr/lib/libcuda.so.1"]
    names = b"".join(path.encode() + b"\0" for path in paths)

    def entries(start: int, rest: bytes) -> bytes:
        places = [(start + names.index(path.encode() + b"\0"), path.rindex("/") + 1) for path in paths]
        return b"".join(
            struct.pack("<III", flags, at + name, at) + rest for flags in (0x303, 0xA03) for at, name in places
        )

    count = 2 * len(paths)
    old = b"ld.so-1.7.0\0" + struct.pack("<I", count) + entries(0, b"")
    new = b"glibc-ld.so.cache1.1" + struct.pack("<II20x", count, len(names)) + entries(48 + 24 * count, bytes(12))
    return [old + names, new + names, old + new + names]


def texts(*each: str) -> Callable[[], list[bytes]]:
    """A form feed separates the files or the replies of one input."""
    return lambda: [text.encode(errors="surrogateescape") for text in each]


def npy() -> list[bytes]:
    def made(code: str, shape: tuple[int, ...], size: int, by_columns: bool = False, version: int = 1) -> bytes:
        header = repr({"descr": code, "fortran_order": by_columns, "shape": shape}).encode() + b"\n"
        length = struct.pack("<H" if version == 1 else "<I", len(header))
        return b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(size))

    return [
        made("<f4", (2, 3), 24),
        made(">i2", (3, 1, 2), 12, by_columns=True, version=2),
        made("|b1", (), 1, version=3),
        made("<u8", (0, 4), 0, by_columns=True),
    ]


def leases() -> list[bytes]:
    """In the layout of docs/architecture.md. Each lock is a start, a length and a kind: see targets/leases.c."""
    beat, since = 2, 3

    def field(start: int, value: int, kind: int = 0) -> bytes:
        return struct.pack("<qqB", start, value + 1, kind)

    def lease(minor: int, slot: int, user: int, token: int, terms: int) -> bytes:
        place = minor << 18 | slot
        slot_at, terms_at, grace_at = 2**61 + (place << 35), 2**59 + (place << 33), 2**62 + (token << 30)
        return b"".join(
            [field(slot_at + (number << 33), value) for number, value in enumerate((user, token, 2**22))]
            + [field(slot_at + (3 << 33), -90, since), field(terms_at, terms), field(terms_at + 2**31, 8)]
            + [field(terms_at + (term << 31), -5, since) for term in (2, 3)]
            + [field(2 * token, 0), field(grace_at, 1), field(grace_at + 2**29, 0xFFFFFFC)]
        )

    def ticket(line: int, number: int, user: int, turn: int) -> bytes:
        values = {0: user, 1: 77 << 10 | 2, 2: 5, 4: turn}
        record = [field(2**60 + (number << 36) + (at << 33), value) for at, value in values.items()]
        claim = field(2**58 + (number << 17), 0)
        return b"".join([*record, claim, field(3 * 2**59 + (line << 39) + (number << 16), -1, beat)])

    own_line = (1000 << 32) * 0x9E3779B97F4A7C15 % 2**64 >> 44
    return [
        lease(0, 0, 0, 7, 0) + lease(1, 0, 1001, 9, 1024 << 2 | 1) + lease(1, 1, 0, 11, 2),
        ticket(own_line, 1, 1000, 1) + ticket(5, 2, 1001, 2) + ticket(5, 3, 1001, 0) + ticket(6, 4, 1001, 3),
    ]


def trace_record() -> list[bytes]:
    busy = records.Gpu(
        kernels={b"_Z4saxpyifPf": (90000, 0.4), b"ampere_sgemm_128x64_nn": (10, 20.0)},
        spans=[(1, 2), (3, 30), (40, 41)],
        levels=[(1, 2**30), (20, 2**36)],
        copies={records.TO_DEVICE: (900, 9.0, 2**35)},
        pageable={records.TO_DEVICE: (900, 9.0, 2**35)},
        calls={records.ALLOCATE: (5000, 12.0, 2**33)},
    )
    events = [records.Event(1, 2, b"_Z4saxpyifPf"), records.Event(1.5, 3, kind=records.COPY, size=64)]
    made = [records.Record([busy], events), records.Record([records.Gpu()], troubles={records.NO_CUPTI: b"none"})]
    packed = [record.pack(records.nanoseconds(100), 0) for record in made]
    return [struct.pack("<H", len(record)) + record + tail for record, tail in packed]


def kernel_name() -> list[bytes]:
    lines = (Path(__file__).parent.parent / "unit/kernel-names.tsv").read_bytes().splitlines()
    names = [max(line.split(b"\t"), key=len) for line in lines if not line.startswith(b"#")]
    return [name for name in names if len(name) < 300][::12]


def python_files() -> list[bytes]:
    version = b"__version__ = '2.6.0+cu124'\ncuda: Optional[str] = '12.4'\n"
    files = python_layout.distribution("torch", "2.6.0", {"torch/_C.so": b"", "torch/version.py": version}, ["numpy"])
    parts = [
        b"home = /nowhere/bin\nversion = 3.11.2\ninclude-system-site-packages = false\nuv = 0.5\n",
        b"import __editable___finder; __editable___finder.install()\n# mine\n../..\n",
        b"\nMAPPING = {'mine': 'venv'}\n",
        *(files[f"torch-2.6.0.dist-info/{name}"] for name in ("RECORD", "METADATA")),
        version,
        b"try:\n    from . import _C\nexcept ImportError:\n    pass\n",
        b"import os, torch.nn as nn; from jax import numpy\nimport train\n",
    ]
    return [b"\f".join(parts)]


def java_files() -> list[bytes]:
    jar = io.BytesIO()
    with zipfile.ZipFile(jar, "w") as archive:
        manifest = "Manifest-Version: 1.0\r\nClass-Path: app.jar my%20\r\n lib.jar\r\n"
        for name, content in {"META-INF/MANIFEST.MF": manifest, "linux-x86_64/libnd4jcuda.so": ""}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    pom = (
        "<project><properties><back>nd4j-cuda-11.6</back></properties><!-- ND4J --><dependency><artifactId>${back}"
        "</artifactId><version>1</version><exclusions></exclusions></dependency></project>"
    )
    return [f"{pom}\f-Djava.library.path=bin -cp './*'\f".encode() + jar.getvalue()]


def notebook() -> list[bytes]:
    cell = {"cell_type": "code", "source": ["import torch\n"], "outputs": [float("nan"), "\ud800"]}
    book = json.dumps({"cells": [cell], "metadata": {"kernelspec": {"name": "work"}}})
    commands = [
        "env -u A B=1 timeout 5 start {connection_file}",
        "conda run -n work nice -n 5 torchrun --nproc_per_node=2",
    ]
    kernels = [json.dumps({"argv": command.split(), "env": {"LD_LIBRARY_PATH": "${HOME}/lib"}}) for command in commands]
    return [f'{book}\f{kernel}\f#!/usr/bin/env -S sh -e\nexec python3 "$0" "$@"\n'.encode() for kernel in kernels]


BATCH_SCRIPTS = texts(
    """#!/bin/bash -l
#SBATCH --job-name="a run" -p gpu -A lab -q short
#SBATCH -t 1-02:00 --gres=gpu:a100:2 -c 4 --mem=32G -N 1-2 -C ib&(a100|old)
#SBATCH -o logs/%x-%4j.out --array=0-15:4%2 --mail-type=END --export=ALL,A=1 # a comment
module purge; module load cuda/12.4 gcc
source venv/bin/activate
export LD_LIBRARY_PATH=${CUDA_HOME:-/opt}/lib64:$LD_LIBRARY_PATH
cd "$(dirname "$0")" && mkdir -p out
srun -n 2 berth run --env cuda -- python train.py "$@" > out/log 2>&1
""",
    """#!/bin/sh
#SBATCH --gpus-per-task=1 -n 9 --mem-per-cpu 3GB -w g[1-2] -x c1 --ntasks-per-node=4 --time=<time>
#SBATCH hetjob
#SBATCH --gpus=v100:1 --cpus-per-gpu=2 --mem-per-gpu=1G -D venv --exclusive --signal=B:USR1@60
#PBS -l nodes=1:ppn=4,walltime=1:00:00
#BSUB -n 4
f() { local a=(1 2); }
if [[ -f x || -d y ]]; then . ./job.sh; fi
for i in 1 2; do conda activate work; mpirun -np 2 ./a.out & done
case $1 in a|b) exit 1 ;; esac
cat <<EOF | tee x
#SBATCH -J late
EOF
""",
    "\ufeff#!/bin/bash\r\n# SBATCH -t 5\r\n#SBATCH \u2013-gres=gpu:1\r\nA = 1\r\n#SBATCH -N 2\r\n--loose\r\n",
)
STARTUP_FILES = texts(
    """case $- in *i*) ;; *) return ;; esac
export CUDA_HOME=/usr/local/cuda-12.4 HF_TOKEN=hf_0123456789abcdefghijklmnopqrstuvwx
LD_LIBRARY_PATH=$CUDA_HOME/lib64/stubs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH PATH="~/bin:\\$PATH"
PATH+=:/usr/local/cuda-11.8/bin; set -a
[ -n "$PS1" ] && CUDA_VISIBLE_DEVICES=`pick`
work() { unset PATH; }
module load cuda; eval "$(conda shell.bash hook)"
cat <<-'EOF'
\tEOF
""",
    "\ufeffexport CUDA_HOME = \u201c/opt\u201d\r\nexport PATH='/opt/bin\r\n",
    "\udcff\udcfeA\0=\0b\0\n\0",
)
QUEUED = "17_3|18|TIMEOUT|Resources|g1|g1|job|ada|/|gpu|1:00|2:00|gres/gpu=1|N/A|N/A|1|0:15|0|2025-01-01T00:00:00"
SLURM_REPLIES = texts(
    "ClusterName = lab\nGresTypes = gpu\nSelectType = select/cons_tres\nSelectTypeParameters = CR_CORE_MEMORY\n"
    "SLURM_VERSION = 22.05.8\nAccountingStorageEnforce = associations,limits,qos\nDefMemPerCPU = 100\n\f"
    "PartitionName=gpu Default=YES MaxTime=1-00:00:00 MaxMemPerCPU=4000 Nodes=g[1-2] State=UP QoS=short\n\f"
    "NodeName=g1 CPUTot=32 ThreadsPerCore=2 RealMemory=64000 Features=ib Gres=gpu:a100:4(S:0-1) State=MIXED"
    " AllocTRES=cpu=2,gres/gpu=1\nNodeName=g2 CPUTot=8 RealMemory=9000 Gres=gpu:8 GresUsed=gpu:1 State=IDLE\n\f"
    "04:00:00|gres/gpu=2,mem=62.50G|cpu=16||short|DenyOnLimit|node=2|cpu=1\n\f"
    "2-00:00:00|cpu=64||gres/gpu=8|lab||short|short\n\f"
    + QUEUED.replace("|", "\x1f")
    + "\x1e\n\f17|CANCELLED by 1000|g[1-2]|1:0\n"
)
REQUIREMENTS = texts(
    "torch[opt]>=2.4,!=2.5.*,<3 ; python_version >= '3.9' and (os_name == 'posix' or extra in 'a') # mine\n"
    "-r more.txt\n--index-url https://${USER}@index.example/simple --pre\n\f"
    "jax==0.4.30+cuda12 \\\n  --hash=sha256:0a1b\n-e ./mine[dev]\nlib @ git+https://code.example/lib#egg=lib\n\fcuda=12.4"
)
VALUES = texts(
    *("1.5GiB", "250ms", "1-02:03:04", "32G", "2-8:2", "0-15:4,20%2", "n[01-03,7]x[1-2],login", "%x-%4j.out"),
    *("gpu:a100:4(S:0-1),mps:400", "535.104.05", "2.6.0rc1.post2+cu124", "~=2.4,!=2.5.*", "GPU-0a1,MIG-3d", "sm_86"),
)
SHELL_WORDS = texts("a\\ b \"${HOME:-'c'}/$USER\" $(d (e) # f\n) ~/g:~ <(h) 2>&1 `i` <<EOF\nj\nEOF\n$((1 << 2))")
LOGS = texts(
    "\033[31mRuntimeError: CUDA error: no kernel image is available for execution on the device\n"
    "cudaGetDeviceCount returned 803\nHF_TOKEN=abcdefgh12345\n--password\nhttps://ada:word@index.example/?token=1\n",
    "CUDA error 222",
)
SETTINGS = texts(
    "format = 1\n[job]\nbackend = cpu ; mine\nDevice_Limit: '6G'\nprobe-timeout = 1.5s\ndevices = 0,1\ntf32 = on\n"
    "threads = 4\n# mine\npartition = gpu\n"
)
PROFILES = texts(
    '{"format": 1, "glibc": "2.17", "wsl": true, "driver": {"version": "535.104.05", "cuda": "12.2", "module": "open"},'
    ' "gpus": [{"name": "A100", "sm": 80, "memory": 85899345920, "uuid": "GPU-0a", "brand": 2}, {"sm": null}]}'
)

SEEDS: dict[str, Callable[[], list[bytes]]] = {
    "elf": elf,
    "fatbin": gpu_code,
    "loader_cache": loader_cache,
    "batch_script": BATCH_SCRIPTS,
    "startup_file": STARTUP_FILES,
    "npy": npy,
    "leases": leases,
    "slurm_replies": SLURM_REPLIES,
    "trace_record": trace_record,
    "kernel_name": kernel_name,
    "requirements": REQUIREMENTS,
    "values": VALUES,
    "shell_words": SHELL_WORDS,
    "log": LOGS,
    "settings": SETTINGS,
    "profile": PROFILES,
    "python_files": python_files,
    "java_files": java_files,
    "notebook": notebook,
}
