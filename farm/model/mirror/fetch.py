"""Fetches all that the model's source lists, before any phone is leased."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from farm.errors import FarmError, FarmFault
from farm.facts import Asset
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.model.lock import Details, Lock
from farm.model.mirror.fetched import FetchedModel, HeldFile
from farm.model.sources import listings
from farm.model.sources.published import open_sources, zip_name
from farm.model.sources.source import ModelSource, NoListing, Version, in_parallel, take
from farm.model.sources.web import SourceError
from farm.sizes import size_text

CACHE_LIMIT = 32 * 1024**3
_OURS = re.compile(r"[0-9a-f]{32}\.\w+")
_WHOLE = 1_000_000_000
"""The modification time of a whole file in the cache. Any later write to the file changes it."""
_MOST_TRIES = 4
_LARGEST_INDEX = 32 * 1024**2
_LONGEST_WAIT = 6 * 3600


def fetch_model(
    matrix: Matrix, lock: Lock | None, say: Callable[[str], None] = print
) -> FetchedModel:
    """Raises FarmFault if a file that phones need cannot be fetched or stored."""
    folder, locations = matrix.state / "mirror", matrix.model.sources
    with _as_farm_fault(folder):
        sources, listed = _list(matrix, lock)
        named = {listings.INDEX, *layout.all_tables(matrix), *_locked_paths(lock)}
        folder.mkdir(parents=True, exist_ok=True)
        # Of two runs that start together, the second finds the files there.
        with FileLock(folder / "fetching.lock", timeout=_LONGEST_WAIT):
            fetcher = _Fetcher(list(sources.values()), folder, listed)
            files = fetcher.fetch_all(named, lambda path: _is_needed(matrix, path), say)
    return FetchedModel(tuple(sources), folder, listed, files, zip_name(locations[0]))


def fetch_late(model: FetchedModel, path: str) -> HeldFile | None:
    """A file that the mirror does not hold. None if no source lists it or has it."""
    with _as_farm_fault(model.folder):
        sources = open_sources(model.sources, name=model.zip_name)
        fetcher = _Fetcher(sources, model.folder, model.listed)
        offers = fetcher.offers(path)
        offer = next(offers, None)
        # A folder source may be a checkout, whose .git and .env no app on a phone may read.
        if offer and listings.is_litter(path) and path not in model.listed:
            raise SourceError(
                offer.source.label, f"has the hidden file {path}, but does not list it"
            )
        return fetcher.fetch(offer, offers) if offer else None


@contextmanager
def _as_farm_fault(folder: Path) -> Iterator[None]:
    try:
        yield
    except FarmError as error:
        refused = isinstance(error, SourceError) and error.refused_us
        message = f"The mirror cannot fetch the model: {error.message}"
        raise FarmFault(
            message, error.fix, cause=error.cause if refused else "mirror-failed"
        ) from None
    except OSError as error:
        message = f"The mirror cannot store the model in {folder}: {error.strerror or error}."
        fix = "Free some space there, or set `state` in the matrix to another folder."
        raise FarmFault(message, fix, cause="mirror-failed") from None


def _list(matrix: Matrix, lock: Lock | None) -> tuple[dict[str, ModelSource], dict[str, int]]:
    """The sources that answer, by their locations, and the first list that one of them gives."""
    model = matrix.model
    if not model.sources:
        raise FarmError("the matrix names no source.", "Set `model.sources`.")
    sources = dict(zip(model.sources, open_sources(model.sources, model.listing), strict=True))
    errors: list[SourceError] = []
    for location, source in list(sources.items()):
        try:
            return sources, {a.path: a.bytes for a in (*source.listed(), *_indexed(source))}
        except NoListing as error:
            errors.append(error)
        except SourceError as error:
            errors.append(error)
            del sources[location]
    if not (sources and lock):
        raise errors[0]
    return sources, {}


def _indexed(source: ModelSource) -> list[Asset]:
    """The app may read a `files.json` of a folder or a hub, which we list in another way."""
    with suppress(SourceError, ValueError), source.fetch(listings.INDEX) as transfer:
        entries, _ = listings.parse_json(take(transfer.chunks, _LARGEST_INDEX))
        return listings.files_in(entries)
    return []


def _locked_paths(lock: Lock | None) -> list[str]:
    if lock is None:
        return []
    return [a.path for a in lock.assets if not lock.details.get(a.path, Details()).archive]


def _is_needed(matrix: Matrix, path: str) -> bool:
    """Whether the matrix's phones need the file, so that a run cannot do without it."""
    if listings.is_litter(path) or listings.is_about_the_model(path):
        return False
    return layout.matters(matrix, path)


@dataclass
class _Offer:
    """A source's present version of a file."""

    source: ModelSource
    path: str
    version: Version
    folder: Path

    @property
    def place(self) -> Path:
        key = f"{self.source.label}\n{self.path}\n{self.version.tag}".encode(errors="replace")
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.file"

    @property
    def cached(self) -> bool:
        """Tags are compared for equality: `If-Modified-Since` would miss a rollback."""
        with suppress(FileNotFoundError):
            status = self.place.stat()
            whole = status.st_mtime == _WHOLE and self.version.size in (None, status.st_size)
            return whole and bool(self.version.tag)
        return False


