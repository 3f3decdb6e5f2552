"""From a run's cells to the state of each claim. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

from farm.causes import CAUSES, Claim, cause_of
from farm.language import Phrase, phrase
from farm.results.claims import CHECKS_OF, ClaimRecord, ProofRecord
from farm.results.same_pixels import same_pixels
from farm.results.summary import CellRecord, FindingRecord, ImageRecord, Summary


class _Seen(NamedTuple):
    proof: ProofRecord
    cell: CellRecord
    excused: str = ""


def settle(summary: Summary) -> Summary:
    """The summary, with each row of its ledger judged by all of its cells."""
    evidence = defaultdict(list)
    for seen in _evidence(summary):
        evidence[seen.proof.claim].append(seen)
    rows = [_settled(row, evidence[row.claim], summary) for row in summary.ledger]
    return summary.model_copy(update={"ledger": rows})


def _evidence(summary: Summary) -> Iterator[_Seen]:
    for cell in summary.cells:
        for finding in cell.findings if cell.outcome == "failed" else ():
            for proof in _disproved(finding, cell):
                yield _Seen(proof, cell, cell.excused or "")
        for proof in (*cell.proofs, *_by_goldens(cell)):
            # An attempt that the farm cut short proves nothing, but its doubts stand.
            if proof.state != "proved" or cell.outcome != "not-tested":
                yield _Seen(proof, cell)
    yield from _repeated_pictures(summary)


def _disproved(finding: FindingRecord, cell: CellRecord) -> Iterator[ProofRecord]:
    cause = cause_of(finding.cause, "failed")
    claims: Sequence[Claim] = cause.fails
    if not claims and cell.check == "images" and cause.fault == "app":
        claims = ["images"]
    tiers: Sequence[str | None] = finding.tiers or [cell.tier]
    for claim in claims:
        for tier in tiers:
            yield ProofRecord(
                claim=claim,
                state="failed",
                examined=Phrase(f"{finding.cause}: {finding.message}"),
                fix=Phrase(finding.fix),
                tier=tier,
                part=cause.part if claim == "request" else "",
                steps=finding.steps,
            )


def _by_goldens(cell: CellRecord) -> Iterator[ProofRecord]:
    if cell.check == "images" and cell.outcome == "skipped":
        fix = phrase("Make the driver send the whole request, or take it out of the matrix.")
        said = Phrase(cell.message)
        yield ProofRecord(claim="images", state="doubted", examined=said, fix=fix, tier=cell.tier)
    for image in filter(_agrees, cell.images):
        agreed = phrase("an image agrees with its golden")
        proof = ProofRecord(claim="images", state="proved", examined=agreed, tier=image.tier)
        if cell.check == "images":
            yield proof
        if cell.check == "images" and not cell.reused:
            yield proof.model_copy(update={"claim": "steps", "steps": [image.steps]})


def _agrees(image: ImageRecord) -> bool:
    return image.passed and image.verdict in ("match", "drift")


def _repeated_pictures(summary: Summary) -> Iterator[_Seen]:
    """A worker compares what one install drew. This also covers twins, and shards."""
    first: dict[object, tuple[ImageRecord, CellRecord]] = {}
    for cell in summary.cells:
        for image in cell.images:
            other, earlier = first.setdefault((cell.chip, image.pixels), (image, cell))
            if found := same_pixels(image, other):
                named = (each for each in (cell, earlier) if found.cause in each.causes)
                excused = next((each.excused for each in named if each.excused), "")
                for proof in _disproved(FindingRecord(**asdict(found)), cell):
                    yield _Seen(proof, cell, excused or _bring_up(summary, cell.chip))


def _settled(row: ClaimRecord, evidence: Sequence[_Seen], summary: Summary) -> ClaimRecord:
    own = [e for e in evidence if row.covers(e.cell.chip, None) and e.proof.concerns(row)]
    if row.chip is None:  # A chip in bring-up may be wrong in any way.
        own = [e for e in own if not _bring_up(summary, e.cell.chip)] or own
    proof, excused = _strongest(row, own)
    cells = [cell for cell in summary.cells if _answers_for(cell, row)]
    if proof is None:
        proof, excused = _why_none(row, cells), _excuse(row, cells, summary)
    state = "unproved" if proof.state == "doubted" else proof.state
    waiver = "" if state == "failed" else _waiver(row, summary)
    result = {
        "state": "waived" if waiver else state,
        "examined": proof.examined,
        "fix": proof.fix,
        "waiver": waiver,
        "excused": "" if state == "proved" else excused or _bring_up(summary, row.chip),
    }
    return row.model_copy(update=result)


def _strongest(row: ClaimRecord, evidence: Sequence[_Seen]) -> tuple[ProofRecord | None, str]:
    """The evidence that decides, and its excuse. No proof takes back a failure or a doubt."""

    def with_state(state: str) -> list[_Seen]:
        return [each for each in evidence if each.proof.state == state]

    failed = sorted(with_state("failed"), key=lambda each: bool(each.excused))
    proved, doubted, unproved = with_state("proved"), with_state("doubted"), with_state("unproved")
    if row.chip is None and proved:  # One chip's known failure says nothing of the others.
        failed = [each for each in failed if not each.excused]
    if row.claim == "fresh":  # Each phone has an install of its own.
        phones = {each.cell.phone for each in proved}
        doubted += [each for each in unproved if each.cell.phone not in phones]
    if not failed and row.foreseen and row.foreseen.state == "doubted":
        return row.foreseen, ""
    best = next(iter([*failed, *doubted, *proved, *unproved]), None)
    return (best.proof, best.excused) if best else (None, "")


def _answers_for(cell: CellRecord, row: ClaimRecord) -> bool:
    return cell.check in CHECKS_OF[row.claim] and row.covers(cell.chip, cell.tier)


def _why_none(row: ClaimRecord, cells: Sequence[CellRecord]) -> ProofRecord:
    ended = [cell for cell in cells if cell.outcome in ("failed", "not-tested")]
    skipped = [cell for cell in cells if cell.outcome == "skipped"]
    fix = None
    if row.left_out == "reuse":
        examined = phrase("the download was reused")
    elif row.left_out and not skipped:
        examined = phrase("the selection left it out")
    elif ended:
        examined = Phrase(f"{ended[0].cause}: {ended[0].message}")
        fix = Phrase(ended[0].fix or cause_of(ended[0].cause).fix)
    elif row.foreseen:
        return row.foreseen
    elif skipped:
        examined, fix = Phrase(skipped[0].message), Phrase(CAUSES["unsupported"].fix)
    else:
        examined = phrase("no test of this run could examine it")
        fix = phrase("Fix the run's other faults, or run the tests of this claim too.")
    return ProofRecord(claim=row.claim, state="unproved", examined=examined, fix=fix)


def _excuse(row: ClaimRecord, cells: Sequence[CellRecord], summary: Summary) -> str:
    """A claim with no evidence is excused if each of its chips was stopped by what is excused."""
    excuses = {
        cell.chip: cell.excused
        for cell in summary.cells
        if cell.state == "excused" and row.covers(cell.chip, cell.tier)
    }
    chips = {cell.chip for cell in cells} or {row.chip}
    if row.foreseen or not chips <= excuses.keys() - {None}:
        return "" if row.chip is None else _absent(row.chip, summary)
    return excuses[min(chips, key=str)] or ""


def _absent(chip: str, summary: Summary) -> str:
    cells = [cell for cell in summary.cells if cell.chip == chip and cell.outcome != "skipped"]
    never_ran = cells and all(cell.outcome == "not-tested" and cell.excused for cell in cells)
    return cells[0].excused or "" if never_ran else ""


def _waiver(row: ClaimRecord, summary: Summary) -> str:
    """A claim that any chip can prove is waived only if each chip of the run waives it."""
    in_run = [cell.chip for cell in summary.cells if cell.chip] or list(summary.chips)
    chips = dict.fromkeys([row.chip] if row.chip else in_run)
    reasons = [summary.waivers.get(chip, {}).get(row.claim, "") for chip in chips]
    return reasons[0] if reasons and all(reasons) else ""


def _bring_up(summary: Summary, chip: str | None) -> str:
    return f"chip {chip} is in bring-up" if summary.chips.get(chip or "") == "bring-up" else ""
