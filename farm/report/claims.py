"""The ledger for people: its rows, joined where they say the same."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from farm.causes import cause_of
from farm.language import _, later
from farm.report.text import names
from farm.results.claims import ClaimRecord
from farm.results.summary import CellRecord, Summary

MEANINGS = {
    "fresh": later("The model was absent, and then arrived"),
    "steps": later("Every step count works"),
    "request": later("Each part of a request reaches the app"),
    "images": later("The images agree with their goldens"),
    "npu": later("The NPU did the work"),
}
_STATES = {
    "failed": (later("failed"), "failed"),
    "unproved": (later("unproved"), "not-tested"),
    "excused": (later("excused"), "excused"),
    "waived": (later("waived"), "excused"),
    "proved": (later("proved"), "passed"),
    "left-out": (later("left out"), "skipped"),
}
"""From the most to the least urgent: each one's word, and the cell's state that it looks like."""


@dataclass(frozen=True)
class ClaimText:
    claim: str
    state: str
    where: str
    evidence: str
    fix: str
    """Set where the claim keeps the run from being green, and no statement of a fault says why."""

    @property
    def word(self) -> str:
        return _(_STATES[self.state][0])

    @property
    def tone(self) -> str:
        return _STATES[self.state][1]

    @property
    def text(self) -> str:
        return f"{self.where}: {self.evidence}" if self.where else self.evidence


def claim_texts(summary: Summary) -> list[ClaimText]:
    """By claim, the most urgent first."""
    failed = [cell for cell in summary.cells if cell.outcome in ("failed", "not-tested")]
    told = {cell.message: cell.cause for cell in failed}
    told |= {finding.message: finding.cause for cell in failed for finding in cell.findings}
    alike = defaultdict(list)
    for row in summary.ledger:
        alike[row.claim, _state(row), *_said(row, told)].append(row)
    texts = [
        ClaimText(claim, state, _where(rows), evidence, fix)
        for (claim, state, evidence, fix), rows in alike.items()
    ]
    return sorted(
        texts, key=lambda t: (list(MEANINGS).index(t.claim), list(_STATES).index(t.state))
    )


def by_state(texts: list[ClaimText]) -> list[list[ClaimText]]:
    return [list(same) for _key, same in groupby(texts, lambda text: (text.claim, text.state))]


def as_cells(summary: Summary) -> list[CellRecord]:
    """The run's cells, and one for each claim that gates by itself. CI servers know only tests."""
    owed = [
        CellRecord(
            test=f"ledger::{text.claim}[{text.where}]",
            outcome="failed" if text.state == "failed" else "not-tested",
            causes=[f"{text.claim}-{text.state}"],
            check="ledger",
            message=text.evidence,
            fix=text.fix,
        )
        for text in claim_texts(summary)
        if text.fix
    ]
    return [*summary.cells, *owed]


def _state(row: ClaimRecord) -> str:
    if row.state == "unproved" and row.left_out:
        return "left-out"
    return "excused" if row.excused and row.state != "waived" else row.state


def _said(row: ClaimRecord, told: dict[str, str]) -> tuple[str, str]:
    """The evidence and the fix. What a fault's statement quotes is not quoted twice."""
    if row.state == "waived":
        return row.waiver, ""
    evidence = row.examined.shown()
    cause = next((c for said, c in told.items() if said and evidence.endswith(said)), "")
    if cause and row.state != "proved":
        evidence = f"{cause}: {_(cause_of(cause).meaning)}"
    if row.excused:
        return _("{message} (excused: {why})").format(message=evidence, why=row.excused), ""
    if cause or not row.gates:
        return evidence, ""
    fix = row.fix.shown() if row.fix else ""
    if row.state == "unproved":
        waive = _("To pass without this proof, add `{key}` to the matrix or the chip.")
        fix += " " + waive.format(key=f'waive: {{{row.claim}: "a reason"}}')
    return evidence, fix.strip() or _("Read the message.")


def _where(rows: list[ClaimRecord]) -> str:
    """Such as `9500, 9400 (small, large); 8400 (small)`. It names no pair that the rows lack."""
    details: dict[tuple[str, str], list[ClaimRecord]] = defaultdict(list)
    for row in rows:
        details[row.chip or "", row.tier or ""].append(row)
    inner: dict[str, list[str]] = defaultdict(list)
    for (chip, tier), own in details.items():
        if chip:
            inner[chip].append(tier)
        else:
            inner[tier] += [*filter(None, (row.part for row in own)), _counts(own)]
    outer = defaultdict(list)
    for name, parts in inner.items():
        outer[names(filter(None, parts))].append(name)
    places = ((names(filter(None, own), 64), parts) for parts, own in outer.items())
    return "; ".join(f"{own} ({parts})" if own and parts else own or parts for own, parts in places)


def _counts(rows: list[ClaimRecord]) -> str:
    counts = sorted({row.steps for row in rows if row.steps is not None})
    runs = [
        [n for _at, n in run] for _key, run in groupby(enumerate(counts), lambda p: p[1] - p[0])
    ]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return _("{steps} steps").format(steps=ranges) if ranges else ""
