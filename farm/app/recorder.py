"""Writes one attempt's journal, and passes each entry on at once."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from farm.redaction import hide
from farm.results.journal import Entry, Fact, File, Note, StepBegan, StepEnded
from farm.results.store import EVIDENCE
from farm.results.summary import PlannedCell, Sample, StepKind

T = TypeVar("T")

_DENSE_SAMPLES = 120
_SPARSE_SECONDS = 10


class Recorder:
    def __init__(
        self,
        cell: PlannedCell,
        results: Path,
        status: Callable[[str], None],
        send: Callable[[Entry], None] = lambda _: None,
    ) -> None:
        self.cell, self.results, self._status, self._send = cell, results, status, send
        self._entries: list[Entry] = []
        self._step_starts: list[float] = []
        self._samples, self._sampled = 0, 0.0
        self._lowest: int | None = None
        name = re.sub(r"[^\w.-]+", "_", cell.row, flags=re.ASCII).strip("_")[:80]
        digest = hashlib.sha256(cell.test.encode(errors="replace")).hexdigest()[:8]
        self.folder = results / EVIDENCE / (cell.chip or "preflight") / f"{name}-{digest}"

    @property
    def entries(self) -> Sequence[Entry]:
        return self._entries

    @property
    def lowest_available(self) -> int | None:
        return self._lowest

    @property
    def files(self) -> dict[str, str]:
        return {file.name: file.path for file in self.all(File)}

    def all(self, kind: type[T]) -> list[T]:
        return [entry for entry in self._entries if isinstance(entry, kind)]

    def add(self, entry: Entry) -> None:
        entry = hide(entry)
        self._entries.append(entry)
        self._send(entry)

    def status(self, text: str) -> None:
        self._status(hide(text))

    def note(self, text: str) -> None:
        self.add(Note(text))

    def fact(self, name: str, text: str) -> None:
        self.add(Fact(name, text))

    def path_of(self, filename: str) -> str:
        """Where `attach` puts a file, relative to the results."""
        return (self.folder / filename).relative_to(self.results).as_posix()

    def attach(self, name: str, filename: str, data: bytes | str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        content = data.encode(errors="replace") if isinstance(data, str) else data
        (self.folder / filename).write_bytes(hide(content))
        self.add(File(name, self.path_of(filename)))

    @contextmanager
    def step(
        self, name: str, *expected: type[BaseException], kind: StepKind = ""
    ) -> Iterator[None]:
        """A step that ends with an `expected` exception went well."""
        self.begin_step(name, kind)
        try:
            yield
        except BaseException as error:
            self.end_step(isinstance(error, expected))
            raise
        self.end_step(True)

    def begin_step(self, name: str, kind: StepKind = "") -> None:
        self._step_starts.append(time.monotonic())
        self.add(StepBegan(name, time.time(), kind))
        self.status(name)

    def end_step(self, ok: bool) -> None:
        self.add(StepEnded(time.monotonic() - self._step_starts.pop(), ok))

    def sample(self, available: int, **readings: float | None) -> None:
        """Keep every new low and every other reading. Thin the rest out in a long test."""
        lowest = self._lowest is None or available < self._lowest
        if lowest:
            self._lowest = available
        due = self._samples < _DENSE_SAMPLES or time.monotonic() - self._sampled >= _SPARSE_SECONDS
        if lowest or due or any(value is not None for value in readings.values()):
            self._samples, self._sampled = self._samples + 1, time.monotonic()
            values = {"time": time.time(), "available_mb": available >> 20, **readings}
            self.add(Sample.model_validate(values))
