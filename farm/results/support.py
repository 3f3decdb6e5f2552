"""`support.json`: which chips and tiers one run lets the app call verified."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

from farm.causes import cause_of
from farm.results.summary import BuildRecord, CellRecord, PhoneRecord, Summary
from farm.words import some

Status = Literal["verified", "failing", "untested"]
ONLY_LOOSE = "no image was compared with a pin of this chip"
_BASIC = ("fresh", "assets", "steps", "npu")
_PROOF = ("images", "npu")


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
        obstacle, tiers = _obstacle(summary, chip, cells, by_chip[None]), {}
        for tier in summary.tiers:
            partial = not left_out.isdisjoint([(chip, tier), (chip, None), (None, None)])
            why_not = obstacle or ("cells were left out" if partial else "")
            tiers[tier] = _tier(summary, tier, cells, phones, why_not)
        return ChipSupport(
            status=overall(tier.status for tier in tiers.values()),
            tiers=tiers,
            phones=phones,
            adapters=sorted({cell.runtime.adapter for cell in cells if cell.runtime} - {""}),
            unchecked=_unchecked(summary, chip, cells, by_chip[None]),
        )

    shared = {name: getattr(summary, name) for name in Support.model_fields if name != "chips"}
    return Support(**shared, chips={chip: entry(chip) for chip in summary.chips})


def overall(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return "failing" if "failing" in found else "verified" if found == {"verified"} else "untested"


def app_causes(cell: CellRecord) -> list[str]:
    """The cell's failures that are the app's own, and not those of a test or a golden."""
    causes = (cell.causes or [cell.cause]) if cell.outcome == "failed" else []
    return [cause for cause in causes if cause_of(cause, "failed").against_chip]


def failing_tiers(summary: Summary, cell: CellRecord) -> list[str]:
    """The tiers that this cell marks `failing` on its chip."""
    phones = [phone for phone in summary.phones if phone.id == cell.phone]
    if not (cell.chip and app_causes(cell)) or _not_the_chip(summary, phones):
        return []
    if cell.tier:
        return [cell.tier]
    # A test with no tier of its own that failed on one tier's image says nothing of the others.
    of_images = dict.fromkeys(image.tier for image in cell.images if not image.passed)
    return list(of_images) if len(cell.causes) <= len(of_images) else summary.tiers


def _not_the_chip(summary: Summary, phones: Sequence[PhoneRecord]) -> str:
    if summary.virtual or any(phone.virtual for phone in phones):
        return "the phones were virtual"
    return "the phone has another chip" if any(phone.other_chip for phone in phones) else ""


def _obstacle(
    summary: Summary, chip: str, cells: list[CellRecord], preflight: list[CellRecord]
) -> str:
    """Why no tier of the chip can be verified, however its own cells ended."""
    known = {phone.id for phone in summary.phones}
    obstacles = {
        "the chip was not in this run": not cells,
        "the chip is in bring-up": summary.chips[chip] == "bring-up",
        "the download was reused": summary.reused or any(cell.reused for cell in cells),
        "a preflight check failed": any(cell.outcome == "failed" for cell in preflight),
        "a shard is missing": any(cell.test.startswith("shard::") for cell in preflight),
        "the run was interrupted": summary.interrupted,
        "the phone is not on record": any(c.images and c.phone not in known for c in cells),
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


def _tier(
    summary: Summary,
    tier: str,
    chip_cells: list[CellRecord],
    phones: list[PhoneRecord],
    obstacle: str,
) -> TierSupport:
    failed = [cell for cell in chip_cells if tier in failing_tiers(summary, cell)]
    if failed:
        return TierSupport(status="failing", reason=some(app_causes(cell)[0] for cell in failed))
    cells = [cell for cell in chip_cells if cell.tier in (None, tier)]
    skipped = [cell for cell in cells if cell.outcome == "skipped" and cell.check in _PROOF]
    images = [
        image
        for cell in cells
        for image in cell.images
        if image.tier == tier and cell.outcome == "passed"
        if image.passed and image.verdict in ("match", "drift")
    ]
    exact = any(image.strength == "exact" for image in images)
    reason = (
        _not_the_chip(summary, phones)
        or some(cell.cause for cell in cells if cell.outcome in ("failed", "not-tested"))
        or obstacle
        or next((f"the {cell.check} check was skipped: {cell.message}" for cell in skipped), "")
        or ("" if images else "no image was judged against a golden")
        or (ONLY_LOOSE if summary.pin_goldens and not exact else "")
    )
    return TierSupport(status="untested" if reason else "verified", reason=reason, exact=exact)


def _unchecked(
    summary: Summary, chip: str, cells: list[CellRecord], preflight: list[CellRecord]
) -> list[str]:
    judged = {cell.check for cell in cells if cell.outcome == "passed" or app_causes(cell)}
    if any(cell.runtime and cell.runtime.adapter for cell in cells):
        judged.add("adapter")
    expected = [*_BASIC, *summary.expected.get(chip, ())]
    unchecked = [check for check in expected if check not in judged]
    if any(cell.outcome == "not-tested" and cell.check == "preflight" for cell in preflight):
        unchecked.append("preflight")
    if any(image.why_loose for cell in cells for image in cell.images):
        unchecked.append("pins")
    return unchecked
