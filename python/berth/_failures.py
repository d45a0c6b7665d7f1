"""libberth's failures as exceptions. Each is also the built-in one that a caller would think to catch."""

from __future__ import annotations

import errno
import functools
import os
import re
from typing import Any, Callable, TypeVar, cast

from ._errors import Error

Function = TypeVar("Function", bound=Callable[..., Any])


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


class MissingFileError(FileError, FileNotFoundError):
    """The file, or its folder, does not exist."""

    __module__ = "berth"


class FilePermissionError(FileError, PermissionError):
    """This user may not read or write the file."""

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
FILE = 10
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
    FILE: FileError,
    UNSUPPORTED: DeviceError,
}
_FILE_KINDS: dict[int, type[FileError]] = {
    errno.ENOENT: MissingFileError,
    errno.EACCES: FilePermissionError,
    errno.EPERM: FilePermissionError,
}


def file_failure(message: str) -> FileError:
    """Where the system gave the cause, the message ends in its words for it."""
    number = next((each for each in errno.errorcode if message.endswith(f": {os.strerror(each)}")), None)
    failure = _FILE_KINDS.get(number or 0, FileError)(message)
    failure.errno = number
    return failure


def under_own_name(function: Function) -> Function:
    """For a function that works through another public one, whose name the message would otherwise begin with."""

    @functools.wraps(function)
    def renamed(*arguments: object, **options: object) -> object:
        try:
            return function(*arguments, **options)
        except Error as failure:
            failure.args = (re.sub(r"^berth\.\w+: ", f"berth.{function.__name__}: ", str(failure)),)
            raise

    return cast(Function, renamed)
