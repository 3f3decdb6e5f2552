"""The controller's loop: it runs what needs no phone, then takes in the phones' results."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import pytest

from farm.app.config import WorkerConfig
from farm.app.recorder import Recorder
from farm.errors import FarmFault
from farm.plugin import run_cell
from farm.plugin.console import Console
from farm.plugin.in_process import InProcess, LocalRunner
from farm.plugin.publish import publish
from farm.plugin.runners import Links, Workers
from farm.pool.discovery import Unit
from farm.run import excuses
from farm.run.dispatch import Result
from farm.run.phone_thread import Runner
from farm.run.run import Run
from farm.run.selection import Cell, teardown_cell


class FanOut:
    def __init__(self, session: pytest.Session, run: Run) -> None:
        self._session, self._config, self._run = session, session.config, run
        self._items = {item.nodeid: item for item in session.items}
        self._inbox: queue.SimpleQueue[Result | Callable[[], object]] = queue.SimpleQueue()
        self._in_process = InProcess(session, self._items)
        self._failures = session.testsfailed
        option = self._config.option
        debugging = getattr(option, "usepdb", False) or getattr(option, "trace", False)
        no_xdist = not self._config.pluginmanager.hasplugin("xdist")
        self._local = option.farm_workers == 0 or debugging or no_xdist
        self._console = Console(self._config, live=not self._local)

    def work(self) -> FarmFault:
        """Returns the reason why any cell that is left did not run."""
        with ExitStack() as stack:
            stack.callback(self._console.progress.erase)
            stack.callback(self._take_the_rest)
            start_runner = self._runner_factory(stack)
            stack.callback(self._run.close)
            self._run_without_phones()
            if self._config.option.preflight_gate and self._failures:
                fix = "Fix that failure, or run without `--preflight-gate`."
                return FarmFault("preflight failed", fix, cause="stopped-early")
            if not self._should_stop():
                asked = self._config.option.farm_workers
                at_once = 1 if self._local else asked if isinstance(asked, int) else None
                self._run.start(start_runner, self._inbox.put, self._status, at_once)
            self._take_while(lambda: len(self._run.records) < len(self._run.cells))
            if not self._should_stop():
                self._run.wrap_up()
            self._take_while(lambda: self._run.has_workers)
            self._run_here(teardown_cell(None))
        reason = self._session.shouldstop or "the run stopped at a failure (-x or --maxfail)"
        return FarmFault(str(reason), cause="stopped-early")

    def _run_without_phones(self) -> None:
        run = self._run
        self._config.stash[run_cell.PREFLIGHT] = run.preflight
        cells = {cell.test: cell for cell in run.cells}
        for item in self._session.items:
            if self._should_stop():
                return
            if (cell := cells[item.nodeid]).ruled_out:
                self._accept(Result(cell.record("skipped", message=cell.ruled_out)))
            elif cell.chip is None:
                self._run_here(cell)

    def _run_here(self, cell: Cell) -> None:
        recorder = Recorder(cell.planned(), self._run.results, lambda _: None)
        try:
            reports = self._in_process.run(None, recorder)
        except BaseException:
            # What it found before the interruption still counts.
            if (record := excuses.judged(cell, recorder.entries, None)).outcome == "failed":
                self._accept(Result(record))
            raise
        record = excuses.judged(cell, recorder.entries, None)
        if cell.test in self._items or record.outcome != "passed":
            self._accept(Result(record, reports=reports))

    def _take_while(self, condition: Callable[[], bool]) -> None:
        while condition() and not self._should_stop():
            self._take_one()

    def _take_one(self) -> None:
        try:
            message = self._inbox.get(timeout=0.05)
        except queue.Empty:
            pass
        else:
            if isinstance(message, Result):
                self._accept(message)
            else:
                message()
        self._console.progress.draw()

    def _take_the_rest(self) -> None:
        """Cells that ended just as the run was stopped, and what the workers sent as they left."""
        while not self._inbox.empty():
            self._take_one()

    def _accept(self, result: Result) -> None:
        record = result.record
        self._run.accept(record)
        self._failures += record.state == "failed"
        self._console.progress.erase()
        item = self._items.get(record.test) or run_cell.StandIn.from_parent(
            self._session, name=record.test, nodeid=record.test
        )
        publish(item, result, self._run.results)
        # pytest counts a cell that was not tested toward --maxfail, and offers no way to say no.
        assert hasattr(self._session, "_shouldfail"), "this pytest is not supported"
        vars(self._session).update(_shouldfail=False)

    def _should_stop(self) -> bool:
        limit = self._config.option.maxfail
        return bool(self._session.shouldstop or (limit and self._failures >= limit))

    def _runner_factory(self, stack: ExitStack) -> Callable[[WorkerConfig], Runner]:
        def links(settings: WorkerConfig) -> Links:
            status, put = partial(self._status, settings.unit), self._inbox.put
            return Links(status, lambda record: put(Result(record)), put)

        if self._local:
            return lambda settings: LocalRunner(self._in_process, settings, links(settings))
        workers = Workers(self._config, self._items)
        stack.callback(workers.close)
        return lambda settings: workers.start(settings, links(settings))

    def _status(self, unit: Unit, text: str) -> None:
        show = partial(self._console.progress.update, f"{unit.chip.id} ({unit.id})", text)
        if threading.current_thread() is threading.main_thread():
            show()
        else:
            self._inbox.put(show)
