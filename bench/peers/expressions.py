"""The expressions of expressions.h for the peers. `m` is torch, jax.numpy or numpy."""

from __future__ import annotations

from typing import Any


def cast(x: Any, to: Any) -> Any:
    return x.to(to) if hasattr(x, "to") else x.astype(to)


def chain(m: Any, a: Any, b: Any, c: Any) -> Any:
    return m.tanh(a * b + c) * a


def gate(m: Any, a: Any, b: Any, c: Any) -> Any:
    return m.where(a > 0, a / (1 + m.exp(-b)), c)


def crossed(m: Any, a: Any, b: Any) -> Any:
    return m.exp(-m.abs(a - b.T))


def total(m: Any, a: Any, b: Any, c: Any) -> Any:
    return m.sum(a * b * c, dtype=m.float32)


def columns(m: Any, a: Any, b: Any) -> Any:
    return m.sum((a - b) * (a - b), 0, dtype=m.float32)


def largest(m: Any, a: Any, b: Any) -> Any:
    return m.amax(m.abs(a * b), -1)


def softmax(m: Any, a: Any) -> Any:
    wide = cast(a, m.float32)
    powers = m.exp(wide - m.amax(wide, -1)[:, None])
    return cast(powers / m.sum(powers, -1)[:, None], a.dtype)


def layer_norm(m: Any, a: Any, scale: Any, shift: Any) -> Any:
    wide = cast(a, m.float32)
    centred = wide - m.mean(wide, -1)[:, None]
    normal = centred / m.sqrt(m.mean(centred * centred, -1)[:, None] + 1e-5)
    return cast(normal * scale + shift, a.dtype)
