"""The source of modules that have each framework's interface for one product, and ask the pretend driver.

A module is COMMON followed by one of the others.
"""

COMMON = """
import ctypes, os, types
__version__ = "1.2.3"
def has_gpu():
    try:
        return not os.environ.get("NO_CUDA") and ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
def need_gpu(*_):
    if not has_gpu():
        raise RuntimeError("no driver\\nwas found")
class Matrix:
    def __init__(self, rows, *_, device=None):
        self.rows, self.device = rows, device
    def tolist(self):
        return self.rows
def product(a, b, **more):
    exec(os.environ.get("MISHAP", ""))
    c = Matrix([[sum(x * y for x, y in zip(row, column)) for column in zip(*b.rows)] for row in a.rows])
    c.rows[1][1] += float(os.environ.get("SLIP", 0))
    vars(c).update(more)
    return c
Thing = types.SimpleNamespace
"""
TORCH = """
cuda, tensor = Thing(is_available=has_gpu, init=need_gpu), Matrix
def mm(a, b):
    return product(a, b, is_cuda=a.device == "cuda", device=Thing(index=0))
"""
JAX = """
import sys
def matmul(a, b):
    return product(a, b, devices=lambda: [Thing(platform="gpu" if has_gpu() else "cpu", id=0)])
numpy = sys.modules["jax.numpy"] = Thing(array=Matrix, matmul=matmul)
devices = need_gpu
"""
CUPY = """
array = Matrix
def dot(a, b):
    need_gpu()
    return product(a, b, device=Thing(id=0))
"""
EAGER = """
constant, executing_eagerly = Matrix, lambda: True
def matmul(a, b):
    c = product(a, b, device="/job:localhost/replica:0/task:0/device:%s:0" % ("GPU" if has_gpu() else "CPU"))
    c.numpy = lambda: c
    return c
"""
GRAPH = """
import contextlib
class Refusal(Exception):
    pass
float32, errors, places = None, Thing(InvalidArgumentError=Refusal), []
Graph = lambda: Thing(as_default=contextlib.nullcontext)
device = lambda place: contextlib.nullcontext(places.append(place))
placeholder, matmul = lambda *_: object(), lambda *inputs: inputs
ConfigProto = lambda **options: Thing(gpu_options=Thing(), **options)
def Session(config):
    if "gpu" in places[-1] and not has_gpu() and not config.allow_soft_placement:
        raise Refusal("Cannot assign a device to node 'MatMul'")
    return Thing(run=lambda inputs, fed: product(*(Matrix(fed[each]) for each in inputs)))
"""
