"""What kind of number a table holds, told from a sample of its values.

Read as 16-bit words, the kinds differ in shape. Integers that cross zero (or an offset's
midpoint) pass through the codes that floats keep for NaN. Floats of both signs leave those codes
empty, and an octave takes 1,024 codes in fp16 but 128 in bf16. A table that shows neither
shape is `undecided`. In a table of bytes, those at even and at odd places look alike.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from farm.model.containers import Read, find_values

UNDECIDED, NARROWER = "undecided", "16-bit"
FLOATS = {"fp16": ("<u2", 0x7C00), "bf16": ("<u2", 0x7F80), "fp32": ("<u4", 0x7F800000)}
"""Each float's word, and the bits of its infinity."""

DECLARABLE = (*FLOATS, "int16", "uint16", "int8", "uint8")

_Words = NDArray[np.uint16]

_WINDOW = 32 * 1024
_WINDOWS = 4
_FEWEST_VALUES = 128
_FEWEST_CODES = 32
_SIGN, _MAGNITUDE = 0x8000, 0x7FFF
_FP16_OCTAVE, _FP16_256, _FP16_8192, _FP16_INFINITY = 0x0400, 0x5C00, 0x7000, 0x7C00
_BF16_OCTAVE = 0x0080
_BF16_USUAL = (0x3080, 0x4980)  # 2**-30 to 2**20
_FP64_USUAL = (0x3E10, 0x4130)  # the same
_SIXTEEN_BITS = ("fp16", "bf16", "int16", "uint16")


@dataclass(frozen=True)
class TableSample:
    """Values from across a table. `span` is where all its values are; empty if they are hidden."""

    data: bytes
    span: range = range(0)
    label: str = ""
    """The dtype that the container's header names, if any."""
    others: tuple[range, ...] = ()
    """Where the file has more tensors of that dtype."""

    @property
    def spans(self) -> list[range]:
        return sorted((self.span, *self.others), key=lambda span: span.start)

    @property
    def size(self) -> int:
        return sum(map(len, self.spans))

    @cached_property
    def dtype(self) -> str:
        """Raw integers are `int16` or `int8`, whether they have a sign or not."""
        # A 16-bit label does not settle it: exporters often keep one kind's bits under another's.
        if self.label and self.label not in _SIXTEEN_BITS:
            return self.label
        if not self.label and _is_bytes(self.data):
            return "int8"
        found = UNDECIDED if len(self.span) % 2 else classify(self.data)
        return self.label if found == UNDECIDED and self.label in FLOATS else found

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """How its bytes spread over 16 bins, with a bin of its own for zero."""
        values = np.frombuffer(self.data, "u1")
        counts = np.bincount((values >> 4) + (values > 0), minlength=17)
        return counts / max(1, len(values))

    def ends_inside_a_value(self, declared: str) -> bool:
        """Only if the values show that dtype: a container that we do not know has any size."""
        width = 4 if declared == "fp32" else 2
        return bool(len(self.span) % width) and classify(self.data) == declared.removeprefix("u")

    def judged_as(self, declared: str) -> str:
        """`declared` if the values fit it; else the dtype that they show, or `undecided`."""
        found = self.dtype
        if self.label and self.label not in _SIXTEEN_BITS:
            return found
        if declared in ("int8", "uint8") and self.label:
            return self.label
        if declared in ("int8", "uint8") and found != "int8":
            # Bytes can pass for 16-bit values. Only noise in the low bytes proves those.
            found = found if found == "fp32" or _has_low_bytes(self.data) else UNDECIDED
        if found == UNDECIDED and declared == "fp32" and _halves_are_alike(self.data):
            return NARROWER
        if found == "fp16" and declared != found and _may_be(self.data, declared):
            return UNDECIDED
        if found == declared.removeprefix("u"):
            return _signedness(self.data, found) or declared
        return (_signedness(self.data, found) or found) if found.startswith("int") else found


