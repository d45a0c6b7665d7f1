"""Gets a GPU job running from Python, and computes on the GPU with the driver alone.

Importing it loads nothing and changes nothing: each name brings in its own module when it is first used.
"""

__version__ = "0.1.0"

# Type checkers take this name as true, and importing `typing` for it would cost more than all the rest.
TYPE_CHECKING = False

_MODULES = {
    "_doctor": ("Diagnosis", "Layer", "Library", "doctor"),
    "_errors": ("BusyError", "Error", "TooLateError"),
    "_files": ("get_command", "get_include", "get_library"),
    "_findings": ("Finding", "Fix"),
    "_lease": ("Lease", "LeasedGpu", "lease"),
    "_setup": ("Setup", "setup"),
    "_status": ("Gpu", "Holder", "Process", "Status", "status"),
    "_verify": ("Check", "Verification", "verify"),
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from ._doctor import Diagnosis as Diagnosis
    from ._doctor import Layer as Layer
    from ._doctor import Library as Library
    from ._doctor import doctor as doctor
    from ._errors import BusyError as BusyError
    from ._errors import Error as Error
    from ._errors import TooLateError as TooLateError
    from ._files import get_command as get_command
    from ._files import get_include as get_include
    from ._files import get_library as get_library
    from ._findings import Finding as Finding
    from ._findings import Fix as Fix
    from ._lease import Lease as Lease
    from ._lease import LeasedGpu as LeasedGpu
    from ._lease import lease as lease
    from ._setup import Setup as Setup
    from ._setup import setup as setup
    from ._status import Gpu as Gpu
    from ._status import Holder as Holder
    from ._status import Process as Process
    from ._status import Status as Status
    from ._status import status as status
    from ._verify import Check as Check
    from ._verify import Verification as Verification
    from ._verify import verify as verify
else:
    __all__ = sorted(_HOME)

    def __getattr__(name):
        if name not in _HOME:
            raise AttributeError(f"module 'berth' has no attribute {name!r}")
        globals()[name] = getattr(__import__(f"{__name__}.{_HOME[name]}", fromlist=[name]), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]
