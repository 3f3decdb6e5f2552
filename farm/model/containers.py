"""Where a table's values are in its file: raw, in .npy or .safetensors, or out of reach."""

from __future__ import annotations

import io
import json
import operator
import re
import tokenize
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

Read = Callable[[int, int], bytes]
"""Takes a start and a size."""

_LARGEST_HEADER = 16 * 1024**2
_TENSOR_KEYS = ("dtype", "shape", "data_offsets")
_MAGIC = {
    0: (
        b"PK\x03\x04", b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!",
        b"\x04\x22\x4d\x18", b"GGUF", b"lmgg", b"\x89HDF", b"\x89PNG", b"\x7fELF", b"MATLAB",
        b"\x80\x02\x8a\x0a", b"\x80\x02c", b"\x80\x03c", b"\x80\x04\x95", b"\x80\x05\x95",
    ),
    4: (b"TFL3", b"ET12", b"ORTM", b"1AY&SY"),
    257: (b"ustar",),
}  # fmt: skip
_SUFFIXES = (
    ".onnx", ".ort", ".pb", ".tflite", ".dla", ".dlc", ".mnn", ".pte", ".pt", ".pth", ".pkl",
    ".gz", ".br", ".zst", ".zlib", ".json", ".txt", ".csv",
)  # fmt: skip
_LABELS = {
    "f2": "fp16", "f4": "fp32", "f8": "fp64", "i1": "int8", "u1": "uint8", "i2": "int16",
    "u2": "uint16", "i4": "int32", "u4": "uint32", "i8": "int64",
    "F16": "fp16", "BF16": "bf16", "F32": "fp32", "F64": "fp64", "I8": "int8", "U8": "uint8",
    "I16": "int16", "U16": "uint16", "I32": "int32", "U32": "uint32", "I64": "int64",
}  # fmt: skip


@dataclass(frozen=True)
class TableValues:
    span: range
    label: str = ""
    """The dtype that the file's header names."""
    others: tuple[range, ...] = ()
    """Smaller tensors of that dtype in the same file."""


class StoredTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    span: range


def read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the dtype. Raises ValueError."""
    try:
        first = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    except (SyntaxError, TypeError, tokenize.TokenError) as error:
        raise ValueError(str(error)) from None


def read_safetensors_header(read: Read, size: int) -> dict[str, StoredTensor]:
    """The tensors by name. Raises ValueError. The format's library needs the whole file."""
    length = int.from_bytes(read(0, 8), "little")
    if not 0 < length <= min(_LARGEST_HEADER, size - 8):
        raise ValueError("its header has an impossible length")
    tensors, values = {}, range(8 + length, size)
    try:
        entries = json.loads(read(8, length))
        for name in entries.keys() - {"__metadata__"}:
            kind, shape, (start, end) = (entries[name][key] for key in _TENSOR_KEYS)
            if not 0 <= start <= end <= len(values) or any(operator.index(n) < 0 for n in shape):
                raise ValueError(f"{name} lies outside the file")
            tensors[name] = StoredTensor(str(kind), tuple(shape), values[start:end])
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise ValueError("its header is not a list of tensors") from None
    return dict(sorted(tensors.items()))


def find_values(name: str, head: bytes, read: Read, size: int) -> TableValues | None:
    """None for a graph, compressed data, or another container that we do not open."""
    if head.startswith(npy.MAGIC_PREFIX):
        return _npy_array(head, size)
    if re.match(rb'{\s*"', head[8:40]) and int.from_bytes(head[:8], "little") < size:
        return _largest_tensor(read, size)
    known = any(head.startswith(magic, place) for place, magic in _MAGIC.items())
    if known or name.lower().endswith(_SUFFIXES) or _is_protobuf(head, size):
        return None
    return TableValues(range(size))


def _npy_array(head: bytes, size: int) -> TableValues | None:
    file = io.BytesIO(head)
    try:
        *_, kind = read_npy_header(file)
    except ValueError:
        return None
    label = _LABELS.get(kind.str.lstrip("<|"))
    return TableValues(range(file.tell(), size), label) if label else None


def _largest_tensor(read: Read, size: int) -> TableValues | None:
    """In a safetensors file, small tensors beside the table may be its scales."""
    try:
        stored = read_safetensors_header(read, size).values()
    except ValueError:
        return None
    tensors = [TableValues(tensor.span, _LABELS.get(tensor.dtype, "")) for tensor in stored]
    largest = max(tensors, key=lambda tensor: len(tensor.span), default=None)
    if not largest or not largest.label:
        return None
    others = (each.span for each in tensors if each.label == largest.label and each is not largest)
    return replace(largest, others=tuple(others))


def _is_protobuf(head: bytes, size: int) -> bool:
    """An ONNX graph or tensor: a number, a few short fields, then one that fills most of it."""
    file = io.BytesIO(head)
    for count in range(32):
        key, value = _varint(file), _varint(file)
        if key & 7 not in (0, 2) or not 0 < key >> 3 < 32 or (count == 0 and key != 8):
            return False
        if key & 7 == 2:
            if value > size // 2:
                return file.tell() + value <= size
            file.seek(value, io.SEEK_CUR)
    return False


def _varint(file: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 63, 7):
        byte = int.from_bytes(file.read(1))
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value
