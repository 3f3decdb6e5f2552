"""What kind of detail each part of an image has, whatever that detail shows.

Drift redraws a detail with strokes of the same kind. Damage changes the kind.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from farm.images.damage.likeness import BlurredThumbnail
from farm.images.damage.survey import SCALES, Array, ImagePyramid, resample, spaced

BLOCKS = 16
"""Each map has this many blocks along each side."""
MAPS = ("across", "down", "bend", "ragged", "checker", "colour", "steep", "speck")
"""Slopes in two directions; curvature; curvature along an edge, which a clean edge has little of;
diagonal grain; changes of colour; and the RMS of slopes and of lone peaks, which a few large
values decide."""
UNSEEN = 0.5
"""In levels. It is added before a ratio is taken, so that two invisible amounts agree."""
_SHAPES = ("across", "down"), ("ragged", "bend"), ("steep", "across"), ("bend", "steep")
"""Ratios of two maps, which do not change with contrast: direction, raggedness, how few and
strong the edges are, and how thin."""
_TILE = 32
"""In pixels. The periods of decoders, patches and codecs all divide it."""
SHARPER = 2
"""Drift can give a texture or a pattern up to this many times its power."""
WAVE_WIDTH = 3
"""The waves on each side of one, over which a single frequency spreads or drift can move it."""
_QUARTERS = np.triu_indices(4, 1)
_RAMPS = np.linalg.qr(np.c_[np.ones(_TILE**2), np.indices((_TILE, _TILE)).reshape(2, -1).T])[0].T
"""A level and two slopes, as unit vectors."""


class Texture(ImagePyramid):
    @cached_property
    def sketch(self) -> BlurredThumbnail:
        return BlurredThumbnail(self.thumb)

    @cached_property
    def _detail(self) -> tuple[Array, list[Array]]:
        maps, slopes = zip(*(_measure(self.cells[scale]) for scale in SCALES), strict=True)
        return np.stack(maps), list(slopes)

    @property
    def maps(self) -> Array:
        """In levels, by scale, then by `MAPS`, then by block."""
        return self._detail[0]

    @property
    def slopes(self) -> list[Array]:
        """By scale, the signed slopes across and down at each sampled cell."""
        return self._detail[1]

    def map(self, name: str) -> Array:
        return self.maps[:, MAPS.index(name)]

    def steps(self, scale: int) -> Iterator[tuple[Array, Array]]:
        """For rows, then for columns laid out as rows: each cell, and the step to the next."""
        green = self.cells[scale][1]
        for way in self.lines if scale == 1 else (green, green.T):
            yield way[:, :-1], way[:, 1:] - way[:, :-1]

    @cached_property
    def strokes(self) -> Array:
        """At the two largest scales, whether edges are upright, unbroken and few."""
        return np.concatenate([_strokes(self.cells[scale][1]) for scale in SCALES[2:]])

    @cached_property
    def logs(self) -> Array:
        """The logarithm of every map and of every ratio in `_SHAPES`, by block."""
        return _logs(self.maps)

    @cached_property
    def overall(self) -> Array:
        """The same for the image as one block."""
        return _logs(self.maps.mean((2, 3), keepdims=True)).ravel()

    @cached_property
    def spectra(self) -> list[Array]:
        """Along rows and along columns, the power of each wave, in levels squared."""
        return [_spectrum(lines[::2]) for lines in self.lines]

    @cached_property
    def tiles(self) -> Array:
        return folded(self.sums) / 3

    @cached_property
    def pattern(self) -> float:
        """The power of what repeats at a decoder's period, in levels squared."""
        return shared_power(self.tiles)

    @cached_property
    def waves(self) -> list[Array]:
        """For each of `spectra`, how far each wave stands above those on both sides of it."""
        return [_peaks(power) for power in self.spectra]


