"""Records in the format of src/trace/record.h, made up, and a job that leaves them as its processes would."""

from __future__ import annotations

import json
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support.cards import uuid
from support.outcome import Outcome
from support.rig import WORK, Rig

TO_DEVICE, TO_HOST, ON_DEVICE, BETWEEN_DEVICES = range(4)
ALLOCATE, FREE, PIN, SYNCHRONIZE = range(4)
NO_CUPTI, UNKNOWN_CUPTI, CUPTI_FAILED, OTHER_PROFILER = range(4)
KERNEL, COPY, MEMSET, CALL = range(4)
LEAVE = f'cp {WORK}/records/* "$BERTH_TRACE_FOLDER"'

Sum = tuple[int, float, int]  # count, seconds, bytes


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def pack_sums(*sums: Sum) -> bytes:
    return b"".join(struct.pack("3Q", count, nanoseconds(seconds), size) for count, seconds, size in sums)


@dataclass
class Gpu:
    """Moments are seconds from just before berth starts."""

    card: int = 0
    kernels: dict[bytes, tuple[int, float]] = field(default_factory=dict)
    spans: Sequence[tuple[float, float]] = ()
    levels: Sequence[tuple[float, int]] = ()
    copies: dict[int, Sum] = field(default_factory=dict)
    pageable: dict[int, Sum] = field(default_factory=dict)
    calls: dict[int, Sum] = field(default_factory=dict)

    def pack(self, origin: int, offsets: dict[bytes, int]) -> bytes:
        none = (0, 0.0, 0)
        launches = (sum(n for n, _ in self.kernels.values()), sum(s for _, s in self.kernels.values()), 0)
        first = origin + nanoseconds(self.spans[0][0]) if self.kernels and self.spans else 0
        parts = [struct.pack("16s96sQ", bytes.fromhex(uuid(self.card)[4:].replace("-", "")), b"a card", first)]
        parts.append(pack_sums(launches, none, none, none))
        parts.append(pack_sums(*(table.get(i, none) for table in (self.copies, self.pageable) for i in range(4))))
        parts.append(pack_sums(none, *(self.calls.get(i, none) for i in range(4))))
        peak = max((size for _, size in self.levels), default=0)
        parts.append(struct.pack("4Q", peak, len(self.kernels), len(self.spans), len(self.levels)))
        parts += [struct.pack("3Q", offsets[name], n, nanoseconds(s)) for name, (n, s) in self.kernels.items()]
        for start, end in ((origin + nanoseconds(start), origin + nanoseconds(end)) for start, end in self.spans):
            parts.append(struct.pack("3Q", start, end, end - start))
        parts += [struct.pack("2Q", origin + nanoseconds(moment), size) for moment, size in self.levels]
        return b"".join(parts)


@dataclass
class Event:
    start: float
    end: float
    name: bytes | None = None
    kind: int = KERNEL
    which: int = 0
    size: int = 0
    stream: int = 7
    gpu: int = 0


@dataclass
class Record:
    gpus: Sequence[Gpu] = ()
    events: Sequence[Event] = ()
    finished: bool = True
    troubles: dict[int, bytes] = field(default_factory=dict)
    left_out: int = 0
    dropped: int = 0

    def pack(self, origin: int, slot: int) -> tuple[bytes, bytes]:
        """The record's file, and its events'."""
        names, offsets = b"", {}
        for name in dict.fromkeys(name for gpu in self.gpus for name in gpu.kernels):
            offsets[name] = len(names)
            names += name + b"\0"
        names += b"\0" * (-len(names) % 8)
        counts = (origin + nanoseconds(1000), 1, self.finished, self.dropped, len(self.events), self.left_out)
        record = struct.pack("8s6I6Q", b"berthrec", 1, slot, len(self.gpus), len(names), 26, 0, *counts)
        record += b"".join(struct.pack("Q248s", i in self.troubles, self.troubles.get(i, b"")) for i in range(4))
        record += bytes(512) + names + b"".join(gpu.pack(origin, offsets) for gpu in self.gpus)
        events = []
        for each in self.events:
            times = (origin + nanoseconds(each.start), origin + nanoseconds(each.end))
            where = (4000 + slot, each.stream, offsets[each.name] if each.name else 2**32 - 1, each.gpu)
            events.append(struct.pack("3Q3I4B", *times, each.size, *where, each.kind, each.which, 0))
        return record, b"".join(events)


def lay_out(rig: Rig, records: Sequence[Record | bytes]) -> None:
    write_records(rig.files.path(f"{WORK}/records"), records)


def write_records(folder: Path, records: Sequence[Record | bytes]) -> None:
    """For a job that runs LEAVE. Bytes are a record's file as it is."""
    origin = time.monotonic_ns()
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for slot, record in enumerate(records):
        content, events = (record, b"") if isinstance(record, bytes) else record.pack(origin, slot)
        for name, data in (("lock", b""), ("record", content), ("events", events)):
            (folder / f"{name}-{slot}").write_bytes(data)


def document_of(rig: Rig, name: str = "stats.json") -> Any:
    return json.loads(rig.files.path(f"{WORK}/{name}").read_text())


def measure(rig: Rig, records: Sequence[Record | bytes], *options: str) -> tuple[Outcome, Any]:
    """What berth prints and writes for a job that leaves these records."""
    lay_out(rig, records)
    outcome = rig.berth("run", "--stats-json", "stats.json", *options, "--", "sh", "-c", LEAVE).expect()
    return outcome, document_of(rig)


def summary_of(outcome: Outcome) -> list[str]:
    assert "berth statistics" in outcome.err, outcome
    return outcome.err[outcome.err.index("berth statistics") :].splitlines()


def conclusions(document: Any) -> list[str]:
    return [conclusion["id"] for conclusion in document["conclusions"]]
