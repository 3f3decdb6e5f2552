"""Opens a trace in any of its forms. Only headers are read here, and nothing is unpickled."""

from __future__ import annotations

import io
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from farm.errors import InputError
from farm.model.containers import read_npy_header, read_safetensors_header
from farm.storage import refuse_lfs_pointer
from farm.tools.trace.names import described_by_name, name_order
from farm.tools.trace.tensor import WHOLE_BYTES, Tensor, dtype_named, storage

if TYPE_CHECKING:
    from farm.tools.trace.index import IndexEntry

INDEX = "trace.json"
MAX_TENSORS = 20_000
_SUFFIXES = (".npy", ".npz", ".safetensors")
_MAX_INDEX_BYTES = 16 << 20
_FORMS = f"Give a folder of .npy files, a .npz or .safetensors file, or raw files with a {INDEX}."
_SAVE_AGAIN = "Copy or save it again."


@contextmanager
def open_trace(path: Path) -> Iterator[list[Tensor]]:
    """The tensors in order. They can be read until the block ends."""
    with ExitStack() as stack:
        with _reading(path):
            tensors = _folder(path, stack) if path.is_dir() else _file(path, stack)
        if not tensors:
            raise InputError(f"{path} holds no tensors.", _FORMS)
        _check_count(len(tensors), path)
        yield tensors


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for a password or an unknown compression.
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        where = getattr(error, "filename", None) or path
        raise InputError(f"Cannot read {where}: {reason}.", _FORMS) from None


def _check_count(count: int, path: Path) -> None:
    if count > MAX_TENSORS:
        fix = "Trace only the tensors that go into a graph or come out of it."
        raise InputError(f"{path} has over the limit of {MAX_TENSORS:,} tensors.", fix)


def _folder(folder: Path, stack: ExitStack) -> list[Tensor]:
    if (folder / INDEX).exists():
        return _indexed(folder / INDEX)
    found = (path.relative_to(folder) for path in folder.rglob("*"))
    visible = (path for path in found if not any(part.startswith(".") for part in path.parts))
    readable = (path for path in visible if path.suffix.lower() in _SUFFIXES)
    files = sorted(islice(readable, MAX_TENSORS + 1), key=lambda path: name_order(_stem(path)))
    _check_count(len(files), folder)
    tensors = []
    for path in files:
        if path.suffix.lower() == ".npy":
            tensors.append(described_by_name(_npy_file(folder / path, _stem(path))))
            continue
        for tensor in _file(folder / path, stack):
            # One folder or one archive for each step repeats the same names.
            renamed = replace(tensor, name=f"{_stem(path)}/{tensor.name}")
            tensors.append(tensor if len(files) == 1 else described_by_name(renamed))
    return tensors


def _stem(path: Path) -> str:
    return path.with_suffix("").as_posix()


def _file(path: Path, stack: ExitStack) -> list[Tensor]:
    with path.open("rb") as file:
        refuse_lfs_pointer(file.peek(), path)
    match path.suffix.lower():
        case ".npy":
            tensors = [_npy_file(path, path.stem)]
        case ".npz":
            archive = stack.enter_context(zipfile.ZipFile(path))
            if INDEX in archive.namelist():
                return _small_reference(archive, path)
            tensors = _npz(archive, path)
        case ".safetensors":
            tensors = _safetensors(path)
        case ".json":
            return _indexed(path)
        case _:
            raise InputError(f"{path} is not a trace. A pickle is never opened.", _FORMS)
    return [described_by_name(tensor) for tensor in tensors]


@contextmanager
def _open_at(path: Path, offset: int) -> Iterator[IO[bytes]]:
    with _reading(path), path.open("rb") as file:
        file.seek(offset)
        yield file


@contextmanager
def _open_member(archive: zipfile.ZipFile, member: str, offset: int) -> Iterator[IO[bytes]]:
    with _reading(f"{member} in {archive.filename}"), archive.open(member) as file:
        file.read(offset)
        yield file


def _npy_file(path: Path, name: str) -> Tensor:
    with path.open("rb") as file:
        refuse_lfs_pointer(file.peek(), path)
        tensor = _npy_header(file, name, path.stat().st_size, path)
        return replace(tensor, open=partial(_open_at, path, file.tell()))


def _npy_header(file: IO[bytes], name: str, length: int, where: object) -> Tensor:
    try:
        shape, column_major, dtype = read_npy_header(file)
    except ValueError as error:
        damage = f"Its header is cut short or damaged ({str(error)[:80]})"
        return Tensor(name, "uint8", (0,), io.BytesIO, damage=damage)
    if dtype.kind not in "biuf" or min(shape, default=0) < 0:
        held = "pickled objects, which are never loaded" if dtype.hasobject else f"{dtype} {shape}"
        fix = "Save an array of real numbers. For bfloat16, use float32 or safetensors."
        raise InputError(f"{where} holds {held}.", fix)
    column_major &= sum(size > 1 for size in shape) > 1
    needed = math.prod(shape) * dtype.itemsize
    if column_major and needed > WHOLE_BYTES:
        message = f"{where} is in Fortran order, and over the limit of {WHOLE_BYTES >> 20} MB."
        raise InputError(message, "Save it with np.ascontiguousarray.")
    damage = _cut(length - file.tell(), needed)
    label = dtype.name if dtype.isnative else dtype.str
    return Tensor(name, label, shape, io.BytesIO, column_major=column_major, damage=damage)


