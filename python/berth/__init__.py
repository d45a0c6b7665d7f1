"""Gets a GPU job running from Python, and computes on the GPU with the driver alone.

Importing it loads nothing and changes nothing: each name brings in its own module when it is first used.
"""

__version__ = "0.1.0"

# Type checkers take this name as true, and importing `typing` for it would cost more than all the rest.
TYPE_CHECKING = False

_MODULES = {
    "_errors": ("Error",),
    "_files": ("get_command", "get_include", "get_library"),
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from ._errors import Error as Error
    from ._files import get_command as get_command
    from ._files import get_include as get_include
    from ._files import get_library as get_library
else:
    __all__ = sorted(_HOME)

    def __getattr__(name):
        if name not in _HOME:
            raise AttributeError(f"module 'berth' has no attribute {name!r}")
        globals()[name] = getattr(__import__(f"{__name__}.{_HOME[name]}", fromlist=[name]), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]
