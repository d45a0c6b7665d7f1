"""A Python that keeps running on a pretend machine, and takes its code piece by piece as a notebook's kernel does."""

from __future__ import annotations

import json
from typing import Any

from support.rig import Changes, Rig

LOOP = """
import ctypes, json, os, signal, subprocess, sys, traceback
import berth

def use_cuda(context=False):
    "Starts CUDA, opens its compiler as the driver would, and returns the cards."
    driver, count, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
    assert driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
    ctypes.CDLL("libnvidia-ptxjitcompiler.so.1")
    assert not context or driver.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0) == 0
    buses = [ctypes.create_string_buffer(32) for _ in range(count.value)]
    for ordinal, bus in enumerate(buses):
        driver.cuDeviceGetPCIBusId(bus, 32, ordinal)
    return [bus.value.decode().lower() for bus in buses]

def mapped(part):
    return sorted({line.split(None, 5)[-1].strip() for line in open("/proc/self/maps") if part in line})

for line in sys.stdin:
    *statements, last = json.loads(line).split("\\n")
    try:
        exec("\\n".join(statements))
        answer = {"value": eval(last)}
    except BaseException as error:
        answer = {"raised": type(error).__name__, "message": str(error), "trace": traceback.format_exc()}
    print("answer", json.dumps(answer, default=repr), flush=True)
"""

# Runs its arguments as cells of a real Jupyter kernel, and prints each one's outputs as a line of JSON. A cell that
# says that it waits is interrupted, as by the stop button.
KERNEL_CLIENT = """
import json, sys, tempfile
from jupyter_client.manager import KernelManager

folder = tempfile.TemporaryDirectory()
manager = KernelManager(kernel_name="python3", transport="ipc", ip=f"{folder.name}/kernel")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=60)
def note(message):
    kind, content = message["msg_type"], message["content"]
    if kind == "stream":
        cell[content["name"]] = cell.get(content["name"], "") + content["text"]
        if "waiting" in content["text"] and content["name"] == "stderr":
            manager.interrupt_kernel()
    elif kind == "execute_result":
        cell.update(content["data"])
    elif kind == "error":
        cell["error"] = f"{content['ename']}: {content['evalue']}"
try:
    for code in sys.argv[1:]:
        cell = {}
        client.execute_interactive(code, output_hook=note, stop_on_error=False, timeout=60)
        print(json.dumps(cell))
finally:
    manager.shutdown_kernel(now=True)
"""


class Session:
    """The last line of each piece is an expression. `berth`, `use_cuda()` and `mapped(PART)` are at hand."""

    def __init__(self, rig: Rig, python: str, env: Changes = None, user: int | None = None) -> None:
        self.job = rig.start(python, "-c", LOOP, env=env, user=user)
        self.pid: int = self("os.getpid()")

    def begin(self, code: str) -> None:
        self.job.type(json.dumps(code) + "\n")

    def answer(self) -> Any:
        return json.loads(self.job.line_after("answer "))

    def __call__(self, code: str) -> Any:
        self.begin(code)
        answer = self.answer()
        assert "value" in answer, f"{answer['trace']}\n{self.job.err}"
        return answer["value"]

    def raises(self, kind: str, code: str) -> str:
        """The exception's message."""
        self.begin(code)
        answer = self.answer()
        assert answer.get("raised") == kind, answer.get("trace", answer)
        return str(answer["message"])
