"""Inside an xdist worker: one phone, and one cell at a time as the controller names them."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import pytest

from farm import clock, redaction
from farm.app.config import WorkerConfig
from farm.app.recorder import Recorder
from farm.plugin.cells import CELL, ONLY_CHIP
from farm.plugin.run_cell import run_cell, tear_down
from farm.run.leased_phone import LeasedPhone
from farm.run.selection import Cell, teardown_cell

_STATUS_SECONDS = 0.25


class Worker:
    def __init__(self, config: pytest.Config, settings: WorkerConfig) -> None:
        orders = config.workerinput  # type: ignore[attr-defined]
        self._config, self._settings, self._channel = config, settings, orders["farm_channel"]
        self._last_status = ("", 0.0)
        redaction.register(pickle.loads(orders["farm_secrets"]))
        # The controller has done the selecting, and decides when to stop.
        config.stash[ONLY_CHIP] = settings.unit.chip.id
        config.args = orders["farm_files"]
        config.option.maxfail = 0
        for name in ("lfplugin", "lfplugin-collwrapper", "nfplugin"):
            config.pluginmanager.set_blocked(name)
        # A terminal's Ctrl-C reaches the whole group, and the controller must act on it first.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=_exit_with, args=(orders["farm_parent"],), daemon=True).start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """xdist's own loop holds each test back until it is given the next."""
        places = {item.nodeid: place for place, item in enumerate(session.items)}
        plugins = self._config.pluginmanager.get_plugins()
        xdist: Any = next(each for each in plugins if type(each).__name__ == "WorkerInteractor")
        clock.watch_for_pauses()
        phone = LeasedPhone(self._settings, partial(self._send, "cell"))
        teardown = teardown_cell(self._settings.unit.chip.id)
        try:
            for test in iter(self._channel.receive, None):
                reports: Sequence[pytest.TestReport] = ()
                if test == teardown.test:
                    tear_down(session, phone, self._recorder(teardown))
                elif test in places:
                    # xdist asks for this when a test logs reports of its own, as `subtests` does.
                    xdist.item_index, item = places[test], session.items[places[test]]
                    reports = run_cell(item, phone, self._recorder(item.stash[CELL]))
                    item.ihook.pytest_runtest_logfinish(nodeid=test, location=item.location)
                else:
                    self._send("unknown", None)
                    continue
                serialise = self._config.hook.pytest_report_to_serializable
                plain = [serialise(config=self._config, report=each) for each in reports]
                self._send("result", (phone.installed.state, plain))
        finally:
            phone.close()
        return True

    def _recorder(self, cell: Cell) -> Recorder:
        send = partial(self._send, "entry")
        return Recorder(cell.planned(), self._settings.results, self._status, send)

    def _send(self, kind: str, body: object) -> None:
        self._channel.send((kind, pickle.dumps(body)))

    def _status(self, text: str) -> None:
        """A download may report thousands of times a second."""
        word, now = text.partition(" ")[0], time.monotonic()
        if word != self._last_status[0] or now - self._last_status[1] > _STATUS_SECONDS:
            self._last_status = word, now
            self._send("status", text.encode(errors="replace").decode())


def _exit_with(parent: int) -> None:
    """After a kill -9 of the controller the lease will lapse, so the phone must be left alone."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
