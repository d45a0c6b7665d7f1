"""The types of elements."""

from __future__ import annotations

import builtins


class DType:
    """One of libberth's eight types. It equals its name, and NumPy's and PyTorch's type of that name."""

    __module__ = "berth"
    __slots__ = ("_code", "_format", "itemsize", "kind", "name")

    def __init__(self, code: int, name: str, kind: str, itemsize: int, letter: str) -> None:
        self._code, self.name, self.kind, self.itemsize = code, name, kind, itemsize
        self._format = letter  # that of the module struct which holds every value

    def __repr__(self) -> str:
        return f"berth.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> builtins.bool:
        return _name_of(other) == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> str:
        return self.name


bool = DType(1, "bool", "b", 1, "?")
uint8 = DType(2, "uint8", "u", 1, "B")
int32 = DType(3, "int32", "i", 4, "i")
int64 = DType(4, "int64", "i", 8, "q")
float16 = DType(5, "float16", "f", 2, "f")
bfloat16 = DType(6, "bfloat16", "f", 2, "f")
float32 = DType(7, "float32", "f", 4, "f")
float64 = DType(8, "float64", "f", 8, "d")

BY_CODE = {each._code: each for each in (bool, uint8, int32, int64, float16, bfloat16, float32, float64)}
_BY_NAME = {each.name: each for each in BY_CODE.values()}
_OTHER_NAMES = {"bool_": "bool", "int": "int64", "float": "float64"}


def _name_of(given: object) -> str:
    name = (given.__name__ if isinstance(given, type) else str(given)).rpartition(".")[2]
    return _OTHER_NAMES.get(name, name)


def resolve(given: object) -> DType:
    if isinstance(given, DType):
        return given
    found = _BY_NAME.get(_name_of(given))
    if found is None:
        raise TypeError(f"berth has no type {given!r}: it has {', '.join(_BY_NAME)}")
    return found


def code_of(given: object) -> int:
    """None is the floating type that the setting `precision` names."""
    return 0 if given is None else resolve(given)._code
