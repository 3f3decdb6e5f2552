"""Whether two thumbnails show the same picture."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.survey import THUMB, Array, centred


def _blur(sigma: float) -> Array:
    positions = np.arange(THUMB)
    weights = np.exp(-0.5 * ((positions[:, None] - positions) / sigma) ** 2)
    result: Array = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    return result


_NARROW, _WIDE = _blur(1), _blur(4)


class Sketch:
    """A thumbnail without the detail that drift moves."""

    def __init__(self, thumb: Array) -> None:
        self.masses = centred(_NARROW @ thumb @ _NARROW.T)
        # Any two landscapes have a sky above the ground, so the shapes are also compared alone.
        self.shapes = self.masses - _WIDE @ centred(thumb) @ _WIDE.T

    def likeness(self, other: Sketch) -> float:
        """From 1 for the same picture, through 0 for unrelated ones, to -1 for a negative."""
        return min(agreement(self.masses, other.masses), agreement(self.shapes, other.shapes))

    def shared(self, other: Sketch) -> float:
        """The share of 36 parts in which the two have the same shapes."""
        a, b = (one.shapes.reshape(3, 6, THUMB // 6, 6, THUMB // 6) for one in (self, other))
        both, first, second = ((x * y).mean((0, 2, 4)) for x, y in ((a, b), (a, a), (b, b)))
        return float(np.mean(2 * both > 0.7 * (first + second) + 0.1))


def agreement(a: Array, b: Array, slack: float = 0.25) -> float:
    """A correlation in which two arrays that both stay under `slack` levels agree."""
    floor = slack**2 * a.size
    norm = (float(np.vdot(a, a)) + floor) * (float(np.vdot(b, b)) + floor)
    return float((float(np.vdot(a, b)) + floor) / norm**0.5)
