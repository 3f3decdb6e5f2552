"""What kind of number a table holds, told from a sample of its values.

Read as 16-bit words, the kinds differ in shape. Integers that cross zero (or an offset's
midpoint) pass through the codes that floats keep for NaN. Floats of both signs leave those codes
empty, and an octave takes 1,024 codes in fp16 but 128 in bf16. A table that shows neither
shape is `undecided`.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

UNDECIDED = "undecided"

_Words = NDArray[np.uint16]
Read = Callable[[int, int], bytes]
"""Takes a start and a size."""

_WINDOW = 32 * 1024
_WINDOWS = 4
_LARGEST_HEADER = 1024**2
_FEWEST_VALUES = 128
_FEWEST_CODES = 32
_SIGN, _MAGNITUDE = 0x8000, 0x7FFF
_FP16_OCTAVE, _FP16_256, _FP16_8192, _FP16_INFINITY = 0x0400, 0x5C00, 0x7000, 0x7C00
_BF16_OCTAVE = 0x0080
_BF16_USUAL = (0x3080, 0x4980)  # 2**-30 to 2**20
_OPAQUE = (b"PK\x03\x04", b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"GGUF", b"\x89HDF")
_NAMES = {
    "f2": "fp16", "f4": "fp32", "f8": "fp64", "i1": "int8", "u1": "int8", "i4": "int32",
    "F16": "fp16", "BF16": "bf16", "F32": "fp32", "F64": "fp64", "I8": "int8", "U8": "int8",
    "I32": "int32",
}  # fmt: skip


@dataclass(frozen=True)
class Sample:
    """Values from across a table, and the dtype that its container's header names, if any."""

    data: bytes
    labelled: str = UNDECIDED

    @property
    def dtype(self) -> str:
        # A 16-bit label does not settle it: exporters often keep one kind's bits under another's.
        if self.labelled not in ("fp16", "bf16", UNDECIDED):
            return self.labelled
        found = classify(self.data)
        return self.labelled if found == UNDECIDED else found


def sample(read: Read, size: int) -> Sample:
    """Reads 256 KiB at most, plus a container's header."""
    head = read(0, min(size, _WINDOW * _WINDOWS)) if size else b""
    start, end, labelled = _values(head, read, size)
    if end <= len(head):
        return Sample(head[start:end], labelled)
    stride = max(_WINDOW, (end - start) // _WINDOWS // 4 * 4)
    parts = []
    for offset in range(start, end, stride)[:_WINDOWS]:
        stop = min(offset + _WINDOW, end)
        parts.append(head[offset:stop] if stop <= len(head) else read(offset, stop - offset))
    return Sample(b"".join(parts), labelled)


def classify(data: bytes) -> str:
    """`fp16`, `bf16`, `int16` (signed or not), `fp32` or `undecided`, for little-endian values."""
    words = np.frombuffer(data, "<u2", len(data) // 4 * 2)
    values = words[words & _MAGNITUDE != 0]
    if len(values) < _FEWEST_VALUES or len(np.unique(values)) < _FEWEST_CODES or _is_text(data):
        return UNDECIDED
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


def _is_fp32(words: _Words) -> bool:
    """High halves that read as bf16, beside low halves that are noise or padding."""
    pairs = words.reshape(-1, 2)
    pairs = pairs[pairs[:, 1] & _MAGNITUDE != 0]
    low, high = pairs[:, 0], pairs[:, 1] & _MAGNITUDE
    if not len(pairs) or np.mean((high >= _BF16_USUAL[0]) & (high <= _BF16_USUAL[1])) < 0.97:
        return False
    codes = np.unique(low)
    noise = np.bincount(codes >> 12, minlength=16).min() > len(codes) / 64
    return bool(noise or not np.any(low & 0x1FFF))


def _is_text(data: bytes) -> bool:
    return re.fullmatch(rb"[\t\r\n -~]*", data) is not None


def _values(head: bytes, read: Read, size: int) -> tuple[int, int, str]:
    """Where the values start and end, and the header's word for them. Empty if they are hidden."""
    nothing = (0, 0, UNDECIDED)
    if head.startswith(b"\x93NUMPY"):
        return _npy_array(head, size) or nothing
    length = int.from_bytes(head[:8], "little")
    if head[8:10] == b'{"' and length < size:
        if length > _LARGEST_HEADER:
            return nothing
        header = head[8 : 8 + length] if 8 + length <= len(head) else read(8, length)
        return _largest_tensor(header, size) or nothing
    if head.startswith(_OPAQUE) or head[4:8] == b"TFL3" or size % 2:
        return nothing
    return 0, size, UNDECIDED


def _npy_array(head: bytes, size: int) -> tuple[int, int, str] | None:
    file = io.BytesIO(head)
    try:
        first = npy.read_magic(file) == (1, 0)
        *_, kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    # numpy raises errors of many types on a damaged header.
    except Exception:
        return None
    return (file.tell(), size, _NAMES.get(kind.str[1:], UNDECIDED)) if kind.str[0] != ">" else None


def _largest_tensor(header: bytes, size: int) -> tuple[int, int, str] | None:
    """In a safetensors file, small tensors beside the table may be its scales."""
    try:
        entries = json.loads(header).values()
    except (ValueError, RecursionError):
        return None
    tensors, base = [], 8 + len(header)
    for entry in entries:
        match entry:
            case {"dtype": str(kind), "data_offsets": [int(start), int(end)]} if (
                0 <= start <= end <= size - base
            ):
                known = kind in _NAMES or kind in ("I16", "U16")
                tensors.append((base + start, base + end, _NAMES.get(kind, UNDECIDED), known))
    if not tensors:
        return None
    start, end, labelled, known = max(tensors, key=lambda tensor: tensor[1] - tensor[0])
    return (start, end, labelled) if known else None
