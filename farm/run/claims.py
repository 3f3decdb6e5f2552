"""The claims that a matrix gives, and which of them a narrowed run must prove."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import get_args

from farm.causes import RequestPart
from farm.matrix.schema import Matrix, Profile
from farm.pool.jobs import INSTALLED, OPENED
from farm.results.claims import CHECKS_OF, OWN_SOURCE, ClaimRecord
from farm.run.selection import Cell, Selection


def all_claims(matrix: Matrix, profile: Profile) -> Iterator[ClaimRecord]:
    tiers = matrix.model.tiers
    yield from (ClaimRecord(claim="fresh", chip=chip) for chip in matrix.chips)
    if profile.mirror:
        yield ClaimRecord(claim="fresh", part=OWN_SOURCE)
    for name, tier in tiers.items():
        yield from (ClaimRecord(claim="steps", tier=name, steps=count) for count in tier.steps)
    for name in tiers:
        yield from (ClaimRecord(claim="request", tier=name, part=p) for p in get_args(RequestPart))
    for chip in matrix.chips:
        yield from (ClaimRecord(claim="images", chip=chip, tier=name) for name in tiers)
    for chip in matrix.chips:
        yield from (ClaimRecord(claim="npu", chip=chip, tier=name) for name in tiers)


class Scope:
    """A run answers for a claim if it selected the claim's tests, or all that a chip has."""

    def __init__(
        self,
        selection: Selection,
        version_code: int,
        collected: Sequence[Cell],
        selected: Collection[str],
        *,
        whole: bool,
    ) -> None:
        """`whole` says that `collected` holds every cell of the profile."""
        self._selection, self._selected, self._whole = selection, selected, whole
        self._reusing = selection.reusing_chips(version_code)
        self._own_source = selection.own_source_chip(version_code)
        self._cells: dict[str | None, list[Cell]] = {chip: [] for chip in selection.matrix.chips}
        for cell in collected:
            self._cells.setdefault(cell.chip, []).append(cell)

    def mark(self, row: ClaimRecord) -> ClaimRecord:
        chips = [row.chip] if row.chip else list(self._selection.matrix.chips)
        if row.part == OWN_SOURCE and self._own_source:
            chips = [self._own_source]
        if row.claim in ("fresh", "steps"):
            chips = [chip for chip in chips if chip not in self._reusing]
        if not chips:
            return row.model_copy(update={"left_out": "reuse"})
        chosen = self._has_tier_and_count(row) and any(self._selects(row, chip) for chip in chips)
        return row if chosen else row.model_copy(update={"left_out": "selection"})

    def _has_tier_and_count(self, row: ClaimRecord) -> bool:
        selection = self._selection
        has_tier = row.tier in (None, *(tier.name for tier in selection.tiers))
        return has_tier and (not selection.steps or row.steps in (None, *selection.steps))

    def _selects(self, row: ClaimRecord, chip: str) -> bool:
        cells = [cell for cell in self._cells[chip] if row.covers(chip, cell.tier)]
        chosen = [cell for cell in cells if cell.test in self._selected]
        if row.claim == "fresh" and len(chosen) < len(cells) and not any(map(_downloads, chosen)):
            return False  # The model's arrival is half of the proof.
        # An image of a request that the app never got must not pass, however it was selected.
        unsent = row.claim == "request" and row.foreseen and row.foreseen.state == "doubted"
        checks = ("request", "images") if unsent else CHECKS_OF[row.claim]
        if own := [cell.test in self._selected for cell in cells if cell.check in checks]:
            # A slider's stops alone cannot prove a step count.
            return all(own) if row.claim == "steps" else any(own)
        return self._whole and len(chosen) == len(cells) and chip in self._selection.chips


def _downloads(cell: Cell) -> bool:
    return cell.needs not in ("", INSTALLED, OPENED)
