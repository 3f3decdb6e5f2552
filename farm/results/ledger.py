"""What a run's ledger allows: approving an image, and calling a chip verified or failing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

from farm.causes import Claim, cause_of
from farm.language import Phrase, later, phrase
from farm.results.claims import ClaimRecord
from farm.results.summary import CellRecord, ImageRecord, PhoneRecord, Summary
from farm.words import some

MISSING_SHARD = "missing-shard"
ONLY_LOOSE = later("no image was compared with a pin of this chip")
NOT_PROVED = {
    (claim, state): f"{claim} is {state}"
    for claim in get_args(Claim)
    for state in ("failed", "unproved", "waived")
}
"""The catalogue has each of these."""
_NOT_THE_PIXELS = ("size", "unreadable", "too-large", "truncated")
"""Damage that a mistake in the matrix or the driver can explain."""


def why_not_approved(
    summary: Summary, chip: str, image: ImageRecord, *, meant: bool = False, force: bool = False
) -> Phrase | None:
    """Why the image may not become a golden, a pin or a reference trace. None if it may.

    `meant`: a person accepts that its tensors changed. `force`: a person overrules the damage
    check. Damage in the image itself is judged from its bytes, by whoever approves it.
    """
    cells = [cell for cell in summary.cells if cell.chip == chip]
    on_tier = [each for cell in cells for each in cell.images if each.tier == image.tier]
    damaged = [each for each in on_tier if _is_damaged(each)]
    if reason := next(_failures(summary, chip, image.tier), None):
        return reason
    if summary.reused and not any(c.check == "assets" and c.outcome == "passed" for c in cells):
        return phrase("nothing shows that the reused download is right. Run without `--reuse`.")
    for row in summary.ledger:
        # Damage keeps these two from being proved, so whoever overrules it overrules that too.
        overruled = force and damaged and row.claim in ("steps", "request")
        if row.covers(chip, image.tier) and _is_owed(row, image) and not overruled:
            return _reason(row)
    if reason := next(_wrong_tensors(cells, image.tier, meant), None):
        return reason
    if not force and damaged and not _is_damaged(image):
        return phrase("another image of {tier} on {chip} is damaged", tier=image.tier, chip=chip)
    return None


def why_not_kept(summary: Summary, chip: str, tier: str) -> Phrase | None:
    """Why a trace or a compiled graph that a command made may not be called right."""
    return next(
        (_reason(row) for row in summary.ledger if row.gates and row.covers(chip, tier)), None
    )


def _failures(summary: Summary, chip: str, tier: str) -> Iterator[Phrase]:
    """A wrong table spoils the whole install, even if the matrix lists it as a known failure."""
    for row in summary.ledger:
        concerned = row.claim == "steps" or (row.covers(chip, tier) and row.claim != "images")
        if row.state == "failed" and concerned:
            yield _reason(row)
    for cell in summary.cells:
        for found in cell.findings if cell.chip == chip else ():
            if "steps" in cause_of(found.cause, cell.outcome).fails:
                yield phrase("`{claim}` failed: {why}", claim="steps", why=found.message)
        broke = cell.state == "failed" and cell.during_load
        if broke and (cell.chip, cell.tier) == (chip, tier):
            yield phrase("the app failed to draw {tier}: {why}", tier=tier, why=cell.message)


def _is_damaged(image: ImageRecord) -> bool:
    sure = not image.suspicion and image.cause not in _NOT_THE_PIXELS
    return image.verdict == "broken" and not image.passed and sure


def _is_owed(row: ClaimRecord, image: ImageRecord) -> bool:
    """A narrowed run need not prove everything, but a golden must be what it says it is."""
    if row.state != "unproved" or row.claim == "images":
        return False
    if not row.left_out or row.claim == "npu" or row.failed_before:
        return True
    if row.claim == "request":
        unsent = row.foreseen is not None and row.foreseen.state == "doubted"
        return unsent or image.verdict not in ("match", "drift")
    return row.claim == "fresh" and row.left_out == "selection" and row.chip is not None


def _reason(row: ClaimRecord) -> Phrase:
    if row.state == "failed":
        return phrase("`{claim}` failed: {why}", claim=row.claim, why=row.examined)
    if row.failed_before and row.left_out:
        return phrase(
            "`steps` is not proved: {tier} failed at {steps} steps in an earlier run. "
            "Run the tests again with that count.",
            tier=row.tier,
            steps=row.steps,
        )
    fix = row.fix or phrase("Run the tests again without narrowing them.")
    fields = {"claim": row.claim, "why": row.examined.shown(), "fix": fix.shown()}
    return phrase("`{claim}` is not proved: {why}. {fix}", **fields)


def _wrong_tensors(cells: Sequence[CellRecord], tier: str, meant: bool) -> Iterator[Phrase]:
    """A new sampler or model changes values. It does not make NaN, or another dtype."""
    for cell in cells:
        diverged = "tensor-diverged" in cell.causes
        for trace in cell.traces:
            if trace.tier != tier or (trace.sound and not trace.first):
                continue
            if not (trace.sound and trace.first and trace.first.kind == "error"):
                why = trace.first.message if trace.first else "NaN"
                yield phrase("a tensor is wrong: {why}", why=why)
            elif diverged and not meant:
                yield phrase(
                    "a tensor diverged: {why}. If that is meant, add --new-look.",
                    why=trace.first.message,
                )


def why_not_verified(summary: Summary, chip: str, tier: str) -> str:
    """Empty if the run proved every claim of the tier, on a real phone of the chip."""
    own = [cell for cell in summary.cells if cell.chip == chip]
    cells = [cell for cell in own if cell.tier in (None, tier)]
    phones = [phone for phone in summary.phones if phone.id in {cell.phone for cell in own}]
    rows = [row for row in summary.ledger if row.covers(chip, tier)]
    waived = summary.waivers.get(chip, {})
    reasons = (
        _not_the_chip(summary, phones),
        some(cell.cause for cell in cells if cell.outcome in ("failed", "not-tested")),
        _obstacle(summary, chip, tier, own),
        *(NOT_PROVED[claim, "waived"] for claim in waived),
        *(NOT_PROVED[row.claim, row.state] for row in rows if row.state != "proved"),
        later("the app lost a part of another tier's request") if _loses_requests(summary) else "",
        later("a graph of another tier may have left the NPU") if _doubts_npu(own) else "",
        "" if rows else later("the run has no claims"),
        ONLY_LOOSE if summary.pin_goldens and not is_exact(summary, chip, tier) else "",
    )
    return next(filter(None, reasons), "")


def _loses_requests(summary: Summary) -> bool:
    """Tiers share their controls, and a run does not try every part on every tier."""
    return any(
        row.claim == "request" and row.state == "failed" and row.gates for row in summary.ledger
    )


def _doubts_npu(cells: Sequence[CellRecord]) -> bool:
    """Tiers share their code, and the doubt may show only on the tier that is loaded first."""
    proofs = (proof for cell in cells for proof in cell.proofs)
    return any((proof.claim, proof.state) == ("npu", "doubted") for proof in proofs)


def found_a_fault(summary: Summary, chip: str, tier: str) -> bool:
    """Whether the app failed in any way that concerns the tier, so that no older proof holds."""
    cells = [c for c in summary.cells if c.chip == chip and c.tier in (None, tier)]
    causes = [name for cell in cells if cell.outcome == "failed" for name in cell.causes]
    return any(cause_of(name, "failed").fault == "app" for name in causes) or any(
        row.state == "failed" and row.covers(chip, tier) for row in summary.ledger
    )


def is_exact(summary: Summary, chip: str, tier: str) -> bool:
    """Whether an image agreed with a golden of the chip's own."""
    return any(
        image.tier == tier and image.passed and image.strength == "exact"
        for cell in summary.cells
        if cell.chip == chip and cell.outcome == "passed"
        for image in cell.images
    )


