"""The end of a run, for a terminal or a CI log."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from farm.report import digest
from farm.report.faults import Fault, faults
from farm.report.text import duration, legal, plural, shorten
from farm.results.summary import CellRecord, Summary
from farm.results.support import support
from farm.words import some

_MARKS = {
    "passed": "ok",
    "failed": "FAIL",
    "not-tested": "n/t",
    "skipped": "skip",
    "excused": "exc",
}
_COLOURS = {"passed": "32", "failed": "1;31", "not-tested": "33", "skipped": "2", "excused": "35"}
_LEGEND = {
    "not-tested": "n/t: not tested, the farm's fault",
    "excused": "exc: excused by the matrix or by xfail",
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

    def wrap(self, text: str, state: str = "", label: str = "") -> str:
        start = _margin(label) if label else ""
        wrapped = textwrap.fill(
            shorten(legal(text), self.most.characters),
            self.width,
            initial_indent=start,
            subsequent_indent=" " * (len(start) or 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return self.paint(wrapped, state) if state else wrapped


def render(
    summary: Summary, results: Path, width: int = 80, colour: bool = False, verbose: bool = False
) -> str:
    """The faults come last, so that they are on the screen when the run ends."""
    style = _Style(max(width, 40), colour, _EVERYTHING if verbose else _Limits())
    found = faults(summary)
    parts = [
        _table(summary, style),
        _remarks(summary, style),
        *(_statement(fault, style) for fault in found[: style.most.faults]),
        _few([_heading(fault, style) for fault in found[style.most.faults :]], style.most.rows),
        _ending(summary, results, style),
    ]
    return "\n\n".join(filter(None, map("\n".join, parts)))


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
        yield style.wrap(
            f"{plural(len(rows) - len(shown), 'row')} not shown: {digest.tally(hidden)}"
        )
    states = {cell.state for row in shown.values() for cell in row.values()}
    if legend := [words for state, words in _LEGEND.items() if state in states]:
        yield style.wrap("; ".join(legend), state="skipped")
    if preflight := [cell for cell in summary.cells if not cell.chip]:
        yield style.wrap(f"Preflight: {digest.tally(preflight)}")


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


def _margin(label: str) -> str:
    return f"  {label}{':' * bool(label.strip())} ".ljust(_LABEL + 2)


def _few(lines: list[str], most: int, margin: str = "  ") -> list[str]:
    more = len(lines) - most
    return lines[:most] + [f"{margin}({more} more in the report, or with -v)"] * (more > 0)


def _heading(fault: Fault, style: _Style) -> str:
    title = fault.state.replace("-", " ").upper()
    return style.wrap(f"{title} {fault.cause}: {fault.extent}", fault.state)


def _statement(fault: Fault, style: _Style) -> Iterator[str]:
    yield _heading(fault, style)
    yield style.wrap(fault.meaning, label="What")
    proof = [
        style.wrap(f"{each.places}: {each.text}", label=" " if number else "Proof")
        for number, each in enumerate(fault.proof)
    ]
    yield from _few(proof, style.most.messages, _margin(" "))
    for number, line in enumerate(fault.lines[: style.most.messages]):
        yield _margin(" " if number else "Log") + shorten(legal(line), style.most.characters)
    yield from (style.wrap(text, label=label) for label, text in fault.story)
    # Never wrapped: these hold commands, which people copy.
    if fault.fix:
        yield _margin("Fix") + legal(fault.fix)
    if fault.rerun:
        yield _margin("Rerun") + legal(fault.rerun)


def _remarks(summary: Summary, style: _Style) -> Iterator[str]:
    if compared := digest.comparisons(summary):
        yield style.wrap(compared)
    remarks = digest.image_remarks(summary)
    lines = [style.wrap(text) + f"\n  Pin it: {legal(pin)}" * bool(pin) for text, pin in remarks]
    yield from _few(lines, 2 * style.most.remarks)
    notes, skips = defaultdict(list), defaultdict(list)
    retries = []
    for cell in summary.cells:
        for note in cell.notes:
            notes[note].append(digest.place(cell))
        if cell.outcome == "skipped":
            skips[cell.message].append(digest.place(cell))
        if cell.attempts:
            causes = some(attempt.cause for attempt in cell.attempts)
            retries.append(
                f"Retried {plural(len(cell.attempts), 'time')} on {digest.place(cell)} ({causes}): "
                f"{digest.row_name(cell)}"
            )
    for lines in (
        [f"Note on {some(places)}: {note}" for note, places in notes.items()],
        [f"Skipped on {some(places)}: {why}" for why, places in skips.items()],
        retries,
    ):
        yield from _few([style.wrap(line) for line in lines], style.most.remarks)


def _ending(summary: Summary, results: Path, style: _Style) -> Iterator[str]:
    if changes := digest.changes(summary):
        yield style.wrap(f"Changed since the last green run: {'; '.join(changes)}")
    yield from (style.wrap(notice, state="not-tested") for notice in digest.notices(summary))
    if (listed := support(summary)).verified:
        yield style.wrap(f"Verified on every tier: {some(listed.verified, 64)}{listed.caveat}")
    yield style.wrap(
        f"{digest.headline(summary)}: {digest.tally(summary.cells)} in {duration(summary.seconds)}",
        state=digest.verdict(summary),
    )
    yield f"Report: {legal(str(results / 'report.html'))}"
