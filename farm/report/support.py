"""`support.json`: which chips and tiers a run lets the app call verified."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal

from pydantic import BaseModel

from farm.report.results import GOLDEN_CAUSES, BuildRecord, CellRecord, PhoneRecord, Summary
from farm.words import some

Status = Literal["verified", "failing", "untested"]
_BASIC = ("fresh", "assets", "steps", "npu")
_PROOF = ("images", "npu")


class TierSupport(BaseModel):
    status: Status
    reason: str = ""


class ChipSupport(BaseModel):
    status: Status
    """`verified` if every tier is, `failing` if any is."""
    tiers: dict[str, TierSupport]
    phones: list[PhoneRecord]
    adapters: list[str]
    unchecked: list[str] = []
    """The basic checks of which no cell was judged on the chip."""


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
        return f" (not checked: {lacking})" if lacking else ""


def support(summary: Summary) -> Support:
    by_chip = defaultdict(list)
    for cell in summary.cells:
        by_chip[cell.chip].append(cell)
    left_out = {(cell.chip, cell.tier) for cell in (*summary.unselected, *summary.other_shards)}

    def entry(chip: str) -> ChipSupport:
        cells = by_chip[chip]
        used = {cell.phone for cell in cells}
        phones = [phone for phone in summary.phones if phone.id in used]
        bar = _bar(summary, chip, cells, by_chip[None])
        tiers = {}
        for tier in summary.tiers:
            if summary.virtual or any(phone.virtual for phone in phones):
                tiers[tier] = TierSupport(status="untested", reason="the phones were virtual")
            else:
                partial = not left_out.isdisjoint([(chip, tier), (chip, None), (None, None)])
                tiers[tier] = _tier(tier, cells, bar or ("cells were left out" if partial else ""))
        adapters = sorted({cell.runtime.adapter for cell in cells if cell.runtime} - {""})
        judged = {cell.check for cell in cells if cell.outcome in ("passed", "failed")}
        return ChipSupport(
            status=_overall(tiers),
            tiers=tiers,
            phones=phones,
            adapters=adapters,
            unchecked=[check for check in _BASIC if check not in judged],
        )

    shared = {name: getattr(summary, name) for name in Support.model_fields if name != "chips"}
    return Support(**shared, chips={chip: entry(chip) for chip in summary.chips})


def _bar(summary: Summary, chip: str, cells: list[CellRecord], preflight: list[CellRecord]) -> str:
    """Why no tier of the chip can be verified, however its own cells ended."""
    known = {phone.id for phone in summary.phones}
    bars = {
        "the chip was not in this run": not cells,
        "the chip is in bring-up": summary.chips[chip] == "bring-up",
        "the download was reused": summary.reused or any(cell.reused for cell in cells),
        "a preflight check failed": any(cell.outcome == "failed" for cell in preflight),
        "the phone has another chip": any(p.other_chip for p in summary.phones if p.chip == chip),
        "the run was interrupted": summary.interrupted,
        "the phone is not on record": any(c.images and c.phone not in known for c in cells),
    }
    return next((reason for reason, holds in bars.items() if holds), "")


def _tier(tier: str, chip_cells: list[CellRecord], bar: str) -> TierSupport:
    cells = [cell for cell in chip_cells if cell.tier in (None, tier)]
    troubled = [cell for cell in cells if cell.outcome in ("failed", "not-tested")]
    if failed := [c for c in troubled if c.outcome == "failed" and c.cause not in GOLDEN_CAUSES]:
        return TierSupport(status="failing", reason=some(cell.cause for cell in failed))
    if troubled or bar:
        return TierSupport(status="untested", reason=some(c.cause for c in troubled) or bar)
    if skipped := [c for c in cells if c.outcome == "skipped" and c.check in _PROOF]:
        reason = f"the {skipped[0].check} check was skipped: {skipped[0].message}"
        return TierSupport(status="untested", reason=reason)
    if not any(
        image.tier == tier and image.passed and image.verdict in ("match", "drift")
        for cell in cells
        if cell.outcome == "passed"
        for image in cell.images
    ):
        return TierSupport(status="untested", reason="no image was judged against a golden")
    return TierSupport(status="verified")


def _overall(tiers: dict[str, TierSupport]) -> Status:
    found = {tier.status for tier in tiers.values()}
    return "failing" if "failing" in found else "verified" if found == {"verified"} else "untested"
