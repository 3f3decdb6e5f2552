"""The usual ways for right values to land in wrong places."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise, permutations

import numpy as np

from farm.trace.tensor import Positions

Layout = tuple[str, Positions]
"""The mistake in words, and where each position's value would then be. -1 is nowhere."""

_MOST_AXES = 5
_NAMED = {(0, 2, 3, 1): "NHWC", (0, 3, 1, 2): "NCHW"}


def layouts(shape: tuple[int, ...], positions: Positions) -> Iterator[Layout]:
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    if len(axes) <= _MOST_AXES:
        yield from _transposed(shape, axes, positions)
    for axis in axes:
        yield from _moved(shape, axis, positions)
    for outer, axis in pairwise(axes):
        yield from _padded(math.prod(shape[axis:]), math.prod(shape), positions)
        if outer != axes[0]:
            yield from _padded(math.prod(shape[axis:]), math.prod(shape[outer:]), positions)


def _transposed(shape: tuple[int, ...], axes: list[int], positions: Positions) -> Iterator[Layout]:
    index = np.unravel_index(positions, shape)
    for moved in list(permutations(axes))[1:]:
        places = dict(zip(axes, moved, strict=True))
        order = tuple(places.get(axis, axis) for axis in range(len(shape)))
        other = [shape[axis] for axis in order]
        name = f"{order}" + (f", as in {_NAMED[order]}" if order in _NAMED else "")
        stored = np.ravel_multi_index([index[axis] for axis in order], other)
        yield f"It is transposed: its values are right, with the axes in the order {name}", stored
        misread = np.unravel_index(positions, other)
        read = np.ravel_multi_index([misread[axis] for axis in np.argsort(order)], shape)
        yield f"It is transposed: it was read as if its axes were in the order {name}", read


def _moved(shape: tuple[int, ...], axis: int, positions: Positions) -> Iterator[Layout]:
    size, stride = shape[axis], math.prod(shape[axis + 1 :])
    row = positions // stride % size
    yield (
        f"Its values are right with axis {axis} reversed",
        positions + (size - 1 - 2 * row) * stride,
    )
    for shift, which in ((1, "next"), (-1, "previous")):
        there = np.where((row - shift >= 0) & (row - shift < size), positions - shift * stride, -1)
        yield f"It is one row off: along axis {axis}, each row holds the {which} one", there


def _padded(row: int, block: int, positions: Positions) -> Iterator[Layout]:
    """Rows of `row` values, counted again from the start of each block."""
    aligned = {-(-row // unit) * unit for unit in (4, 8, 16, 32, 64, 128, 256)}
    start, inside = positions // block * block, positions % block
    for pitch in sorted((aligned | {row + extra for extra in (1, 2, 3, 4, 8, 16, 32)}) - {row}):
        stored = inside // row * pitch + inside % row
        words = f"Its stride is wrong: its values are right if rows of {row} are {pitch} apart"
        yield words, np.where(stored < block, start + stored, -1)
        words = f"Its stride is wrong: rows of {row} were read as if they were {pitch} apart"
        read = inside // pitch * row + inside % pitch
        yield words, np.where(inside % pitch < row, start + read, -1)
