"""The end of a run, for a terminal or a CI log."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len

from farm import language
from farm.language import _, later, ngettext
from farm.report import digest
from farm.report.claims import ClaimText, by_state, claim_texts
from farm.report.faults import Fault, faults
from farm.report.text import duration, legal, names, shorten
from farm.results.summary import CellRecord, Summary
from farm.results.support import support

_MARKS = {
    "passed": "ok",
    "failed": "FAIL",
    "not-tested": "n/t",
    "skipped": "skip",
    "excused": "exc",
}
_COLOURS = {"passed": "32", "failed": "1;31", "not-tested": "33", "skipped": "2", "excused": "35"}
_LEGEND = {
    "not-tested": later("n/t: not tested, the farm's fault"),
    "excused": later("exc: excused by the matrix or by xfail"),
}
_LABEL = 12
"""The width of a statement's labels."""


@dataclass(frozen=True)
class _Limits:
    """How many of each thing are printed. The page has the rest."""

    rows: int = 30
    faults: int = 4
    messages: int = 3
    remarks: int = 4
    characters: int = 400


_EVERYTHING = _Limits(*[10**6] * 5)

Rows = dict[str, dict[str, CellRecord]]


@dataclass(frozen=True)
class _Style:
    width: int
    colour: bool
    most: _Limits

    def paint(self, text: str, state: str) -> str:
        return f"\x1b[{_COLOURS[state]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, state: str = "", label: str = "", margin: str = "") -> str:
        start = _margin(label) if label else margin
        wrapped = textwrap.fill(
            shorten(legal(text), self.most.characters),
            # Chinese has no spaces to break at, so its lines are left to the terminal.
            self.width if language.current() == "en" else 10**6,
            initial_indent=start,
            subsequent_indent=" " * (len(start) or 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return self.paint(wrapped, state) if state else wrapped


def render(
    summary: Summary, results: Path, width: int = 80, colour: bool = False, verbose: bool = False
) -> str:
    """The ledger comes first, and the faults last: they are on the screen when the run ends."""
    style = _Style(max(width, 40), colour, _EVERYTHING if verbose else _Limits())
    found, claims = faults(summary), claim_texts(summary)
    owed = [claim for claim in claims if claim.fix]
    parts = [
        _ledger(claims, style),
        _table(summary, style),
        _remarks(summary, style),
        *(_statement(fault, style) for fault in found[: style.most.faults]),
        _few([_heading(fault, style) for fault in found[style.most.faults :]], style.most.rows),
        *(_owed(claim, style) for claim in owed[: style.most.faults]),
        _ending(summary, results, style),
    ]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _ledger(claims: list[ClaimText], style: _Style) -> Iterator[str]:
    for same in by_state([claim for claim in claims if claim.state != "left-out"]):
        start = f"{same[0].claim:8}{_padded(same[0].word, 10)}"
        lines = [style.wrap(each.text, each.tone, margin=start) for each in same]
        yield from _few(lines, style.most.messages, " " * cell_len(start))
    left_out = defaultdict(list)
    for claim in (claim for claim in claims if claim.state == "left-out"):
        left_out[claim.where].append(claim.claim)
    text = _("Left out: {claims} for {where}")
    lines = [text.format(claims=names(each), where=where) for where, each in left_out.items()]
    yield from _few([style.wrap(line, "skipped") for line in lines], style.most.messages)


def _owed(claim: ClaimText, style: _Style) -> Iterator[str]:
    yield style.wrap(f"{claim.word.upper()} {claim.claim}: {claim.where}", claim.tone)
    yield _margin(_("Fix")) + legal(claim.fix)


def _table(summary: Summary, style: _Style) -> Iterator[str]:
    chips, rows = digest.grid(summary)
    shown = _rows_to_show(rows, style.most.rows)
    longest = max((len(_label(name)) for name in shown), default=0)
    for index, block in enumerate(_blocks(chips, style.width - min(longest, 30)) if shown else []):
        label = min(longest, style.width - sum(map(_column, block)))
        if index:
            yield ""
        yield " " * label + "".join(legal(chip).rjust(_column(chip)) for chip in block)
        for name, row in shown.items():
            marks = "".join(_mark(row.get(chip), _column(chip), style) for chip in block)
            yield shorten(_label(name), max(label, 8)).ljust(label) + marks
    if hidden := [cell for name in rows if name not in shown for cell in rows[name].values()]:
        count = len(rows) - len(shown)
        text = ngettext("{count} row not shown: {tally}", "{count} rows not shown: {tally}", count)
        yield style.wrap(text.format(count=count, tally=digest.tally(hidden)))
    states = {cell.state for row in shown.values() for cell in row.values()}
    if legend := [_(words) for state, words in _LEGEND.items() if state in states]:
        yield style.wrap("; ".join(legend), state="skipped")
    if preflight := [cell for cell in summary.cells if not cell.chip]:
        yield style.wrap(f"{_('Preflight')}: {digest.tally(preflight)}")


def _label(row: str) -> str:
    return legal(row.removeprefix("test_"))


def _rows_to_show(rows: Rows, most: int) -> Rows:
    if len(rows) <= most:
        return rows
    not_passed = [
        (name, row)
        for name, row in rows.items()
        if any(cell.outcome in ("failed", "not-tested") for cell in row.values())
    ]
    return dict(not_passed[:most])


def _column(chip: str) -> int:
    return max(len(chip), 4) + 1


def _blocks(chips: list[str], room: int) -> list[list[str]]:
    """The chips, in as many tables as it takes to fit."""
    blocks: list[list[str]] = []
    for chip in chips:
        if not blocks or sum(map(_column, [*blocks[-1], chip])) > room:
            blocks.append([])
        blocks[-1].append(chip)
    return blocks


def _mark(cell: CellRecord | None, width: int, style: _Style) -> str:
    if cell is None:
        return "-".rjust(width)
    return style.paint(_MARKS[cell.state].rjust(width), cell.state)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _margin(label: str) -> str:
    return _padded(f"  {label}: " if label.strip() else "", _LABEL + 2)


def _few(lines: list[str], most: int, margin: str = "  ") -> list[str]:
    more = _("({count} more in the report, or with -v)").format(count=len(lines) - most)
    return lines if len(lines) <= most else [*lines[:most], margin + more]


def _heading(fault: Fault, style: _Style) -> str:
    title = _(digest.STATE_WORDS[fault.state]).upper()
    return style.wrap(f"{title} {fault.cause}: {fault.extent}", fault.state)


def _statement(fault: Fault, style: _Style) -> Iterator[str]:
    yield _heading(fault, style)
    yield style.wrap(fault.meaning, label=_("What"))
    proof = [
        style.wrap(f"{each.places}: {each.text}", label=" " if number else _("Proof"))
        for number, each in enumerate(fault.proof)
    ]
    yield from _few(proof, style.most.messages, _margin(" "))
    for number, line in enumerate(fault.lines[: style.most.messages]):
        yield _margin(" " if number else _("Log")) + shorten(legal(line), style.most.characters)
    yield from (style.wrap(text, label=label) for label, text, _quotes in fault.story)
    # Never wrapped: these hold commands, which people copy.
    if fault.fix:
        yield _margin(_("Fix")) + legal(fault.fix)
    if fault.rerun:
        yield _margin(_("Rerun")) + legal(fault.rerun)


def _remarks(summary: Summary, style: _Style) -> Iterator[str]:
    if compared := digest.comparisons(summary):
        yield style.wrap(compared)
    notes, skips = defaultdict(list), defaultdict(list)
    for cell in summary.cells:
        for note in cell.notes:
            notes[note].append(digest.place(cell))
        if cell.outcome == "skipped":
            skips[cell.message].append(digest.place(cell))
    noted, skipped = _("Note on {chips}: {note}"), _("Skipped on {chips}: {why}")
    for lines in (
        digest.image_remarks(summary),
        [noted.format(chips=names(places), note=_(note)) for note, places in notes.items()],
        [skipped.format(chips=names(places), why=_(why)) for why, places in skips.items()],
        [_retried(cell) for cell in summary.cells if cell.attempts],
    ):
        yield from _few([style.wrap(line) for line in lines], style.most.remarks)


def _retried(cell: CellRecord) -> str:
    count, causes = len(cell.attempts), names(attempt.cause for attempt in cell.attempts)
    return ngettext(
        "Retried {count} time on {chip} ({causes}): {test}",
        "Retried {count} times on {chip} ({causes}): {test}",
        count,
    ).format(count=count, chip=digest.place(cell), causes=causes, test=digest.row_name(cell))


def _ending(summary: Summary, results: Path, style: _Style) -> Iterator[str]:
    if changes := digest.changes(summary):
        yield style.wrap(f"{_('Changed since the last green run')}: {'; '.join(changes)}")
    yield from (style.wrap(notice, state="not-tested") for notice in digest.notices(summary))
    if (listed := support(summary)).verified:
        yield style.wrap(
            f"{_('Verified on every tier')}: {names(listed.verified, 64)}{listed.caveat}"
        )
    if command := digest.accept_command(summary, results):
        yield f"{_('To accept what is meant')}: {legal(command)}"
    text = _("{headline}: {tally} in {time}").format(
        headline=digest.headline(summary),
        tally=digest.tally(summary.cells),
        time=duration(summary.seconds),
    )
    yield style.wrap(text, state=digest.verdict(summary))
    yield f"{_('Report')}: {legal(str(results / 'report.html'))}"
