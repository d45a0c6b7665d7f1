"""Where the command, the library and the header lie within the package."""

import os
import re

from ._errors import Error

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def bundled(name: str) -> str:
    """The path of a file that was built for the package, such as `lib/libberth.so.0`."""
    path = os.path.join(_PACKAGE, name)
    if not os.path.exists(path):
        raise Error(f"{path} is missing: this copy of berth was not built. Install it with `pip install berth-gpu`.")
    return path


def unusable(path: str, verb: str, cause: object) -> Error:
    """For a bundled file that the system would not load or start."""
    if os.statvfs(path).f_flag & os.ST_NOEXEC:
        cause = "its file system is mounted noexec; install berth-gpu on another"
    return Error(f"cannot {verb} {path}: {cause}")


def loadable(name: str) -> str:
    """The same for a library that this process opens."""
    path = bundled(name)
    token = re.search(r"\$\{?(ORIGIN|LIB|PLATFORM)\b", path)
    if token:
        raise Error(f"cannot load {path}: the loader would expand ${token[1]}. Install berth in another folder.")
    return path


def get_command() -> str:
    """The path of the `berth` command that came with the package."""
    return bundled("bin/berth")


def get_include() -> str:
    """The folder that holds berth.h."""
    return bundled("include")


def get_library() -> str:
    """The path of the shared libberth."""
    return bundled("lib/libberth.so.0")
