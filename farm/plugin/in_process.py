"""Cells that run in pytest's own process: those with no phone, and all under `-n0` or `--pdb`."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import pytest

from farm.app.config import WorkerConfig
from farm.app.recorder import Recorder
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.plugin.cells import SELECTION
from farm.plugin.run_cell import run_cell, tear_down
from farm.plugin.runners import Links
from farm.results.decide import Completed
from farm.results.journal import Entry
from farm.run.blame import TestTimeout
from farm.run.leased_phone import LeasedPhone
from farm.run.selection import TEARDOWN, Cell


class InProcess:
    """Runs cells on the main thread, each within `deadlines.test`."""

    def __init__(self, session: pytest.Session, items: Mapping[str, pytest.Item]) -> None:
        self._session, self._items = session, items
        self._limit = session.config.stash[SELECTION].matrix.deadlines.test
        self._over = threading.Event()
        session.config.pluginmanager.register(self)

    def pytest_enter_pdb(self) -> None:
        """A person at the debugger has no deadline."""
        self._over.set()

    def run(self, phone: LeasedPhone | None, recorder: Recorder) -> Sequence[object]:
        with self._deadline():
            if item := self._items.get(recorder.cell.test):
                return run_cell(item, phone, recorder)
            tear_down(self._session, phone, recorder)
        return ()

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """A signal ends a blocked call too. SIGALRM is left to plugins such as pytest-timeout."""
        main, over = threading.main_thread(), threading.Event()
        if threading.current_thread() is not main:
            yield
            return

        def stop(*_: object) -> None:
            if not over.is_set():
                raise TestTimeout(f"the test did not finish in {self._limit:g} s (deadlines.test)")

        def wait() -> None:
            deadline = Deadline(self._limit)
            while not over.wait(deadline.left):
                if deadline.expired:
                    signal.pthread_kill(main.ident or 0, signal.SIGUSR2)
                    deadline = Deadline(self._limit)  # its teardown may hang too

        self._over, before = over, signal.signal(signal.SIGUSR2, stop)
        timer = threading.Thread(target=wait, daemon=True)
        timer.start()
        try:
            yield
        finally:
            over.set()
            timer.join()
            signal.signal(signal.SIGUSR2, before)


class LocalRunner:
    """A phone's thread hands its cells to the main thread, which a debugger needs."""

    def __init__(self, main: InProcess, config: WorkerConfig, links: Links) -> None:
        self._main, self._links = main, links
        self._phone = LeasedPhone(config, links.add_cell)
        self._closed = False

    def run(self, cell: Cell, journal: list[Entry]) -> tuple[str, Sequence[object]]:
        pending: Future[Sequence[object]] = Future()
        results, status = self._phone.config.results, self._links.status

        def act() -> None:
            recorder = Recorder(cell.planned(), results, status, journal.append)
            if cell.row == TEARDOWN:  # the session fixtures here serve every phone
                self._phone.check_after_last_test()
                recorder.add(Completed())
                pending.set_result(())
            elif not self._closed:
                pending.set_result(self._main.run(self._phone, recorder))

        self._links.post(act)
        while not self._closed:
            with suppress(TimeoutError):
                reports = pending.result(0.2)
                return self._phone.installed.state, reports
        raise FarmFault("the run was stopped", cause="interrupted")

    def close(self) -> None:
        self._closed = True
        self._phone.close()
