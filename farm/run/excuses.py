"""What the matrix excuses: such a cell is shown, but does not gate the run."""

from __future__ import annotations

import datetime

from farm.matrix.schema import Chip, KnownFailure
from farm.report.results import CellRecord

_NEVER_RAN = "harness-error"


def excuse(cell: CellRecord, chip: Chip, today: datetime.date) -> None:
    if cell.outcome == "failed":
        _match_known_failures(cell, chip, today)
    if cell.outcome in ("failed", "not-tested") and chip.status == "bring-up":
        cell.excused = f"chip {chip.id} is in bring-up"
    # An optional chip may be absent. That does not excuse a test that can never run.
    elif cell.outcome == "not-tested" and chip.status == "optional" and cell.cause != _NEVER_RAN:
        cell.excused = f"chip {chip.id} is optional"


def note_mended(cells: list[CellRecord], chip: Chip) -> None:
    """Say so when a known failure did not happen, on the first image that it would have spoilt."""
    for known in chip.known_failures:
        concerned = [cell for cell in cells if cell.chip == chip.id and _concerns(known, cell)]
        passed = [cell for cell in concerned if cell.outcome == "passed"]
        if passed and all(cell.outcome in ("passed", "skipped") for cell in concerned):
            shown = next((cell for cell in passed if cell.images), passed[0])
            shown.notes.append(
                f"the known failure {known.cause} did not happen: "
                "if it is mended, take it out of the matrix"
            )


def _match_known_failures(cell: CellRecord, chip: Chip, today: datetime.date) -> None:
    listed = [known for known in chip.known_failures if _concerns(known, cell)]
    current = {known.cause: known for known in listed if known.expires >= today}
    if cell.causes and all(cause in current for cause in cell.causes):
        known = current[cell.cause]
        cell.excused = f"known failure until {known.expires}" + f": {known.note}" * bool(known.note)
        return
    for known in listed:
        if known.cause in cell.causes and known.cause not in current:
            cell.notes.append(f"the known failure {known.cause} expired on {known.expires}")
        elif known.cause in current:
            others = ", ".join(cause for cause in cell.causes if cause not in current)
            cell.notes.append(f"{known.cause} is a known failure, but this is {others}")


def _concerns(known: KnownFailure, cell: CellRecord) -> bool:
    return known.tier in (None, cell.tier)