def _obstacle(summary: Summary, chip: str, tier: str, cells: Sequence[CellRecord]) -> str:
    known = {phone.id for phone in summary.phones}
    preflight = [cell for cell in summary.cells if cell.chip is None]
    left_out = {(cell.chip, cell.tier) for cell in (*summary.unselected, *summary.other_shards)}
    obstacles = {
        later("the chip was not in this run"): not cells,
        later("the chip is in bring-up"): summary.chips[chip] == "bring-up",
        later("the download was reused"): summary.reused or any(cell.reused for cell in cells),
        later("a preflight check failed"): any(cell.outcome == "failed" for cell in preflight),
        later("a shard is missing"): any(cell.cause == MISSING_SHARD for cell in preflight),
        later("the run was interrupted"): summary.interrupted,
        later("the phone is not on record"): any(c.images and c.phone not in known for c in cells),
        later("cells were left out"): bool(left_out & {(chip, tier), (chip, None), (None, None)}),
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


def runtime_causes(summary: Summary, cell: CellRecord) -> list[str]:
    """The cell's failures that come from the app's runtime, and not from a step or a setting."""
    doubtful = cell.images and not any(map(_is_damaged, cell.images))
    logged = {finding.cause for finding in cell.findings if finding.lines}
    found = []
    for name in cell.causes if cell.outcome == "failed" else ():
        cause = cause_of(name, "failed")
        counts = cause.against_chip or (cause.against_chip_in_load and cell.during_load)
        if cause.may_be_set_up and name not in logged:
            counts = counts and _has_drawn(summary, cell.tier)
        if counts and not (cause.damage and doubtful):
            found.append(name)
    return found


def _has_drawn(summary: Summary, tier: str | None) -> bool:
    """Whether the driver's settings are known to work, from this run or an earlier one."""
    drawn = {image.tier for cell in summary.cells for image in cell.images}
    drawn.update(summary.request_shown)
    return tier in drawn if tier else bool(drawn)


def failing_tiers(summary: Summary, cell: CellRecord) -> list[str]:
    """The tiers that this cell marks `failing` on its chip."""
    phones = [phone for phone in summary.phones if phone.id == cell.phone]
    causes = runtime_causes(summary, cell)
    if not (cell.chip and causes) or _not_the_chip(summary, phones):
        return []
    if cell.tier:
        return [cell.tier]
    named = [finding.tiers for finding in cell.findings if finding.cause in causes]
    if named and all(named):
        return list(dict.fromkeys(tier for tiers in named for tier in tiers))
    return summary.tiers


def _not_the_chip(summary: Summary, phones: Sequence[PhoneRecord]) -> str:
    if summary.virtual or any(phone.virtual for phone in phones):
        return later("the phones were virtual")
    return later("the phone has another chip") if any(phone.other_chip for phone in phones) else ""
