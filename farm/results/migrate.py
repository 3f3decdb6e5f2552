"""Brings a summary that has no ledger to today's form, once, when it is read."""

from __future__ import annotations

from farm.causes import Claim, cause_of
from farm.language import phrase
from farm.results.claims import ClaimRecord, ProofRecord
from farm.results.settle import settle
from farm.results.summary import CellRecord, FindingRecord, Summary

_BY_CHECK: tuple[Claim, ...] = ("fresh", "steps", "npu")


def with_ledger(old: Summary) -> Summary:
    """Such a run claimed only what its checks judged, so its exit code does not change."""
    summary = old.model_copy(deep=True)
    for planned in summary.unselected:
        planned.stand_in = planned.test.startswith("(")
    rows = [
        ClaimRecord(claim="images", chip=chip, tier=tier, left_out="selection")
        for chip in summary.chips
        for tier in summary.tiers
    ]
    for cell in summary.cells:
        _fill(cell)
        for claim in _claims_of(cell):
            tier = None if claim == "fresh" else cell.tier
            rows.append(ClaimRecord(claim=claim, chip=cell.chip, tier=tier, left_out="selection"))
    summary.ledger = list({row.key: row for row in rows}.values())
    return settle(summary)


def _fill(cell: CellRecord) -> None:
    if not cell.findings and cell.outcome != "skipped":
        cell.findings = [
            FindingRecord(cause=cause, message=cell.message, fix=cell.fix) for cause in cell.causes
        ]
    failed_tiers = list(dict.fromkeys(image.tier for image in cell.images if not image.passed))
    if len(cell.findings) <= len(failed_tiers):
        for finding in cell.findings:
            finding.tiers = finding.tiers or failed_tiers
    if cell.outcome == "passed" and cell.check in _BY_CHECK:
        said = phrase("its check passed")
        cell.proofs = [ProofRecord(claim=cell.check, state="proved", examined=said, tier=cell.tier)]


def _claims_of(cell: CellRecord) -> list[Claim]:
    """A skipped `npu` check always kept a chip from being verified."""
    judged = cell.outcome == "passed" or cell.check == "npu"
    failed = [claim for name in cell.causes for claim in cause_of(name, cell.outcome).fails]
    own = [claim for claim in _BY_CHECK if judged and claim == cell.check]
    return [claim for claim in (*own, *failed) if claim != "images"]
