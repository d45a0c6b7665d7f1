"""berth.lease(): `berth run --for-process` chooses, waits and holds, and this is its other end."""

from __future__ import annotations

import contextlib
import math
import numbers
import os
import selectors
import socket
import subprocess
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ._command import WRONG_USAGE, Document, duration, flags, parse, tell
from ._driver import started_devices
from ._errors import BusyError, Error, TooLateError
from ._failures import ArgumentError
from ._files import get_command, unusable
from ._findings import record
from ._variables import set_variables

NO_GPU_FREE = 124
RESTART = "Restart the kernel or program, and take the lease before anything uses the GPU."


@dataclass(frozen=True)
class LeasedGpu:
    """`index` is the machine's number for the card. CUDA counts the leased ones from 0."""

    index: int
    name: str
    uuid: str | None


def _mask_for(gpus: Sequence[LeasedGpu]) -> dict[str, str]:
    names = [gpu.uuid if gpu.uuid and gpu.uuid.startswith("MIG") else str(gpu.index) for gpu in gpus]
    return {"CUDA_VISIBLE_DEVICES": ",".join(names), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


class _Keeper:
    """The command that holds the cards. It sends the lease itself down the socket, where that stays unread."""

    def __init__(self, options: Sequence[str], variables: Mapping[str, str]) -> None:
        command = [get_command(), "run", "--json", f"--for-process={os.getpid()}", *options]
        self.socket, theirs = socket.socketpair()
        _keepers.add(self)
        try:
            # In a session of its own, out of reach of an interrupt that a cell handles.
            self.process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                start_new_session=True,
            )
        except OSError as error:
            self.forget()
            raise unusable(command[0], "start", error.strerror) from error
        except BaseException:
            self.forget()
            raise
        finally:
            theirs.close()

    def answer(self) -> Document:
        """Waits for the document, and meanwhile passes on what the command says."""
        assert self.process.stdout and self.process.stderr
        output, messages = self.process.stdout.fileno(), self.process.stderr.fileno()
        received = {output: b"", messages: b""}
        with selectors.DefaultSelector() as selector:
            for stream in received:
                selector.register(stream, selectors.EVENT_READ)
            while selector.get_map():
                # A refusal's document has several lines, and ends when the command does.
                answered = received[output].endswith(b"}\n")
                ready = selector.select(0 if answered else None)
                if answered and not ready:
                    break
                for key, _ in ready:
                    part = os.read(key.fd, 65536)
                    received[key.fd] += part
                    if not part:
                        selector.unregister(key.fd)
                *lines, received[messages] = received[messages].split(b"\n")
                for line in lines:
                    tell(line.decode(errors="replace"))
        return parse(received[output], None if received[output] else self.process.wait())

    def end(self) -> None:
        """The cards are free when this returns."""
        with contextlib.suppress(OSError):
            self.socket.send(b"\n", socket.MSG_NOSIGNAL)
        self.forget()
        self.process.communicate()

    def forget(self) -> None:
        self.socket.close()
        _keepers.discard(self)


@dataclass(eq=False)
class _Holding:
    """What a lease has taken. It lasts though the caller drops the lease."""

    keeper: _Keeper
    gpus: tuple[LeasedGpu, ...]
    changes: dict[str, str | None]
    before: dict[str, str | None]
    owner: weakref.ref[Lease]
    outer_had_owner: bool
    is_wanted: bool = True


_keepers: set[_Keeper] = set()
# The outermost first. Each takes from the cards of the one before it, so they can end only from the last.
_holdings: list[_Holding] = []
_holdings_lock = threading.Lock()


def _leave_to_parent() -> None:
    _holdings.clear()
    _holdings_lock.release()
    for keeper in list(_keepers):
        keeper.forget()


os.register_at_fork(
    before=_holdings_lock.acquire, after_in_parent=_holdings_lock.release, after_in_child=_leave_to_parent
)


def _take_unwanted() -> list[_Holding]:
    """Those that can end now, with their variables restored."""
    taken = []
    with _holdings_lock:
        while _holdings and not _holdings[-1].is_wanted:
            last = _holdings.pop()
            ours = [name for name, value in last.changes.items() if os.environ.get(name) == value]
            set_variables({name: last.before[name] for name in ours})
            # `held = berth.lease().acquire()` was run again, and this lease took the earlier one's name.
            if last.outer_had_owner and _holdings[-1].owner() is None:
                _holdings[-1].is_wanted = False
            taken.append(last)
    return taken


