"""Drift follows the subject. Much damage follows rows, columns, tiles and patches."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from farm.images.damage.survey import Array, highest_near, ranked, resample
from farm.images.damage.texture import BLOCKS, UNSEEN, Texture

_SCALES = (1, 2, 4)
"""In pixels, the cells in which lines are read."""
_PERIODS = (2, 4, 8, 16, 32)
"""In pixels, the sizes of the cells and patches that decoders and transformers draw."""
_LONGEST = 40
"""In pixels. A longer wave is part of the subject."""
_EVEN = 0.004
"""A profile that varies by less than this share is even."""
_SEAM_SCALE = 4
"""In pixels. A decoder softens a seam to about this width."""
_STEP = 24
"""In levels. Larger steps count no more, so that a long faint seam outweighs a short edge."""
_BESIDE = 2
"""In cells. A seam is compared with the lines this far from it."""


def line_changes(golden: Texture, image: Texture) -> Iterator[Array]:
    """How regular the change is from one row or column to the next, in four respects."""
    for scale in _SCALES:
        ways = []
        for (old, was), (new, now) in zip(golden.steps(scale), image.steps(scale), strict=True):
            change = new - old
            size = _mean(np.abs(change)) + UNSEEN
            edges = (_mean(np.abs(now)) + UNSEEN) / (_mean(np.abs(was)) + UNSEEN)
            light = _mean(change) / size.mean()
            movement = _mean(change * np.sign(was)) / size
            ways.append(_rhythms(np.stack([np.log(edges), np.log(size), light, movement]), scale))
        yield np.sort(ways, axis=0)


def line_edges(image: Texture) -> Iterator[Array]:
    """With no golden: how regular the edges are from one row or column to the next."""
    for scale in _SCALES:
        edges = (np.log(_mean(np.abs(steps)) + UNSEEN) for _, steps in image.steps(scale))
        yield np.sort([_rhythms(profile[None], scale) for profile in edges], axis=0)


def seams(golden: Texture, image: Texture) -> Array:
    """The strongest straight edge that the golden lacks, over 2, 4 and 8 blocks of its length."""
    ways = []
    for pair in zip(golden.steps(_SEAM_SCALE), image.steps(_SEAM_SCALE), strict=True):
        sizes = (np.minimum(np.abs(steps), np.float32(_STEP)) for _, steps in pair)
        old, new = (np.log1p(resample(size, BLOCKS, size.shape[1])) for size in sizes)
        beside = np.maximum(new[:, : -2 * _BESIDE], new[:, 2 * _BESIDE :])
        known = highest_near(old, _BESIDE, axes=(1,))[:, _BESIDE:-_BESIDE]
        fresh, strongest = new[:, _BESIDE:-_BESIDE] - np.maximum(beside, known), []
        for length in (1, 2, 4):
            fresh = (fresh[length:] + fresh[:-length]) / 2
            strongest.append(fresh.max())
        ways.append(strongest)
    return np.sort(ways, axis=0)


def _rhythms(profiles: Array, scale: int) -> Array:
    """For each profile: its waves at `_PERIODS`, its waves of any period, and its jumps."""
    profiles = profiles - profiles.mean(1, keepdims=True)
    length = profiles.shape[1]
    waves = np.abs(np.fft.rfft(profiles))[:, max(length * scale // _LONGEST, 2) :] / length
    # Jumps are divided so that they are of the waves' size, and one floor fits both.
    jumps = np.abs(profiles[:, 2:] + profiles[:, :-2] - 2 * profiles[:, 1:-1]) / 8
    parts = np.abs(profiles @ _waves(length, scale)), waves.max(1), waves.mean(1)
    result: Array = np.log(np.column_stack([*parts, ranked(jumps, (0.5, 1))]) + _EVEN)
    return result


def _mean(lines: Array) -> Array:
    """The mean of all lines at each place. A product is faster than `mean` here."""
    result: Array = np.full(len(lines), 1 / len(lines), np.float32) @ lines
    return result


@lru_cache(maxsize=32)
def _waves(length: int, scale: int) -> Array:
    turns = [np.arange(length) * scale / period for period in _PERIODS if period > scale]
    return np.asarray(np.exp(2j * np.pi * np.transpose(turns)) / length, np.complex64)
