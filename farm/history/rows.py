"""What history keeps of a run, table by table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from farm.causes import cause_of
from farm.results.ledger import failing_tiers, found_a_fault, runtime_causes
from farm.results.pictures import request_id
from farm.results.summary import CellRecord, StepRecord, Summary
from farm.results.support import support

Row = tuple[object, ...]
FAILED = "failed"
"""A tier's status in `proofs`, where the app failed but nothing puts that down to the chip."""
_STATE_STEPS = ("install", "download")


def rows_of(summary: Summary) -> dict[str, Iterable[Row]]:
    cells = summary.cells
    firmware = defaultdict(str, {phone.id: phone.firmware for phone in summary.phones})
    on_phones = [(cell, firmware[cell.phone or ""]) for cell in cells if cell.chip]
    return {
        "parts": [(part,) for part in (summary.run_id, *summary.shards)],
        "cells": [_cell(cell, summary.reused) for cell in cells],
        "setups": _setups(summary),
        "faults": [fault for cell in cells for fault in _faults(cell)],
        "states": [] if summary.reused else [row for cell in cells for row in _states(cell)],
        "timings": [
            (cell.phone, cell.chip, timing.tier, timing.steps, timing.kind, median(timing.host))
            for cell in cells
            if (timing := cell.timing) and timing.host and cell.outcome == "passed"
        ],
        "details": [(summary.model, summary.lock)],
        "images": [
            (cell.test, cell.chip, system, request_id(image), image.pixels, image.golden_sha256)
            for cell, system in on_phones
            for image in cell.images
        ],
        "figures": _figures(summary),
        "proofs": _proofs(summary),
        "failures": [row for cell, system in on_phones for row in _failures(summary, cell, system)],
    }


def _setups(summary: Summary) -> set[Row]:
    firmware = {(one.chip, "firmware", one.firmware) for one in summary.phones if one.firmware}
    adapters = {(cell.chip, "adapter", _adapter(cell)) for cell in summary.cells if _adapter(cell)}
    return {*firmware, *adapters}


def _states(cell: CellRecord) -> list[Row]:
    steps = [] if cell.reused else _walk(cell.steps)
    return [(step.name, step.seconds) for step in steps if step.ok and step.name in _STATE_STEPS]


def _failures(summary: Summary, cell: CellRecord, firmware: str) -> Iterator[Row]:
    """Those of the app's runtime, and those that approving an image would end."""
    causes, golden = ", ".join(runtime_causes(summary, cell)), _other_golden(cell)
    if causes or golden:
        for tier in failing_tiers(summary, cell) or [""]:
            yield cell.test, cell.chip, tier, causes, firmware, golden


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
            rows = [row for row in summary.ledger if row.covers(chip, name)]
            unproved = ",".join(dict.fromkeys(row.claim for row in rows if row.state == "unproved"))
            facts = firmware, adapter, unchecked, unproved
            failed = tier.status == "untested" and found_a_fault(summary, chip, name)
            yield chip, name, FAILED if failed else tier.status, tier.reason, tier.exact, *facts


def _figures(summary: Summary) -> list[Row]:
    found: dict[Row, list[float]] = defaultdict(list)
    for cell in summary.cells:
        tier = cell.tier or next((image.tier for image in cell.images), None)
        # A load that failed never reached its peak, and would look like saved memory.
        loaded = cell.outcome == "passed" or bool(cell.images or cell.timing)
        if tier and cell.outcome == "failed" and not loaded:
            found[cell.chip, tier, None, "failed"].append(1)
        for kind, peak in (("pss", cell.peak_pss_mb), ("dma", cell.peak_dma_mb)):
            if peak and tier and loaded:
                found[cell.chip, tier, None, kind].append(peak)
        if timing := cell.timing:
            found[cell.chip, timing.tier, timing.steps, timing.kind] += timing.host
        elif seconds := _image_seconds(cell):
            found[cell.chip, tier, cell.images[0].steps, "generate"] += seconds
    return [
        (*key, max(values) if key[2] is None else median(values))
        for key, values in found.items()
        if values and key[0]
    ]


def _image_seconds(cell: CellRecord) -> list[float]:
    if len(cell.images) != 1 or cell.images[0].variant or cell.check != "images":
        return []
    return [s.seconds for s in _walk(cell.steps) if s.ok and s.kind == "generate"]


def _walk(steps: list[StepRecord]) -> Iterator[StepRecord]:
    for step in steps:
        yield step
        yield from _walk(step.steps)
