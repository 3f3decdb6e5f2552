"""The few passes over an image's pixels. Every measure reads their small results."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farm.images.decode import Pixels

Array = NDArray[Any]
"""Channels come first, unless a name says otherwise."""

THUMB = 48
"""Cells along each side of a thumbnail. Drift moves things by about one of them."""
SCALES = (1, 2, 4, 8)
"""Cell sizes in pixels, up to that of one latent value in most decoders."""
LINES = 48
"""Fine detail is read along this many rows or columns, however large the image is."""
_SIDES = (64, 8192)
"""An image outside these sides is resized, so that every scale has cells to measure."""
_PALETTE = 256
"""The most colours that a GIF or an indexed PNG can have."""


@dataclass(frozen=True)
class Damage:
    cause: str
    message: str
    suspicion: bool = False
    """Only a network objects. No rule does, and no figure is over its limit."""


class ImagePyramid:
    """One image as a pyramid: `cells[8]` holds the means of its 8x8 px cells."""

    def __init__(self, pixels: Pixels) -> None:
        size = tuple(min(max(side, _SIDES[0]), _SIDES[1]) for side in pixels.shape[1::-1])
        if size != pixels.shape[1::-1]:
            pixels = np.asarray(Image.fromarray(pixels).resize((size[0], size[1])))
        self.pixels = pixels
        self.width, self.height = size
        self.planes: Array = pixels.transpose(2, 0, 1)
        self.sums: Array = np.zeros(pixels.shape[:2], np.int16)
        """Red, green and blue, added for each pixel."""
        self.cells: dict[int, Array] = {1: self.planes}
        for scale in SCALES[1:]:
            self.cells[scale] = np.empty((3, size[1] // scale, size[0] // scale), np.float32)
        for channel, plane in enumerate(self.planes):  # One at a time, to keep a worker small.
            totals = np.ascontiguousarray(plane)
            self.sums += totals
            for scale in SCALES[1:]:
                totals = _halve(totals)
                np.multiply(totals, np.float32(scale**-2), out=self.cells[scale][channel])

    def reduced(self, side: int) -> Array:
        """The image as `side` x `side` cells."""
        shorter = min(self.height, self.width)
        scale = max((scale for scale in SCALES if shorter // scale >= side), default=1)
        return resample(self.cells[scale], side, side)

    @cached_property
    def thumb(self) -> Array:
        return self.reduced(THUMB)

    @cached_property
    def lines(self) -> tuple[Array, Array]:
        """Sample rows, and sample columns laid out as rows, in grey at full resolution."""
        rows, columns = self.sums[spaced(self.height)], self.sums.T[spaced(self.width)]
        third = np.float32(1 / 3)
        return rows * third, np.ascontiguousarray(columns) * third

    @cached_property
    def sample(self) -> Array:
        """A few thousand single pixels from all over the image."""
        return self.planes[:, spaced(self.height)].take(spaced(self.width), 2).reshape(3, -1)

    @cached_property
    def paletted(self) -> bool:
        """It has few colours, and not because it is grey. Its dither is then no noise."""
        red, green, blue = self.sample.astype(np.int32)
        colours = 1 + np.count_nonzero(np.diff(np.sort(red << 16 | green << 8 | blue)))
        return bool(colours <= _PALETTE and (red != blue).any())


def resample(planes: Array, height: int, width: int) -> Array:
    """Area means over a grid of any size."""
    rows, columns = _shares(planes.shape[-2], height), _shares(planes.shape[-1], width)
    result: Array = rows @ planes.astype(np.float32, copy=False) @ columns.T
    return result


def centred(planes: Array) -> Array:
    total = planes.sum((-2, -1), keepdims=True, dtype=np.float32)
    result: Array = planes - total / (planes.shape[-2] * planes.shape[-1])
    return result


def chroma(planes: Array) -> Array:
    """Each channel's distance from grey."""
    result: Array = planes - (planes[0] + planes[1] + planes[2]) / 3
    return result


def rms(values: Array) -> float:
    flat = values.astype(np.float32, copy=False).ravel()
    return float(np.sqrt(flat @ flat / flat.size))


def ranked(values: Array, shares: tuple[float, ...]) -> Array:
    """Quantiles along the last axis. `np.quantile` is slow to start on so few values."""
    return np.sort(values)[..., [round(share * (values.shape[-1] - 1)) for share in shares]]


def highest_near(values: Array, reach: int = 1, axes: tuple[int, ...] = (-2, -1)) -> Array:
    """For each place, the highest value within `reach` places of it."""
    for axis in axes * reach:
        old = values.swapaxes(axis, 0)
        new = old.copy(order="K")
        np.maximum(new[1:], old[:-1], out=new[1:])
        np.maximum(new[:-1], old[1:], out=new[:-1])
        values = new.swapaxes(axis, 0)
    return values


def hex_colour(rgb: Array) -> str:
    return "#" + "".join(f"{round(float(level)):02x}" for level in rgb)


@lru_cache(maxsize=64)
def spaced(side: int) -> Array:
    """Up to `LINES` inner places, unevenly spaced so that no pattern can hide between them."""
    if side - 2 <= LINES:
        return np.arange(1, side - 1)
    golden_ratio = (5**0.5 - 1) / 2
    places = np.arange(LINES) + np.arange(LINES) * golden_ratio % 1
    return np.asarray(1 + places * (side - 2) / LINES, np.intp)


def _halve(plane: Array) -> Array:
    """The total of each 2x2 square."""
    height, width = plane.shape[0] // 2 * 2, plane.shape[1] // 2 * 2
    pairs = np.add(plane[0:height:2, :width], plane[1:height:2, :width], dtype=np.uint16)
    # This adds the two halves of each 32-bit word, much faster than a slice with a step does.
    words = pairs.view(np.uint32)
    words *= 0x10001
    words >>= 16
    return words.astype(np.uint16)


@lru_cache(maxsize=64)
def _shares(old: int, new: int) -> Array:
    """How much of each old cell lies in each new one."""
    edges = np.linspace(0, old, new + 1)
    covered = np.clip(edges[:, None] - np.arange(old), 0, 1)
    return (np.diff(covered, axis=0) * new / old).astype(np.float32)