class _Fetcher:
    def __init__(
        self, sources: Sequence[ModelSource], folder: Path, listed: Mapping[str, int]
    ) -> None:
        self._sources, self._folder, self._listed = sources, folder, listed
        self._ended = threading.Event()

    def fetch_all(
        self,
        named: set[str],
        is_needed: Callable[[str], bool],
        say: Callable[[str], None],
    ) -> dict[str, HeldFile]:
        """A file that is only `named` may be absent, which is then what the app is told."""
        files: dict[str, HeldFile] = {}
        offers = {path: self.offers(path) for path in sorted({*self._listed, *named})}

        @contextmanager
        def unless_spare(path: str) -> Iterator[None]:
            try:
                yield
            except SourceError:
                if is_needed(path):
                    raise

        def look(path: str) -> _Offer | None:
            with unless_spare(path):
                return next(offers[path], None)
            return None

        def fetch(offer: _Offer) -> None:
            with unless_spare(offer.path):
                files[offer.path] = self.fetch(offer, offers[offer.path])

        try:
            found = list(filter(None, in_parallel(look, offers)))
            if not found:
                raise SourceError(self._sources[0].label, "has none of the model's files")
            incoming = sum(offer.version.size or 0 for offer in found if not offer.cached)
            _make_room(self._folder, incoming, {offer.place for offer in found})
            if incoming:
                say(f"The mirror is fetching {size_text(incoming)} of the model.")
            in_parallel(fetch, found)
        finally:
            # After Ctrl-C or an error, the other threads must not read on for gigabytes.
            self._ended.set()
        return files

    def offers(self, path: str) -> Iterator[_Offer]:
        """From each source that has the file. At the end, it raises what went wrong at others."""
        errors = []
        for source in self._sources:
            try:
                version = source.version(path)
            except SourceError as error:
                errors.append(error)
            else:
                # A host that gives no size may not mark a file's end, so a cut would go unseen.
                size = self._listed.get(path) if version.size is None else version.size
                yield _Offer(source, path, Version(size, version.tag), self._folder)
        for failure in errors:
            if path in self._listed or not failure.absent:
                raise failure

    def fetch(self, offer: _Offer, fallbacks: Iterator[_Offer]) -> HeldFile:
        try:
            if not offer.cached:
                self._download(offer)
        except SourceError:
            if self._ended.is_set() or not (fallback := next(fallbacks, None)):
                raise
            return self.fetch(fallback, fallbacks)
        with suppress(PermissionError):  # Another user of a shared folder fetched it.
            os.utime(offer.place, (time.time(), _WHOLE))
        return HeldFile.at(offer.place, offer.place.stem if offer.version.tag else uuid.uuid4().hex)

    def _download(self, offer: _Offer) -> None:
        """A cut transfer is resumed, for as long as that gets further."""
        part = self._folder / f"{uuid.uuid4().hex}.part"
        try:
            with part.open("wb") as file:
                tries, furthest = 0, 0
                while error := self._copy_rest(offer, file):
                    tries = 1 if file.tell() > furthest else tries + 1
                    furthest = max(furthest, file.tell())
                    if tries >= _MOST_TRIES or self._ended.is_set():
                        raise error
                file.flush()
                os.fsync(file.fileno())
            os.utime(part, (time.time(), _WHOLE))
            part.replace(offer.place)
        finally:
            part.unlink(missing_ok=True)

    def _copy_rest(self, offer: _Offer, file: BinaryIO) -> SourceError | None:
        """Returns the error of a transfer that began and broke off. Others are raised."""
        size, tag = offer.version.size, offer.version.tag
        # Without a tag, nothing shows that the rest belongs to the same version.
        span = range(file.tell(), size) if size and tag and 0 < file.tell() < size else None
        with offer.source.fetch(offer.path, span) as transfer:
            sent = transfer.version
            if not (span and transfer.ranged):
                file.seek(0)
                file.truncate()
                offer.version = Version(size if sent.size is None else sent.size, sent.tag)
            elif sent.tag != tag:
                file.seek(0)
                return SourceError(offer.source.label, f"changed {offer.path} during the transfer")
            try:
                for chunk in transfer.chunks:
                    if self._ended.is_set():
                        return SourceError(offer.source.label, "was not read to the end")
                    file.write(chunk)
            except SourceError as error:
                return error
        if offer.version.size not in (None, file.tell()):
            problem = f"sent {file.tell():,} bytes of {offer.path}, not {offer.version.size:,}"
            return SourceError(offer.source.label, problem)
        return None


def _make_room(folder: Path, incoming: int, wanted: Collection[Path]) -> None:
    """Removes what killed runs left, then the files that were used longest ago."""
    whole = {}
    for place in folder.iterdir():
        if _OURS.fullmatch(place.name):
            with suppress(FileNotFoundError):
                if (status := place.stat()).st_mtime == _WHOLE:
                    whole[place] = status
                else:
                    place.unlink()
    total = incoming + sum(status.st_size for status in whole.values())
    for place in sorted(whole.keys() - wanted, key=lambda place: whole[place].st_atime_ns):
        if total > CACHE_LIMIT or shutil.disk_usage(folder).free < incoming:
            place.unlink(missing_ok=True)
            total -= whole[place].st_size
    if (free := shutil.disk_usage(folder).free) < incoming:
        raise OSError(f"it needs {size_text(incoming)}, and {size_text(free)} is free")
