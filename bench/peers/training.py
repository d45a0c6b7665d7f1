"""A training step of the networks in examples/network.h, beside PyTorch eager, and PyTorch with a CUDA graph."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import work
from race import Row, agree, race, row

SIDE, BATCH, BATCHES, CLASSES, RATE = 28, 128, 16, 10, 2e-3
MOST_PARAMETERS = 8
STEPS_COMPARED = 20


class Eager:
    """The same network from the same weights, with the fused Adam."""

    def __init__(self, parameters: list[Any], images: Any, labels: Any, capturable: bool = False) -> None:
        self.torch = torch = work.pytorch()
        self.layers = [
            (weights.clone().requires_grad_(), bias.flatten().clone().requires_grad_())
            for weights, bias in zip(parameters[::2], parameters[1::2])
        ]
        everything = [parameter for layer in self.layers for parameter in layer]
        self.adam = torch.optim.Adam(everything, lr=RATE, fused=True, capturable=capturable)
        self.batches = list(zip(images.split(BATCH), labels.flatten().long().split(BATCH)))
        self.loss = torch.zeros((), device="cuda")

    def step(self, images: Any, labels: Any) -> None:
        functional = self.torch.nn.functional
        x = images[:, None] * (1 / 128) - 0.5
        for number, (weights, bias) in enumerate(self.layers, 1):
            if weights.ndim == 4:
                x = functional.max_pool2d(functional.conv2d(x, weights, bias, padding=1).relu_(), 2)
            else:
                x = self.torch.addmm(bias, x.flatten(1), weights)
                x = x.relu_() if number < len(self.layers) else x
        loss = functional.cross_entropy(x, labels)
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        self.loss += loss.detach()

    def __call__(self, steps: int) -> float:
        """Gives the mean loss."""
        self.loss.zero_()
        for number in range(steps):
            self.step(*self.batches[number % BATCHES])
        return float(self.loss) / steps


class Graphed(Eager):
    def __init__(self, parameters: list[Any], images: Any, labels: Any) -> None:
        super().__init__(parameters, images, labels, capturable=True)
        cuda = self.torch.cuda
        self.inputs = [tensor.clone() for tensor in self.batches[0]]
        self.graph, stream = cuda.CUDAGraph(), cuda.Stream()
        cuda.synchronize()
        with cuda.stream(stream):
            super().step(*self.inputs)
        cuda.synchronize()
        with cuda.graph(self.graph):
            super().step(*self.inputs)
        # The step that had to come before the capture is undone.
        with self.torch.no_grad():
            for own, first in zip(self.adam.param_groups[0]["params"], parameters):
                own.copy_(first.reshape(own.shape))
                for state in self.adam.state[own].values():
                    state.zero_()

    def step(self, images: Any, labels: Any) -> None:
        self.inputs[0].copy_(images)
        self.inputs[1].copy_(labels)
        self.graph.replay()


def measure(model: str) -> Row:
    torch, berth, title = work.pytorch(), work.library(), f"training step, {model.upper()}"
    images = torch.randint(256, (BATCHES * BATCH, SIDE, SIDE), dtype=torch.uint8, device="cuda")
    labels = torch.randint(CLASSES, (BATCHES * BATCH, 1), dtype=torch.uint8, device="cuda")
    own, handles = (work.to_berth(images), work.to_berth(labels)), (ctypes.c_uint64 * MOST_PARAMETERS)()
    work.check(berth.work_new_network(model.encode(), SIDE, handles))
    parameters = [work.to_pytorch(handle) for handle in handles if handle]

    def train(steps: int) -> float:
        return float(berth.work_train(*own, BATCH, RATE, steps)) / (steps * BATCH)

    peers = {"PyTorch eager": Eager(parameters, images, labels), "CUDA graph": Graphed(parameters, images, labels)}
    loss = train(STEPS_COMPARED)
    for name, peer in peers.items():
        agree(title, name, abs(loss / peer(STEPS_COMPARED) - 1), 5e-3)
    return row(title, race({"berth": train, **peers}, 200), 3, beside=["CUDA graph"])


def training() -> Iterator[Row]:
    with work.context():
        for model in ("mlp", "cnn"):
            with work.scope():
                yield measure(model)
