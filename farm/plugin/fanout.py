"""The controller's loop: it runs what needs no phone, then takes in the phones' results."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import pytest

from farm.app.config import WorkerConfig
from farm.errors import FarmFault
from farm.model.preflight import Preflight
from farm.plugin import protocol
from farm.plugin.console import Console
from farm.plugin.publish import publish
from farm.plugin.runners import LocalRunner, Workers
from farm.pool.discovery import Unit
from farm.run.dispatch import Result
from farm.run.run import Run
from farm.run.station import Runner


class FanOut:
    def __init__(self, session: pytest.Session, run: Run) -> None:
        self._session, self._config, self._run = session, session.config, run
        self._items = {item.nodeid: item for item in session.items}
        self._inbox: queue.SimpleQueue[Result | Callable[[], object]] = queue.SimpleQueue()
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
            stack.callback(self._accept_the_rest)
            start_runner = self._runner_factory(stack)
            stack.callback(self._run.close)
            self._run_without_phones()
            if self._config.option.preflight_gate and self._failures:
                return FarmFault("preflight failed, under --preflight-gate", cause="stopped-early")
            if not self._should_stop():
                asked = self._config.option.farm_workers
                at_once = 1 if self._local else asked if isinstance(asked, int) else None
                self._run.start(start_runner, self._inbox.put, self._status, at_once)
            while len(self._run.records) < len(self._run.cells) and not self._should_stop():
                self._take_one()
        reason = self._session.shouldstop or "the run stopped at a failure (-x or --maxfail)"
        return FarmFault(str(reason), cause="stopped-early")

    def _run_without_phones(self) -> None:
        run, session = self._run, self._session
        self._config.stash[protocol.PREFLIGHT] = Preflight(run.lab.matrix, run.subject.build)
        cells = {cell.test: cell for cell in run.cells}
        for item in session.items:
            if self._should_stop():
                return
            if (cell := cells[item.nodeid]).ruled_out:
                self._accept(Result(cell.record("skipped", message=cell.ruled_out)))
            elif cell.chip is None:
                self._accept(protocol.run_cell(item, None, run.results, lambda _: None))

    def _take_one(self) -> None:
        try:
            message = self._inbox.get(timeout=0.1)
        except queue.Empty:
            pass
        else:
            self._accept(message) if isinstance(message, Result) else message()
        self._console.progress.draw()

    def _accept_the_rest(self) -> None:
        """Cells that ended just as the run was stopped."""
        with suppress(queue.Empty):
            while True:
                if isinstance(message := self._inbox.get_nowait(), Result):
                    self._accept(message)

    def _accept(self, result: Result) -> None:
        self._run.accept(result.record)
        self._failures += result.record.state == "failed"
        self._console.progress.erase()
        publish(self._items[result.record.test], result, self._run.results)
        # pytest counts a cell that was not tested toward --maxfail, and offers no way to say no.
        vars(self._session).update(_shouldfail=False)

    def _should_stop(self) -> bool:
        limit = self._config.option.maxfail
        return bool(self._session.shouldstop or (limit and self._failures >= limit))

    def _runner_factory(self, stack: ExitStack) -> Callable[[WorkerConfig], Runner]:
        items, post = self._items, self._inbox.put
        if self._local:
            return lambda seat: LocalRunner(items, seat, partial(self._status, seat.unit), post)
        workers = Workers(self._config, items, post)
        stack.callback(workers.close)
        return lambda seat: workers.start(seat, partial(self._status, seat.unit))

    def _status(self, unit: Unit, text: str) -> None:
        show = partial(self._console.progress.update, f"{unit.chip.id} ({unit.id})", text)
        show() if threading.current_thread() is threading.main_thread() else self._inbox.put(show)
