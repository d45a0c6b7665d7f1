"""Work for `run --stats` to measure: framework_work.py FRAMEWORK [profiled | late | workers].

`profiled` does it under the framework's own profiler, and prints each kernel's count and seconds as JSON. `late` does
it once before that too.
"""

import collections
import json
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

SPIN = r"""
extern "C" __global__ void spin() {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < 1000000);
}
"""


def torch_work() -> None:
    torch = import_module("torch")

    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(32, 64, 3), torch.nn.BatchNorm2d(64), torch.nn.ReLU(), torch.nn.Linear(126, 1024)]
    model = torch.nn.Sequential(*layers).cuda()
    images = torch.randn(32, 32, 128, 128, device="cuda")
    for _ in range(40):
        gradients = torch.autograd.grad(model(images).square().mean(), list(model.parameters()))
        for parameter, gradient in zip(model.parameters(), gradients):
            parameter.data.sub_(gradient, alpha=0.01)
    torch.cuda.synchronize()


def torch_profile(work: Callable[[], None]) -> list[tuple[str, float]]:
    torch = import_module("torch")

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    return [(event["name"], 1e-6 * event["dur"]) for event in events if event.get("cat") == "kernel"]


def jax_work() -> None:
    jax = import_module("jax")
    numpy = import_module("numpy")

    gradient = jax.grad(lambda weights, rows: jax.nn.softmax(jax.numpy.tanh(rows @ weights)).var())
    step = jax.jit(lambda weights, rows: weights - gradient(weights, rows))
    weights = rows = jax.device_put(numpy.random.default_rng(0).random((4096, 4096), "float32"))
    for _ in range(30):
        weights = step(weights, rows)
    weights.block_until_ready()


def jax_profile(work: Callable[[], None]) -> list[tuple[str, float]]:
    jax = import_module("jax")

    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            work()
        data = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    planes = [plane for plane in data.planes if plane.name.startswith("/device:GPU")]
    events = [event for plane in planes for line in plane.lines for event in line.events]
    return [(event.name, 1e-9 * event.duration_ns) for event in events if "kernel_details" in dict(event.stats)]


def cupy_work() -> None:
    """200 kernels of 1 ms, 50 additions, 64 MiB in and 64 MiB out."""
    cupy = import_module("cupy")
    numpy = import_module("numpy")

    values = cupy.asarray(numpy.ones(16 << 20, "float32"))
    spin = cupy.RawKernel(SPIN, "spin")
    for _ in range(200):
        spin((1,), (1,), ())
    for _ in range(50):
        values += values
    assert values.get()[0] == 2.0**50


def cupy_profile(work: Callable[[], None]) -> list[tuple[str, float]]:
    """CuPy's own tools mark a range for Nsight, and time with events."""
    profiler = import_module("cupyx.profiler")

    with profiler.profile():
        return [("all", float(profiler.benchmark(work, n_repeat=1, n_warmup=0).gpu_times.sum()))]


def main(framework: str, mode: str = "") -> None:
    # Tuning would run a different number of kernels each time.
    os.environ.update(XLA_FLAGS="--xla_gpu_autotune_level=0", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    work, profile = globals()[f"{framework}_work"], globals()[f"{framework}_profile"]
    if mode == "workers":
        forked, spawned = multiprocessing.get_context("fork").Process, multiprocessing.get_context("spawn").Process
        workers = [forked(target=work), forked(target=work), spawned(target=work)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        sys.exit(any(worker.exitcode for worker in workers))
    if mode != "profiled":
        work()
    if mode:
        kernels: dict[str, list[float]] = collections.defaultdict(lambda: [0, 0.0])
        for name, seconds in profile(work):
            kernels[name][0] += 1
            kernels[name][1] += seconds
        print(json.dumps(kernels))


if __name__ == "__main__":
    main(*sys.argv[1:])
