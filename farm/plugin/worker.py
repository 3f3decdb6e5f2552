"""Inside an xdist worker: one phone, and one cell at a time as the controller names them."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time

import pytest

from farm.app.config import WorkerConfig
from farm.plugin.cells import ONLY_CHIP
from farm.plugin.protocol import run_cell
from farm.run.bench import Bench

_STATUS_SECONDS = 0.25


class Worker:
    def __init__(self, config: pytest.Config, seat: WorkerConfig) -> None:
        orders = config.workerinput  # type: ignore[attr-defined]
        self._config, self._seat, self._channel = config, seat, orders["farm_channel"]
        self._last_status = ("", 0.0)
        # The controller has done the selecting, and decides when to stop.
        config.stash[ONLY_CHIP] = seat.unit.chip.id
        config.args = orders["farm_files"]
        config.option.maxfail = 0
        for name in ("lfplugin", "lfplugin-collwrapper", "nfplugin", "stepwiseplugin"):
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
        xdist = next(each for each in plugins if type(each).__name__ == "WorkerInteractor")
        bench = Bench(self._seat)
        try:
            for test in iter(self._channel.receive, None):
                if test not in places:
                    self._channel.send(("unknown", None))
                    continue
                # xdist asks for this when a test logs reports of its own, as `subtests` does.
                vars(xdist)["item_index"] = places[test]
                item = session.items[places[test]]
                result = run_cell(item, bench, self._seat.results, self._status)
                item.ihook.pytest_runtest_logfinish(nodeid=test, location=item.location)
                serialise = self._config.hook.pytest_report_to_serializable
                reports = [serialise(config=self._config, report=each) for each in result.reports]
                self._channel.send(("result", pickle.dumps((result.record, result.state, reports))))
        finally:
            bench.close()
        return True

    def _status(self, text: str) -> None:
        """A download may report thousands of times a second."""
        word, now = text.partition(" ")[0], time.monotonic()
        if word != self._last_status[0] or now - self._last_status[1] > _STATUS_SECONDS:
            self._last_status = word, now
            self._channel.send(("status", text.encode(errors="replace").decode()))


def _exit_with(parent: int) -> None:
    """After a kill -9 of the controller the lease will lapse, so the phone must be left alone."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
