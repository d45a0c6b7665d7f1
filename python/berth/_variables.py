"""Changes the process's variables, for its own libraries and for its children."""

from __future__ import annotations

import os
from collections.abc import Mapping


def set_variables(changes: Mapping[str, str | None]) -> None:
    """None unsets."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
            os.unsetenv(name)  # a library may have set it behind Python's back
        else:
            os.environ[name] = value
