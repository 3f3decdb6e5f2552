"""A tensor's bytes, read as the other dtypes that they may have been."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from farm.tools.trace.tensor import (
    BFLOAT16,
    FloatArray,
    Positions,
    Reader,
    StoredArray,
    Tensor,
    as_floats,
    storage,
)

_TRIED = ("float16", BFLOAT16, "float32", "int16", "uint16", "int8", "uint8", "int32", "int64")
_LARGEST_COUNT = 65535


@dataclass(frozen=True)
class DtypeReading:
    words: str
    values: FloatArray
    needs_scale: bool
    known: StoredArray
    """Which of the values the tensor's bytes reach."""


def readings(tensor: Tensor, read: Reader, positions: Positions) -> Iterator[DtypeReading]:
    for held, numbers in _sources(tensor, read, tensor.real(read(positions))):
        width = storage(held).itemsize
        for dtype in _TRIED:
            wanted = storage(dtype)
            known = (positions + 1) * wanted.itemsize <= tensor.size * width
            if not known.any():
                continue
            found = _view(numbers, width, wanted, positions * known)
            if dtype != held:
                words = f"Its bytes are right if read as {dtype}"
                yield DtypeReading(
                    words, as_floats(found, dtype), wanted.kind in "iu" and dtype != BFLOAT16, known
                )
            if wanted.itemsize == width > 1:
                words = f"Its bytes are right if read as {dtype} in the other byte order"
                swapped = as_floats(found.byteswap(), dtype)
                yield DtypeReading(words, swapped, wanted.kind in "iu" and dtype != BFLOAT16, known)


def as_integers(values: FloatArray) -> Iterator[tuple[str, FloatArray]]:
    """What a reader of integers would make of these values, stored as floats of that width."""
    yield "Its bytes are right if read as float32, not as int32", values.view("i4").astype("f4")
    for dtype in ("float16", BFLOAT16):
        for integer in ("int16", "uint16"):
            words = f"Its bytes are right if read as {dtype}, not as {integer}"
            yield words, _narrowed(values, dtype).view(integer).astype(np.float32)


def _sources(tensor: Tensor, read: Reader, sample: FloatArray) -> Iterator[tuple[str, Reader]]:
    """The stored numbers, and those that the app may have converted to floats before it saved."""
    yield tensor.dtype, read
    if tensor.stored.kind != "f" or tensor.stored.itemsize < 4:
        return

    def through(convert: Callable[[FloatArray], StoredArray]) -> Reader:
        return lambda positions: convert(tensor.real(read(positions)))

    for dtype in ("float16", BFLOAT16):
        if np.array_equal(as_floats(_narrowed(sample, dtype), dtype), sample, equal_nan=True):
            yield dtype, through(lambda values, dtype=dtype: _narrowed(values, dtype))  # type: ignore[misc]
    if unit := _unit(sample):
        small = np.abs(sample).max() / unit < 256
        signed = "int8" if small else "int16"
        dtype = f"u{signed}" if sample.min() >= 0 else signed
        yield dtype, through(lambda values: np.rint(values / unit).astype(np.int64).astype(dtype))


def _narrowed(values: FloatArray, dtype: str) -> StoredArray:
    if dtype == BFLOAT16:
        return (np.ascontiguousarray(values).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(np.float16)


def _unit(sample: FloatArray) -> float:
    """The scale, if the values are whole multiples of one. Otherwise 0."""
    levels = np.unique(np.append(sample.astype(np.float64), 0))
    if len(levels) < 4 or not np.isfinite(levels).all():
        return 0
    gaps = np.sort(np.diff(levels))
    for parts in range(1, 9):
        unit = gaps[0] / parts
        # float32 blurs the smallest gap, so larger and larger gaps make the unit exact.
        for known in (gaps[: len(gaps) // 2], gaps[: len(gaps) * 9 // 10], gaps, np.abs(levels)):
            unit = known.sum() / np.rint(known / unit).sum()
        counts = levels / unit
        if (
            np.abs(counts).max() <= _LARGEST_COUNT + 1
            and np.abs(counts - np.rint(counts)).max() < 0.05
        ):
            return float(unit)
    return 0


def _view(read: Reader, width: int, wanted: np.dtype, positions: Positions) -> StoredArray:
    """The numbers at these positions, if bytes stored `width` to a number were `wanted`."""
    if wanted.itemsize >= width:
        parts = wanted.itemsize // width
        return read(positions[:, None] * parts + np.arange(parts)).view(wanted).ravel()
    parts = width // wanted.itemsize
    split = read(positions // parts).view(wanted).reshape(-1, parts)
    return split[np.arange(len(positions)), positions % parts]
