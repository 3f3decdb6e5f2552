"""One tensor of a trace, read in pieces so that its size does not matter."""

from __future__ import annotations

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

StoredArray = NDArray[Any]
FloatArray = NDArray[np.float32]
Positions = NDArray[np.int64]
Role = Literal["input", "output", ""]
Reader = Callable[[Positions], StoredArray]
"""Gives the stored numbers at some positions, counted in row-major order."""

BFLOAT16 = "bfloat16"
_SHORT = {"fp": "float", "f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_DTYPES = (
    *("float16", "float32", "float64", BFLOAT16, "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
PIECE = 1 << 18
"""Numbers in one piece: few enough to stay in the processor's cache."""
WHOLE_BYTES = 64 << 20
"""The largest tensor that is ever held in memory at once."""


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    """numpy's name or code for it, or `bfloat16`."""
    shape: tuple[int, ...]
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    """The file, at the tensor's first byte."""
    step: int | None = None
    graph: str = ""
    role: Role = ""
    scale: float | None = None
    zero_point: float = 0
    column_major: bool = False
    packed: bool = False
    """It is inside an archive, where seeking is slow."""
    sampled: int | None = None
    """Only this many numbers are stored: those at `sample_positions`."""
    damage: str = ""
    """Why it cannot be read."""
    by_file_name: bool = False
    """Its step, graph and role were taken from its name."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def stored(self) -> np.dtype[Any]:
        return storage(self.dtype)

    def real(self, numbers: StoredArray) -> FloatArray:
        """Stored numbers as the values that they stand for."""
        values = as_floats(numbers, self.dtype)
        if self.scale is None:
            return values
        return (values - np.float32(self.zero_point)) * np.float32(self.scale)

    def pieces(self) -> Iterator[FloatArray]:
        """The values in row-major order. A piece may be changed, and the next overwrites it."""
        if self.column_major:
            whole = self._whole()
            yield from (self.real(whole[at : at + PIECE]) for at in range(0, self.size, PIECE))
            return
        count = self.size if self.sampled is None else self.sampled
        buffer = np.empty(min(PIECE, count), self.stored)
        halves = self.stored == np.float16 and self.scale is None
        widened = np.empty(len(buffer) * halves, np.int32)
        with self.open() as file:
            for at in range(0, count, PIECE):
                piece = buffer[: count - at]
                _fill(file, piece)
                yield _widen(piece, widened[: len(piece)]) if halves else self.real(piece)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        if self.size * self.stored.itemsize <= WHOLE_BYTES // (1 if self.column_major else 8):
            yield self._whole().__getitem__
            return
        with self.open() as file, tempfile.TemporaryFile() as unpacked:
            if self.packed:
                shutil.copyfileobj(file, unpacked)
                unpacked.flush()
            handle, start = (unpacked.fileno(), 0) if self.packed else (file.fileno(), file.tell())
            width = self.stored.itemsize

            def read(positions: Positions) -> StoredArray:
                places = (start + positions.ravel() * width).tolist()
                data = b"".join([os.pread(handle, width, place) for place in places])
                return np.frombuffer(data, self.stored).reshape(positions.shape)

            yield read

    def _whole(self) -> StoredArray:
        whole = np.empty(self.size, self.stored)
        with self.open() as file:
            _fill(file, whole)
        return whole.reshape(self.shape, order="F").ravel() if self.column_major else whole


def dtype_named(name: str) -> str:
    """`fp16`, `F16` and `float16` are one dtype."""
    name = name.strip().lower()
    letters = name.rstrip("0123456789")
    full = _SHORT.get(letters, letters) + name[len(letters) :]
    if full not in _DTYPES:
        raise ValueError(f"{name} is not one of {', '.join(_DTYPES)}")
    return full


def storage(dtype: str) -> np.dtype[Any]:
    return np.dtype("<u2" if dtype == BFLOAT16 else dtype)


def as_floats(numbers: StoredArray, dtype: str) -> FloatArray:
    if dtype == BFLOAT16:
        return (numbers.astype(np.uint32) << 16).view(np.float32)
    return numbers.astype(np.float32, copy=False)


def sample_positions(size: int, count: int) -> Positions:
    """Distinct positions, evenly spread. A smaller count gives the first of them.

    Stored references depend on this, so it can change only with their format.
    """
    stride = size * 618034 // 1000000
    while math.gcd(stride, size) > 1:
        stride += 1
    return np.arange(min(size, count), dtype=np.int64) * stride % max(size, 1)


def _widen(halves: StoredArray, bits: NDArray[np.int32]) -> FloatArray:
    """float16 to float32, in `bits`. This is five times as fast as numpy's own conversion."""
    if halves.view(np.int16).max() >= 0x7C00 or halves.view(np.uint16).max() >= 0xFC00:
        return halves.astype(np.float32)  # There is NaN or infinity.
    np.copyto(bits, halves.view(np.int16))
    bits <<= 13
    bits &= np.int32(-0x70002000)
    values = bits.view(np.float32)
    values *= np.float32(2.0**112)
    return values


def _fill(file: Any, numbers: StoredArray) -> None:
    if file.readinto(numbers.view(np.uint8)) < numbers.nbytes:
        raise EOFError("the file ends early")
