"""The pictures of a run that a person may be asked about, and the names that commands give them."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass

from farm.results.ledger import why_not_approved
from farm.results.summary import CellRecord, ImageRecord, Summary, TraceRecord


@dataclass(frozen=True)
class RunPicture:
    """An image that needs a golden, with the trace of the same request on the same chip."""

    cell: CellRecord
    image: ImageRecord
    trace: TraceRecord | None

    @property
    def id(self) -> str:
        """A hash alone is not enough: two chips, or two requests, can give the same bytes."""
        content = self.image.pixels or self.image.sha256
        return f"{self.cell.chip}:{content[:8]}:{request_id(self.image)[:4]}"

    @property
    def diverged(self) -> bool:
        return bool(self.trace and self.trace.first)

    @property
    def changed(self) -> bool:
        return not self.image.passed or self.diverged

    @property
    def in_question(self) -> bool:
        """It failed, or it lacks a pin or a reference trace."""
        lacks_trace = self.trace is not None and not self.trace.reference
        return self.changed or lacks_trace or bool(self.image.why_loose)


def pictures_of(summary: Summary) -> list[RunPicture]:
    """Images that were only checked for damage are left out."""
    traces: dict[tuple[str | None, str], list[tuple[str | None, TraceRecord]]] = {}
    for cell in summary.cells:
        for trace in cell.traces:
            traces.setdefault((cell.chip, request_id(trace)), []).append((cell.phone, trace))

    def trace_of(cell: CellRecord, image: ImageRecord) -> TraceRecord | None:
        # Two phones of a chip divide its tests, so the other one may have taken the trace.
        by_phone = dict(traces.get((cell.chip, request_id(image)), ()))
        return by_phone.get(cell.phone) or next(iter(by_phone.values()), None)

    return [
        RunPicture(cell, image, trace_of(cell, image))
        for cell in summary.cells
        for image in cell.images
        if cell.chip and not (image.passed and image.verdict == "no-golden")
    ]


def acceptable(summary: Summary) -> list[RunPicture]:
    """Those in question that the ledger allows, and that the run did not find damaged."""
    return [
        each
        for each in pictures_of(summary)
        if each.in_question and (each.image.verdict != "broken" or each.image.suspicion)
        if not why_not_approved(summary, str(each.cell.chip), each.image, meant=each.diverged)
    ]


def request_id(record: ImageRecord | TraceRecord) -> str:
    request = [record.prompt, record.seed, record.tier, record.steps, record.variant]
    return hashlib.sha256(json.dumps(request).encode()).hexdigest()[:16]
