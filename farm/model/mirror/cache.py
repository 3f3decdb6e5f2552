"""The mirror's disk cache. A file is fetched once, and can be read while it fills.

An entry is one file, a header and then the bytes, renamed into place when whole. So a reader in
any process, after any kill, finds a whole entry or none.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import FileLock, Timeout

from farm import clock
from farm.clock import Deadline
from farm.errors import InputError
from farm.model.mirror.fill import Fill
from farm.model.sources.published import open_sources
from farm.model.sources.source import ModelSource, Version
from farm.model.sources.web import SourceError

_MAGIC = b"farm mirror, format 1\n"
_HEADER = len(_MAGIC) + 64
_CHUNK = 256 * 1024
_OURS = re.compile(r"[0-9a-f]{32}\.(whole|part)")
_TOO_LONG = 9
"""Seconds of silence. OkHttp gives up after ten."""

_Result = TypeVar("_Result")


class Problems:
    """What went wrong at the origin or on this disk, and so was not the app's fault."""

    def __init__(self) -> None:
        self._past: list[tuple[float, str]] = []
        self._waits: dict[object, tuple[float, str]] = {}

    def add(self, text: str) -> None:
        self._past.append((clock.now(), text))

    @contextmanager
    def waiting(self, path: str) -> Iterator[None]:
        """While a phone hears nothing. The wait counts even before it ends."""
        text = f"The source sent nothing of {path} for over {_TOO_LONG} s."
        key, began = object(), clock.now()
        self._waits[key] = began, text
        try:
            yield
        finally:
            if clock.now() - began > _TOO_LONG:
                self.add(text)
            del self._waits[key]

    def within(self, seconds: float) -> list[str]:
        now = clock.now()
        waits = [text for began, text in list(self._waits.values()) if now - began > _TOO_LONG]
        return [text for when, text in list(self._past) if now - when <= seconds] + waits


class CachedFile:
    """One reader's view of a file. `size` is None if the origin gave none."""

    def __init__(
        self,
        file: BinaryIO,
        etag: str,
        offset: int,
        size: int | None,
        available: Callable[[int], int] | None = None,
    ) -> None:
        self.file, self.etag, self.size = file, etag, size
        self._offset = offset
        self._available = available or (lambda _: size or 0)

    def spans(self, start: int, end: int | None) -> Iterator[range]:
        """Places in `file`. Waits for bytes to come, and raises ConnectionError if they do not."""
        while end is None or start < end:
            stop = self._available(start)
            stop = stop if end is None else min(stop, end)
            if stop <= start:
                return
            yield range(self._offset + start, self._offset + stop)
            start = stop

    def chunks(self, start: int, end: int | None) -> Iterator[bytes]:
        for span in self.spans(start, end):
            for place in span[::_CHUNK]:
                yield os.pread(self.file.fileno(), min(_CHUNK, span.stop - place), place)

    def close(self) -> None:
        self.file.close()


