"""Gets a GPU job running from Python, and computes on the GPU with the driver alone.

Importing it loads nothing and changes nothing: each name brings in its own module when it is first used.
"""

__version__ = "0.1.0"

# Type checkers take this name as true, and importing `typing` for it would cost more than all the rest.
TYPE_CHECKING = False

_MODULES = {
    "_allocator": ("Serving", "serve_cupy", "serve_torch", "torch_pool"),
    "_devices": (
        "Device", "configure", "device", "devices", "on", "print_statistics", "statistics", "synchronize", "trim",
    ),
    "_doctor": ("Diagnosis", "Layer", "Library", "doctor"),
    "_errors": ("BusyError", "Error", "TooLateError"),
    "_exchange": ("from_dlpack",),
    "_failures": (
        "ArgumentError", "AxisError", "DeviceError", "ExchangeError", "FileError", "FilePermissionError", "ForkError",
        "MissingFileError", "OutOfMemoryError", "SettingError",
    ),
    "_files": ("get_command", "get_include", "get_library"),
    "_findings": ("Finding", "Fix"),
    "_functions": (
        "abs", "add", "argmax", "argmin", "broadcast_to", "ceil", "clip", "concatenate", "cos", "divide", "equal",
        "erf", "exp", "expm1", "floor", "floor_divide", "greater", "greater_equal", "layer_norm", "less", "less_equal",
        "log", "log1p", "log_softmax", "logical_and", "logical_not", "logical_or", "matmul", "max", "maximum", "mean",
        "min", "minimum", "multiply", "negative", "not_equal", "pow", "power", "relu", "remainder", "reshape", "round",
        "rsqrt", "sigmoid", "sin", "softmax", "sqrt", "stack", "subtract", "sum", "take", "tanh", "transpose", "where",
    ),
    "_layers": (
        "conv2d", "conv2d_filter_gradient", "conv2d_image_gradient", "max_pool2d", "max_pool2d_gradient", "mean_pool2d",
        "mean_pool2d_gradient",
    ),
    "_lease": ("Lease", "LeasedGpu", "lease"),
    "_making": ("arange", "asarray", "empty", "full", "load", "normal", "ones", "save", "tensor", "uniform", "zeros"),
    "_setup": ("Setup", "setup"),
    "_status": ("Gpu", "Holder", "Process", "Status", "Waiter", "status"),
    "_tensor": ("Tensor",),
    "_types": ("DType", "bfloat16", "bool", "float16", "float32", "float64", "int32", "int64", "uint8"),
    "_verify": ("Check", "Verification", "verify"),
}  # fmt: skip
_HOME = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from ._allocator import Serving as Serving
    from ._allocator import serve_cupy as serve_cupy
    from ._allocator import serve_torch as serve_torch
    from ._allocator import torch_pool as torch_pool
    from ._devices import Device as Device
    from ._devices import configure as configure
    from ._devices import device as device
    from ._devices import devices as devices
    from ._devices import on as on
    from ._devices import print_statistics as print_statistics
    from ._devices import statistics as statistics
    from ._devices import synchronize as synchronize
    from ._devices import trim as trim
    from ._doctor import Diagnosis as Diagnosis
    from ._doctor import Layer as Layer
    from ._doctor import Library as Library
    from ._doctor import doctor as doctor
    from ._errors import BusyError as BusyError
    from ._errors import Error as Error
    from ._errors import TooLateError as TooLateError
    from ._exchange import from_dlpack as from_dlpack
    from ._failures import ArgumentError as ArgumentError
    from ._failures import AxisError as AxisError
    from ._failures import DeviceError as DeviceError
    from ._failures import ExchangeError as ExchangeError
    from ._failures import FileError as FileError
    from ._failures import FilePermissionError as FilePermissionError
    from ._failures import ForkError as ForkError
    from ._failures import MissingFileError as MissingFileError
    from ._failures import OutOfMemoryError as OutOfMemoryError
    from ._failures import SettingError as SettingError
    from ._files import get_command as get_command
    from ._files import get_include as get_include
    from ._files import get_library as get_library
    from ._findings import Finding as Finding
    from ._findings import Fix as Fix
    from ._functions import abs as abs
    from ._functions import add as add
    from ._functions import argmax as argmax
    from ._functions import argmin as argmin
    from ._functions import broadcast_to as broadcast_to
    from ._functions import ceil as ceil
    from ._functions import clip as clip
    from ._functions import concatenate as concatenate
    from ._functions import cos as cos
    from ._functions import divide as divide
    from ._functions import equal as equal
    from ._functions import erf as erf
    from ._functions import exp as exp
    from ._functions import expm1 as expm1
    from ._functions import floor as floor
    from ._functions import floor_divide as floor_divide
    from ._functions import greater as greater
    from ._functions import greater_equal as greater_equal
    from ._functions import layer_norm as layer_norm
    from ._functions import less as less
    from ._functions import less_equal as less_equal
    from ._functions import log as log
    from ._functions import log1p as log1p
    from ._functions import log_softmax as log_softmax
    from ._functions import logical_and as logical_and
    from ._functions import logical_not as logical_not
    from ._functions import logical_or as logical_or
    from ._functions import matmul as matmul
    from ._functions import max as max
    from ._functions import maximum as maximum
    from ._functions import mean as mean
    from ._functions import min as min
    from ._functions import minimum as minimum
    from ._functions import multiply as multiply
    from ._functions import negative as negative
    from ._functions import not_equal as not_equal
    from ._functions import pow as pow
    from ._functions import power as power
    from ._functions import relu as relu
    from ._functions import remainder as remainder
    from ._functions import reshape as reshape
    from ._functions import round as round
    from ._functions import rsqrt as rsqrt
    from ._functions import sigmoid as sigmoid
    from ._functions import sin as sin
    from ._functions import softmax as softmax
    from ._functions import sqrt as sqrt
    from ._functions import stack as stack
    from ._functions import subtract as subtract
    from ._functions import sum as sum
    from ._functions import take as take
    from ._functions import tanh as tanh
    from ._functions import transpose as transpose
    from ._functions import where as where
    from ._layers import conv2d as conv2d
    from ._layers import conv2d_filter_gradient as conv2d_filter_gradient
    from ._layers import conv2d_image_gradient as conv2d_image_gradient
    from ._layers import max_pool2d as max_pool2d
    from ._layers import max_pool2d_gradient as max_pool2d_gradient
    from ._layers import mean_pool2d as mean_pool2d
    from ._layers import mean_pool2d_gradient as mean_pool2d_gradient
    from ._lease import Lease as Lease
    from ._lease import LeasedGpu as LeasedGpu
    from ._lease import lease as lease
    from ._making import arange as arange
    from ._making import asarray as asarray
    from ._making import empty as empty
    from ._making import full as full
    from ._making import load as load
    from ._making import normal as normal
    from ._making import ones as ones
    from ._making import save as save
    from ._making import tensor as tensor
    from ._making import uniform as uniform
    from ._making import zeros as zeros
    from ._setup import Setup as Setup
    from ._setup import setup as setup
    from ._status import Gpu as Gpu
    from ._status import Holder as Holder
    from ._status import Process as Process
    from ._status import Status as Status
    from ._status import Waiter as Waiter
    from ._status import status as status
    from ._tensor import Tensor as Tensor
    from ._types import DType as DType
    from ._types import bfloat16 as bfloat16
    from ._types import bool as bool
    from ._types import float16 as float16
    from ._types import float32 as float32
    from ._types import float64 as float64
    from ._types import int32 as int32
    from ._types import int64 as int64
    from ._types import uint8 as uint8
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
