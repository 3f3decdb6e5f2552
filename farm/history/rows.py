"""What history keeps of a run, table by table."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from farm.causes import cause_of
from farm.results.summary import CellRecord, ImageRecord, StepRecord, Summary
from farm.results.support import app_causes, failing_tiers, support

Row = tuple[object, ...]
_STATE_STEPS = ("install", "download")


def basic_rows(summary: Summary) -> dict[str, Iterable[Row]]:
    """The tables that every release writes."""
    cells = summary.cells
    return {
        "cells": [_cell(cell, summary.reused) for cell in cells],
        "setups": {(p.chip, "firmware", p.firmware) for p in summary.phones if p.firmware}
        | {(cell.chip, "adapter", _adapter(cell)) for cell in cells if _adapter(cell)},
        "faults": [fault for cell in cells for fault in _faults(cell)],
        "states": [
            (step.name, step.seconds)
            for cell in cells
            if not (cell.reused or summary.reused)
            for step in _walk(cell.steps)
            if step.ok and step.name in _STATE_STEPS
        ],
        "timings": [
            (cell.phone, cell.chip, timing.tier, timing.steps, timing.kind, median(timing.host))
            for cell in cells
            if (timing := cell.timing) and timing.host and cell.outcome == "passed"
        ],
    }


def detail_rows(summary: Summary) -> dict[str, Iterable[Row]]:
    """The tables that runs of the first release lack."""
    firmware = defaultdict(str, {phone.id: phone.firmware for phone in summary.phones})
    on_phones = [(cell, firmware[cell.phone or ""]) for cell in summary.cells if cell.chip]
    return {
        "details": [(summary.model, summary.lock)],
        "images": [
            (cell.test, cell.chip, system, request_id(image), image.pixels, image.golden_sha256)
            for cell, system in on_phones
            for image in cell.images
        ],
        "figures": _figures(summary),
        "proofs": _proofs(summary),
        "failures": [
            (cell.test, cell.chip, tier, ", ".join(app_causes(cell)), system, _other_golden(cell))
            for cell, system in on_phones
            if app_causes(cell)
            for tier in failing_tiers(summary, cell) or [""]
        ],
    }


def request_id(image: ImageRecord) -> str:
    request = [image.prompt, image.seed, image.tier, image.steps, image.variant]
    return hashlib.sha256(json.dumps(request).encode()).hexdigest()[:16]


def _cell(cell: CellRecord, reused: bool) -> Row:
    cause = "" if cell.outcome == "passed" else cell.cause
    seconds = max(0.0, cell.seconds - cell.install_seconds)
    flags = bool(cell.excused), reused or cell.reused
    return cell.test, cell.chip, cell.phone, cell.outcome, cause, *flags, seconds


def _adapter(cell: CellRecord) -> str:
    runtime = cell.runtime
    return f"{runtime.adapter} {runtime.version}".strip() if runtime and runtime.adapter else ""


def _faults(cell: CellRecord) -> Iterator[Row]:
    faults = [(attempt.phone, attempt.cause) for attempt in cell.attempts]
    if cell.outcome == "not-tested":
        faults.append((cell.phone, cell.cause))
    for phone, name in faults:
        cause = cause_of(name, "not-tested")
        if phone and (cause.against_phone or cause.unfit_after):
            yield phone, cell.chip, name


def _other_golden(cell: CellRecord) -> str:
    """The golden that an image disagreed with, where approving the image would end the failure."""
    images = [image for image in cell.images if not image.passed and image.verdict != "broken"]
    return images[0].golden_sha256 if images and len(cell.causes) == 1 else ""


def _proofs(summary: Summary) -> Iterator[Row]:
    for chip, entry in support(summary).chips.items():
        ran = [cell for cell in summary.cells if cell.chip == chip]
        firmware = ", ".join(sorted({phone.firmware for phone in entry.phones} - {""}))
        adapter = ", ".join(sorted({_adapter(cell) for cell in ran} - {""}))
        unchecked = ",".join(entry.unchecked)
        for name, tier in entry.tiers.items() if ran else ():
            yield chip, name, tier.status, tier.reason, tier.exact, firmware, adapter, unchecked


def _figures(summary: Summary) -> list[Row]:
    found: dict[Row, list[float]] = defaultdict(list)
    for cell in summary.cells:
        tier = cell.tier or next((image.tier for image in cell.images), None)
        for kind, peak in (("pss", cell.peak_pss_mb), ("dma", cell.peak_dma_mb)):
            if peak and tier:
                found[cell.chip, tier, None, kind].append(peak)
        if timing := cell.timing:
            found[cell.chip, timing.tier, timing.steps, timing.kind] += timing.host
        elif len(cell.images) == 1 and not cell.images[0].variant and cell.check == "images":
            steps = [s for s in _walk(cell.steps) if s.ok and s.name.startswith("generate")]
            found[cell.chip, tier, cell.images[0].steps, "generate"] += [s.seconds for s in steps]
    return [
        (*key, max(values) if key[2] is None else median(values))
        for key, values in found.items()
        if values and key[0]
    ]


def _walk(steps: list[StepRecord]) -> Iterator[StepRecord]:
    for step in steps:
        yield step
        yield from _walk(step.steps)