def _cut(held: int, needed: int) -> str:
    return f"Its file is cut short: {max(held, 0):,} of {needed:,} bytes" if held < needed else ""


def _npz(archive: zipfile.ZipFile, path: Path) -> list[Tensor]:
    """In the order that they were saved, unless their names are numbered."""
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    _check_count(len(members), path)
    tensors = []
    for member in members:
        name = member.filename.removesuffix(".npy")
        with archive.open(member) as file:
            tensor = _npy_header(file, name, member.file_size, f"{name} in {path}")
            opener = partial(_open_member, archive, member.filename, file.tell())
        tensors.append(replace(tensor, open=opener, packed=True))
    if all(tensor.name[:1].isdigit() for tensor in tensors):
        tensors.sort(key=lambda tensor: name_order(tensor.name))
    return tensors


def _safetensors(path: Path) -> list[Tensor]:
    with path.open("rb") as file:
        try:
            stored = read_safetensors_header(
                lambda start, size: os.pread(file.fileno(), size, start), path.stat().st_size
            )
        except ValueError as error:
            raise InputError(f"{path} is cut short or damaged: {error}.", _SAVE_AGAIN) from None
    tensors = []
    for name in sorted(stored, key=name_order):
        label, shape, span = stored[name]
        try:
            dtype = dtype_named(label)
        except ValueError as error:
            raise InputError(f"{path}: {error}.", "Save it as float32.") from None
        if len(span) != math.prod(shape) * storage(dtype).itemsize:
            raise InputError(f"{path} is damaged: {name} does not fit its shape.", _SAVE_AGAIN)
        tensors.append(Tensor(name, dtype, shape, partial(_open_at, path, span.start)))
    return tensors


def _entries(file: IO[bytes], where: Path) -> list[IndexEntry]:
    # Imported here, since pydantic takes longer to load than a small comparison takes.
    from farm.tools.trace.index import parse_index

    if len(data := file.read(_MAX_INDEX_BYTES + 1)) > _MAX_INDEX_BYTES:
        raise InputError(f"{where} has an index of over {_MAX_INDEX_BYTES >> 20} MB.", _FORMS)
    return parse_index(data, where)


def _indexed(index: Path) -> list[Tensor]:
    with index.open("rb") as file:
        return [_described(_raw(entry, index), entry) for entry in _entries(file, index)]


def _raw(entry: IndexEntry, index: Path) -> Tensor:
    path = index.parent / entry.file
    if Path(entry.file).is_absolute() or ".." in Path(entry.file).parts:
        raise InputError(f"{index} names {entry.file}, outside its folder.", "Move the file there.")
    if not path.is_file():
        return Tensor(path.stem, "uint8", (0,), io.BytesIO, damage=f"{entry.file} is not there")
    if path.suffix.lower() == ".npy":
        return _npy_file(path, path.stem)
    if not entry.dtype or entry.shape is None:
        message = f"{index} does not say what {entry.file} holds."
        raise InputError(message, "Give a raw file both `dtype` and `shape`.")
    held = path.stat().st_size - (entry.offset or 0)
    needed = math.prod(entry.shape) * storage(entry.dtype).itemsize
    damage = _cut(held, needed)
    if held > needed and entry.offset is None:
        damage = f"Its file has {held:,} bytes, and its shape and dtype need {needed:,}"
    opener = partial(_open_at, path, entry.offset or 0)
    return Tensor(path.stem, entry.dtype, entry.shape, opener, damage=damage)


def _described(tensor: Tensor, entry: IndexEntry) -> Tensor:
    name = entry.name or tensor.name
    tensor = replace(tensor, name=name, scale=entry.scale, zero_point=entry.zero_point)
    if entry.step is None and not entry.graph and not entry.role:
        return described_by_name(tensor)
    return replace(tensor, step=entry.step, graph=entry.graph or "", role=entry.role)


def _small_reference(archive: zipfile.ZipFile, path: Path) -> list[Tensor]:
    with archive.open(INDEX) as file:
        entries = _entries(file, path)
    tensors, members = [], set(archive.namelist())
    for entry in entries:
        if entry.file not in members or entry.sampled is None or entry.shape is None:
            raise InputError(f"{path} is damaged: {entry.name} has no values.", _SAVE_AGAIN)
        opener = partial(_open_member, archive, entry.file, 0)
        tensor = Tensor(entry.name, "float32", entry.shape, opener, sampled=entry.sampled)
        tensors.append(_described(tensor, entry))
    return tensors
