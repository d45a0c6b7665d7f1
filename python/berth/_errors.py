"""The exceptions that the package raises."""


class Error(RuntimeError):
    """What every exception of berth's own derives from."""

    __module__ = "berth"


class TooLateError(Error):
    """The process has already loaded or started something that cannot be undone. The message says how to restart."""

    __module__ = "berth"


class BusyError(Error):
    """No GPU came free in time."""

    __module__ = "berth"
