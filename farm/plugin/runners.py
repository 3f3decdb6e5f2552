"""Where a phone's cells run: in an xdist worker, or in the controller's main thread."""

from __future__ import annotations

import os
import pickle
import queue
import subprocess
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import execnet
import pytest
from xdist.workermanage import NodeManager

from farm.app.config import WorkerConfig
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.plugin.cells import CELL, SELECTION
from farm.plugin.protocol import run_cell
from farm.plugin.rootdir import pin_for_workers
from farm.run.bench import Bench
from farm.run.dispatch import Result
from farm.run.selection import Cell

Post = Callable[[Callable[[], object]], None]
"""Has the controller's main thread do something."""

_EXIT_SECONDS = 5
_GONE = ("gone", None)


class Workers:
    """Starts xdist's workers one by one, as phones are leased."""

    def __init__(self, config: pytest.Config, items: Mapping[str, pytest.Item], post: Post) -> None:
        self._config, self._items, self._post = config, items, post
        self._manager = NodeManager(config, specs=["popen"])
        self._orders: dict[str, dict[str, object]] = {}
        self._lock = threading.Lock()
        config.pluginmanager.register(self)
        pin_for_workers(config)

    def start(self, seat: WorkerConfig, status: Callable[[str], None]) -> WorkerRunner:
        mine = (i for i in self._items.values() if i.stash[CELL].chip == seat.unit.chip.id)
        orders: dict[str, object] = {
            "farm": pickle.dumps((self._config.stash[SELECTION], seat)),
            "farm_files": list(dict.fromkeys(str(item.path) for item in mine)),
            "farm_parent": os.getpid(),
        }
        runner = WorkerRunner(self._config, seat, status, self._post)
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
    def __init__(
        self, config: pytest.Config, seat: WorkerConfig, status: Callable[[str], None], post: Post
    ) -> None:
        self._config, self._seat, self._status, self._post = config, seat, status, post
        self._inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._busy = False
        self._trouble = ""

    def attach(self, node: Any) -> None:
        self._node, self._channel = node, node.workerinput["farm_channel"]
        self._process: subprocess.Popen[bytes] = node.gateway._io.popen
        self._channel.setcallback(self._inbox.put, endmarker=_GONE)

    def on_event(self, event: tuple[str, dict[str, Any]]) -> None:
        name, details = event
        hook = self._config.hook
        if name == "warning_recorded" and details["when"] == "runtest":
            self._post(lambda: hook.pytest_warning_recorded.call_historic(kwargs=details))
        elif name == "internal_error":
            self._trouble = details["formatted_error"]
        elif name == "collectreport":
            self._trouble = details["rep"].longreprtext
        elif name in ("errordown", "workerfinished"):
            self._trouble = self._trouble or str(details.get("error", ""))
            self._post(
                lambda: hook.pytest_testnodedown(node=details["node"], error=details.get("error"))
            )
            self._inbox.put(_GONE)

    def run(self, cell: Cell) -> Result:
        limit = self._seat.matrix.deadlines.test
        deadline, self._busy = Deadline(limit), True
        with suppress(OSError):  # a dead worker is noticed below
            self._channel.send(cell.test)
        while True:
            try:
                kind, body = self._inbox.get(timeout=deadline.left)
            except queue.Empty:
                raise self._lost(
                    f"did not finish the test in {limit:g} s (deadlines.test)"
                ) from None
            if kind == "status":
                self._status(body)
            elif kind == "result":
                self._busy = False
                return self._result(body)
            elif kind == "unknown":
                raise self._lost(
                    f"did not collect this test, whose id must not vary. {self._trouble}"
                )
            else:
                raise self._lost(f"died. {self._trouble}")

    def close(self) -> None:
        if self._busy:
            self._process.terminate()
        else:
            with suppress(OSError):
                self._channel.send(None)
        self._inbox.put(_GONE)
        with suppress(OSError, KeyError, ValueError):
            self._node.gateway.exit()
        try:
            self._process.wait(_EXIT_SECONDS if self._busy else self._seat.matrix.deadlines.command)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _result(self, body: bytes) -> Result:
        record, state, serialised = pickle.loads(body)
        revive = self._config.hook.pytest_report_from_serializable
        return Result(
            record, state, [revive(config=self._config, data=each) for each in serialised]
        )

    def _lost(self, how: str) -> FarmFault:
        return FarmFault(f"the worker of {self._seat.unit.id} {how}".strip(), cause="worker-lost")


class LocalRunner:
    """For `-n0` and `--pdb`: the debugger needs the main thread."""

    def __init__(
        self,
        items: Mapping[str, pytest.Item],
        seat: WorkerConfig,
        status: Callable[[str], None],
        post: Post,
    ) -> None:
        self._items, self._status, self._post = items, status, post
        self._bench = Bench(seat)
        self._closed = False

    def run(self, cell: Cell) -> Result:
        pending: Future[Result] = Future()

        def act() -> None:
            item, results = self._items[cell.test], self._bench.seat.results
            pending.set_result(run_cell(item, self._bench, results, self._status))

        self._post(act)
        while not self._closed:
            with suppress(TimeoutError):
                return pending.result(0.2)
        raise FarmFault("the run was stopped", cause="interrupted")

    def close(self) -> None:
        self._closed = True
        self._bench.close()
