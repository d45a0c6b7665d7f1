"""libberth's failures as exceptions. Each is also the built-in one that a caller would think to catch."""

from __future__ import annotations

from ._errors import Error


class ArgumentError(Error, ValueError):
    """A wrong shape, type or value."""

    __module__ = "berth"


class AxisError(ArgumentError, IndexError):
    """There is no such axis, or no such place along it."""

    __module__ = "berth"


class DeviceError(Error):
    """There is no such GPU, its driver is broken, or a kernel failed."""

    __module__ = "berth"


class ExchangeError(Error, BufferError):
    """DLPack cannot carry this tensor as was asked."""

    __module__ = "berth"


class FileError(Error, OSError):
    """A file cannot be read or written, or is damaged."""

    __module__ = "berth"


class ForkError(Error):
    """The tensor, or the GPU, was in use before this process forked."""

    __module__ = "berth"


class OutOfMemoryError(Error, MemoryError):
    """The device or `device-limit` is full. Every tensor is still whole."""

    __module__ = "berth"


class SettingError(Error, ValueError):
    """A setting has a wrong name or value, or comes too late."""

    __module__ = "berth"


OUT_OF_MEMORY = 4
UNSUPPORTED = 11
# By berth_status.
KINDS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: DeviceError,
    3: DeviceError,
    OUT_OF_MEMORY: OutOfMemoryError,
    5: DeviceError,
    8: ForkError,
    9: SettingError,
    10: FileError,
    UNSUPPORTED: DeviceError,
}
