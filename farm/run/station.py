"""One phone's thread in the controller: lease, run cells, recover, restore and release."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from farm.android import activity, settings
from farm.app.config import WorkerConfig
from farm.clock import Deadline
from farm.errors import FarmError, FarmFault
from farm.pool import gate, leases
from farm.pool.claims import Priority
from farm.pool.discovery import Unit
from farm.pool.quarantine import Quarantine
from farm.run.dispatch import Dispatch, Result
from farm.run.selection import Cell

# The phone is unfit until a person mends it, or has already been waited for.
_UNFIT = {
    "leftover", "wipe-refused", "install-refused", "screen-locked", "battery", "too-hot",
    "low-memory",
}  # fmt: skip
# Wi-Fi may come back, and our own download may be what filled the phone.
_UNFIT_TWICE = {"no-network", "storage"}
_PHONES_FAULT = {"phone-lost", "booting", "storage", "install-refused", "leftover"}
_PARTING_SECONDS = 10


class Runner(Protocol):
    """Runs cells on one leased phone."""

    def run(self, cell: Cell) -> Result:
        """Raises FarmFault if the runner itself is lost."""

    def close(self) -> None:
        """Safe from any thread, and more than once."""


@dataclass(frozen=True)
class Shift:
    """What all of a run's stations share."""

    dispatch: Dispatch
    quarantine: Quarantine
    slots: threading.Semaphore
    holder: str
    priority: Priority
    start_runner: Callable[[WorkerConfig], Runner]
    status: Callable[[Unit, str], None]
    review: Callable[[Result], Result]


class Station:
    def __init__(self, seat: WorkerConfig, shift: Shift) -> None:
        self._seat, self._shift, self._dispatch = seat, shift, shift.dispatch
        self._unit = seat.unit
        self._phone = seat.unit.open(seat.matrix.deadlines.command)
        self._runner: Runner | None = None
        self._lease: leases.Lease | None = None
        self._parting = threading.Lock()
        self._faults: list[str] = []
        """The causes of the faults since the last cell that was judged."""
        self.thread = threading.Thread(target=self._work, name=seat.unit.id, daemon=True)

    def leave(self) -> None:
        """Stop the app, put the phone's settings back and release it. Safe from any thread."""
        with self._parting:
            runner, lease, self._runner, self._lease = self._runner, self._lease, None, None
            if runner:
                runner.close()
            if lease is None:
                return
            phone = replace(self._phone, timeout=min(self._phone.timeout, _PARTING_SECONDS))
            try:
                leases.check(phone, lease.token)
                if runner and (package := self._seat.subject.build.package):
                    activity.force_stop(phone, package)
                settings.restore(phone)
            except FarmFault as fault:
                self._status(f"settings are left for the next run to restore: {fault.message}")
            lease.release()

    def _work(self) -> None:
        try:
            while self._dispatch.wait_until_wanted(self._unit):
                if self._take_slot():
                    try:
                        self._serve()
                    finally:
                        self.leave()
                        self._shift.slots.release()
                    self._dispatch.given_back(self._unit)
        except FarmFault as fault:
            self._dispatch.retire(self._unit, fault)
        except Exception as error:
            self._dispatch.retire(self._unit, FarmFault(f"{self._unit.id}: {error!r}"))
        self._status("")

    def _take_slot(self) -> bool:
        if self._shift.slots.acquire(blocking=False):
            return True
        self._dispatch.blocked(self._unit)
        return self._shift.slots.acquire(timeout=1)

    def _serve(self) -> None:
        if not (lease := self._acquire()):
            return
        self._lease = lease
        while cell := self._dispatch.take(self._unit):
            result = self._shift.review(self._run(cell, lease))
            if result.record.outcome == "not-tested":
                if not self._after_fault(result):
                    return
            else:
                self._faults.clear()
                self._dispatch.settle(self._unit, result, unfit=False)
                with suppress(FarmError, OSError):
                    self._shift.quarantine.record_success(self._unit.id)
            if self._shift.priority == "nightly" and (waiter := lease.wanted_by_higher()):
                self._status(f"stepping aside for {waiter}")
                return

    def _acquire(self) -> leases.Lease | None:
        def on_wait(message: str) -> None:
            self._dispatch.blocked(self._unit)
            self._status(message)

        deadline = Deadline(self._seat.matrix.deadlines.lease)
        for tries_left in range(self._seat.matrix.health.retries, -1, -1):
            try:
                return leases.acquire(
                    self._phone,
                    self._shift.holder,
                    self._shift.priority,
                    deadline,
                    on_wait,
                    lambda: self._dispatch.wanted(self._unit),
                )
            except FarmFault as fault:
                if fault.cause != "phone-lost" or not tries_left:
                    raise
                self._recover(None)
        return None

    def _run(self, cell: Cell, lease: leases.Lease) -> Result:
        start = time.time()
        try:
            with self._parting:
                if self._dispatch.stopped.is_set():
                    raise FarmFault("the run was stopped", cause="interrupted")
                if self._runner is None:
                    self._runner = self._shift.start_runner(replace(self._seat, lease=lease.token))
                runner = self._runner
            return runner.run(cell)
        except FarmFault as fault:
            self._drop_runner()
            record = cell.record("not-tested", fault.cause, fault.message, fault.fix)
            record.phone, record.start, record.seconds = self._unit.id, start, time.time() - start
            return Result(record)

    def _drop_runner(self) -> None:
        with self._parting:
            runner, self._runner = self._runner, None
        if runner:
            runner.close()

    def _after_fault(self, result: Result) -> bool:
        """Whether to go on under the same lease. Raises if the phone must be given up."""
        record, cause = result.record, result.record.cause
        self._faults.append(cause)
        unfit = cause in _UNFIT or (cause in _UNFIT_TWICE and self._faults[-2:] == [cause, cause])
        # One test may kill its worker every time, but if the next does too, no worker can run.
        unfit |= self._faults.count("worker-lost") > self._seat.matrix.health.retries + 2
        self._dispatch.settle(self._unit, result, unfit)
        if self._dispatch.stopped.is_set():
            return False
        with suppress(OSError):
            if cause in _PHONES_FAULT:
                self._shift.quarantine.record_fault(self._unit.id, f"{cause}: {record.message}")
        if unfit:
            raise FarmFault(record.message, record.fix, cause=cause)
        if entry := self._shift.quarantine.status(self._unit.id):
            raise FarmFault(f"{self._unit.id} is {entry}", cause="quarantined")
        if cause in ("phone-lost", "booting") and self._dispatch.has_work(self._unit):
            self._recover(self._lease)
        return cause != "lease-lost"

    def _recover(self, lease: leases.Lease | None) -> None:
        def before_reboot() -> None:
            if lease is None:
                raise FarmFault(f"{self._unit.id} did not come back", cause="phone-lost")
            leases.check(self._phone, lease.token)

        self._dispatch.blocked(self._unit)
        gate.wait_until_fit(
            self._phone,
            self._seat.matrix,
            check_memory=False,
            on_wait=self._status,
            before_reboot=before_reboot,
        )

    def _status(self, text: str) -> None:
        self._shift.status(self._unit, text)
