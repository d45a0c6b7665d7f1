"""The exceptions that the package raises."""


class Error(RuntimeError):
    """What every exception of berth's own derives from."""

    __module__ = "berth"
