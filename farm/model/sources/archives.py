"""A source as the phone holds it: with the files of its zip archives, read by ranges."""

from __future__ import annotations

import io
import posixpath
import stat
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import IO, Any

from farm.facts import Asset
from farm.matrix.model import Archive, ModelSettings
from farm.model.sources import listings
from farm.model.sources.published import zip_name
from farm.model.sources.source import MOST_FILES, ModelSource, Transfer, Version
from farm.model.sources.web import SourceError
from farm.sizes import size_text
from farm.words import some

_LARGEST_DIRECTORY = 16 * 1024**2
_MOST_UNPACKED = 128 * 1024**3
# Weights shrink little. Small files, such as a table of zeros, may shrink a thousand times.
_HIGHEST_RATIO, _ANY_RATIO_BELOW = 100, 1024**3
_FIRST_RANGE, _LARGEST_RANGE = 128 * 1024, 256 * 1024**2
_CHUNK = 256 * 1024


@dataclass(frozen=True)
class Member:
    """A file inside an archive, with the checksum that the archive's directory gives."""

    archive: str
    crc32: str


def archives_of(model: ModelSettings) -> list[Archive]:
    """A source that is itself a zip file needs no entry under `archives`."""
    return [*model.archives, *own_archive(model.sources[0] if model.sources else "")]


def own_archive(location: str) -> list[Archive]:
    name = zip_name(location)
    return [Archive(path=name.replace("[", "[[]"))] if name else []


class Unpacked(ModelSource):
    """`listed` holds the source's own files. An archive stays among them, beside its members."""

    def __init__(
        self, source: ModelSource, listed: Sequence[Asset], rules: Sequence[Archive]
    ) -> None:
        self._source = source
        self.label = source.label
        self._files = {asset.path: asset for asset in listed}
        self._places: dict[str, tuple[_Zip, zipfile.ZipInfo]] = {}
        self.members: dict[str, Member] = {}
        self.archives: set[str] = set()
        for asset in listed:
            if rule := next((r for r in rules if fnmatchcase(asset.path, r.path)), None):
                self._add(_Zip(source, asset), rule)

    def listed(self) -> list[Asset]:
        return list(self._files.values())

    def files(self) -> list[Asset]:
        return [self._files[path] for path in sorted(self._files)]

    def where(self, paths: Iterable[str]) -> str:
        """The folder, URL or zip files that these were read from."""
        archives = (self.members[path].archive if path in self.members else "" for path in paths)
        return some(dict.fromkeys(_location(self._source, archive) for archive in archives))

    def revision(self) -> str:
        return self._source.revision()

    def version(self, path: str) -> Version:
        if path not in self.members:
            return self._source.version(path)
        return Version(self._files[path].bytes, self.members[path].crc32)

    def fetch(self, path: str, span: range | None = None) -> AbstractContextManager[Transfer]:
        if path not in self.members:
            return self._source.fetch(path, span)
        archive, info = self._places[path]
        return archive.fetch(info, span)

    def _add(self, archive: _Zip, rule: Archive) -> None:
        folder, _, name = archive.path.rpartition("/")
        into = rule.into.format(folder=folder, name=name.rpartition(".")[0] or name)
        self.archives.add(archive.path)
        for inner, info in archive.entries.items():
            if not (kept := "/".join(inner.split("/")[rule.strip :])):
                continue
            path = posixpath.normpath(f"/{into.strip('/')}/{kept}").lstrip("/")
            member = Member(archive.path, f"{info.CRC:08x}")
            if path in self._files:
                self._check_same(path, member, info.file_size, archive)
                continue
            self._files[path] = Asset(path, info.file_size, "")
            self.members[path], self._places[path] = member, (archive, info)
        if len(self._files) > MOST_FILES:
            raise archive.refuse(f"brings the model to over {MOST_FILES:,} files")

    def _check_same(self, path: str, member: Member, size: int, archive: _Zip) -> None:
        """A model may be published both zipped and loose, or repeat a file in each archive."""
        other = self.members.get(path)
        if size != self._files[path].bytes or (other and other.crc32 != member.crc32):
            error = archive.refuse(
                f"would replace {path} of {other.archive if other else 'the source'}"
            )
            error.fix = "Say where the app unpacks each archive, as in `into: '{name}'`."
            raise error


