"""Made-up fatbin sections: real headers around payloads that hold no real code."""

from __future__ import annotations

import os
import re
import struct

ZSTD, LZ4 = 0x8000, 0x2000
_SUFFIXES = {"": 0, "a": 0x100000, "f": 0x200000}
_KINDS = {"compute": 1, "sm": 2, "lto": 8}


def entry(
    target: str, ptx: str = "8.0", compression: int = 0, header_size: int = 64, payload: bytes = b"code"
) -> bytes:
    """`target` is as nvcc names it: sm_90a for a cubin, compute_80 for PTX of version `ptx`, or lto_90."""
    parts = re.fullmatch(r"(sm|compute|lto)_(\d+)([af]?)", target)
    assert parts, target
    major, minor = map(int, ptx.split(".")) if parts[1] == "compute" else (1, 7)
    flags = 0x11 | compression | _SUFFIXES[parts[3]]
    payload = payload.ljust(-(-len(payload) // 16) * 16, b"\0")
    fields = (_KINDS[parts[1]], 0x0101, header_size, len(payload), 0, 0, minor, major, int(parts[2]), 0, 0, flags, 0, 0)
    return struct.pack("<HHIQIIHHIIIQQQ", *fields).ljust(header_size, b"\0") + payload


def container_of(*entries: bytes) -> bytes:
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def container(*targets: str, ptx: str = "8.0", compression: int = 0) -> bytes:
    """What one source file gives. A section is containers back to back, so add and multiply them."""
    return container_of(*(entry(target, ptx, compression) for target in targets))


def linked(*targets: str, ptx: str = "8.0", compression: int = 0) -> bytes:
    """A one-file program as nvcc links it: first the device link's container, which has the cubins alone."""
    cubins = [target for target in targets if target.startswith("sm_")]
    return container(*cubins) + container(*targets, ptx=ptx, compression=compression)


def static_runtime(cuda: str, processor: str = os.uname().machine) -> str:
    """C source with the bytes by which a statically linked CUDA runtime gives its version."""
    major, minor = map(int, cuda.split("."))
    version = 1000 * major + 10 * minor
    if processor == "aarch64":
        code = struct.pack("<4I", 0x52800002 | version << 5, 0x52800000, 0xB9000022, 0xD65F03C0)
    else:
        code = b"\xc7\x07" + struct.pack("<I", version) + b"\x31\xc0\xc3"
    return rf'__asm__(".pushsection .text\n.byte {",".join(map(str, code))}\n.balign 4\n.popsection");'
