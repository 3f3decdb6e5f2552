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
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import FileLock, Timeout

from farm.clock import Deadline
from farm.errors import InputError
from farm.model.published import open_source
from farm.model.source import Source, Transfer
from farm.model.web import SourceError

_MAGIC = b"farm mirror, format 1\n"
_HEADER = len(_MAGIC) + 64
_CHUNK = 256 * 1024
_OURS = re.compile(r"[0-9a-f]{32}\.(whole|part)")

_Result = TypeVar("_Result")


@dataclass
class _Progress:
    size: int | None
    written: int = 0
    ended: bool = False
    whole: bool = False
    changed: threading.Condition = field(default_factory=threading.Condition)


class Entry:
    """One reader's view of a file. `size` is None until the end, if the origin gave none."""

    def __init__(self, file: BinaryIO, progress: _Progress | None = None) -> None:
        self._file = file
        self.etag = os.pread(file.fileno(), _HEADER, 0).removeprefix(_MAGIC).decode("latin-1")
        size = os.fstat(file.fileno()).st_size - _HEADER
        self._progress = progress or _Progress(size, size, ended=True, whole=True)
        self.size = self._progress.size

    def chunks(self, start: int, end: int | None) -> Iterator[bytes]:
        """Waits for bytes still to come, and raises ConnectionError if they never will."""
        progress = self._progress
        while end is None or start < end:
            with progress.changed:
                while progress.written <= start and not progress.ended:
                    progress.changed.wait()
            stop = progress.written if end is None else min(end, progress.written)
            if stop <= start and progress.whole:
                return
            size = max(0, min(_CHUNK, stop - start))
            if not (chunk := os.pread(self._file.fileno(), size, _HEADER + start)):
                raise ConnectionAbortedError("the origin's transfer failed")
            start += len(chunk)
            yield chunk

    def close(self) -> None:
        self._file.close()


