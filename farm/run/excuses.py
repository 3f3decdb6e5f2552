"""What the matrix excuses: such a cell is shown, but does not gate the run."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

from farm.causes import cause_of
from farm.matrix.schema import Chip, KnownFailure
from farm.results.journal import Entry, record_of
from farm.results.summary import CellRecord
from farm.run.selection import Cell


def judged(cell: Cell, journal: Sequence[Entry], chip: Chip | None) -> CellRecord:
    """An attempt's record. An expected failure does not excuse a test that the farm cut short."""
    record, verdict = record_of(cell.planned(), journal)
    if record.outcome == "failed" and not verdict.farm_faults:
        if verdict.xfail is not None:
            record.excused = f"marked xfail: {verdict.xfail}"
        elif chip:
            excuse_known(record, chip, datetime.date.today())
    return record


def excuse_by_status(cell: CellRecord, chip: Chip) -> None:
    if cell.outcome in ("failed", "not-tested") and chip.status == "bring-up":
        cell.excused = f"chip {chip.id} is in bring-up"
    elif cell.outcome == "not-tested" and chip.status == "optional" and _excusable(cell):
        cell.excused = f"chip {chip.id} is optional"


def note_fixed(cells: list[CellRecord], chip: Chip) -> None:
    """Say so when a known failure did not happen, on the first image that it would have spoiled."""
    for known in chip.known_failures:
        concerned = [cell for cell in cells if cell.chip == chip.id and _concerns(known, cell)]
        passed = [cell for cell in concerned if cell.outcome == "passed"]
        if passed and all(cell.outcome in ("passed", "skipped") for cell in concerned):
            shown = next((cell for cell in passed if cell.images), passed[0])
            shown.notes.append(
                f"the known failure {known.cause} did not happen: "
                "if it is fixed, take it out of the matrix"
            )


def excuse_known(cell: CellRecord, chip: Chip, today: datetime.date) -> None:
    listed = [known for known in chip.known_failures if _concerns(known, cell)]
    current = {known.cause: known for known in listed if known.expires >= today}
    if cell.causes and all(cause in current for cause in cell.causes):
        known = current[cell.cause]
        until = f"known failure until {known.expires}"
        cell.excused = f"{until}: {known.note}" if known.note else until
        return
    for known in listed:
        if known.cause in cell.causes and known.cause not in current:
            cell.notes.append(f"the known failure {known.cause} expired on {known.expires}")
        elif known.cause in current:
            others = ", ".join(cause for cause in cell.causes if cause not in current)
            cell.notes.append(f"{known.cause} is a known failure, but this is {others}")


def _excusable(cell: CellRecord) -> bool:
    return all(cause_of(name, cell.outcome).excusable for name in cell.causes)


def _concerns(known: KnownFailure, cell: CellRecord) -> bool:
    return known.tier in (None, cell.tier)