def sample(read: Read, size: int, name: str = "") -> TableSample:
    """Reads 256 KB at most, plus a container's header."""
    head = read(0, min(size, _WINDOW * _WINDOWS)) if size else b""

    def part(start: int, count: int) -> bytes:
        return head[start : start + count] if start + count <= len(head) else read(start, count)

    if (values := find_values(name, head, part, size)) is None:
        return TableSample(b"")
    start, end = values.span.start, values.span.stop
    if end <= len(head):
        data = head[start:end]
    else:
        stride = max(_WINDOW, (end - start) // _WINDOWS // 4 * 4)
        offsets = range(start, end, stride)[:_WINDOWS]
        data = b"".join(part(offset, min(_WINDOW, end - offset)) for offset in offsets)
    if _is_text(data):
        return TableSample(b"")
    return TableSample(data, values.span, values.label, values.others)


def stands_out(table: TableSample, group: Iterable[TableSample]) -> bool:
    """Whether its values spread otherwise than those of most tables of the group."""
    usual = np.median([each.shares for each in group], axis=0)
    return bool(_distance(table.shares, usual) > 0.05 + 4 / len(table.data) ** 0.5)


@dataclass(frozen=True)
class Census:
    """How many values of a table are NaN or infinite, and whether all are zero."""

    nan: int
    infinity: int
    zeros: bool


def census(chunks: Iterable[bytes], dtype: str | None) -> Census:
    """Only floats can be NaN or infinite, so for any other dtype it stops at the first value."""
    word, infinite = FLOATS.get(dtype or "", ("u1", 0))
    width = np.dtype(word).itemsize
    sign = 1 << (8 * width - 1)
    nan, infinity, zeros, rest = 0, 0, True, b""
    for chunk in chunks:
        data = rest + chunk
        words = np.frombuffer(data, word, len(data) // width)
        rest = data[words.nbytes :]
        largest = int(words.max(initial=0))
        if infinite and largest >= sign:  # Two maxima are quicker than clearing every sign.
            largest = max(largest - sign, int(words.view(word.replace("u", "i")).max()))
        zeros = zeros and not largest
        if not infinite and not zeros:
            break
        if infinite and largest >= infinite:
            sizes = words & (sign - 1)
            nan += int(np.count_nonzero(sizes > infinite))
            infinity += int(np.count_nonzero(sizes == infinite))
    return Census(nan, infinity, zeros)


def classify(data: bytes) -> str:
    """`fp16`, `bf16`, `int16` (signed or not), `fp32`, `fp64` or `undecided`. Little-endian."""
    words = np.frombuffer(data, "<u2", len(data) // 4 * 2)
    values = words[words & _MAGNITUDE != 0]
    if len(values) < _FEWEST_VALUES or np.count_nonzero(np.bincount(values)) < _FEWEST_CODES:
        return UNDECIDED
    if _is_fp64(words):
        return "fp64"
    if _is_fp32(words):
        return "fp32"
    magnitudes = values & _MAGNITUDE
    nans = values[magnitudes > _FP16_INFINITY]
    # Arithmetic makes only a few kinds of NaN, so an overflowed fp16 table is not taken for this.
    if len(np.unique(nans)) > 4 and len(nans) > 0.005 * len(values):
        return "int16"
    if np.all(values < _FP16_OCTAVE):
        return "int16"
    positive, negative = magnitudes[values < _SIGN], magnitudes[values >= _SIGN]
    # With one sign, any run of codes is a fair table of integers and of floats alike.
    if min(len(positive), len(negative)) < 0.02 * len(values):
        return UNDECIDED
    # As floats, a few small negative integers would all dwarf every positive value.
    if negative.min() >= np.quantile(positive, 0.9):
        return "int16" if len(np.unique(negative[negative >= _FP16_8192])) > 2 else UNDECIDED
    return _float_kind(magnitudes)


def _float_kind(magnitudes: _Words) -> str:
    """Values of both signs come near zero, so their sizes span four octaves or more."""
    low, high = np.quantile(magnitudes, [0.02, 0.98])
    if _BF16_USUAL[0] <= low and high <= _BF16_USUAL[1]:
        stepped = high - low >= 4 * _BF16_OCTAVE and _has_bf16_octaves(magnitudes, high)
        return "bf16" if stepped else UNDECIDED
    spread_out = high - low >= 4 * _FP16_OCTAVE or high < 5 * _FP16_OCTAVE
    moderate = low < _FP16_256 and np.mean(magnitudes >= _FP16_8192) < 0.001
    return "fp16" if spread_out and moderate else UNDECIDED


def _has_bf16_octaves(magnitudes: _Words, high: float) -> bool:
    """Where an octave starts, each code covers twice the range, and so is twice as common."""
    # Cosines crowd just under the top octave, so stop half-way up the one before it.
    codes = magnitudes[magnitudes < (high // _BF16_OCTAVE - 0.5) * _BF16_OCTAVE]
    # Every eighth start is also one of fp16's, and tells nothing.
    places = codes[(codes + _BF16_OCTAVE // 2) % _FP16_OCTAVE >= _BF16_OCTAVE] % _BF16_OCTAVE
    after, before = np.count_nonzero(places < 24), np.count_nonzero(places >= _BF16_OCTAVE - 24)
    return bool(after > 1.2 * before + 1.5 * before**0.5 and before >= 8)


def _is_fp64(words: _Words) -> bool:
    """numpy's default: a usual exponent in every fourth word, and noise or padding below it."""
    fours = words[: len(words) // 4 * 4].reshape(-1, 4)
    fours = fours[fours[:, 3] & _MAGNITUDE != 0]
    top = fours[:, 3] & _MAGNITUDE
    if len(top) < 32 or np.mean((top >= _FP64_USUAL[0]) & (top <= _FP64_USUAL[1])) < 0.97:
        return False
    return bool(np.bincount(fours[:, 1] >> 13, minlength=8).min() > len(fours) / 64)


def _halves_are_alike(data: bytes) -> bool:
    """The two halves of an fp32 value are spread differently. Two 16-bit values are not."""
    pairs = np.frombuffer(data, "<u2", len(data) // 4 * 2).reshape(-1, 2)
    pairs = pairs[pairs.any(axis=1)]
    if len(pairs) < _FEWEST_VALUES // 2 or len(np.unique(pairs[:, 1])) < _FEWEST_CODES:
        return False
    low, high = (np.bincount(half >> 12, minlength=16) / len(pairs) for half in pairs.T)
    return _distance(low, high) < 0.25


def _is_fp32(words: _Words) -> bool:
    """High halves that read as bf16, beside low halves that are noise or padding."""
    pairs = words.reshape(-1, 2)
    pairs = pairs[pairs[:, 1] & _MAGNITUDE != 0]
    # A mask or an overflow repeats a few huge values, which say nothing of the others.
    huge = pairs[:, 1] & _MAGNITUDE > _BF16_USUAL[1]
    if np.count_nonzero(np.bincount(pairs[huge, 1])) <= 4:
        pairs = pairs[~huge]
    low, high = pairs[:, 0], pairs[:, 1] & _MAGNITUDE
    # Trained weights may have dead filters, whose values are far below the usual range.
    if not len(pairs) or np.mean(high <= _BF16_USUAL[1]) < 0.97 or np.median(high) < _BF16_USUAL[0]:
        return False
    codes = np.flatnonzero(np.bincount(low))
    noise = np.bincount(codes >> 12, minlength=16).min() > len(codes) / 64
    return bool(noise or not np.any(low & 0x1FFF))


def _is_text(data: bytes) -> bool:
    # Unsigned bytes may all be printable too, but text has spaces, commas or line ends.
    printable = re.fullmatch(rb"[\t\r\n -~]*", data) is not None
    return printable and sum(map(data.count, (b" ", b",", b"\n"))) > len(data) / 40


def _may_be(data: bytes, declared: str) -> bool:
    """Whether values that look like fp16 also show a sign of the declared dtype."""
    magnitudes = np.frombuffer(data, "<u2", len(data) // 2) & _MAGNITUDE
    if declared == "bf16":
        usual = magnitudes[magnitudes >= _BF16_USUAL[0]]
        return len(usual) > 0 and _has_bf16_octaves(usual, float(np.quantile(usual, 0.98)))
    # Quantising puts the largest value on the top code, which is NaN in fp16.
    return declared == "int16" and bool(np.any(magnitudes == _MAGNITUDE))


def _byte_shares(data: bytes) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """How the bytes at even and at odd places spread over 16 bins, and what chance explains."""
    words = np.frombuffer(data, "<u2", len(data) // 2)
    words = words[words != 0]
    count = max(1, len(words))
    even, odd = (np.bincount(words >> shift & 15, minlength=16) / count for shift in (4, 12))
    return even, odd, 4 / count**0.5


def _distance(one: NDArray[np.float64], other: NDArray[np.float64] | float) -> float:
    return float(np.abs(one - other).sum() / 2)


def _is_bytes(data: bytes) -> bool:
    """The low byte of a wider value is noise, so it cannot have the high byte's uneven spread."""
    even, odd, chance = _byte_shares(data)
    alike = _distance(even, odd) < 0.02 + chance
    if not alike or _distance(even, 1 / 16) <= 0.15 + 2 * chance:
        return False
    low, high = np.frombuffer(data, "u1", len(data) // 2 * 2).reshape(-1, 2).T
    # Small 16-bit integers have only a sign in the high byte. Widened bytes have it twice.
    only_sign = [np.mean((part == 0) | (part == 255)) for part in (low, high)]
    wider = only_sign[1] - only_sign[0] > 0.02 + chance or np.mean(low == high) > 0.9
    return not wider and len(set(data)) >= 16


def _has_low_bytes(data: bytes) -> bool:
    even, odd, chance = _byte_shares(data)
    return _distance(even, 1 / 16) < 0.04 + chance and _distance(odd, 1 / 16) > 0.15 + 2 * chance


def _signedness(data: bytes, kind: str) -> str:
    """Values crowd on both sides of their zero: code 0 with a sign, the middle code without.

    Empty unless the codes around the other place are almost unused.
    """
    bits = 8 if kind == "int8" else 16
    codes = np.frombuffer(data, f"<u{bits // 8}", len(data) * 8 // bits) >> (bits - 5)
    shares = np.bincount(codes, minlength=32) / len(codes)
    for name, near in ((kind, shares), (f"u{kind}", np.roll(shares, 16))):
        peak = min(near[0], near[-1]) >= max(0.05, near[2:-2].max())
        if peak and near[12:20].sum() < 0.005:
            return name
    return ""