class _Zip:
    def __init__(self, source: ModelSource, asset: Asset) -> None:
        self._source, self.path = source, asset.path
        self._lock = threading.Lock()
        self._file = _RemoteFile(source, asset)
        weakref.finalize(self, self._file.close)
        with self._errors():
            # Android reads names as UTF-8, whatever the archive says.
            self._zip = zipfile.ZipFile(self._file, metadata_encoding="utf-8")
            self.entries = self._checked(self._zip.infolist(), asset.bytes)
        self._file.hang_up()

    @contextmanager
    def fetch(self, info: zipfile.ZipInfo, span: range | None) -> Iterator[Transfer]:
        version = Version(info.file_size, f"{info.CRC:08x}")
        # The members share one place in the file, so one is read at a time.
        with self._lock, self._errors(), self._zip.open(info) as member:
            try:
                if span is None or info.compress_type != zipfile.ZIP_STORED:
                    yield Transfer(version, self._chunks(member, info.file_size), ranged=False)
                else:
                    self._file.seek(span.start, io.SEEK_CUR)
                    size = min(span.stop, info.file_size) - span.start
                    yield Transfer(version, self._chunks(self._file, size))
            finally:
                self._file.hang_up()

    def refuse(self, problem: str) -> SourceError:
        fix = "Make the archive again with a usual zip tool, from the model's own folder."
        return SourceError(
            _location(self._source, self.path), problem, cause="corrupt-asset", fix=fix
        )

    def _chunks(self, file: Any, size: int) -> Iterator[bytes]:
        while size > 0 and (chunk := file.read(min(size, _CHUNK))):
            size -= len(chunk)
            yield chunk

    def _checked(self, infos: Sequence[zipfile.ZipInfo], size: int) -> dict[str, zipfile.ZipInfo]:
        unpacked = sum(info.file_size for info in infos)
        if unpacked > min(_MOST_UNPACKED, max(_ANY_RATIO_BELOW, size * _HIGHEST_RATIO)):
            raise ValueError(f"its {size_text(size)} would unpack to {size_text(unpacked)}")
        if sum(info.compress_size for info in infos) > size:
            raise ValueError("its files overlap, or it is one part of a split archive")
        entries = {}
        for info in infos:
            # Windows PowerShell writes backslashes.
            name = info.orig_filename.replace("\\", "/").removeprefix("./")
            if not name or not listings.check_path(name.removesuffix("/")) or name.endswith("/"):
                continue
            if problem := _unusable(info) or ("is there twice" if name in entries else ""):
                raise ValueError(f"{name} {problem}")
            if not listings.is_litter(name):
                entries[name] = info
        if not entries:
            raise ValueError("it holds no files")
        return entries

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise self.refuse("has file names that are not UTF-8, which Android needs") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise self.refuse(f"is cut short, damaged or not a zip file ({error})") from None
        except (ValueError, OverflowError) as error:
            raise self.refuse(f"is refused: {error}") from None


def _location(source: ModelSource, path: str) -> str:
    """A source that is one zip file has its name already."""
    label = source.label
    return label if label.endswith(path) else f"{label.rstrip('/')}/{path}"


def _unusable(info: zipfile.ZipInfo) -> str:
    if stat.S_ISLNK(info.external_attr >> 16):
        return "is a symbolic link"
    if info.flag_bits & 1:
        return "is encrypted"
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is neither stored nor deflated, so Android cannot unpack it"
    return ""


class _RemoteFile(io.RawIOBase):
    """A published file that can seek. Each range is larger than the last while reading goes on."""

    def __init__(self, source: ModelSource, asset: Asset) -> None:
        self._source, self._path, self._size = source, asset.path, asset.bytes
        self._place = 0
        self._open = ExitStack()
        self._chunks: Iterator[bytes] = iter(())
        self._held, self._held_from = b"", 0
        self._step = _FIRST_RANGE
        self._copy: IO[bytes] | None = None

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        place = offset + (0, self._place, self._size)[whence]
        if place < 0:
            raise zipfile.BadZipFile("it is too short")
        self._place = place
        return place

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._size - self._place)
        size = left if size is None or size < 0 else min(size, left)
        if size > _LARGEST_DIRECTORY:
            raise ValueError(f"its list of files is over {size_text(_LARGEST_DIRECTORY)}")
        data = bytearray()
        while len(data) < size:
            start = self._place - self._held_from
            if not 0 <= start < len(self._held):
                self._advance(onward=start == len(self._held))
                continue
            piece = self._held[start : start + size - len(data)]
            data += piece
            self._place += len(piece)
        return bytes(data)

    def hang_up(self) -> None:
        self._open.close()
        self._chunks, self._step = iter(()), _FIRST_RANGE

    def close(self) -> None:
        self.hang_up()
        if self._copy:
            self._copy.close()

    def _advance(self, onward: bool) -> None:
        chunk = next(self._chunks, b"") if onward else b""
        if not chunk:
            step = min(self._step * 4, _LARGEST_RANGE) if onward else _FIRST_RANGE
            self.hang_up()
            self._step, self._chunks = step, self._ask(step)
            chunk = next(self._chunks, b"")
        if not chunk:
            raise SourceError(self._source.label, f"sent less of {self._path} than it lists")
        self._held, self._held_from = chunk, self._place

    def _ask(self, size: int) -> Iterator[bytes]:
        if self._copy is None:
            span = range(self._place, min(self._place + size, self._size))
            transfer = self._open.enter_context(self._source.fetch(self._path, span))
            if transfer.ranged:
                return transfer.chunks
            # The host ignores ranges, and a zip file's directory is at its end.
            self.hang_up()
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            with self._source.fetch(self._path) as whole:
                try:
                    self._copy.writelines(whole.chunks)
                except OSError as error:
                    problem = f"ignores ranges, and no copy of {self._path} can be made: {error}"
                    raise SourceError(self._source.label, problem, cause="farm-error") from None
        self._copy.seek(self._place)
        return iter([self._copy.read(min(size, 4 * _CHUNK))])
