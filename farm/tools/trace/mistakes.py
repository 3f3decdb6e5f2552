"""Tries the usual mistakes on a tensor, to find the one that restores the reference."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farm.tools.trace import dtypes
from farm.tools.trace.layouts import layouts
from farm.tools.trace.measure import MASKED, Measure, relative_error
from farm.tools.trace.tensor import FloatArray, Reader, StoredArray, Tensor, sample_positions

Kind = Literal["non-finite", "constant", "dtype", "layout", "scale", "error"]

_FEWEST = 8
"""With fewer values, some mistake fits by chance."""
_TRIED_VALUES, _FIRST_TRIED = 512, 24
_MOST_SORTED, _BINS = 1 << 22, 16
_UNRELATED = math.sqrt(2)
"""The error between two tensors that have nothing in common but their size."""
_LEAST_GAIN = 0.03
"""Quantised weights can change a graph's gain by less than this."""


@dataclass(frozen=True)
class TensorMistake:
    kind: Kind
    words: str
    before: float
    """The error of the values that were tried."""
    after: float
    """Their error once the mistake is undone."""
    doubt: float = 1
    """More for a mistake with more numbers to fit, since it fits more by chance."""

    def restores(self, limit: float, factor: float) -> bool:
        return self.after <= limit and self.after * factor < min(self.before, _UNRELATED)


def best(mistakes: Iterable[TensorMistake], limit: float, factor: float) -> TensorMistake | None:
    """Integers that are read again get a new scale too, so a plain scale goes first."""
    restoring = [mistake for mistake in mistakes if mistake.restores(limit, factor)]
    weight = {"scale": 1, "layout": 1.5, "dtype": 2}
    return min(
        restoring,
        key=lambda each: (each.after + 1e-4) * weight[each.kind] * each.doubt,
        default=None,
    )


def rescaled(
    reference: Tensor, actual: Tensor, pair: Measure, strict: bool
) -> Iterator[TensorMistake]:
    """Quantised weights add an offset too, so with `strict` one must explain nearly all."""
    if len(pair.reference) < 3 or pair.non_finite:
        return
    before = relative_error(pair.reference, pair.actual)
    gain, _, plain = _fit(pair.reference, pair.actual, with_offset=False)
    words = f"Its values are {gain:.4g} times the reference's"
    full_gain, offset, after = _fit(pair.reference, pair.actual, with_offset=True)
    if after < plain / (10 if strict else 2) and plain > 1e-3:
        words = f"Its values are {full_gain:.4g} times the reference's, plus {offset:.4g}"
        words += ", as from a wrong zero point"
    else:
        after = plain
    if before < _LEAST_GAIN or (len(pair.reference) < _FEWEST and not after == plain < 0.005):
        return
    before /= min(1, abs(gain)) if after == plain else 1  # A small gain shrinks all errors too.
    if _bare_integers(actual) and not _bare_integers(reference):
        words = f"It holds {actual.stored.name} and has no scale. {words}"
        yield TensorMistake("dtype", words, before, after)
    else:
        yield TensorMistake("scale", words, before, after, doubt=1 if after == plain else 1.75)


def other_steps(
    pair: Measure, others: Iterable[tuple[Tensor, FloatArray]]
) -> Iterator[TensorMistake]:
    """`others` are the reference's tensors of the same size near this one, with their samples."""
    if not (near := [each for each in others if len(each[1]) == len(pair.actual)]):
        return
    off = np.stack([sample for _, sample in near], dtype=float) - pair.actual
    other, sample = near[int(np.einsum("ij,ij->i", off, off).argmin())]
    source = f"`{other.name}`" if other.step is None else f"step {other.step}"
    before, after = (relative_error(each, pair.actual) for each in (pair.reference, sample))
    yield TensorMistake("layout", f"It holds the reference's values for {source}", before, after)


def rescaled_channels(reference: Tensor, pair: Measure) -> Iterator[TensorMistake]:
    """Each channel may have a scale of its own."""
    wanted, got = pair.reference.astype(np.float64), pair.actual.astype(np.float64)
    places = np.unravel_index(sample_positions(reference.size, len(wanted)), reference.shape or 1)
    for axis, size in enumerate(reference.shape):
        if 1 < size <= len(wanted) // _FEWEST:
            channel = places[axis]
            gains = np.bincount(channel, wanted * got) / np.bincount(channel, wanted * wanted)
            gains[np.isnan(gains)] = 1
            restored = got / gains[channel]
            if gains.min() > 0 and _follows(wanted, restored, 0.3):
                words = f"Each place along axis {axis} has its own factor"
                words += f", from {gains.min():.3g} to {gains.max():.3g}"
                errors = relative_error(wanted, got), relative_error(wanted, restored)
                yield TensorMistake("scale", words, *errors, doubt=4)


