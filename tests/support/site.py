"""What a site has: small toolkits, cuDNN archives and a second glibc."""

from __future__ import annotations

import io
import os
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Union

from support.binaries import library
from support.filesystem import SYSTEM_LIBRARIES
from support.outcome import Outcome
from support.rig import Rig

TARGET = "targets/x86_64-linux" if os.uname().machine == "x86_64" else "targets/sbsa-linux"

# A file's bytes, or a link's target.
Members = Mapping[str, Union[bytes, str]]


def site_step(rig: Rig, *words: str) -> Outcome:
    """See support/tools/site_step.c."""
    return rig.run(rig.built.parent / "tools/site_step", *words)


def cudnn_header(version: str) -> bytes:
    major, minor, patch = version.split(".")[:3]
    return f"#define CUDNN_MAJOR      {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL {patch}\n".encode()


def add_toolkit(rig: Rig, root: str, version: str, cudnn: str | None = None) -> str:
    """In NVIDIA's own layout. Its nvcc prints the folder that the real one would take for its top."""
    major, minor = map(int, version.split("."))
    runtime = f"libcudart.so.{major if major > 11 else '11.0' if major == 11 else version}"
    rig.files.write(f"{root}/bin/nvcc", '#!/bin/sh\ncd "${0%/*}/.." && pwd -P\n', 0o755)
    rig.files.write(f"{root}/nvvm/libdevice/libdevice.10.bc")
    rig.files.write(f"{root}/{TARGET}/include/cuda.h", f"#define CUDA_VERSION {major * 1000 + minor * 10}\n")
    rig.files.write(f"{root}/{TARGET}/include/cuda_runtime.h")
    rig.files.write(f"{root}/{TARGET}/lib/{runtime}", library(runtime))
    rig.files.link(f"{root}/{TARGET}/lib/libcudart.so", runtime)
    rig.files.link(f"{root}/include", f"{TARGET}/include")
    rig.files.link(f"{root}/lib64", f"{TARGET}/lib")
    if cudnn:
        soname = f"libcudnn.so.{cudnn.partition('.')[0]}"
        rig.files.write(f"{root}/{TARGET}/include/cudnn_version.h", cudnn_header(cudnn))
        rig.files.write(f"{root}/{TARGET}/lib/{soname}", library(soname))
        rig.files.link(f"{root}/{TARGET}/lib/libcudnn.so", soname)
    return root


def cudnn_members(top: str, version: str) -> dict[str, bytes | str]:
    """The old layout is under "cuda", and the new one under the archive's own name."""
    major = int(version.partition(".")[0])
    folder, soname = f"{top}/{'lib64' if top == 'cuda' else 'lib'}", f"libcudnn.so.{major}"
    return {
        f"{top}/LICENSE": b"",
        f"{top}/include/{'cudnn.h' if major < 8 else 'cudnn_version.h'}": cudnn_header(version),
        f"{folder}/libcudnn.so": soname,
        f"{folder}/{soname}": f"libcudnn.so.{version}",
        f"{folder}/libcudnn.so.{version}": library(soname, ["cudnnGetVersion"]),
    }


def tarball(members: Members, packing: Literal["gz", "xz", "bz2"] = "gz") -> bytes:
    packed = io.BytesIO()
    modes: dict[str, Literal["w:gz", "w:xz", "w:bz2"]] = {"gz": "w:gz", "xz": "w:xz", "bz2": "w:bz2"}
    with tarfile.open(fileobj=packed, mode=modes[packing]) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def add_glibc(rig: Rig, root: str, version: str, *, own_prefix: bool = False) -> str:
    """A copy of the system's that calls itself `version`. With `own_prefix` it does not know the system's folders."""
    for path in [*Path(SYSTEM_LIBRARIES).glob("ld-linux-*"), *Path(SYSTEM_LIBRARIES).glob("lib[cm].so.6")]:
        content = re.sub(rb"(release version )2\.\d\d", rb"\g<1>" + version.encode(), path.read_bytes())
        if own_prefix and path.name.startswith("ld-"):
            content = content.replace(b"/etc/ld.so.cache", b"/own/ld.so.cache").replace(b"-linux-gnu/", b"-linux-own/")
        rig.files.write(f"{root}/lib/{path.name}", content, 0o755)
    return root
