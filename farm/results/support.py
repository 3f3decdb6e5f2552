"""`support.json`: which chips and tiers one run lets the app call verified."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from farm.language import _
from farm.results import ledger
from farm.results.summary import BuildRecord, CellRecord, PhoneRecord, Summary
from farm.words import some

Status = Literal["verified", "failing", "untested"]


class TierSupport(BaseModel):
    status: Status
    reason: str = ""
    exact: bool = False
    """An image agreed with a golden of the chip's own."""


class ChipSupport(BaseModel):
    status: Status
    """`verified` if every tier is, `failing` if any is."""
    tiers: dict[str, TierSupport]
    phones: list[PhoneRecord]
    adapters: list[str]
    unchecked: list[str] = []
    """What the matrix expects of the chip, and the run could not check."""


class Support(BaseModel):
    format: Literal[1] = 1
    run_id: str
    started: float
    profile: str
    virtual: bool
    build: BuildRecord
    model: str
    caches: str
    chips: dict[str, ChipSupport]

    @property
    def verified(self) -> list[str]:
        return [chip for chip, entry in self.chips.items() if entry.status == "verified"]

    @property
    def caveat(self) -> str:
        """To follow the names of the verified chips."""
        lacking = some(check for chip in self.verified for check in self.chips[chip].unchecked)
        return _(" (not checked: {checks})").format(checks=lacking) if lacking else ""


def support(summary: Summary) -> Support:
    shared = {name: getattr(summary, name) for name in Support.model_fields if name != "chips"}
    return Support(**shared, chips={chip: _chip(summary, chip) for chip in summary.chips})


def overall(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return "failing" if "failing" in found else "verified" if found == {"verified"} else "untested"


def _chip(summary: Summary, chip: str) -> ChipSupport:
    cells = [cell for cell in summary.cells if cell.chip == chip]
    tiers = {tier: _tier(summary, chip, tier, cells) for tier in summary.tiers}
    return ChipSupport(
        status=overall(tier.status for tier in tiers.values()),
        tiers=tiers,
        phones=[phone for phone in summary.phones if phone.id in {cell.phone for cell in cells}],
        adapters=sorted({cell.runtime.adapter for cell in cells if cell.runtime} - {""}),
        unchecked=_unchecked(summary, chip, cells),
    )


def _tier(summary: Summary, chip: str, tier: str, cells: list[CellRecord]) -> TierSupport:
    if failed := [cell for cell in cells if tier in ledger.failing_tiers(summary, cell)]:
        causes = some(ledger.runtime_causes(summary, cell)[0] for cell in failed)
        return TierSupport(status="failing", reason=causes)
    reason = ledger.why_not_verified(summary, chip, tier)
    exact = ledger.is_exact(summary, chip, tier)
    return TierSupport(status="untested" if reason else "verified", reason=reason, exact=exact)


def _unchecked(summary: Summary, chip: str, cells: list[CellRecord]) -> list[str]:
    rows = [row for row in summary.ledger if row.covers(chip, None)]
    unchecked: list[str] = [row.claim for row in rows if row.state in ("unproved", "waived")]
    judged = {cell.check for cell in cells if cell.outcome in ("passed", "failed")}
    if any(cell.runtime and cell.runtime.adapter for cell in cells):
        judged.add("adapter")
    unchecked += [key for key in ("assets", *summary.expected.get(chip, ())) if key not in judged]
    if any(cell.outcome == "not-tested" and cell.check == "preflight" for cell in summary.cells):
        unchecked.append("preflight")
    if any(image.why_loose for cell in cells for image in cell.images):
        unchecked.append("pins")
    return list(dict.fromkeys(unchecked))