def misread(actual: Tensor, pair: Measure) -> Iterator[TensorMistake]:
    """Other dtypes. This reads the actual tensor again."""
    wanted, got = pair.reference[:_TRIED_VALUES], pair.actual[:_TRIED_VALUES]
    if len(wanted) < _FEWEST or actual.sampled is not None:
        return
    with actual.reader() as read:
        yield from _other_dtypes(actual, read, wanted, got)
    if pair.non_finite:
        return
    yield from _read_as_integers(wanted[wanted != 0], got[wanted != 0])
    yield from _wrapped(pair.reference, pair.actual)


def _read_as_integers(wanted: FloatArray, got: FloatArray) -> Iterator[TensorMistake]:
    # Values that were clipped or wiped also seem to jump at zero, as such integers do.
    if len(wanted) >= _FEWEST and _commonest_share(got) < _commonest_share(wanted) + 0.15:
        before = _scatter(wanted, got)
        for words, integers in dtypes.as_integers(wanted):
            yield TensorMistake("dtype", words, before, _scatter(integers, got))


def _other_dtypes(
    actual: Tensor, read: Reader, wanted: FloatArray, got: FloatArray
) -> Iterator[TensorMistake]:
    # One wild value among right ones can vanish in another reading, which proves nothing.
    if np.sum(~(abs(got - wanted) <= 0.1 * abs(wanted).max())) <= 1 < np.sum(got != 0):
        return
    # A NaN may have lost its bits on the way, or have been turned into 0.
    intact = ~np.isnan(got) & (got != 0)
    for reading in dtypes.readings(actual, read, sample_positions(actual.size, len(wanted))):
        for known in (reading.known, reading.known & intact):
            if known.sum() >= max(_FEWEST, len(known) // 5):
                right, values = wanted[known], reading.values[known]
                before, after = _finite_error(right, got[known]), relative_error(right, values)
                if reading.needs_scale:  # Then it must do better than a scale alone.
                    before, after = min(before, _fit(right, got[known])[2]), _fit(right, values)[2]
                yield TensorMistake("dtype", reading.words, before, after)


def misplaced(reference: Tensor, actual: Tensor, pair: Measure) -> Iterator[TensorMistake]:
    """Other layouts. This reads the actual tensor again."""
    wanted, got = pair.reference[:_TRIED_VALUES], pair.actual[:_TRIED_VALUES]
    if len(wanted) >= _FEWEST and actual.sampled is None and not pair.non_finite:
        with actual.reader() as read:
            yield from _other_layouts(reference.shape, actual, read, wanted, got)


def _other_layouts(
    shape: tuple[int, ...], actual: Tensor, read: Reader, wanted: FloatArray, got: FloatArray
) -> Iterator[TensorMistake]:
    # There are hundreds of layouts, so some would fit a few values by chance.
    enough = max(_FEWEST, min(2 * _FEWEST, len(wanted) * 2 // 3), len(wanted) // 10)
    distance = abs(got - wanted)
    # The values that are most wrong rule out a layout soonest.
    order = np.argsort(distance < np.median(distance), kind="stable")
    wanted, got, distance = wanted[order], got[order], distance[order]
    for words, places in layouts(shape, sample_positions(actual.size, len(wanted))[order]):
        if len(known := np.flatnonzero(places >= 0)) < enough:
            continue
        few = known[:_FIRST_TRIED]
        if abs(actual.real(read(places[few])) - wanted[few]).sum() > 0.5 * distance[few].sum():
            continue
        right, moved = wanted[known], actual.real(read(places[known]))
        # A move that only steps around a damaged part does not help most values.
        if np.sign(distance[known] - abs(moved - right)).sum() > 0:
            before, after = relative_error(right, got[known]), relative_error(right, moved)
            yield TensorMistake("layout", words, before, after)


def _wrapped(wanted: FloatArray, got: FloatArray) -> Iterator[TensorMistake]:
    """With the wrong sign, the integers past the middle of their range jump to its other end."""
    off = got - wanted
    jumped = abs(off) > 0.7 * np.ptp(wanted)
    if not _FEWEST <= jumped.sum() <= len(off) - _FEWEST:
        return
    jump = np.median(off[jumped])
    # The highest values drop, or the lowest rise.
    side = -np.sign(jump) * wanted
    if np.quantile(side[jumped], 0.3) > np.quantile(side[~jumped], 0.9) and (
        np.ptp(got) < 1.1 * abs(jump) and np.corrcoef(wanted[jumped], got[jumped])[0, 1] > 0.7
    ):
        words = "Its values wrap around, as integers do that are read with the wrong sign"
        after = relative_error(wanted, got - jump * jumped)
        yield TensorMistake("dtype", words, relative_error(wanted, got), after)


def is_reordered(reference: Tensor, actual: Tensor) -> bool:
    """Whether the values, once sorted, agree far better than two draws of one distribution."""
    sampled = reference.sampled is not None or actual.sampled is not None
    if sampled or not 4 * _BINS <= reference.size <= _MOST_SORTED:
        return False
    wanted, got = (
        np.concatenate([piece.copy() for piece in each.pieces()]) for each in (reference, actual)
    )
    chance = np.abs(got - wanted).mean(dtype=float) / math.sqrt(reference.size)
    wanted.sort()
    got.sort()
    # Rounding cancels out in the mean of each bin.
    bins = [part.mean(dtype=float) for part in np.array_split(got - wanted, _BINS)]
    return bool(np.sqrt(np.mean(np.square(bins))) < 0.25 * chance)


def mask_layout(reference: Tensor, actual: Tensor) -> str:
    """The layout mistake that puts a mask's values where the reference has them, or ""."""
    if reference.sampled is not None or actual.sampled is not None:
        return ""
    positions = sample_positions(reference.size, min(reference.size, _TRIED_VALUES))
    with reference.reader() as read_right, actual.reader() as read:
        right = reference.real(read_right(positions)).clip(-MASKED)
        for words, places in layouts(reference.shape, positions):
            if (places < 0).any():
                continue
            if relative_error(right, actual.real(read(places)).clip(-MASKED)) < 0.01:
                return words
    return ""


def _scatter(source: FloatArray, actual: FloatArray) -> float:
    """How far most values lie from a straight line. A float near 0 can flip an integer's sign."""
    x, y = source.astype(np.float64), actual.astype(np.float64)
    near = np.ones(len(x), bool)
    for _ in range(3):
        centred = x - x[near].mean()
        off = abs(
            y
            - y[near].mean()
            - centred * (centred[near] @ y[near]) / (centred[near] @ centred[near])
        )
        near = off <= np.quantile(off, 0.7)
        if not near.any():
            return math.inf
    return float(max(np.median(off), np.quantile(off, 0.9) / 10) / y.std()) + 1e-3


def _commonest_share(values: FloatArray) -> float:
    return float(np.unique(values, return_counts=True)[1].max() / len(values))


def _finite_error(reference: FloatArray, actual: FloatArray) -> float:
    """A few NaN in a tensor that is otherwise right are no sign of another dtype."""
    finite = np.isfinite(actual)
    return relative_error(reference[finite], actual[finite]) if finite.any() else math.inf


def _bare_integers(tensor: Tensor) -> bool:
    return tensor.scale is None and tensor.stored.kind in "iu" and "float" not in tensor.dtype


def _follows(wanted: StoredArray, restored: StoredArray, share: float) -> bool:
    """Around a large mean, any tensor is close to a multiple of any other."""
    return bool(np.linalg.norm(restored - wanted) < share * wanted.std() * math.sqrt(len(wanted)))


def _fit(
    reference: FloatArray, actual: FloatArray, with_offset: bool = True
) -> tuple[float, float, float]:
    """The gain and the offset that turn the reference into the actual, and the error left."""
    wanted, got = reference.astype(np.float64), actual.astype(np.float64)
    centred = wanted - wanted.mean() * with_offset
    gain = centred @ got / (centred @ centred)
    offset = (got.mean() - gain * wanted.mean()) * with_offset
    restored = (got - offset) / gain
    follows = _follows(wanted, restored, 0.7)
    return gain, offset, relative_error(reference, restored) if follows else math.inf
