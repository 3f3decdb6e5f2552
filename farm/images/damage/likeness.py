"""Whether two thumbnails show the same picture."""

from __future__ import annotations

import numpy as np

from farm.images.damage.survey import THUMB, Array, centred

_BLURS = (1, 4)
"""In cells. Drift moves what is finer than the first. What is coarser than the second is light."""
_BLANK = 0.25
"""In levels. Two arrays that both stay under this agree."""


def _blur(sigma: float) -> Array:
    positions = np.arange(THUMB)
    weights = np.exp(-0.5 * ((positions[:, None] - positions) / sigma) ** 2)
    result: Array = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    return result


_NARROW, _WIDE = map(_blur, _BLURS)


class BlurredThumbnail:
    """A thumbnail without the detail that drift moves."""

    def __init__(self, thumb: Array) -> None:
        thumb = centred(thumb)
        self.masses = centred(_NARROW @ thumb @ _NARROW.T)
        # Any two landscapes have a sky above the ground, so the shapes are also compared alone.
        self.shapes = self.masses - _WIDE @ thumb @ _WIDE.T

    def likeness(self, other: BlurredThumbnail) -> float:
        """From 1 for the same picture, through 0 for unrelated ones, to -1 for a negative."""
        return min(agreement(self.masses, other.masses), agreement(self.shapes, other.shapes))


def agreement(a: Array, b: Array) -> float:
    """The correlation of two centred arrays."""
    floor = _BLANK**2 * a.size
    norm = (float(np.vdot(a, a)) + floor) * (float(np.vdot(b, b)) + floor)
    return float((float(np.vdot(a, b)) + floor) / norm**0.5)
