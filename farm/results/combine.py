"""Several runs' summaries as one. It is pure: `merge` reads the folders and copies the evidence."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from farm.results.claims import ClaimRecord, Waivers
from farm.results.ledger import MISSING_SHARD
from farm.results.settle import settle
from farm.results.summary import CellRecord, EarlierAttempt, PlannedCell, Summary, Trend
from farm.words import some

_FIX = "Read the log of that shard's job, run it again, and merge again."
# A second try never removes a failure, and a skip does not replace a test that should have run.
_STRONGEST_LAST = ("skipped", "not-tested", "passed", "failed")
_STRICTEST_FIRST = ("required", "optional", "bring-up")
_WHOLE_CHIP = "(all tests)"


def combine(runs: Sequence[Summary], empty: Sequence[str] = ()) -> Summary:
    """`empty` names the shards that left no summary. The arguments are not changed."""
    cells = _cells(runs)
    chips = _chips(runs)
    lacking, left_out = _not_run(runs, cells, chips)
    missing = [_missing(cell, chips, empty) for cell in lacking]
    missing += _missing_folders(empty, missing, left_out)
    parts = sorted({part for run in runs for part in run.shards or [run.run_id]})
    identity = "\n".join([*parts, *(cell.test for cell in missing)])
    started = min(run.started for run in runs)
    merged = {
        "run_id": hashlib.sha256(identity.encode()).hexdigest()[:32],
        "shards": parts,
        "started": started,
        "seconds": max(run.started + run.seconds for run in runs) - started,
        "chips": chips,
        "cells": [*cells, *missing],
        "unselected": left_out,
        "other_shards": [],
        "trend": _joined([run.trend for run in runs if run.trend]),
        "waivers": _waivers(runs),
        "ledger": _claims(runs),
    }
    return settle(runs[0].model_copy(update=_all_of(runs) | merged))


def _cells(runs: Sequence[Summary]) -> list[CellRecord]:
    versions = defaultdict(list)
    for cell in (cell for run in runs for cell in run.cells if not _is_gap(cell)):
        versions[cell.test].append(cell)
    return [_one_cell(same) for same in versions.values()]


def _all_of(runs: Sequence[Summary]) -> dict[str, object]:
    """The fields that hold whatever any shard has."""
    return {
        "reused": any(run.reused for run in runs),
        "interrupted": any(run.interrupted for run in runs),
        "pin_goldens": any(run.pin_goldens for run in runs),
        "expected": {chip: keys for run in runs for chip, keys in run.expected.items() if keys},
        "tiers": list(dict.fromkeys(tier for run in runs for tier in run.tiers)),
        "phones": list({phone.id: phone for run in runs for phone in run.phones}.values()),
        "request_shown": list(dict.fromkeys(tier for run in runs for tier in run.request_shown)),
    }


def _claims(runs: Sequence[Summary]) -> list[ClaimRecord]:
    """Each shard lists every claim of the matrix, and together they must prove them all."""
    rows: dict[object, ClaimRecord] = {}
    for run in runs:
        for row in run.ledger:
            # Under `fresh: rotate`, no shard installs fresh on some chips.
            rotated = row.left_out == "reuse" and not run.reused
            foreseen = row.foreseen or rows.get(row.key, row).foreseen
            left_out = "reuse" if rotated else ""
            rows[row.key] = row.model_copy(update={"left_out": left_out, "foreseen": foreseen})
    return list(rows.values())


def _waivers(runs: Sequence[Summary]) -> Waivers:
    """Only those that every shard has."""
    return {
        chip: {
            claim: reason
            for claim, reason in waived.items()
            if all(claim in run.waivers.get(chip, ()) for run in runs if chip in run.chips)
        }
        for each in runs
        for chip, waived in each.waivers.items()
    }


def _is_gap(cell: CellRecord) -> bool:
    """An earlier merge lacked this chip's cell, and a later shard may bring it."""
    return cell.outcome == "not-tested" and cell.cause == MISSING_SHARD and cell.chip is not None


def _chips(runs: Sequence[Summary]) -> dict[str, str]:
    statuses = defaultdict(set)
    for chip, status in (item for run in runs for item in run.chips.items()):
        statuses[chip].add(status)
    return {
        chip: next((status for status in _STRICTEST_FIRST if status in found), "required")
        for chip, found in statuses.items()
    }


def _one_cell(versions: Sequence[CellRecord]) -> CellRecord:
    """The strongest result, with every failure that any version had."""
    best, *others = sorted(
        versions,
        key=lambda c: (_STRONGEST_LAST.index(c.outcome), not c.excused, c.start),
        reverse=True,
    )
    cell = best.model_copy(deep=True) if others else best
    for number, other in enumerate(others, 2):
        cell.attempts += other.attempts
        cell.proofs += [proof for proof in other.proofs if proof.state == "doubted"]
        if other.outcome == "failed":
            _add_failure(cell, other, number)
        elif other.outcome == "not-tested" and other.cause != MISSING_SHARD:
            fields = other.model_dump(include={"phone", "message", "start", "seconds"})
            cell.attempts.append(EarlierAttempt(**fields, cause=other.cause))
    if outcomes := {other.outcome for other in others} - {cell.outcome}:
        cell.notes.append(f"In another shard, this cell ended {', '.join(sorted(outcomes))}.")
    return cell


