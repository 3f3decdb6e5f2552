"""Tells pytest's own reporters how a cell ended."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, cast

import pytest

from farm.redaction import hide, holds_secret
from farm.results.summary import CellRecord
from farm.run.dispatch import Result

STATUSES = {
    "failed": ("failed", "F", ("FAILED", {"red": True})),
    "not-tested": ("not tested", "N", ("NOT TESTED", {"yellow": True})),
    "excused": ("xfailed", "x", ("EXCUSED", {"yellow": True})),
}


def publish(item: pytest.Item, result: Result, results: Path) -> None:
    record = result.record
    reports = cast(list[pytest.TestReport], list(result.reports)) or _empty_reports(item)
    if record.outcome != "passed":
        ended = next((report for report in reports if not report.passed), reports[0])
        _set_outcome(ended, record, item, results)
    hook = item.ihook
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports:
        _hide_secrets(report)
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def _hide_secrets(report: pytest.TestReport) -> None:
    """A traceback and captured output reach the terminal without passing the journal."""
    report.longrepr = hide(report.longrepr)
    if holds_secret(report.longreprtext):  # another plugin's own kind of object
        report.longrepr = hide(report.longreprtext)
    report.sections, report.user_properties = hide(report.sections), hide(report.user_properties)


def _empty_reports(item: pytest.Item) -> list[pytest.TestReport]:
    """For a cell that never ran on a phone."""
    keywords: dict[str, Literal[1]] = dict.fromkeys(item.keywords, 1)
    return [
        pytest.TestReport(item.nodeid, item.location, keywords, "passed", None, when)
        for when in ("setup", "teardown")
    ]


def _set_outcome(
    report: pytest.TestReport, cell: CellRecord, item: pytest.Item, results: Path
) -> None:
    if cell.outcome == "skipped":
        report.outcome = "skipped"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, cell.message)
        vars(report).pop("wasxfail", None)
        return
    lines = [f"{', '.join(cell.causes)}: {cell.message}"]
    lines += [f"Log: {line}" for finding in cell.findings for line in finding.lines]
    if cell.fix:
        lines.append(f"Fix: {cell.fix}")
    lines += [f"Evidence: {(results / path).parent}" for path in cell.paths[:1]]
    if report.longrepr is None:
        report.longrepr = "\n".join(lines)
    else:
        report.sections.append(("farm", "\n".join(lines)))
    # A cell that was not tested counts as failed for `--lf` and for other plugins: never as green.
    report.outcome = "skipped" if cell.excused else "failed"
    vars(report).pop("wasxfail", None)
    vars(report).update(farm_state=cell.state, farm_cause=cell.cause)
    if cell.excused:
        report.wasxfail = cell.excused