class Cache:
    def __init__(self, sources: Sequence[str], folder: Path, limit: int) -> None:
        if not sources:
            raise InputError("The mirror has no source.", "Set `model.sources` in the matrix.")
        self.problems: list[str] = []
        self._sources = [open_source(location) for location in sources]
        self._folder = folder
        self._limit = limit
        self._closed = False
        self._guard = threading.Lock()
        self._turns: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._filling: dict[Path, tuple[Path, _Progress]] = {}
        self._fresh: set[Path] = set()
        self._threads: list[threading.Thread] = []
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._prune(0)
        except OSError as error:
            raise InputError(
                f"The mirror cannot use {folder}: {error.strerror}.", "Set `state` in the matrix."
            ) from None

    def open(self, path: str) -> Entry:
        """Raises SourceError, with the status to pass on, when no source has the file."""
        home = self._home(path)
        with self._guard:
            turn = self._turns[home]
        with turn:
            try:
                return self._known(home) or self._ask(lambda source: self._get(source, path, home))
            except OSError as error:
                problem = SourceError(str(self._folder), f"cannot hold {path}: {error}", 507)
                self.problems.append(problem.message)
                raise problem from None

    def size(self, path: str) -> int | None:
        """The file's size, without starting its download."""
        if entry := self._known(self._home(path)):
            with closing(entry):
                return entry.size
        return self._ask(lambda source: source.version(path).size)

    def close(self) -> None:
        """Drops transfers in flight, and lets those whose bytes have all come be saved."""
        self._closed = True
        with self._guard:
            filling = [progress for _, progress in self._filling.values()]
        saving = any(progress.written == progress.size for progress in filling)
        deadline = Deadline(60 if saving else 1)
        for thread in self._threads:
            thread.join(deadline.left)

    def _home(self, path: str) -> Path:
        return self._folder / f"{_tie(self._sources[0], path)[:32]}.whole"

    def _ask(self, question: Callable[[Source], _Result]) -> _Result:
        errors = []
        for source in self._sources:
            try:
                return question(source)
            except SourceError as error:
                errors.append(error)
        self.problems += [error.message for error in errors if not error.absent]
        raise errors[0]

    def _known(self, home: Path) -> Entry | None:
        """The entry that this run has fetched, is fetching, or has revalidated."""
        with self._guard, suppress(FileNotFoundError):
            if home in self._filling:
                part, progress = self._filling[home]
                return Entry(part.open("rb"), progress)
            if home in self._fresh:
                return Entry(home.open("rb"))
        return None

    def _get(self, source: Source, path: str, home: Path) -> Entry:
        return self._revalidate(source, path, home) or self._start(source, path, home)

    def _revalidate(self, source: Source, path: str, home: Path) -> Entry | None:
        """Compares the tags for equality: `If-Modified-Since` would miss a rollback."""
        with ExitStack() as stack, suppress(FileNotFoundError):
            entry = stack.enter_context(closing(Entry(home.open("rb"))))
            now = source.version(path)
            if now.tag and entry.etag == _tie(source, now.tag) and now.size in (None, entry.size):
                os.utime(home)
                with self._guard:
                    self._fresh.add(home)
                stack.pop_all()
                return entry
        return None

    def _start(self, source: Source, path: str, home: Path) -> Entry:
        with ExitStack() as stack:
            transfer = stack.enter_context(source.fetch(path))
            progress = _Progress(transfer.version.size)
            self._prune(progress.size or 0)
            if shutil.disk_usage(self._folder).free < (progress.size or 0):
                raise OSError("the disk is full")
            part = self._folder / f"{uuid.uuid4().hex}.part"
            stack.callback(part.with_suffix(".lock").unlink, missing_ok=True)
            stack.enter_context(_lock_of(part))
            stack.callback(part.unlink, missing_ok=True)
            file = stack.enter_context(part.open("wb"))
            file.write(_MAGIC + _tie(source, transfer.version.tag or part.name).encode())
            file.flush()
            entry = Entry(part.open("rb"), progress)
            with self._guard:
                self._filling[home] = part, progress
            work = (stack.pop_all(), transfer, file, home)
        thread = threading.Thread(target=self._fill, args=work, daemon=True)
        thread.start()
        self._threads.append(thread)
        return entry

    def _fill(self, stack: ExitStack, transfer: Transfer, file: BinaryIO, home: Path) -> None:
        part, progress = self._filling[home]
        try:
            for chunk in transfer.chunks:
                file.write(chunk)
                file.flush()
                with progress.changed:
                    progress.written += len(chunk)
                    progress.changed.notify_all()
                if self._closed and progress.written != progress.size:
                    return
            progress.whole = progress.size in (None, progress.written)
            os.fsync(file.fileno())
        except (SourceError, OSError) as error:
            progress.whole = False
            self.problems.append(str(error).partition("\n")[0])
        finally:
            with self._guard, suppress(OSError):
                del self._filling[home]
                if progress.whole and transfer.delimited:
                    part.replace(home)
                    self._fresh.add(home)
            with suppress(OSError):
                stack.close()
            with progress.changed:
                progress.ended = True
                progress.changed.notify_all()

    def _prune(self, incoming: int) -> None:
        """Removes what killed runs left, then the least recently used entries of other runs."""
        with self._guard:
            total = incoming + sum(progress.size or 0 for _, progress in self._filling.values())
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


def _lock_of(part: Path) -> FileLock:
    """A writer takes it before it makes the part, and holds it to the end."""
    return FileLock(part.with_suffix(".lock"), blocking=False, thread_local=False)


def _remove_if_abandoned(part: Path) -> None:
    with suppress(Timeout), _lock_of(part):
        part.unlink(missing_ok=True)
        part.with_suffix(".lock").unlink(missing_ok=True)


def _tie(source: Source, text: str) -> str:
    """A path or a tag means something only at its own source."""
    return hashlib.sha256(f"{source.label}\n{text}".encode(errors="replace")).hexdigest()
