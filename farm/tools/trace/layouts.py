"""The usual ways for right values to land in wrong places."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise, permutations

import numpy as np

from farm.tools.trace.tensor import Positions

Layout = tuple[str, Positions]
"""The mistake in words, and where each position's value would then be. -1 is nowhere."""

_MOST_AXES = 5
_MOST_SHIFT = 4
_BLOCKS = (4, 8, 16, 32)
_NAMED = {(0, 2, 3, 1): "NHWC", (0, 3, 1, 2): "NCHW"}


def layouts(shape: tuple[int, ...], positions: Positions) -> Iterator[Layout]:
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    if len(axes) <= _MOST_AXES:
        yield from _transposed(shape, axes, positions)
    for axis in axes:
        yield from _moved(shape, axis, positions)
        yield from _regrouped(shape, axis, positions)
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
    for rows in range(1, min(_MOST_SHIFT, size // 2) + 1):
        for shift, way in ((rows, "later"), (-rows, "earlier")):
            inside = (row - shift >= 0) & (row - shift < size)
            off = "one row" if rows == 1 else f"{rows} rows"
            words = f"It is {off} off: along axis {axis}, each row holds the values of one {way}"
            yield words, np.where(inside, positions - shift * stride, -1)


def _regrouped(shape: tuple[int, ...], axis: int, positions: Positions) -> Iterator[Layout]:
    """Sines and cosines are stored in halves or in pairs, and channels in blocks such as NC4HW4."""
    size, stride = shape[axis], math.prod(shape[axis + 1 :])
    row, half = positions // stride % size, size // 2
    if size > 2 and size % 2 == 0:
        for how, moved in (
            ("its halves swapped", (row + half) % size),
            ("its even places before its odd ones", row // 2 + row % 2 * half),
            ("its halves interleaved", row % half * 2 + row // half),
        ):
            yield (
                f"Its values are right, but axis {axis} has {how}",
                positions + (moved - row) * stride,
            )
    for block in _BLOCKS:
        if stride > 1 and size > block and size % block == 0:
            start, inside = np.divmod(positions, block * stride)
            start *= block * stride
            words = f"Its values are right, with axis {axis} stored in blocks of {block}"
            yield words, start + inside % stride * block + inside // stride
            words = f"It was read as if axis {axis} were stored in blocks of {block}"
            yield words, start + inside % block * stride + inside // block


def _padded(row: int, block: int, positions: Positions) -> Iterator[Layout]:
    """Rows of `row` values, counted again from the start of each block."""
    aligned = {-(-row // unit) * unit for unit in (128, 256, 512, 1024)}
    pitches = {*range(max(2, row - 8), row + 65), *aligned, row + 128} - {row}
    if block >= 8 * row:  # A few rows, such as three colours, may just be alike.
        pitches.add(2 * row)
    start, inside = positions // block * block, positions % block
    rows, columns = np.divmod(inside, row)
    for pitch in sorted(pitches):
        stored = rows * pitch + columns
        words = f"Its stride is wrong: its values are right if rows of {row} are {pitch} apart"
        yield words, np.where((stored < block) & (columns < pitch), start + stored, -1)
        read_rows, read_columns = np.divmod(inside, pitch)
        read = read_rows * row + read_columns
        words = f"Its stride is wrong: rows of {row} were read as if they were {pitch} apart"
        yield words, np.where((read < block) & (read_columns < row), start + read, -1)
