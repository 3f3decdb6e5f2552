"""The few passes over an image's pixels. Every measure reads their small results."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.judge.images import Pixels

Array = NDArray[Any]
"""Channels come first, unless a name says otherwise."""

THUMB = 48
SCALES = (1, 2, 4, 8, 16, 32)
_BLOCKS = 16
_LINES = 128
_PALETTE = 16
MEAN_TO_SIGMA = 1.2533
"""A normal distribution's standard deviation over its mean absolute value."""


@dataclass(frozen=True)
class Damage:
    cause: str
    message: str


class Survey:
    """One image as a pyramid: `cells[8]` holds the means of its 8x8 px cells."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self.height: int = pixels.shape[0]
        self.width: int = pixels.shape[1]
        self.planes: Array = np.ascontiguousarray(pixels.transpose(2, 0, 1))
        self.cells: dict[int, Array] = {1: self.planes}
        self._checks: dict[int, Array] = {}
        for scale in SCALES[:-1]:
            if min(self.cells[scale].shape[1:]) < 2:
                break
            self.cells[2 * scale], self._checks[scale] = _halve(self.cells[scale])

    def scale_for(self, cells: int, largest: int = 32) -> int:
        """The coarsest scale that leaves this many cells along the shorter side."""
        side = min(self.height, self.width)
        return max((s for s in self.cells if side // s >= cells and s <= largest), default=1)

    @cached_property
    def thumb(self) -> Array:
        return resample(self.cells[self.scale_for(THUMB)], THUMB, THUMB)

    @cached_property
    def rows(self) -> Array:
        """Evenly spaced rows at full resolution, signed."""
        return self.planes[:, _spaced(self.height)].astype(np.int16)

    @cached_property
    def columns(self) -> Array:
        """The same for columns, each laid out as a row."""
        return self.planes[:, :, _spaced(self.width)].swapaxes(1, 2).astype(np.int16, order="C")

    @cached_property
    def steps_across(self) -> Array:
        """Along `rows`, how far each pixel is from the next, in the channel that moves most."""
        return _steps(self.rows)

    @cached_property
    def steps_down(self) -> Array:
        return _steps(self.columns)

    @cached_property
    def levels(self) -> int:
        """How many values the richest channel takes. The web palette has six."""
        sample = np.concatenate([self.rows[:, ::8], self.columns[:, ::8]], axis=2)
        return max(int(np.count_nonzero(np.bincount(plane.ravel()))) for plane in sample)

    @cached_property
    def dithered(self) -> bool:
        """It has few levels, and most changes of level are undone by the very next pixel."""
        if self.levels > _PALETTE:
            return False
        steps = (np.sign(np.diff(lines, axis=2)) for lines in (self.rows, self.columns))
        return any(
            np.count_nonzero(way[..., 1:] * way[..., :-1] < 0) > 0.3 * np.count_nonzero(way)
            for way in steps
        )

    @cached_property
    def paletted(self) -> bool:
        """It has 256 colours or fewer, and not just because it is grey."""
        red, green, blue = self.rows[:, ::2].astype(np.int32)
        return bool((red != blue).any()) and np.unique(red << 16 | green << 8 | blue).size <= 256

    @cached_property
    def grain(self) -> dict[int, Array]:
        """By scale, a map of blocks: the standard deviation of the noise that would explain each.

        It is read from the diagonal Haar detail, to which gradients and upright edges add nothing.
        """
        return {
            scale: _grain(checks)
            for scale, checks in self._checks.items()
            if scale <= 16 and min(checks.shape[1:]) >= 8
        }

    def colour_grain(self, scale: int) -> Array:
        """The same from the differences between channels, where real detail mostly cancels."""
        red, green, blue = self._checks[scale]
        return _grain(np.stack([red - green, blue - green])) / math.sqrt(2)


def resample(planes: Array, height: int, width: int) -> Array:
    """Area means over a grid of any size."""
    rows, columns = _shares(planes.shape[-2], height), _shares(planes.shape[-1], width)
    result: Array = rows @ planes.astype(np.float32, copy=False) @ columns.T
    return result


def centred(planes: Array) -> Array:
    result: Array = planes - planes.mean((-2, -1), keepdims=True, dtype=np.float32)
    return result


def rms(values: Array) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float32).mean()))


def correlation(a: Array, b: Array) -> float:
    """The cosine of two centred arrays, and 0 where either is blank."""
    norm = float(np.vdot(a, a)) * float(np.vdot(b, b))
    return float(np.vdot(a, b)) / norm**0.5 if norm > 1e-6 else 0.0


def quantile(values: Array, share: float) -> float:
    """The nearest rank: `np.quantile` spends longer on its arguments than on these few values."""
    rank = int(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def share_of(marks: Array) -> float:
    return int(np.count_nonzero(marks)) / max(marks.size, 1)


def hex_colour(rgb: Array) -> str:
    return "#" + "".join(f"{round(float(level)):02x}" for level in rgb)


def _spaced(side: int) -> Array:
    return (2 * np.arange(_LINES) + 1) * side // (2 * _LINES)


def _steps(lines: Array) -> Array:
    result: Array = np.abs(np.diff(lines, axis=2)).max(0)
    return result


def _halve(planes: Array) -> tuple[Array, Array]:
    """For each 2x2 square, its mean, and its diagonal difference: a - b - c + d."""
    height, width = planes.shape[1] // 2 * 2, planes.shape[2] // 2 * 2
    top, bottom = planes[:, 0:height:2, :width], planes[:, 1:height:2, :width]
    kind = np.int16 if planes.dtype == np.uint8 else np.float32
    sums, steps = np.add(top, bottom, dtype=kind), np.subtract(top, bottom, dtype=kind)
    means = np.multiply(sums[..., ::2] + sums[..., 1::2], 0.25, dtype=np.float32)
    return means, steps[..., ::2] - steps[..., 1::2]


def _grain(checks: Array) -> Array:
    total = np.abs(checks).sum(0, dtype=checks.dtype)
    rows, columns = (min(_BLOCKS, side // 4) for side in total.shape)
    return resample(total, rows, columns) * (MEAN_TO_SIGMA / 2 / len(checks))


@lru_cache(maxsize=64)
def _shares(old: int, new: int) -> Array:
    """How much of each old cell lies in each new one."""
    edges = np.linspace(0, old, new + 1)
    covered = np.clip(edges[:, None] - np.arange(old), 0, 1)
    return (np.diff(covered, axis=0) * new / old).astype(np.float32)
