"""Times a ResNet-50 training step and a tiny operation in PyTorch, bare and under `berth run --stats`, in turns.

usage: stats_overhead.py BERTH [ROUNDS]
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys

READY = "import torch, torchvision; assert torch.cuda.is_available()"
JOB = """
import json, time, torch, torchvision

def seconds_for(work, count):
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(count):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - started) / count

model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
images, labels = torch.randn(256, 3, 224, 224, device="cuda"), torch.randint(1000, (256,), device="cuda")

def step(batch):
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images[:batch]), labels[:batch])
    loss.backward()
    optimizer.step()

tiny = torch.ones(8, device="cuda")
works = {
    "ResNet-50 step, batch 256": (lambda: step(256), 20),
    "ResNet-50 step, batch 32": (lambda: step(32), 30),
    "tiny operation": (lambda: tiny.add_(1), 50000),
}
times = {}
for name, (work, count) in works.items():
    seconds_for(work, count // 5)
    times[name] = seconds_for(work, count)
print(json.dumps(times))
"""


def measure(*command: str) -> dict[str, float]:
    done = subprocess.run([*command, sys.executable, "-c", JOB], capture_output=True, text=True, check=True)
    if "--stats" in command and "elementwise" not in done.stderr.lower():
        sys.exit(f"the job was not measured:\n{done.stderr}")
    times: dict[str, float] = json.loads(done.stdout)
    return times


def main(berth: str, rounds: str = "3") -> None:
    if subprocess.run([sys.executable, "-c", READY], capture_output=True).returncode:
        print("the cost of --stats: skipped, for want of a GPU, PyTorch or torchvision")
        return
    pairs = []
    for _ in range(int(rounds)):
        pairs.append((measure(berth, "run", "--"), measure(berth, "run", "--stats", "--")))
        print(*pairs[-1], file=sys.stderr)
    for name in pairs[0][0]:
        bare, measured = ([1e3 * pair[side][name] for pair in pairs] for side in (0, 1))
        slower = statistics.median(measured) / statistics.median(bare) - 1
        listed = [" ".join(f"{time:.4g}" for time in times) for times in (bare, measured)]
        print(f"{name}: bare {listed[0]} ms; with --stats {listed[1]} ms; {slower:+.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
