"""berth.status()"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from ._command import Document, call, duration, flags
from ._display import Shown, Table
from ._findings import record

COMMAND_WIDTH = 70


@dataclass(frozen=True)
class Holder:
    """A job that has leased a card, and for how long."""

    pid: int | None
    user: str | None
    command: str | None
    seconds: int | None


@dataclass(frozen=True)
class Waiter:
    """A job in the queue. One that is stopped has no place."""

    place: int | None
    gpus: int
    pid: int
    user: str | None
    command: str | None
    seconds: int | None


@dataclass(frozen=True)
class Process:
    """A process that the driver sees on a card, with its memory in bytes."""

    pid: int
    user: str | None
    command: str | None
    memory: int | None
    computes: bool


@dataclass(frozen=True)
class Gpu:
    """A card or a MIG slice. Memory is in bytes, and a reading that the driver does not give is None."""

    index: int | None
    name: str | None
    uuid: str | None
    state: str
    memory_used: int | None
    memory_total: int | None
    utilization: int | None
    temperature: int | None
    power: int | None
    leases: tuple[Holder, ...]
    processes: tuple[Process, ...]
    slices: tuple[Gpu, ...]


def _reading(value: object, unit: str = "") -> str:
    return "?" if value is None else f"{value}{unit}"


def _gibibytes(size: int | None) -> str:
    return "?" if size is None else f"{size / 2**30:.1f}"


def _time(seconds: int | None) -> str:
    return "?" if seconds is None else str(timedelta(seconds=seconds))


def _user_row(place: str, role: str, user: Holder | Waiter | Process) -> list[str]:
    amount = f"{_gibibytes(user.memory)} GiB" if isinstance(user, Process) else _time(user.seconds)
    return [place, role, _reading(user.pid), _reading(user.user), amount, _reading(user.command)[:COMMAND_WIDTH]]


@dataclass(frozen=True, repr=False)
class Status(Shown):
    """The cards and their users. It is false if the driver gives no readings."""

    ok: bool
    summary: str
    driver: str | None
    gpus: tuple[Gpu, ...]
    queue: tuple[Waiter, ...]
    json: Document

    def __bool__(self) -> bool:
        return self.ok

    def _devices(self) -> Iterator[tuple[str, Gpu]]:
        for gpu in self.gpus:
            yield _reading(gpu.index), gpu
            yield from ((f"{_reading(gpu.index)}:{part.index}", part) for part in gpu.slices)

    def _tables(self) -> Sequence[Table]:
        cards, users = [], []
        for place, gpu in self._devices():
            memory = f"{_gibibytes(gpu.memory_used)} / {_gibibytes(gpu.memory_total)} GiB"
            readings = [_reading(gpu.utilization, "%"), _reading(gpu.temperature, "C"), _reading(gpu.power, "W")]
            cards.append([place, gpu.name or "slice", memory, *(readings if gpu.name else [""] * 3), gpu.state])
            users += [_user_row(place, "lease", holder) for holder in gpu.leases]
            users += [_user_row(place, "process" if each.computes else "display", each) for each in gpu.processes]
        users += [_user_row("", "waiting", waiter) for waiter in self.queue]
        return (
            Table(("GPU", "name", "memory", "load", "temp", "power", "state"), cards),
            Table(("GPU", "as", "pid", "user", "time or memory", "command"), users),
        )


def _gpu_of(entry: Document) -> Gpu:
    return record(
        Gpu,
        entry,
        leases=tuple(record(Holder, each) for each in entry["leases"]),
        processes=tuple(record(Process, each) for each in entry["processes"]),
        slices=tuple(map(_gpu_of, entry.get("slices", ()))),
    )


def status(*, probe_timeout: float | str | None = None) -> Status:
    """Which GPUs are free, who holds the others, and who waits?"""
    document = call("status", *flags(probe_timeout=duration(probe_timeout)), answer="gpus")
    gpus = tuple(map(_gpu_of, document["gpus"]))
    devices = [device for gpu in gpus for device in gpu.slices or (gpu,)]
    free = sum(device.state == "free" for device in devices)
    summary = f"{free} of {len(devices)} free." if gpus else "This machine has no NVIDIA GPU."
    queue = tuple(record(Waiter, entry) for entry in document["queue"])
    return record(Status, document, summary=document.get("error", summary), gpus=gpus, queue=queue, json=document)
