"""The end of a run, for a terminal or a CI log."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from farm.report import digest
from farm.report.results import CellRecord, Summary
from farm.report.support import support
from farm.report.text import duration, legal, plural, shorten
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
    "excused": "exc: excused by the matrix",
}
_MOST_ROWS = 60
_MOST_MESSAGES = 4
_MOST_REMARKS = 12

Rows = dict[str, dict[str, CellRecord]]


@dataclass(frozen=True)
class _Pen:
    width: int
    colour: bool

    def paint(self, text: str, state: str) -> str:
        return f"\x1b[{_COLOURS[state]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, indent: int = 0, state: str = "") -> str:
        wrapped = textwrap.fill(
            shorten(legal(text), 700),
            self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return self.paint(wrapped, state) if state else wrapped


def render(summary: Summary, results: Path, width: int = 80, colour: bool = False) -> str:
    pen = _Pen(max(width, 40), colour)
    parts = [
        _table(summary, pen),
        *(_group(summary, group, pen) for group in digest.groups(summary)),
        _remarks(summary, pen),
        _ending(summary, results, pen),
    ]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _table(summary: Summary, pen: _Pen) -> Iterator[str]:
    chips, rows = digest.grid(summary)
    shown = _worth_showing(rows)
    longest = max((len(_label(name)) for name in shown), default=0)
    for index, block in enumerate(_blocks(chips, pen.width - min(longest, 30)) if shown else []):
        label = min(longest, pen.width - sum(map(_column, block)))
        if index:
            yield ""
        yield " " * label + "".join(legal(chip).rjust(_column(chip)) for chip in block)
        for name, row in shown.items():
            marks = "".join(_mark(row.get(chip), _column(chip), pen) for chip in block)
            yield shorten(_label(name), max(label, 8)).ljust(label) + marks
    if hidden := [cell for name in rows if name not in shown for cell in rows[name].values()]:
        yield pen.wrap(f"{plural(len(rows) - len(shown), 'row')} not shown: {digest.tally(hidden)}")
    states = {cell.state for row in shown.values() for cell in row.values()}
    if legend := [words for state, words in _LEGEND.items() if state in states]:
        yield pen.wrap("; ".join(legend), state="skipped")
    if preflight := [cell for cell in summary.cells if not cell.chip]:
        yield pen.wrap(f"Preflight: {digest.tally(preflight)}")


def _label(row: str) -> str:
    return legal(row.removeprefix("test_"))


def _worth_showing(rows: Rows) -> Rows:
    if len(rows) <= _MOST_ROWS:
        return rows
    troubled = [
        (name, row)
        for name, row in rows.items()
        if any(cell.outcome in ("failed", "not-tested") for cell in row.values())
    ]
    return dict(troubled[:_MOST_ROWS])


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


def _mark(cell: CellRecord | None, width: int, pen: _Pen) -> str:
    if cell is None:
        return "-".rjust(width)
    return pen.paint(_MARKS[cell.state].rjust(width), cell.state)


def _group(summary: Summary, group: digest.Group, pen: _Pen) -> Iterator[str]:
    title = group.state.replace("-", " ").upper()
    count = plural(len(group.cells), "cell")
    yield pen.wrap(f"{title} {group.cause}: {count} on {group.where}", state=group.state)
    yield from (pen.wrap(line, 2) for line in (group.follows, group.since) if line)
    messages = list(group.messages().items())
    for message, cells in messages[:_MOST_MESSAGES]:
        yield pen.wrap(f"{some(map(digest.place, cells))}: {message}", 2)
    if len(messages) > _MOST_MESSAGES:
        yield f"  ({plural(len(messages) - _MOST_MESSAGES, 'more message')} in the report)"
    if others := some(cause for cell in group.cells for cause in cell.causes[1:]):
        yield pen.wrap(f"Also found: {others}", 2)
    # Never wrapped: these hold commands, which people copy.
    if group.fix:
        yield f"  Fix: {legal(group.fix)}"
    if group.state == "failed":
        yield f"  Rerun: {legal(digest.rerun_command(summary, group.cells[0]))}"


def _remarks(summary: Summary, pen: _Pen) -> Iterator[str]:
    if changes := digest.changes(summary):
        yield pen.wrap(f"Changed since the last green run: {'; '.join(changes)}")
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
        yield from map(pen.wrap, lines[:_MOST_REMARKS])
        if len(lines) > _MOST_REMARKS:
            yield f"  ({len(lines) - _MOST_REMARKS} more in the report)"


def _ending(summary: Summary, results: Path, pen: _Pen) -> Iterator[str]:
    yield from (pen.wrap(notice, state="not-tested") for notice in digest.notices(summary))
    if (listed := support(summary)).verified:
        yield pen.wrap(f"Verified on every tier: {some(listed.verified, 64)}{listed.caveat}")
    yield pen.wrap(
        f"{digest.headline(summary)}: {digest.tally(summary.cells)} in {duration(summary.seconds)}",
        state=digest.verdict(summary),
    )
    yield f"Report: {legal(str(results / 'report.html'))}"