class Cache:
    def __init__(self, sources: Sequence[str], folder: Path, limit: int) -> None:
        if not sources:
            raise InputError("The mirror has no source.", "Set `model.sources` in the matrix.")
        self.problems = Problems()
        self._sources = open_sources(sources, retry=False)
        self._retrying = open_sources(sources)
        self._folder = folder
        self._limit = limit
        self._guard = threading.Lock()
        self._locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._filling: dict[Path, tuple[Path, Fill]] = {}
        self._fresh: set[Path] = set()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._prune(0)
        except OSError as error:
            raise InputError(
                f"The mirror cannot use {folder}: {error.strerror}.", "Set `state` in the matrix."
            ) from None

    def open(self, path: str) -> CachedFile:
        """Raises SourceError, with the status to pass on, when no source has the file."""
        whole = self._whole_file(path)
        with self._guard:
            lock = self._locks[whole]
        with self.problems.waiting(path), lock:
            try:
                return self._known(path) or self._ask(lambda source: self._get(source, path, whole))
            except OSError as error:
                problem = SourceError(str(self._folder), f"cannot hold {path}: {error}", 507)
                self.problems.add(problem.message)
                raise problem from None

    def version(self, path: str) -> Version:
        """The file's size and the tag that a download would get, without starting one."""
        if entry := self._known(path):
            with closing(entry):
                return Version(entry.size, entry.etag)

        def ask(source: ModelSource) -> Version:
            found = source.version(path)
            return Version(found.size, found.tag and _key(source, found.tag))

        with self.problems.waiting(path):
            return self._ask(ask)

    def close(self) -> None:
        """Drops transfers in flight, and lets those whose bytes have all come be saved."""
        with self._guard:
            fills = [fill for _, fill in self._filling.values()]
        deadline = Deadline(60)
        for fill in fills:
            fill.cancel()
            fill.ended.wait(deadline.left)

    def _whole_file(self, path: str) -> Path:
        return self._folder / f"{_key(self._sources[0], path)[:32]}.whole"

    def _ask(self, question: Callable[[ModelSource], _Result]) -> _Result:
        """A phone is waiting, so every source is asked once before a busy one is waited for."""
        errors: list[SourceError] = []
        for source in self._sources:
            try:
                return question(source)
            except SourceError as error:
                errors.append(error)
        for index, source in enumerate(self._retrying):
            try:
                if errors[index].busy:
                    return question(source)
            except SourceError as error:
                errors[index] = error
        for failure in errors:
            if not failure.absent:
                self.problems.add(failure.message)
        raise errors[0]

    def _known(self, path: str) -> CachedFile | None:
        """The entry that this run has fetched, is fetching, or has revalidated."""
        whole = self._whole_file(path)
        with self._guard, suppress(FileNotFoundError):
            if whole in self._filling:
                return self._growing(path, *self._filling[whole])
            if whole in self._fresh:
                return _stored(whole)
        return None

    def _growing(self, path: str, part: Path, fill: Fill) -> CachedFile:
        def available(place: int) -> int:
            with self.problems.waiting(path):
                return fill.available(place)

        stored = _stored(part)
        return CachedFile(stored.file, stored.etag, _HEADER, fill.size, available)

    def _get(self, source: ModelSource, path: str, whole: Path) -> CachedFile:
        return self._revalidate(source, path, whole) or self._start(source, path, whole)

    def _revalidate(self, source: ModelSource, path: str, whole: Path) -> CachedFile | None:
        """Compares the tags for equality: `If-Modified-Since` would miss a rollback."""
        with ExitStack() as stack, suppress(FileNotFoundError):
            entry = stack.enter_context(closing(_stored(whole)))
            now = source.version(path)
            if now.tag and entry.etag == _key(source, now.tag) and now.size in (None, entry.size):
                os.utime(whole)
                with self._guard:
                    self._fresh.add(whole)
                stack.pop_all()
                return entry
        return None

    def _start(self, source: ModelSource, path: str, whole: Path) -> CachedFile:
        with ExitStack() as request, ExitStack() as files:
            transfer = request.enter_context(source.fetch(path))
            version = transfer.version
            self._prune(version.size or 0)
            if shutil.disk_usage(self._folder).free < (version.size or 0):
                raise OSError("the disk is full")
            part = self._folder / f"{uuid.uuid4().hex}.part"
            files.callback(part.with_suffix(".lock").unlink, missing_ok=True)
            files.enter_context(_lock_of(part))
            files.callback(part.unlink, missing_ok=True)
            part.write_bytes(_MAGIC + _key(source, version.tag or part.name).encode())
            on_end = partial(self._end, whole, transfer.delimited, files.pop_all())
            fill = Fill(source, path, version, part, _HEADER, on_end)
            entry = self._growing(path, part, fill)
            with self._guard:
                self._filling[whole] = part, fill
                fill.start(transfer, request.pop_all())
        return entry

    def _end(self, whole: Path, keep: bool, files: ExitStack, error: Exception | None) -> None:
        if error and str(error):
            self.problems.add(str(error).partition("\n")[0])
        with suppress(OSError), files, self._guard:
            part, _ = self._filling.pop(whole)
            if keep and not error:
                part.replace(whole)
                self._fresh.add(whole)

    def _prune(self, incoming: int) -> None:
        """Removes what killed runs left, then the least recently used entries of other runs."""
        with self._guard:
            total = incoming + sum(fill.size or 0 for _, fill in self._filling.values())
        entries = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if _OURS.fullmatch(path.name) and path.suffix == ".part":
                    _remove_if_abandoned(path)
                elif _OURS.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime, status.st_size, path))
        total += sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if total > self._limit and path not in self._fresh:
                path.unlink(missing_ok=True)
                total -= size


def _stored(path: Path) -> CachedFile:
    file = path.open("rb")
    etag = file.read(_HEADER).removeprefix(_MAGIC).decode("latin-1")
    return CachedFile(file, etag, _HEADER, os.fstat(file.fileno()).st_size - _HEADER)


def _lock_of(part: Path) -> FileLock:
    """A writer takes it before it makes the part, and holds it to the end."""
    return FileLock(part.with_suffix(".lock"), blocking=False, thread_local=False)


def _remove_if_abandoned(part: Path) -> None:
    with suppress(Timeout), _lock_of(part):
        part.unlink(missing_ok=True)
        part.with_suffix(".lock").unlink(missing_ok=True)


def _key(source: ModelSource, text: str) -> str:
    """A hash of the text and its source, since two sources may use one path or tag."""
    return hashlib.sha256(f"{source.label}\n{text}".encode(errors="replace")).hexdigest()
