"""The controller's side of the xdist worker that runs a phone's cells.

xdist and execnet promise none of the classes used here, so pyproject.toml caps their versions.
"""

from __future__ import annotations

import os
import pickle
import queue
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import execnet
import pytest
from xdist.workermanage import NodeManager

from farm import redaction
from farm.app.config import WorkerConfig
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.plugin.cells import CELL, SELECTION
from farm.plugin.rootdir import pin_for_workers
from farm.results.journal import Entry
from farm.results.summary import CellRecord
from farm.run.selection import Cell

_EXIT_SECONDS = 5
_GONE = ("gone", pickle.dumps(None))


@dataclass(frozen=True)
class Links:
    """A runner's ways to reach the controller."""

    status: Callable[[str], None]
    add_cell: Callable[[CellRecord], None]
    post: Callable[[Callable[[], object]], None]
    """Has the main thread do something."""


class Workers:
    """Starts xdist's workers one by one, as phones are leased."""

    def __init__(self, config: pytest.Config, items: Mapping[str, pytest.Item]) -> None:
        self._config, self._items = config, items
        self._manager = NodeManager(config, specs=["popen"])
        self._orders: dict[str, dict[str, object]] = {}
        self._lock = threading.Lock()
        config.pluginmanager.register(self)
        pin_for_workers(config)

    def start(self, settings: WorkerConfig, links: Links) -> WorkerRunner:
        mine = (i for i in self._items.values() if i.stash[CELL].chip == settings.unit.chip.id)
        orders: dict[str, object] = {
            "farm": pickle.dumps((self._config.stash[SELECTION], settings)),
            "farm_secrets": pickle.dumps(redaction.registered()),
            "farm_files": list(dict.fromkeys(str(item.path) for item in mine)),
            "farm_parent": os.getpid(),
        }
        runner = WorkerRunner(self._config, settings, links)
        spec = execnet.XSpec("execmodel=main_thread_only//popen")
        try:
            with self._lock:
                self._manager.group.allocate_id(spec)
                self._orders[str(spec.id)] = orders
                node = self._manager.setup_node(spec, runner.on_event)
        except (OSError, EOFError) as error:
            raise FarmFault(f"a worker did not start: {error}", cause="worker-lost") from error
        runner.attach(node)
        return runner

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput.update(self._orders.pop(node.gateway.id))
        node.workerinput["farm_channel"] = node.gateway.newchannel()

    def close(self) -> None:
        self._manager.group.terminate(1)


class WorkerRunner:
    def __init__(self, config: pytest.Config, settings: WorkerConfig, links: Links) -> None:
        self._config, self._settings, self._links = config, settings, links
        self._inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._busy = False
        self._down = threading.Event()
        self._trouble = ""

    def attach(self, node: Any) -> None:
        self._node, self._channel = node, node.workerinput["farm_channel"]
        self._process: subprocess.Popen[bytes] = node.gateway._io.popen
        self._channel.setcallback(self._inbox.put, endmarker=_GONE)

    def on_event(self, event: tuple[str, dict[str, Any]]) -> None:
        name, details = event
        hook = self._config.hook
        if name == "warning_recorded" and details["when"] == "runtest":
            warning = details["warning_message"]
            if redaction.holds_secret(str(warning.message)):
                warning.message = redaction.hide(str(warning.message))
            self._links.post(lambda: hook.pytest_warning_recorded.call_historic(kwargs=details))
        elif name == "internal_error":
            self._trouble = details["formatted_error"]
        elif name == "collectreport":
            self._trouble = details["rep"].longreprtext
        elif name in ("errordown", "workerfinished"):
            self._trouble = self._trouble or str(details.get("error", ""))
            self._links.post(
                lambda: hook.pytest_testnodedown(node=details["node"], error=details.get("error"))
            )
            self._inbox.put(_GONE)
            self._down.set()

    def run(self, cell: Cell, journal: list[Entry]) -> tuple[str, Sequence[object]]:
        limit = self._settings.matrix.deadlines.test
        deadline, self._busy = Deadline(limit), True
        with suppress(OSError):  # a dead worker is noticed below
            self._channel.send(cell.test)
        while True:
            try:
                kind, pickled = self._inbox.get(timeout=deadline.left)
                body = pickle.loads(pickled)
            except queue.Empty:
                kind, body = "", None
            if kind == "entry":
                journal.append(body)
            elif kind == "cell":
                self._links.add_cell(body)
            elif kind == "status":
                self._links.status(body)
            elif kind == "result":
                self._busy = False
                return self._result(*body)
            elif kind == "unknown":
                raise self._lost(
                    f"did not collect this test, whose id must not vary. {self._trouble}"
                )
            elif kind == "gone":
                raise self._lost(f"died. {self._trouble}")
            if deadline.expired and self._inbox.empty():
                raise self._lost(f"did not finish the test in {limit:g} s (deadlines.test)")

    def close(self) -> None:
        if self._busy:
            self._process.terminate()
        else:
            with suppress(OSError):
                self._channel.send(None)
            self._down.wait(self._settings.matrix.deadlines.command)  # plugins send their data
        self._inbox.put(_GONE)
        with suppress(OSError, KeyError, ValueError):
            self._node.gateway.exit()
        try:
            self._process.wait(
                _EXIT_SECONDS if self._busy else self._settings.matrix.deadlines.command
            )
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _result(self, state: str, reports: list[object]) -> tuple[str, Sequence[object]]:
        revive = self._config.hook.pytest_report_from_serializable
        return state, [revive(config=self._config, data=each) for each in reports]

    def _lost(self, how: str) -> FarmFault:
        return FarmFault(
            f"the worker of {self._settings.unit.id} {how}".strip(), cause="worker-lost"
        )