class Lease:
    """Cards for this process, from `acquire` to `release` or for a `with` block. berth.lease() makes one."""

    def __init__(self, count: int | str | None, options: Sequence[str]) -> None:
        self.gpus: tuple[LeasedGpu, ...] = ()
        self._count, self._options = count, options
        self._holding: _Holding | None = None

    @property
    def held(self) -> bool:
        return self._holding in _holdings

    def _variables_for_choice(self) -> dict[str, str]:
        """Once CUDA has started, its cards are the only ones that this process can ever use."""
        started = [device.uuid for device in started_devices()]
        if not started:
            return dict(os.environ)
        if isinstance(self._count, int) and 0 < self._count != len(started):
            raise TooLateError(
                f"it is too late to lease {self._count} GPU{'s' * (self._count > 1)}: CUDA has already started in this "
                f"process with {len(started)}, and cannot change to others. {RESTART}"
            )
        return {**os.environ, "CUDA_VISIBLE_DEVICES": ",".join(started)}

    def _accept(self, document: Document, keeper: _Keeper) -> None:
        if not document["ok"]:
            code = document.get("exit_code", WRONG_USAGE)
            raise {WRONG_USAGE: ArgumentError, NO_GPU_FREE: BusyError}.get(code, Error)(document["error"])
        gpus = tuple(record(LeasedGpu, entry) for entry in document["gpus"])
        # Another thread may have started CUDA during the wait.
        started, leased = {device.uuid for device in started_devices()}, {gpu.uuid for gpu in gpus}
        if started and leased and None not in leased and started != leased:
            raise TooLateError(f"it is too late: CUDA has already started in this process on other cards. {RESTART}")
        # The command leaves a mask that it was given as it is, and ours was not the process's.
        changes = {**(_mask_for(gpus) if started and gpus else {}), **document["environment"]}
        with _holdings_lock:
            before = {name: os.environ.get(name) for name in changes}
            outer_has_owner = bool(_holdings) and _holdings[-1].owner() is not None
            self.gpus, self._holding = gpus, _Holding(keeper, gpus, changes, before, weakref.ref(self), outer_has_owner)
            set_variables(changes)
            _holdings.append(self._holding)

    def acquire(self) -> Lease:
        """Waits for the cards, and sets the variables that lead CUDA and this process's children to them."""
        if self.held:
            raise Error("this lease is already held")
        keeper = _Keeper(self._options, self._variables_for_choice())
        try:
            self._accept(keeper.answer(), keeper)
        except BaseException:
            keeper.end()
            raise
        return self

    def release(self) -> None:
        """Gives the cards back, and restores the variables. It does nothing a second time, or in a forked child."""
        holding, self._holding = self._holding, None
        if holding is None or holding not in _holdings:
            return
        holding.is_wanted, self.gpus = False, ()
        ended = _take_unwanted()
        for each in ended:
            each.keeper.end()
        if not ended:
            return
        occupied = {device.uuid for device in started_devices() if device.has_context}
        cards = ", ".join(f"GPU {gpu.index}" for gpu in ended[-1].gpus if gpu.uuid in occupied)
        if cards and "BERTH_LEASE" not in os.environ:
            tell(
                f"berth: the lease has ended, but this process keeps a CUDA context and its memory on {cards} until it "
                "exits; take a lease again before computing there"
            )

    def __enter__(self) -> Lease:
        return self if self.held else self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        if not self.held:
            return "<lease, not held: use it in `with`, or call acquire()>"
        return f"<lease of {', '.join(f'GPU {gpu.index} ({gpu.name})' for gpu in self.gpus) or 'no GPU'}>"


def lease(
    gpus: int | Literal["all"] | None = None,
    *,
    memory: int | str | None = None,
    gpu_type: str | None = None,
    share: bool = False,
    wait: bool = True,
    timeout: float | str | None = None,
) -> Lease:
    """`with berth.lease(gpus=1):` holds cards for this process, chosen and queued for as `berth run` does.

    `memory` is in bytes or such as "20G", and `timeout` in seconds or such as "10m". It raises BusyError if no card
    comes free in time, and TooLateError if CUDA has already started with other cards.
    """
    if isinstance(gpus, bool):
        raise TypeError("gpus is a number of cards, or 'all'")
    # NumPy's numbers too, which are no ints and whose comparisons give no bools.
    count = int(gpus) if isinstance(gpus, numbers.Integral) else gpus
    options = flags(
        gpus=gpus,
        memory=f"{memory}B" if isinstance(memory, int) else memory,
        gpu_type=gpu_type,
        share=bool(share),
        no_wait=bool(not wait or timeout == 0),
        timeout=None if timeout in (0, math.inf) else duration(timeout),
    )
    return Lease(count, options)
