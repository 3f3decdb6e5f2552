"""One pass over a pair of tensors: how far apart they are, and a sample of each."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from farm.tools.trace.tensor import (
    PIECE,
    FloatArray,
    Positions,
    StoredArray,
    Tensor,
    sample_positions,
)

SAMPLE = 1024
_TINY = 1e-6
"""fp16 holds smaller values only roughly, so its error is measured against at least this."""
_FP16_STEP = 2.0**-24
_ORDINARY = 1e-20, 9e7
"""The sums of squares, of one piece, that float32 gives well and that no mask can have."""
_LARGEST, MASKED = 1e9, 9984
"""9,984 is a mask's usual 10,000 in bfloat16."""


@dataclass(frozen=True)
class Measure:
    error: float
    """The RMS of the difference over the RMS of the reference, where both are finite."""
    non_finite: int
    """NaN in the actual tensor, and infinities that the reference does not have."""
    rms: float
    """Of the reference."""
    reference: FloatArray
    """The values at `sample_positions`."""
    actual: FloatArray

    @property
    def whole(self) -> bool:
        return all(np.array_equal(each, np.rint(each)) for each in (self.reference, self.actual))

    @property
    def is_mask(self) -> bool:
        ones = all(((each == 0) | (each == 1)).all() for each in (self.reference, self.actual))
        return (ones and bool(self.reference.any())) or is_additive_mask(self.reference)


def relative_error(reference: StoredArray, actual: StoredArray) -> float:
    wanted = reference.astype(np.float64)
    off = actual - wanted
    error = math.sqrt(float(off @ off) / (float(wanted @ wanted) or _TINY**2))
    return error if math.isfinite(error) else math.inf


def measure(reference: Tensor, actual: Tensor) -> Measure:
    """The two have the same size."""
    if reference.sampled is not None or actual.sampled is not None:
        count = min(each.sampled for each in (reference, actual) if each.sampled is not None)
        wanted, got = scan(reference, count), scan(actual, count)
        off, power, bad = _careful_sums(wanted.sample, got.sample)
        # An infinity outside the sample may belong to a mask, if the reference is one.
        is_mask = _masked(wanted.sample, got.sample).any()
        bad = max(bad, got.nans + got.infinities * (not is_mask))
        return _measure(off, power, bad, count, wanted.sample, got.sample)
    off, power, bad = 0.0, 0.0, 0
    samples = np.empty((2, min(reference.size, SAMPLE)), np.float32)
    pieces = zip(reference.pieces(), actual.pieces(), _picks(reference.size, SAMPLE), strict=True)
    for wanted_piece, piece, (places, slots) in pieces:
        if len(places):
            samples[0, slots], samples[1, slots] = wanted_piece[places], piece[places]
        sums = _sums(wanted_piece, piece)
        off, power, bad = off + sums[0], power + sums[1], bad + sums[2]
    return _measure(off, power, bad, reference.size, samples[0], samples[1])


def _measure(
    off: float, power: float, bad: int, count: int, reference: FloatArray, actual: FloatArray
) -> Measure:
    rms = math.sqrt(power / max(count, 1))
    rough = rms < _TINY and (not rms or not (actual % _FP16_STEP).any())
    error = math.sqrt(off / max(count, 1)) / (_TINY if rough else rms)
    if np.abs(reference).max(initial=0) >= _LARGEST and not is_additive_mask(reference):
        masked = _masked(reference, actual)
        reference[masked] = actual[masked] = 0
    return Measure(error, bad, rms, reference, actual)


@dataclass(frozen=True)
class TensorScan:
    """What one tensor shows by itself."""

    sample: FloatArray
    nans: int
    infinities: int
    constant: bool
    peak: float


def scan(tensor: Tensor, count: int) -> TensorScan:
    sample = np.empty(min(tensor.size, count), np.float32)
    picks = iter(_picks(tensor.size, count)) if tensor.sampled is None else None
    nans = infinities = 0
    low, high = math.inf, -math.inf
    for piece in tensor.pieces():
        if picks:
            places, slots = next(picks)
            sample[slots] = piece[places]
        else:
            sample = piece[:count].copy()
        least, most = float(piece.min()), float(piece.max())
        if not math.isfinite(least + most):
            nans += int(np.isnan(piece).sum())
            infinities += int(np.isinf(piece).sum())
        low, high = min(low, least), max(high, most)
    return TensorScan(sample, nans, infinities, low == high and not nans, max(high, -low))


@lru_cache(64)
def _picks(size: int, count: int) -> list[tuple[Positions, Positions]]:
    """For each piece: the places of the sample in it, and where they go in the sample."""
    positions = sample_positions(size, count)
    slots = np.argsort(positions)
    ordered = positions[slots]
    ends = np.searchsorted(ordered, np.arange(PIECE, size + PIECE, PIECE)).tolist()
    places = ordered % PIECE
    return [(places[start:end], slots[start:end]) for start, end in pairwise([0, *ends])]


def _sums(reference: FloatArray, actual: FloatArray) -> tuple[float, float, int]:
    """The squares of the difference, the squares of the reference, and the non-finite count.

    It may overwrite `actual`, which is quicker than filling a third array.
    """
    power = float(reference.dot(reference))
    if not _ORDINARY[0] < power < _ORDINARY[1] and _needs_care(reference, power):
        return _careful_sums(reference, actual)
    off = np.subtract(actual, reference, out=actual)
    if math.isfinite(squares := float(off.dot(off))):
        return squares, power, 0
    finite = np.isfinite(off)
    wide = off[finite].astype(np.float64)
    return float(wide @ wide), power, int((~finite).sum())


def _needs_care(reference: FloatArray, power: float) -> bool:
    if power <= _ORDINARY[0]:
        return bool(reference.any())
    return not power < _LARGEST**2 / 2 or is_additive_mask(reference)


def _careful_sums(reference: FloatArray, actual: FloatArray) -> tuple[float, float, int]:
    """For values that are tiny, huge, not finite, or a mask's."""
    if is_additive_mask(reference) and is_additive_mask(actual):
        # Any large negative number hides a token, and each precision has its own.
        hidden = reference < 0
        return float((hidden != (actual < 0)).sum()), float(hidden.sum()), 0
    masked = _masked(reference, actual)
    bad = ~masked & ~(np.isfinite(actual) & np.isfinite(reference))
    wanted = reference[~masked & ~bad].astype(np.float64)
    wide = actual[~masked & ~bad] - wanted
    return float(wide @ wide), float(wanted @ wanted), int(bad.sum())


def _masked(reference: FloatArray, actual: FloatArray) -> NDArray[np.bool_]:
    """Where both hold a mask's value. Huge values that differ from each other are no mask."""
    huge = np.abs(reference) >= _LARGEST
    if len(np.unique(reference[huge][:64])) > 2:
        huge = np.isinf(reference)
    masked: NDArray[np.bool_] = huge & (actual * np.sign(reference) >= MASKED)
    return masked


def is_additive_mask(values: FloatArray) -> bool:
    """Zeros, and one large negative number."""
    least = values.min(initial=0)
    return bool(least <= -MASKED and ((values == 0) | (values == least)).all())
