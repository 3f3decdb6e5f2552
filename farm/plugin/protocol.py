"""Runs one cell in this process, and gives back its record and pytest's reports, unpublished."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from _pytest.runner import runtestprotocol

from farm.app.recorder import Recorder
from farm.errors import FarmError
from farm.judge.facts import Finding
from farm.plugin import allure_bridge
from farm.plugin.cells import CELL
from farm.run import blame
from farm.run.bench import Bench
from farm.run.dispatch import Result

if TYPE_CHECKING:
    from farm.model.preflight import Preflight

BENCH = pytest.StashKey[Bench]()
RECORDER = pytest.StashKey[Recorder]()
PREFLIGHT: pytest.StashKey[Preflight] = pytest.StashKey()
_REPORTS = pytest.StashKey[list[pytest.TestReport]]()


class _Idle(pytest.Item):
    """Stands for the next test, which is not chosen yet, so that session fixtures live on."""

    def runtest(self) -> None:
        raise NotImplementedError


def run_cell(
    item: pytest.Item, bench: Bench | None, results: Path, status: Callable[[str], None]
) -> Result:
    cell = item.stash[CELL]
    record = cell.record("passed")
    record.start, record.labels = time.time(), allure_bridge.labels_of(item)
    recorder = item.stash[RECORDER] = Recorder(record, results, status)
    if bench:
        item.stash[BENCH] = bench
        bench.begin(recorder)
    with allure_bridge.recording(recorder):
        idle = _Idle.from_parent(item.session, name="idle")
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=idle)
    try:
        if bench:
            bench.end(cell)
    except (FarmError, OSError) as error:
        recorder.note(f"the evidence is not whole: {error}")
    record.seconds = round(time.time() - record.start, 3)
    reports = item.stash[_REPORTS]
    if record.outcome == "passed" and all(report.when != "call" for report in reports):
        blame.conclude(record, "skipped", [Finding("", "only its fixtures ran (--setup-only)")])
    # An item lives as long as the run, and these would grow with it.
    del item.stash[_REPORTS], item.stash[RECORDER]
    return Result(record, bench.state if bench else "", reports)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    """Reports are held back, since an attempt that the farm spoils must leave no trace in them."""
    if RECORDER not in item.stash:
        return None
    item.stash[_REPORTS] = runtestprotocol(item, log=False, nextitem=nextitem)
    return True


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    recorder = item.stash.get(RECORDER, None)
    if recorder is None or report.passed or recorder.record.outcome in ("failed", "not-tested"):
        return report
    error = call.excinfo.value if call.excinfo else AssertionError(report.longreprtext)
    if isinstance(error, pytest.skip.Exception):
        blame.conclude(recorder.record, "skipped", [Finding("", str(error))])
        return report
    bench = item.stash.get(BENCH, None)
    outcome, findings = bench.examine(error) if bench else blame.classify(error)
    blame.conclude(recorder.record, outcome, findings)
    if outcome == "failed" and hasattr(report, "wasxfail"):
        recorder.record.excused = f"marked xfail: {report.wasxfail}"
    if findings[0].cause in ("test-failed", "test-error", "harness-error"):
        with suppress(OSError):
            recorder.attach("traceback", "traceback.txt", blame.trace(error))
    elif isinstance(error, FarmError):
        report.longrepr = None  # the record says it better than a traceback through the harness
    return report
