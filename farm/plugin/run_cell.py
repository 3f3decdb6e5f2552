"""Runs one cell in this process. Its journal gets every problem, and its reports are held back."""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run without reporting

from farm.app.recorder import Recorder
from farm.errors import AppFailure, FarmError
from farm.facts import Finding, finding
from farm.plugin import allure_bridge
from farm.plugin.cells import CELL
from farm.results.decide import Completed, Problem, problem
from farm.results.journal import Began, Label, Took
from farm.run import blame
from farm.run.attempt_runner import AttemptRunner
from farm.run.leased_phone import LeasedPhone

if TYPE_CHECKING:
    from farm.model.preflight import Preflight

ATTEMPT = pytest.StashKey[AttemptRunner]()
RECORDER = pytest.StashKey[Recorder]()
PREFLIGHT: pytest.StashKey[Preflight] = pytest.StashKey()
_REPORTS = pytest.StashKey[list[pytest.TestReport]]()


class StandIn(pytest.Item):
    """Stands for the next test, so that session fixtures live on, or for a cell with no test."""

    def runtest(self) -> None:
        raise NotImplementedError


def run_cell(
    item: pytest.Item, phone: LeasedPhone | None, recorder: Recorder
) -> Sequence[pytest.TestReport]:
    start = time.monotonic()
    item.stash[RECORDER] = recorder
    if phone:
        item.stash[ATTEMPT] = phone.begin(recorder)
    else:
        recorder.add(Began(time.time()))
    for label in allure_bridge.labels_of(item):
        recorder.add(Label(*label))
    try:
        with allure_bridge.recording(recorder), _failures_in_threads(recorder):
            following = StandIn.from_parent(item.session, name="next")
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    except (blame.TestTimeout, pytest.fail.Exception) as error:  # a timer, between two phases
        recorder.add(blame.problem_of(error))
    reports = item.stash.get(_REPORTS, [])
    if not recorder.all(Problem) and (missed := _unseen_problem(reports)):
        recorder.add(missed)
    if phone:
        item.stash[ATTEMPT].end(spoils=item.stash[CELL].spoils)
        del item.stash[ATTEMPT]
    else:
        recorder.add(Completed())
    recorder.add(Took(time.monotonic() - start))
    # An item lives as long as the run, and these would grow with it.
    item.stash[_REPORTS] = []
    del item.stash[RECORDER]
    return reports


def tear_down(session: pytest.Session, phone: LeasedPhone | None, recorder: Recorder) -> None:
    """End the session fixtures now. pytest would do it when nobody is left to report a failure."""
    runner = session.config.pluginmanager.get_plugin("runner")
    assert runner is not None
    last = StandIn.from_parent(session, name=recorder.cell.row)
    call = pytest.CallInfo.from_call(
        lambda: runner.pytest_runtest_teardown(last, None), "teardown", KeyboardInterrupt
    )
    for error in _each_of(call.excinfo.value) if call.excinfo else ():
        recorder.add(blame.problem_of(error))
        _attach_trace(recorder, error)
    if phone:
        phone.check_after_last_test()
    recorder.add(Completed())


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
    recorder, attempt = item.stash.get(RECORDER, None), item.stash.get(ATTEMPT, None)
    if recorder is None or report.passed:
        return report
    if call.excinfo is None:
        recorder.add(_said_by_a_plugin(report))
        return report
    for error in _each_of(call.excinfo.value):
        if isinstance(error, pytest.skip.Exception):
            recorder.add(problem(finding("unsupported", str(error))))
            continue
        found = replace(blame.problem_of(error), xfail=getattr(report, "wasxfail", None))
        if attempt:
            attempt.examine(error, found)
        else:
            recorder.add(found)
        if found.cause.name.startswith(("test-", "harness-")):
            _attach_trace(recorder, error)
        elif isinstance(call.excinfo.value, FarmError):
            report.longrepr = None  # the record says it better than a traceback through the harness
    return report


@contextmanager
def _failures_in_threads(recorder: Recorder) -> Iterator[None]:
    """pytest only warns when a test's own thread fails."""
    before = threading.excepthook

    def record(ended: threading.ExceptHookArgs) -> None:
        error = ended.exc_value
        if isinstance(error, AppFailure | AssertionError):
            recorder.add(blame.problem_of(error))
            _attach_trace(recorder, error)
        else:
            before(ended)

    threading.excepthook = record
    try:
        yield
    finally:
        threading.excepthook = before


def _each_of(error: BaseException) -> list[BaseException]:
    """Several fixtures can fail in one teardown."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for each in error.exceptions for leaf in _each_of(each)]
    return [error]


def _said_by_a_plugin(report: pytest.TestReport) -> Problem:
    said = report.longreprtext.strip().partition("\n")[0]
    if report.skipped and not hasattr(report, "wasxfail"):
        return problem(finding("unsupported", said))
    if said.startswith("[XPASS(strict)]"):
        return problem(
            Finding("test-error", f"the test passed: {said}", "Remove its xfail marker.")
        )
    return replace(problem(finding("test-failed", said)), xfail=getattr(report, "wasxfail", None))


def _unseen_problem(reports: Sequence[pytest.TestReport]) -> Problem | None:
    if not reports:
        return problem(finding("bad-input", "another pytest plugin took over running the test"))
    if changed := [report for report in reports if not report.passed]:
        return _said_by_a_plugin(changed[0])
    if all(report.when != "call" for report in reports):
        return problem(finding("unsupported", "only its fixtures ran (--setup-only)"))
    return None


def _attach_trace(recorder: Recorder, error: BaseException) -> None:
    earlier = sum(name.startswith("traceback") for name in recorder.files)
    name = f"traceback-{earlier + 1}" if earlier else "traceback"
    with suppress(OSError):
        recorder.attach(name, f"{name}.txt", blame.trace(error))
