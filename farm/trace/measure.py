"""One pass over a pair of tensors: how far apart they are, and a sample of each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farm.trace.tensor import PIECE, Floats, Tensor, sample_positions

SAMPLE = 1024
_TINY = 1e-6
"""A reference that is smaller than this counts as this large: fp16 cannot hold such values."""
_MASK, _FP16_MASK = 1e30, 1e4


@dataclass(frozen=True)
class Measure:
    error: float
    """The RMS of the difference over the RMS of the reference, where both are finite."""
    non_finite: int
    """NaN in the actual tensor, and infinities that the reference does not have."""
    reference: Floats
    """The values at `sample_positions`."""
    actual: Floats


def relative_error(reference: Floats, actual: Floats) -> float:
    wanted = reference.astype(np.float64)
    off = actual - wanted
    error = _ratio(float(off @ off), float(wanted @ wanted), len(wanted))
    return error if math.isfinite(error) else math.inf


def measure(reference: Tensor, actual: Tensor) -> Measure:
    """The two have the same size."""
    if reference.sampled is not None or actual.sampled is not None:
        count = min(each.sampled for each in (reference, actual) if each.sampled is not None)
        wanted, got = scan(reference, count), scan(actual, count)
        off, power, bad = _sums(wanted.sample, got.sample)
        # An infinity outside the sample may belong to a mask, if the reference is one.
        is_mask = (np.abs(wanted.sample) >= _MASK).any()
        bad = max(bad, got.nans + got.infinities * (not is_mask))
        return Measure(_ratio(off, power, count), bad, wanted.sample, got.sample)
    off = power = 0.0
    bad, scratch = 0, np.empty(min(reference.size, PIECE), np.float32)
    samples = np.empty((2, min(reference.size, SAMPLE)), np.float32)
    pieces = zip(reference.pieces(), actual.pieces(), _picks(reference.size, SAMPLE), strict=True)
    for wanted_piece, piece, (places, slots) in pieces:
        if len(places):
            samples[0, slots], samples[1, slots] = wanted_piece[places], piece[places]
        sums = _sums(wanted_piece, piece, scratch[: len(piece)])
        off, power, bad = off + sums[0], power + sums[1], bad + sums[2]
    return Measure(_ratio(off, power, reference.size), bad, samples[0], samples[1])


@dataclass(frozen=True)
class Scan:
    """What one tensor shows by itself."""

    sample: Floats
    nans: int
    infinities: int
    constant: bool


def scan(tensor: Tensor, count: int) -> Scan:
    sample = np.empty(min(tensor.size, count), np.float32)
    picks = _picks(tensor.size, count) if tensor.sampled is None else None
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
    return Scan(sample, nans, infinities, low == high and not nans)


def _picks(size: int, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each piece: the places of the sample in it, and where they go in the sample."""
    positions = sample_positions(size, count)
    slots = np.argsort(positions)
    ordered = positions[slots]
    ends = np.searchsorted(ordered, np.arange(PIECE, size + PIECE, PIECE)).tolist()
    places = ordered % PIECE
    for start, end in zip([0, *ends], ends, strict=False):
        yield places[start:end], slots[start:end]


def _sums(
    reference: Floats, actual: Floats, scratch: Floats | None = None
) -> tuple[float, float, int]:
    """The squares of the difference, the squares of the reference, and the non-finite count."""
    off = np.subtract(actual, reference, out=scratch)
    sums = float(off.dot(off)), float(reference.dot(reference))
    if math.isfinite(sum(sums)):
        return *sums, 0
    # An attention mask holds the most negative number of its dtype, or infinity.
    masked = (np.abs(reference) >= _MASK) & (actual * np.sign(reference) >= _FP16_MASK)
    bad = ~masked & ~(np.isfinite(actual) & np.isfinite(reference))
    wanted = reference[~masked & ~bad].astype(np.float64)
    wide = actual[~masked & ~bad] - wanted
    return float(wide @ wide), float(wanted @ wanted), int(bad.sum())


def _ratio(off: float, power: float, count: int) -> float:
    return math.sqrt(off / max(power, _TINY**2 * max(count, 1)))
