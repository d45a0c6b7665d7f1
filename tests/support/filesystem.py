"""The files of a pretend machine: a folder of its own, laid over the host's with every trace of CUDA hidden."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from support.sandbox import HOST, mount_arguments

SYSTEM_LIBRARIES = f"/usr/lib/{os.uname().machine}-linux-gnu"

# Replaced whole, and so the same on every host.
OWN_FOLDERS = (
    "/dev",
    "/etc/ld.so.conf.d",
    "/proc/driver",
    "/run/pretend-driver",
    "/sys/bus/pci",
    "/sys/firmware",
    "/sys/module",
    "/sys/power",
    "/usr/local/nvidia",
)
EMPTIED_WHERE_PRESENT = ("/etc/modprobe.d", "/lib/modprobe.d", "/lib/modules")
HIDDEN = ("/.dockerenv", "/.singularity.d", "/run/.containerenv", "/run/nvidia", "/run/opengl-driver", "/usr/lib/wsl")
SLURM_FILES = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf", "/run/munge/munge.socket.2")
SEARCHED_FOR_CUDA = (
    "/opt",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    SYSTEM_LIBRARIES,
)
CUDA_NAME = re.compile(
    r"cuda|nvidia|lib64-nvidia|stubs$|targets$|(nvvm|nvcc|nvlink|ptxas|fatbinary|cuobjdump)$"
    r"|lib(cuda|cublas|cudnn|cufft|cupti|curand|cusolver|cusparse|nccl|nv(idia|rtc|vm|JitLink|blas|perf|tx))"
)
HOST_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "pts")


def _canonical(path: str) -> str:
    """/lib/x as /usr/lib/x, where the host has merged them."""
    top, _, rest = path.lstrip("/").partition("/")
    return os.path.join(os.path.realpath("/" + top), rest) if rest else path


def _host_cuda() -> list[str]:
    folders = [folder for folder in SEARCHED_FOR_CUDA if os.path.isdir(folder) and not os.path.islink(folder)]
    return [f"{folder}/{name}" for folder in folders for name in os.listdir(folder) if CUDA_NAME.match(name)]


class Filesystem:
    """Paths given to it are those that a process inside would use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.extra_mounts: list[str] = []  # bubblewrap's arguments, applied last
        self._changes: dict[str, Path | None] = dict.fromkeys(
            [*HIDDEN, *filter(os.path.exists, SLURM_FILES), *_host_cuda()]
        )
        for path in (*OWN_FOLDERS, *filter(os.path.isdir, EMPTIED_WHERE_PRESENT)):
            self.make_folder(path)

    def path(self, path: str) -> Path:
        """Where the machine's own copy of the path is kept."""
        return self.folder / "files" / _canonical(path).lstrip("/")

    def _is_inside_own_folder(self, path: str) -> bool:
        return any(self._changes.get(str(parent)) for parent in Path(_canonical(path)).parents)

    def claim(self, path: str) -> Path:
        """Makes the machine's own copy the one that is seen, and returns its place."""
        own = self.path(path)
        own.parent.mkdir(parents=True, exist_ok=True)
        if not self._is_inside_own_folder(path):
            inside = _canonical(path) + "/"
            self._changes = {other: to for other, to in self._changes.items() if not other.startswith(inside)}
            self._changes[_canonical(path)] = own
        return own

    def make_folder(self, path: str, mode: int = 0o755) -> Path:
        own = self.claim(path)
        own.mkdir(exist_ok=True)
        own.chmod(mode)
        return own

    def write(self, path: str, content: str | bytes = b"", mode: int = 0o644) -> Path:
        own = self.claim(path)
        own.unlink(missing_ok=True)
        own.write_bytes(content.encode() if isinstance(content, str) else content)
        own.chmod(mode)
        return own

    def copy(self, source: Path, path: str) -> None:
        """Shares the source's storage where it can, so change the copy only through `write`."""
        own = self.claim(path)
        own.unlink(missing_ok=True)
        try:
            os.link(source.resolve(), own)
        except OSError:
            shutil.copy(source, own)

    def link(self, path: str, target: str) -> None:
        own = self.claim(path)
        own.unlink(missing_ok=True)
        own.symlink_to(target)

    def remove(self, path: str) -> None:
        """The last part may be a pattern, which then matches the machine's own files."""
        own = self.path(path)
        for found in own.parent.glob(own.name) if "*" in own.name else [own]:
            if found.is_dir() and not found.is_symlink():
                shutil.rmtree(found)
            else:
                found.unlink(missing_ok=True)
            inside = os.path.join(os.path.dirname(_canonical(path)), found.name)
            if not self._is_inside_own_folder(inside):
                self._changes = {other: to for other, to in self._changes.items() if not other.startswith(inside + "/")}
                self._changes[inside] = None

    def claim_existing(self, paths: list[str]) -> None:
        """Takes up files that an earlier process wrote into this folder."""
        for path in paths:
            self.claim(path)

    def own_paths(self) -> list[str]:
        return [path for path, source in self._changes.items() if source]

    def add_basic_devices(self) -> None:
        for name in HOST_DEVICES:
            if name == "pts":
                self.make_folder("/dev/pts")
            else:
                self.write(f"/dev/{name}")
        self.make_folder("/dev/shm", 0o1777)
        # The kernel looks for pts beside the node itself, so a mount of the node alone would not open.
        self.link("/dev/ptmx", f"{HOST}/dev/ptmx")
        self.link("/dev/fd", "/proc/self/fd")
        for number, name in enumerate(("stdin", "stdout", "stderr")):
            self.link(f"/dev/{name}", f"/proc/self/fd/{number}")

    def mounts(self) -> list[str]:
        arguments = mount_arguments(self._changes, self.folder / "layers")
        # A container's small /dev/shm would be a fault of the host's, not of this machine.
        shared_memory = ["shm"] if os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").total >= 1 << 30 else []
        for name in (*HOST_DEVICES, *shared_memory):
            arguments += ["--dev-bind-try", f"/dev/{name}", f"/dev/{name}"]
        return arguments + self.extra_mounts