def _add_failure(cell: CellRecord, other: CellRecord, number: int) -> None:
    cell.findings += [finding for finding in other.findings if finding not in cell.findings]
    cell.during_load |= other.during_load
    if not set(other.causes) <= set(cell.causes):
        cell.message = f"{cell.message}; in another shard: {other.message}"
    cell.causes = list(dict.fromkeys([*cell.causes, *other.causes]))
    judged = {image.sha256 for image in cell.images}
    cell.images += [image for image in other.images if image.sha256 not in judged]
    traced = {trace.sha256 for trace in cell.traces}
    cell.traces += [trace for trace in other.traces if trace.sha256 not in traced]
    cell.files |= {f"{name} (shard {number})": path for name, path in other.files.items()}


def _not_run(
    runs: Sequence[Summary], cells: Sequence[CellRecord], chips: dict[str, str]
) -> tuple[list[PlannedCell], list[PlannedCell]]:
    """The cells that a shard should have brought, and those that may be left out.

    However the shards were cut, each cell on a phone is expected. `-k chip_9500` drops preflight.
    """
    have = {cell.test for cell in cells}
    fields = set(PlannedCell.model_fields)
    planned = [cell for run in runs for cell in (*run.other_shards, *run.unselected)]
    planned += [
        PlannedCell(**cell.model_dump(include=fields))
        for run in runs
        for cell in filter(_is_gap, run.cells)
        if cell.row != _WHOLE_CHIP
    ]
    absent = {cell.test: cell for cell in planned if cell.test not in have and not cell.stand_in}
    lacking = [cell for cell in absent.values() if cell.chip]
    for chip in chips.keys() - {cell.chip for cell in cells} - {cell.chip for cell in lacking}:
        lacking.append(PlannedCell(test=f"chip::{chip}", chip=chip, row=_WHOLE_CHIP))
    order = {chip: place for place, chip in enumerate(chips)}
    lacking.sort(key=lambda cell: order.get(cell.chip or "", -1))
    return lacking, [*(cell for cell in absent.values() if not cell.chip), *_never_collected(runs)]


def _never_collected(runs: Sequence[Summary]) -> list[PlannedCell]:
    """A shard that collected everything has named every cell, so no stand-in is needed."""
    each = [[cell for cell in run.unselected if cell.stand_in] for run in runs]
    return each[0] if all(each) else []


def _missing(cell: PlannedCell, chips: dict[str, str], empty: Sequence[str]) -> CellRecord:
    absent = f"; no summary in {some(empty)}" if empty else ""
    status = chips.get(cell.chip or "", "required")
    return CellRecord(
        **cell.model_dump(),
        outcome="not-tested",
        causes=[MISSING_SHARD],
        message=f"no shard has this cell's result{absent}",
        fix=_FIX,
        excused=None if status == "required" else f"the chip is {status}",
    )


def _missing_folders(
    empty: Sequence[str], missing: Sequence[CellRecord], left_out: Sequence[PlannedCell]
) -> list[CellRecord]:
    """A folder with no summary is harmless only if it can have held nothing but excused chips."""
    absent = {cell.chip for cell in missing}
    if any(not cell.excused for cell in missing):
        return []
    if len(absent) >= len(set(empty)) and all(cell.chip in absent for cell in left_out):
        return []
    return [
        CellRecord(
            test=f"shard::{folder}",
            outcome="not-tested",
            causes=[MISSING_SHARD],
            message=f"{folder} has no summary",
            fix=_FIX,
        )
        for folder in dict.fromkeys(empty)
    ]


def _joined(trends: list[Trend]) -> Trend | None:
    if not trends:
        return None
    # A shard that passed is its own last green run, so the oldest one says the most.
    oldest = min(trends, key=lambda trend: (trend.green is None, trend.green_started))
    alike = [trend for trend in trends if trend.green == oldest.green]
    joined = {
        "since": {test: since for trend in trends for test, since in trend.since.items()},
        "flaky": sorted({test for trend in trends for test in trend.flaky}),
        "changes": list({(c.what, c.chip): c for trend in alike for c in trend.changes}.values()),
        "pixels": list({(p.test, p.sha256): p for trend in trends for p in trend.pixels}.values()),
        "series": list({(s.chip, s.tier): s for trend in trends for s in trend.series}.values()),
    }
    return oldest.model_copy(update=joined)
