"""Writes down what happens in one cell: steps, samples, facts and evidence files."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from farm.judge.facts import Graph
from farm.matrix.cells import ImageRequest
from farm.report.results import CellRecord, Sample, StepRecord, TimingRecord

if TYPE_CHECKING:
    from farm.app.picture import Picture

_DENSE_SAMPLES = 120
_SPARSE_SECONDS = 10


class Recorder:
    def __init__(self, record: CellRecord, results: Path, status: Callable[[str], None]) -> None:
        self.record = record
        self.results = results
        self.status = status
        self.lowest_available: int | None = None
        self.start_available: int | None = None
        self.graphs: list[Graph] = []
        self.request: ImageRequest | None = None
        self.under_load = False
        self._open: list[StepRecord] = []
        name = re.sub(r"[^\w.-]+", "_", record.row, flags=re.ASCII).strip("_")[:80]
        digest = hashlib.sha256(record.test.encode()).hexdigest()[:8]
        self.folder = results / "cells" / (record.chip or "preflight") / f"{name}-{digest}"

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self.begin_step(name)
        ok = False
        try:
            yield
            ok = True
        finally:
            self.end_step(ok)

    def begin_step(self, name: str) -> None:
        step = StepRecord(name=name, start=time.time())
        (self._open[-1].steps if self._open else self.record.steps).append(step)
        self._open.append(step)
        self.status(name)

    def end_step(self, ok: bool) -> None:
        step = self._open.pop()
        step.seconds, step.ok = round(time.time() - step.start, 3), ok

    def note(self, text: str) -> None:
        if text not in self.record.notes:
            self.record.notes.append(text)

    def attach(self, name: str, filename: str, data: bytes | str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / filename
        path.write_bytes(data.encode(errors="replace") if isinstance(data, str) else data)
        self.record.files[name] = path.relative_to(self.results).as_posix()

    def sample(self, available: int, skin: float | None = None, npu: float | None = None) -> None:
        """Keep every new low and every heat reading; thin the rest out in a long test."""
        samples, now = self.record.samples, time.time()
        lowest = self.lowest_available is None or available < self.lowest_available
        if lowest:
            self.lowest_available = available
        dense = len(samples) < _DENSE_SAMPLES or now - samples[-1].time >= _SPARSE_SECONDS
        if lowest or dense or skin is not None:
            samples.append(Sample(time=now, available_mb=available >> 20, skin_c=skin, npu_c=npu))

    def timing(
        self,
        kind: Literal["warm", "cold", "first"],
        pictures: Sequence[Picture],
        skin: Sequence[float | None] = (),
    ) -> TimingRecord:
        names = dict.fromkeys(name for each in pictures for name in each.phases if name != "total")
        self.record.timing = TimingRecord(
            tier=pictures[0].request.tier.name,
            steps=pictures[0].request.steps,
            kind=kind,
            host=[each.seconds for each in pictures],
            app=[each.app_seconds for each in pictures],
            phases={name: [each.phases.get(name, 0) for each in pictures] for name in names},
            skin_c=list(skin),
        )
        return self.record.timing
