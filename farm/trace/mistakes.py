"""Tries the usual mistakes on a tensor, to find the one that restores the reference."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farm.trace import dtypes
from farm.trace.layouts import layouts
from farm.trace.measure import Measure, relative_error
from farm.trace.tensor import Array, Floats, Tensor, sample_positions

Kind = Literal["non-finite", "constant", "dtype", "layout", "scale", "error"]

_FEWEST = 8
"""With fewer values, some mistake fits by chance."""
_TRIED_VALUES = 512
_UNRELATED = math.sqrt(2)
"""The error between two tensors that have nothing in common but their size."""
_LEAST_GAIN = 0.03
"""Quantised weights can change a graph's gain by less than this."""


@dataclass(frozen=True)
class Mistake:
    kind: Kind
    words: str
    before: float
    """The error of the values that were tried."""
    after: float
    """Their error once the mistake is undone."""

    def restores(self, limit: float, factor: float) -> bool:
        return self.after <= limit and self.after * factor < min(self.before, _UNRELATED)


def best(mistakes: Iterable[Mistake], limit: float, factor: float) -> Mistake | None:
    """Integers that are read again get a new scale too, so a plain scale goes first."""
    restoring = [mistake for mistake in mistakes if mistake.restores(limit, factor)]
    weight = {"scale": 1, "layout": 1.5, "dtype": 2}
    return min(restoring, key=lambda each: (each.after + 1e-4) * weight[each.kind], default=None)


def rescaled(reference: Tensor, actual: Tensor, pair: Measure, strict: bool) -> Iterator[Mistake]:
    """Quantised weights add an offset too, so with `strict` one must explain nearly all."""
    if len(pair.reference) < _FEWEST or pair.non_finite:
        return
    before = relative_error(pair.reference, pair.actual)
    gain, _, plain = _fit(pair.reference, pair.actual, with_offset=False)
    words = f"Its values are {gain:.4g} times the reference's"
    full_gain, offset, after = _fit(pair.reference, pair.actual, with_offset=True)
    if after < plain / (10 if strict else 2) and plain > 1e-3:
        words = f"Its values are {full_gain:.4g} times the reference's, plus {offset:.4g}"
        words += ", as from a wrong zero point"
    else:
        after = plain * min(1, abs(gain))  # A small gain shrinks the run's own error too.
    if before < _LEAST_GAIN:
        return
    if _bare_integers(actual) and not _bare_integers(reference):
        words = f"It holds {actual.stored.name} and has no scale. {words}"
        yield Mistake("dtype", words, before, after)
    else:
        yield Mistake("scale", words, before, after)


def other_steps(pair: Measure, others: Iterable[tuple[Tensor, Floats]]) -> Iterator[Mistake]:
    """`others` are the reference's tensors of the same size near this one, with their samples."""
    if not (near := [each for each in others if len(each[1]) == len(pair.actual)]):
        return
    off = np.stack([sample for _, sample in near]) - pair.actual
    other, sample = near[int(np.einsum("ij,ij->i", off, off).argmin())]
    source = f"`{other.name}`" if other.step is None else f"step {other.step}"
    before, after = (relative_error(each, pair.actual) for each in (pair.reference, sample))
    yield Mistake("layout", f"It holds the reference's values for {source}", before, after)


def misread(reference: Tensor, actual: Tensor, pair: Measure) -> Iterator[Mistake]:
    """Other dtypes and other layouts. This reads the actual tensor again."""
    wanted, got = pair.reference[:_TRIED_VALUES], pair.actual[:_TRIED_VALUES]
    if len(wanted) < _FEWEST or actual.sampled is not None:
        return
    positions = sample_positions(reference.size, len(wanted))
    # A NaN may have lost its bits on the way, or have been turned into 0.
    intact = ~np.isnan(got) & (got != 0)
    with actual.reader() as read:
        for reading in dtypes.readings(actual, read, positions):
            for known in (reading.known, reading.known & intact):
                if _enough(known):
                    right, values = wanted[known], reading.values[known]
                    after = (
                        _fit(right, values)[2]
                        if reading.needs_scale
                        else relative_error(right, values)
                    )
                    before = _finite_error(right, got[known])
                    yield Mistake("dtype", reading.words, before, after)
        if pair.non_finite:
            return
        for words, places in layouts(reference.shape, positions):
            if _enough(known := places >= 0):
                right, was, moved = wanted[known], got[known], actual.real(read(places[known]))
                # A move that only steps around a damaged part does not help most values.
                if np.sum(abs(moved - right) < abs(was - right)) > np.sum(
                    abs(moved - right) > abs(was - right)
                ):
                    before, after = relative_error(right, was), relative_error(right, moved)
                    yield Mistake("layout", words, before, after)
    for words, integers in dtypes.as_integers(wanted):
        yield Mistake("dtype", words, _scatter(wanted, got), _scatter(integers, got))


def exact_layout(reference: Tensor, actual: Tensor) -> str:
    """The layout mistake that gives the reference's values exactly, or ""."""
    if reference.sampled is not None or actual.sampled is not None:
        return ""
    positions = sample_positions(reference.size, min(reference.size, _TRIED_VALUES))
    with reference.reader() as read_right, actual.reader() as read:
        right = reference.real(read_right(positions))
        for words, places in layouts(reference.shape, positions):
            if (places >= 0).all() and np.array_equal(right, actual.real(read(places))):
                return words
    return ""


def _scatter(source: Floats, actual: Floats) -> float:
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


def _enough(known: Array) -> bool:
    return int(known.sum()) >= max(_FEWEST, len(known) // 5)


def _finite_error(reference: Floats, actual: Floats) -> float:
    """A few NaN in a tensor that is otherwise right are no sign of another dtype."""
    finite = np.isfinite(actual)
    return relative_error(reference[finite], actual[finite]) if finite.any() else math.inf


def _bare_integers(tensor: Tensor) -> bool:
    return tensor.scale is None and tensor.stored.kind in "iu" and "float" not in tensor.dtype


def _fit(reference: Floats, actual: Floats, with_offset: bool = True) -> tuple[float, float, float]:
    """The gain and the offset that turn the reference into the actual, and the error left."""
    wanted, got = reference.astype(np.float64), actual.astype(np.float64)
    centred = wanted - wanted.mean() * with_offset
    gain = centred @ got / (centred @ centred)
    offset = (got.mean() - gain * wanted.mean()) * with_offset
    restored = (got - offset) / gain
    # Around a large mean, any tensor is close to a multiple of any other.
    follows = np.linalg.norm(restored - wanted) < 0.7 * wanted.std() * math.sqrt(len(wanted))
    return gain, offset, relative_error(reference, restored) if follows else math.inf
