"""Which log lines the page marks: those that a healthy cell of the same run lacks."""

from __future__ import annotations

import functools
import re
from contextlib import suppress
from pathlib import Path

from farm.diagnosis.logs import LogLine, parse_log
from farm.report.embed import tail
from farm.results.store import evidence
from farm.results.summary import CellRecord, Summary

_HEALTHY_LOGS = 4
_MOST_CELLS = 60
_MOST_LINES = 20
_FIGURES = re.compile(r"\b[0-9a-f]{8,}\b|\d+")


def marked_lines(summary: Summary, folder: Path) -> dict[str, list[str]]:
    """For each failed cell: its deciding lines, then its other warnings and errors."""

    @functools.lru_cache(maxsize=4 * _HEALTHY_LOGS)
    def read(name: str) -> list[LogLine]:
        with suppress(OSError):
            return list(parse_log(tail(path))) if (path := evidence(folder, name)) else []
        return []

    passed = [cell for cell in summary.cells if cell.outcome == "passed" and "logcat" in cell.files]
    marks: dict[str, list[str]] = {}
    for cell in summary.cells:
        deciding = [line for finding in cell.findings for line in finding.lines]
        compared = cell.outcome == "failed" and "logcat" in cell.files and len(marks) < _MOST_CELLS
        if compared and passed:
            healthy = [
                line for one in _most_alike(cell, passed) for line in read(one.files["logcat"])
            ]
            marks[cell.test] = _lacking(deciding, read(cell.files["logcat"]), healthy)
        elif deciding:
            marks[cell.test] = deciding
    return marks


def _most_alike(cell: CellRecord, passed: list[CellRecord]) -> list[CellRecord]:
    """The same test on other chips, and other tests on the same phone."""
    same_test = [one for one in passed if one.row == cell.row]
    same_chip = [one for one in passed if one.chip == cell.chip]
    same_chip.sort(key=lambda one: (one.check != cell.check, -one.seconds))
    half = _HEALTHY_LOGS // 2
    return [*same_test[:half], *same_chip[:half]] or passed[:_HEALTHY_LOGS]


def _lacking(deciding: list[str], log: list[LogLine], healthy: list[LogLine]) -> list[str]:
    # A figure can be the whole proof, as in `device count: 0`. Elsewhere it is a time or an id.
    exact = {(line.tag, line.message) for line in healthy}
    usual = {(tag, _FIGURES.sub("", message)) for tag, message in exact}
    common = {line.text for line in log if (line.tag, line.message) in exact}
    unusual = [
        line.text
        for line in (log if healthy else ())
        if line.level in ("W", "E", "F") and (line.tag, _FIGURES.sub("", line.message)) not in usual
    ]
    return [*(line for line in deciding if line not in common), *unusual[:_MOST_LINES]]
