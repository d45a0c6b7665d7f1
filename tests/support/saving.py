"""A program of libberth's that saves a tensor, for the tests of failing disks and pipes."""

from __future__ import annotations

import struct
from pathlib import Path

from support.rig import TOOLS, WORK, Rig


def prepare_copy(rig: Rig, build: Path, elements: bytes) -> None:
    """`library-user copy in.npy FILE` then saves a tensor of these bytes."""
    rig.files.copy(build / "tests/tools/library_user", f"{TOOLS}/library-user")
    header = b"{'descr': '|u1', 'fortran_order': False, 'shape': (%d,)}" % len(elements)
    rig.files.write(f"{WORK}/in.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements)
