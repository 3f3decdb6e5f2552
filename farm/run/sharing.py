"""Shares out the tests that one chip can do for all, such as drawing every step count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from farm.history.store import History
from farm.matrix.schema import Chip
from farm.run.selection import Cell, Selection


def spare_cells(cells: Sequence[Cell], selection: Selection, version_code: int) -> set[str]:
    """The ids of the shared cells that another chip does, or that are not needed."""
    rows = defaultdict(list)
    for cell in cells:
        if cell.shared:
            rows[cell.test.partition("::")[0], cell.row].append(cell)
    spare: set[str] = set()
    for row in rows.values():
        chosen = _chosen_chips(row, selection, version_code)
        spare.update(cell.test for cell in row if cell.chip not in chosen)
    # A fault may be one chip's alone, so only that chip can show that it is gone.
    matrix = selection.matrix
    return spare - History(matrix.state).last_failed(bool(matrix.virtual)) if spare else spare


def _chosen_chips(row: Sequence[Cell], selection: Selection, version_code: int) -> list[str]:
    """A tier stays on one chip: only there can two of its images be seen to be the same."""
    matrix, check, tier = selection.matrix, row[0].check, row[0].tier
    # A kept download says nothing of the tables that this build fetches.
    unfit = selection.reusing_chips(version_code) if check == "steps" else set()
    chips = [matrix.chips[cell.chip] for cell in row if cell.chip and cell.chip not in unfit]
    chips = [chip for chip in chips if check not in matrix.waivers(chip, selection.profile)]
    sure = [chip for chip in chips if chip.status == "required" and not _is_known_bad(chip, tier)]
    if not sure:  # Nobody knows yet which of them has a phone, and can draw.
        return [chip.id for chip in chips]
    ring = [chip for chip in sure if chip.id == selection.own_source_chip(version_code)] or sure
    turn = list(matrix.model.tiers).index(tier) if tier else 0
    return [ring[turn % len(ring)].id]


def _is_known_bad(chip: Chip, tier: str | None) -> bool:
    return any(known.tier in (None, tier) for known in chip.known_failures)