def folded(plane: Array) -> Array:
    """Each quarter's mean tile. The picture averages out, and a repeating pattern stays."""
    rows, columns = (side // (2 * _TILE) for side in plane.shape)
    bands = plane[: 2 * rows * _TILE, : 2 * columns * _TILE].reshape(2, rows, _TILE, -1)
    sums = bands.sum(1, dtype=np.float32).reshape(2, _TILE, 2, columns, _TILE).sum(3)
    tiles: Array = sums.transpose(0, 2, 1, 3).reshape(4, _TILE, _TILE) / (rows * columns)
    return tiles


def shared_power(tiles: Array) -> float:
    """The power that all four quarters' tiles have in common, apart from a gradient's ramp."""
    vectors = tiles.reshape(len(tiles), -1)
    ramps = vectors @ _RAMPS.T
    products = vectors @ vectors.T - ramps @ ramps.T
    return max(float(products[_QUARTERS].min()) / vectors.shape[1], 0)


def _peaks(power: Array) -> Array:
    padded = np.concatenate([np.full(WAVE_WIDTH, np.inf), power, power[-2 : -WAVE_WIDTH - 2 : -1]])
    beside = np.maximum(padded[: -2 * WAVE_WIDTH], padded[2 * WAVE_WIDTH :])
    peaks: Array = np.maximum(power - SHARPER * beside, 0)
    return peaks


def _logs(maps: Array) -> Array:
    logs = np.log(maps + np.float32(UNSEEN))
    over, under = ([MAPS.index(name) for name in names] for names in zip(*_SHAPES, strict=True))
    return np.concatenate([logs, logs[:, over] - logs[:, under]], 1).reshape(-1, *maps.shape[2:])


def _measure(cells: Array) -> tuple[Array, Array]:
    """`MAPS` at one scale, from the 3x3 cells around each cell of the sample rows."""
    rows, green = spaced(cells.shape[1]), cells[1]
    # Green stands for brightness. Rows are joined end to end, because numpy is faster so.
    red, middle, blue = cells[:, rows].astype(np.float32, copy=False).reshape(3, -1)
    above, below = (green[rows + step].astype(np.float32, copy=False).ravel() for step in (-1, 1))
    maps = np.zeros((len(MAPS), middle.size), np.float32)
    slopes = np.zeros((2, middle.size), np.float32)
    across, down, bend, ragged, checker, colour, steep, speck = maps[:, 1:-1]

    rise, sag = below - above, below + above - 2 * middle
    x, y = slopes[:, 1:-1]
    x[:], y[:] = middle[2:] - middle[:-2], rise[1:-1]
    xx, yy, xy = middle[2:] + middle[:-2] - 2 * middle[1:-1], sag[1:-1], rise[2:] - rise[:-2]
    x2, y2 = x * x, y * y
    np.abs(x, out=across)
    np.abs(y, out=down)
    np.abs(xx + yy, out=bend)
    np.add(x2, y2, out=steep)
    np.abs((y2 * xx + x2 * yy - x * y * xy * 0.5) / (steep + 1), out=ragged)
    np.abs(sag[2:] + sag[:-2] - 2 * yy, out=checker)
    np.square(np.maximum(xx * yy, np.float32(0)), out=speck)
    for tint in (red - middle, blue - middle):
        colour += np.abs(tint[2:] - tint[1:-1])

    blocks = resample(maps.reshape(len(MAPS), len(rows), -1)[..., 1:-1], BLOCKS, BLOCKS)
    blocks[-2:] = np.sqrt(blocks[-2:])
    blocks[-1] = np.sqrt(blocks[-1])
    return blocks, slopes.reshape(2, len(rows), -1)[..., 1:-1]


def _strokes(cells: Array) -> Array:
    falling, rising = cells[1:, 1:] - cells[:-1, :-1], cells[:-1, 1:] - cells[1:, :-1]
    power = falling * falling + rising * rising
    size = np.sqrt(power) + np.float32(UNSEEN)
    # With its angle doubled, an edge adds to a parallel one and cancels one that crosses it.
    angles = np.stack([power - 2 * rising * rising, 2 * falling * rising]) / size
    shares = [np.abs(angles[1]).mean()]
    for _ in range(2):  # Over squares of 2 cells, then of 4.
        angles = (angles[:, :-1:2] + angles[:, 1::2]) / 4
        angles = angles[..., :-1:2] + angles[..., 1::2]
        shares.append(np.sqrt(np.square(angles).sum(0)).mean())
    evenness = np.log(size.mean() / np.sqrt(power.mean() + UNSEEN**2))
    return np.append(shares / size.mean(), evenness)


@lru_cache(maxsize=16)
def _window(size: int) -> Array:
    return np.hanning(size).astype(np.float32)


def _spectrum(lines: Array) -> Array:
    window = _window(lines.shape[1])
    waves = np.fft.rfft((lines - lines.mean(1, keepdims=True)) * window)
    power: Array = (waves.real**2 + waves.imag**2).mean(0) * (2 / window.sum() ** 2)
    return power
