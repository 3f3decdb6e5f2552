"""The controller: collects as plain pytest does, fans the cells out and gathers the results."""

from __future__ import annotations

import queue
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from farm.app.preflight import Preflight
from farm.app.seat import Seat
from farm.errors import EXIT_FAILED, EXIT_NOT_TESTED, FarmFault
from farm.plugin import cells, protocol
from farm.plugin.cells import CELL, SELECTION
from farm.plugin.entry import PROJECT
from farm.plugin.options import path_of, usage_errors
from farm.plugin.publish import STATUSES, publish
from farm.plugin.runners import LocalRunner, Workers
from farm.pool.discovery import Unit
from farm.report import terminal
from farm.report.progress import LiveProgress, LogProgress
from farm.report.results import PlannedCell, Summary
from farm.report.write import write_reports
from farm.run.dispatch import Result
from farm.run.folder import claim_results, reserve_room
from farm.run.run import Run
from farm.run.station import Runner
from farm.run.subject import read_subject


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._selection = config, config.stash[SELECTION]
        self._errands: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._items: dict[str, pytest.Item] = {}
        self._failures = self._plain_failures = 0
        self._summary: Summary | None = None
        self._results = Path()
        self._problems: list[str] = []
        self._unwritten = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option = self._config.option
        self._items = {item.nodeid: item for item in session.items if CELL in item.stash}
        broken = session.testsfailed and not option.continue_on_collection_errors
        if not self._items or option.collectonly or broken:
            return None
        self._plain_failures = self._failures = session.testsfailed
        chosen = [item.stash[CELL] for item in self._items.values()]
        folder = path_of(self._config, option.results) if option.results else None
        with usage_errors(), ExitStack() as stack:
            upgrades = any(":" in cell.needs for cell in chosen)
            subject = read_subject(self._selection.matrix, self._selection.apk, upgrades)
            default = self._config.stash[PROJECT].root / "farm-results"
            self._results = stack.enter_context(claim_results(folder, default))
            stack.enter_context(_sigterm_interrupts())
            self._supervise(Run(self._selection, subject, chosen, self._results), session)
        return True

    def pytest_report_teststatus(self, report: pytest.TestReport) -> object:
        return STATUSES.get(getattr(report, "farm_state", ""))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._summary and session.exitstatus in (0, EXIT_FAILED):
            code = EXIT_FAILED if self._plain_failures else self._summary.exit_code
            session.exitstatus = code or EXIT_NOT_TESTED * self._unwritten

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary:
            writer = self._config.get_terminal_writer()
            terminalreporter.write_sep("=", "device farm")
            text = terminal.render(self._summary, self._results, writer.fullwidth, writer.hasmarkup)
            for line in (text.rstrip(), *self._problems):
                terminalreporter.write_line(line)

    def _supervise(self, run: Run, session: pytest.Session) -> None:
        """However the run ends, the phones are released and the results are written."""
        self._progress = self._open_progress()
        why = FarmFault("the run was interrupted", cause="interrupted")
        try:
            with reserve_room(self._results), ExitStack() as stack:
                stack.callback(self._progress.erase)
                runners = self._runner_factory(stack)
                stack.callback(run.close)
                why = self._work(run, session, runners)
        finally:
            if why.cause == "interrupted":
                self._progress.erase()
            self._report(run, why)
            # pytest counts a cell that was not tested as a failure; our own count is the true one.
            vars(session).update(_shouldfail=False)
        if why.cause == "stopped-early" and len(run.records) and self._should_stop(session):
            self._write_line(why.message)

    def _work(
        self, run: Run, session: pytest.Session, runners: Callable[[Seat], Runner]
    ) -> FarmFault:
        """Returns the reason why any cell that is left did not run."""
        self._config.stash[protocol.PREFLIGHT] = Preflight(run.lab.matrix, run.subject.build)
        deliver = partial(self._accept, run)
        for cell in run.cells:
            if cell.ruled_out:
                deliver(Result(cell.record("skipped", message=cell.ruled_out)))
        for item in session.items:
            if self._should_stop(session):
                break
            if CELL not in item.stash:
                self._run_plain(item, session)
            elif item.stash[CELL].chip is None and item.nodeid not in run.records:
                deliver(protocol.run_cell(item, None, self._results, lambda _: None))
        if self._config.option.preflight_gate and any(
            r.state == "failed" for r in run.records.values()
        ):
            return FarmFault(
                "preflight failed, and --preflight-gate was given", cause="stopped-early"
            )
        if not self._should_stop(session):
            post = self._errands.put
            run.start(
                runners, lambda result: post(partial(deliver, result)), self._status, self._limit
            )
        while len(run.records) < len(run.cells) and not self._should_stop(session):
            with suppress(queue.Empty):
                errand = self._errands.get(timeout=0.1)
                errand()
            self._progress.draw()
        return FarmFault(f"stopped after {self._failures} failures", cause="stopped-early")

    def _run_plain(self, item: pytest.Item, session: pytest.Session) -> None:
        before = session.testsfailed
        protocol.run_plain(item)
        self._plain_failures += session.testsfailed - before
        self._failures += session.testsfailed - before

    def _accept(self, run: Run, result: Result) -> None:
        run.accept(result.record)
        self._failures += result.record.state == "failed"
        self._progress.erase()
        item = self._items[result.record.test]
        publish(item, result, self._results)
        vars(item.session).update(_shouldfail=False)

    def _should_stop(self, session: pytest.Session) -> bool:
        return bool(session.shouldstop) or 0 < (self._config.option.maxfail or 0) <= self._failures

    @property
    def _local(self) -> bool:
        option = self._config.option
        debugging = getattr(option, "usepdb", False) or getattr(option, "trace", False)
        return (
            option.farm_workers == 0
            or debugging
            or not self._config.pluginmanager.hasplugin("xdist")
        )

    @property
    def _limit(self) -> int | None:
        """How many phones may work at once."""
        asked = self._config.option.farm_workers
        return 1 if self._local else asked if isinstance(asked, int) else None

    def _runner_factory(self, stack: ExitStack) -> Callable[[Seat], Runner]:
        post = self._errands.put
        if self._local:
            return lambda seat: LocalRunner(
                self._items, seat, partial(self._status, seat.unit), post
            )
        workers = Workers(self._config, self._items, post)
        stack.callback(workers.close)
        return lambda seat: workers.start(seat, partial(self._status, seat.unit))

    def _status(self, unit: Unit, text: str) -> None:
        show = partial(self._progress.update, f"{unit.chip.id} ({unit.id})", text)
        if threading.current_thread() is not threading.main_thread():
            self._errands.put(show)
        elif capture := self._config.pluginmanager.get_plugin("capturemanager"):
            with capture.global_and_fixture_disabled():
                show()
        else:
            show()

    def _open_progress(self) -> LiveProgress | LogProgress:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter is None or self._config.get_verbosity() < -1:
            return LogProgress(lambda _: None)
        # Results arrive from all files at once, so a line for each file would be a line for each.
        reporter.showfspath = False
        writer = self._config.get_terminal_writer()
        if self._local or not (reporter.isatty() and writer.hasmarkup):
            return LogProgress(self._write_line)

        def write(text: str) -> None:
            writer._file.write(text)  # past the writer, which would count it as part of its line
            writer.flush()

        return LiveProgress(write, lambda: writer.width_of_current_line)

    def _write_line(self, text: str) -> None:
        if self._config.pluginmanager.hasplugin("terminalreporter"):
            writer = self._config.get_terminal_writer()
            writer.write("\n" * bool(writer.width_of_current_line) + f"{text}\n", flush=True)

    def _report(self, run: Run, why: FarmFault) -> None:
        summary = run.summary(why)
        summary.interrupted = why.cause == "interrupted"
        summary.options = self._rerun_options()
        summary.other_shards = [cell.planned() for cell in self._config.stash[cells.OTHER_SHARDS]]
        summary.unselected = self._unselected()
        self._summary = run.history.annotate(summary)
        try:
            write_reports(self._summary, self._results)
        except FarmFault as fault:
            self._problems.append(str(fault))
            self._unwritten = True
        self._problems += filter(None, [run.history.record(self._summary)])

    def _rerun_options(self) -> list[str]:
        option = self._config.option
        given = [("matrix", option.matrix), *(("apk", apk) for apk in option.apk or ())]
        given += [("profile", option.profile)] * (option.profile != "build")
        given += [("steps", steps) for steps in option.steps or ()]
        return [f"--{name}={value}" for name, value in given if value]

    def _unselected(self) -> list[PlannedCell]:
        """A check that was never collected, as when one file is named, is left out too."""
        whole = self._config.stash[cells.PROFILE_CELLS]
        left_out = [cell.planned() for cell in whole if cell.test not in self._items]
        collected = {cell.check for cell in whole}
        return left_out + [
            PlannedCell(test=f"({check})", chip=chip, row=f"({check})", check=check)
            for check in self._selection.profile.checks
            if check not in collected
            for chip in self._selection.matrix.chips
        ]


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    """CI cancels a job with SIGTERM."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
