"""One file on its way from the origin into the mirror's cache, in as many parts as readers need."""

from __future__ import annotations

import bisect
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from farm import clock
from farm.model.sources.source import ModelSource, Transfer, Version
from farm.model.sources.web import SourceError

# A reader this close behind a transfer waits for it, but only for a moment.
_NEAR, _NEAR_SECONDS = 8 * 1024**2, 0.5
_SILENT_SECONDS = 3
_MOST_TRIES = 5
_POLL_SECONDS, _WAKE_BYTES = 0.1, 8 * 1024**2


@dataclass
class _Part:
    """The bytes from `start` to `place` are on disk. It ends where the next part starts."""

    start: int
    place: int
    moved: float = field(default_factory=lambda: clock.now())
    patience: float = _SILENT_SECONDS
    fetcher: threading.Thread | None = None
    """The one thread that may advance it. Any other that was started for it gives up."""


class Fill:
    """Writes the file into `target` from `offset` on. `on_end` is called once, with any error."""

    def __init__(
        self,
        source: ModelSource,
        path: str,
        version: Version,
        target: Path,
        offset: int,
        on_end: Callable[[Exception | None], None],
    ) -> None:
        self._source, self._path, self._version = source, path, version
        self._target, self._offset, self._on_end = target, offset, on_end
        self.size = version.size
        self._end = sys.maxsize if version.size is None else version.size
        self._parts = [_Part(0, 0)]
        self._ranged = version.size is not None
        self._changed = threading.Condition()
        self._ending = self._failed = False
        self.ended = threading.Event()

    def start(self, first: Transfer, close: ExitStack) -> None:
        """`first` is the whole file's transfer, already open. `close` closes it."""
        with self._changed:
            self._fetch_in_thread(self._parts[0], (first, close))

    def cancel(self) -> None:
        """Drops the file, unless all of it has come."""
        if not self._whole():
            self._finish(ConnectionAbortedError())

    def available(self, place: int) -> int:
        """Waits for the byte at `place`, and returns how far the bytes from there reach.

        That is `place` itself at the file's end. Raises ConnectionError if the byte will not come.
        """
        asked = clock.now()
        with self._changed:
            while place < self._end:
                part = self._parts[self._index(place)]
                if place < part.place:
                    return part.place
                if self._failed:
                    raise ConnectionAbortedError("the origin's transfer failed")
                self._fetch_sooner(part, place, clock.now() - asked)
                self._changed.wait(_POLL_SECONDS)
        return place

    def _fetch_sooner(self, part: _Part, place: int, waited: float) -> None:
        """A downloader gives up after 10 s of silence, so it must not wait for earlier bytes."""
        if not self._ranged:
            return
        if place - part.place > _NEAR or (place > part.place and waited > _NEAR_SECONDS):
            new = _Part(place, place)
            self._parts.insert(self._index(place) + 1, new)
            self._fetch_in_thread(new)
        elif clock.now() - part.moved > part.patience:
            part.moved, part.patience = clock.now(), part.patience * 2
            self._fetch_in_thread(part)

    def _index(self, place: int) -> int:
        return bisect.bisect_right(self._parts, place, key=lambda part: part.start) - 1

    def _stop(self, part: _Part) -> int:
        after = self._index(part.start) + 1
        return self._parts[after].start if after < len(self._parts) else self._end

    def _whole(self) -> bool:
        with self._changed:
            return all(part.place >= self._stop(part) for part in self._parts)

    def _wanted(self, part: _Part) -> range:
        """What this thread still has to fetch."""
        with self._changed:
            mine = part.fetcher is threading.current_thread() and not self._ending
            return range(part.place, self._stop(part) if mine else 0)

    def _fetch_in_thread(
        self, part: _Part, first: tuple[Transfer, ExitStack] | None = None
    ) -> None:
        part.fetcher = threading.Thread(target=self._fetch, args=(part, first), daemon=True)
        part.fetcher.start()

    def _fetch(self, part: _Part, first: tuple[Transfer, ExitStack] | None) -> None:
        tries = 0
        while (span := self._wanted(part)) or first:
            opened, first = first, None
            try:
                with opened[1] if opened else ExitStack() as stack:
                    self._copy(part, opened[0] if opened else self._reopen(span, stack), span)
            except (SourceError, OSError) as error:
                tries = 1 if part.place > span.start else tries + 1
                if not self._wanted(part) or (tries > 1 and self._give_back(part)):
                    break
                hopeless = isinstance(error, OSError | _Changed) or self.size is None
                if hopeless or tries > _MOST_TRIES:
                    self._finish(error)
                self.ended.wait(0.02 * 2**tries if tries > 1 else 0)
        if self._whole():
            self._finish(None)

    def _reopen(self, span: range, stack: ExitStack) -> Transfer:
        transfer = stack.enter_context(self._source.fetch(self._path, span))
        tags = {transfer.version.tag, self._version.tag} - {""}
        if len(tags) > 1 or transfer.version.size not in (None, self.size):
            raise _Changed(self._source.label, f"changed {self._path} while it was being fetched")
        return transfer

    def _give_back(self, part: _Part) -> bool:
        """The origin does not serve this range, so the part before takes it, if it still can."""
        with self._changed:
            index = self._index(part.start)
            if not index or part.place > part.start or self._parts[index] is not part:
                return False
            if self._parts[index - 1].place >= part.start:
                return False
            del self._parts[index]
            part.fetcher, self._ranged = None, False
            return True

    def _copy(self, part: _Part, transfer: Transfer, span: range) -> None:
        place = span.start if transfer.ranged else 0
        if place < span.start:
            self._ranged = False
            if self._give_back(part):
                return
        wake_at = place
        with self._target.open("r+b") as file:
            file.seek(self._offset + place)
            for chunk in transfer.chunks:
                file.write(chunk[: self._end - place])
                file.flush()
                place += len(chunk)
                with self._changed:
                    if not (wanted := self._wanted(part)):
                        return
                    part.place, part.moved = max(part.place, min(place, wanted.stop)), clock.now()
                    # Waking every reader for every chunk costs more than the copy. They poll too.
                    if place >= min(wanted.stop, wake_at):
                        wake_at = place + _WAKE_BYTES
                        self._changed.notify_all()
                    if place >= wanted.stop:
                        return
        if self.size is None:
            with self._changed:
                self._end = place
        elif place < span.stop:
            raise SourceError(self._source.label, f"sent less of {self._path} than it lists")

    def _finish(self, error: Exception | None) -> None:
        with self._changed:
            if self._ending:
                return
            self._ending = True
        try:
            if error is None:
                with self._target.open("rb") as file:
                    os.fsync(file.fileno())
        except OSError as failure:
            error = failure
        self._on_end(error)
        with self._changed:
            self._failed = error is not None
            self._changed.notify_all()
        self.ended.set()


class _Changed(SourceError):
    """Parts of two versions must never meet in one file."""
