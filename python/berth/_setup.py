"""berth.setup(): carries out the steps that `berth doctor --pid --repairs` writes."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._command import call, duration, flags, tell
from ._display import Shown, printable
from ._doctor import about_this_process
from ._driver import who_gave_up
from ._errors import Error, TooLateError
from ._files import bundled
from ._findings import Finding, findings_of, findings_text
from ._variables import set_variables

FORMAT = ["1"]
RESTART = "Restart the kernel or program, and call berth.setup() before anything uses the GPU."

# Set once the driver has been loaded here, after which the command can no longer tell that it was ever missing.
_driver_came_late = False


@dataclass(frozen=True, repr=False)
class Setup(Shown):
    """What setup did, and the findings that are left. In `environment`, None stands for a variable that it unset."""

    ok: bool
    summary: str
    repairs: tuple[str, ...]
    environment: Mapping[str, str | None]
    loaded: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return self.ok


def _read_steps(content: bytes) -> dict[str, list[str]]:
    steps: dict[str, list[str]] = {"berth-repairs": [], "set": [], "unset": [], "load": [], "name": []}
    for entry in content.split(b"\0")[:-1]:
        kind, _, text = os.fsdecode(entry).partition(" ")
        steps.setdefault(kind, []).append(text)
    if steps["berth-repairs"] != FORMAT:
        raise Error("the command is of another release than this package; install berth-gpu again")
    return steps


def _load(files: Sequence[str]) -> None:
    # ctypes would bind every function at once, where the library's real user does not.
    system = ctypes.CDLL(None)
    library = system if hasattr(system, "dlopen") else ctypes.CDLL("libdl.so.2")
    library.dlopen.restype, library.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    for path in files:
        if not library.dlopen(os.fsencode(path), os.RTLD_LAZY):
            raise Error(f"cannot load {path}: {os.fsdecode(library.dlerror())}")


def _add_names(links: Sequence[str]) -> None:
    """See opener.c. It is closed again, or the next call would get this one's folder."""
    is_expanded = set("$:") & set(tempfile.gettempdir())  # by the loader
    with tempfile.TemporaryDirectory(prefix="berth-", dir="/tmp" if is_expanded else None) as folder:
        os.symlink(bundled("lib/libberth-opener.so"), f"{folder}/opener.so")
        os.symlink(os.path.dirname(links[0]), f"{folder}/links")
        opener = ctypes.CDLL(f"{folder}/opener.so")
        opener.berth_open_by_name.restype = ctypes.c_char_p
        try:
            for link in links:
                complaint = opener.berth_open_by_name(os.fsencode(os.path.basename(link)))
                if complaint:
                    raise Error(f"cannot load {link}: {os.fsdecode(complaint)}")
        finally:
            opener.dlclose(ctypes.c_void_p(opener._handle))


def _apply(steps: Mapping[str, list[str]]) -> dict[str, str | None]:
    changes: dict[str, str | None] = dict.fromkeys(steps["unset"])
    changes.update(entry.partition("=")[::2] for entry in steps["set"])
    set_variables(changes)
    _load(steps["load"])
    if steps["name"]:
        _add_names(steps["name"])
    if "TMPDIR" in changes:
        tempfile.tempdir = None
    return changes


def setup(*, force: bool = False, probe_timeout: float | str | None = None) -> Setup:
    """Applies the repairs of `berth run` to this process and to all that it starts from now on. Call it first.

    It says each repair on stderr, and may be called again. Where the GPU still cannot work it raises TooLateError if a
    restart would help and otherwise Error, or with `force` only says so. It takes no lease and does not start CUDA.
    """
    global _driver_came_late
    with tempfile.NamedTemporaryFile(prefix="berth-") as file:
        options = flags(repairs=file.name, probe_timeout=duration(probe_timeout))
        document = call("doctor", *options, *about_this_process(), answer="process")
        steps = _read_steps(file.read())
    process = document["process"]
    changes = _apply(steps)
    for repair in process["repairs"]:
        tell(printable(f"berth: repair: {repair}"))

    _driver_came_late |= any(os.path.basename(path).startswith("libcuda.so") for path in steps["load"])
    deaf = who_gave_up(process["loaded"]) if _driver_came_late else None
    # The doubt about a runtime that was loaded early has just been settled.
    left = tuple(each for each in findings_of(document) if not each.fix.automatic and each.subject != "libcudart")
    errors = [finding for finding in left if finding.severity == "error"]
    count = len(process["repairs"])
    failure: Error | None = None
    if process["too_late"]:
        failure = TooLateError(f"it is too late to repair this process.\n\n{findings_text(errors)}")
    elif process["blocked"]:
        failure = Error(f"the GPU cannot be used, and berth cannot mend this.\n\n{findings_text(errors)}")
    elif deaf:
        failure = TooLateError(
            f"it is too late: {deaf} has already missed the driver, and will not look again. {RESTART}"
        )
    if failure and not force:
        raise failure

    if failure:
        tell(f"berth: {failure}")
    for finding in left:
        if not failure and not finding.cause and (finding in errors or finding.id == "restart-needed"):
            tell(printable(f"berth: warning: {finding.summary} [{finding.id}]; berth.doctor() says more"))
    summary = (
        "The GPU cannot be used."
        if failure
        else f"{count} repair{'s' * (count > 1)} made."
        if count
        else "Nothing needed repair."
    )
    if not document["machine"]["gpus"]:
        summary += " This machine has no NVIDIA GPU."
    return Setup(not failure, summary, tuple(process["repairs"]), changes, tuple(steps["load"]), left)
