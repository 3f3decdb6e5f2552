"""One phone's thread in the controller: book, lease, run cells, recover, restore and release."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from farm.android import activity, settings
from farm.app.config import WorkerConfig
from farm.causes import cause_of
from farm.clock import Deadline
from farm.errors import FarmError, FarmFault
from farm.pool import gate, leases
from farm.pool.discovery import Unit
from farm.pool.quarantine import Quarantine
from farm.pool.tickets import Priority
from farm.results.decide import MirrorTrouble
from farm.results.journal import Began, Entry, Took
from farm.run import blame, excuses
from farm.run.dispatch import Dispatch, Result
from farm.run.selection import Cell, teardown_cell
from farm.tools.stf.booking import Booking

_LEAVING_SECONDS = 10
_UNFIT_BOOKINGS = 3
"""After this many of a lab's phones proved unfit, no other is tried."""


class Runner(Protocol):
    """Runs cells on one leased phone."""

    def run(self, cell: Cell, journal: list[Entry]) -> tuple[str, Sequence[object]]:
        """Add each entry as it happens. Returns the install state and pytest's reports.

        Raises FarmFault if the runner itself is lost.
        """

    def close(self) -> None:
        """Safe from any thread, and more than once."""


@dataclass(frozen=True)
class Shared:
    """What all of a run's phone threads share."""

    dispatch: Dispatch
    quarantine: Quarantine
    slots: threading.Semaphore
    holder: str
    priority: Priority
    start_runner: Callable[[WorkerConfig], Runner]
    status: Callable[[Unit, str], None]
    mirror_problems: Callable[[float], Sequence[str]]
    """Those of the last seconds."""
    book: Callable[..., Booking | None]
    """As `Lab.book`."""


class PhoneThread:
    def __init__(self, config: WorkerConfig, shared: Shared) -> None:
        self._config, self._shared, self._dispatch = config, shared, shared.dispatch
        self._unit = config.unit
        """What the dispatch knows. If it is a slot, `_config.unit` is the phone booked for it."""
        self._booking: Booking | None = None
        self._unfit: dict[str, FarmFault] = {}
        self._phone = config.unit.open(config.matrix.deadlines.command)
        self._runner: Runner | None = None
        self._lease: leases.Lease | None = None
        self._torn_down: Runner | None = None
        self._leaving, self._tearing_down = threading.Lock(), threading.Lock()
        self._faults: list[str] = []
        """The causes of the faults since the last cell that was judged."""
        self.thread = threading.Thread(target=self._work, name=config.unit.id, daemon=True)

    @property
    def _id(self) -> str:
        return self._config.unit.id

    @property
    def has_worker(self) -> bool:
        """One whose session fixtures have not ended yet."""
        return self._runner not in (None, self._torn_down) or self._tearing_down.locked()

    def wrap_up(self) -> None:
        """No cell is left. This phone's own thread may still be waiting for the phone."""
        threading.Thread(target=self._tear_down, daemon=True).start()

    def leave(self) -> None:
        """Stop the app, put the phone's settings back and release it. Safe from any thread."""
        with self._leaving:
            runner, lease, self._runner, self._lease = self._runner, self._lease, None, None
            if runner:
                runner.close()
            booking, self._booking = self._booking, None
            try:
                if lease:
                    self._restore(lease, stop_app=runner is not None)
            finally:
                if booking:
                    booking.release()

    def _restore(self, lease: leases.Lease, *, stop_app: bool) -> None:
        phone = replace(self._phone, timeout=min(self._phone.timeout, _LEAVING_SECONDS))
        try:
            leases.check(phone, lease.token)
            if stop_app and (package := self._config.subject.build.package):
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
                        if self._book():
                            self._serve_or_swap()
                    finally:
                        self._tear_down()
                        self.leave()
                        self._shared.slots.release()
                    self._dispatch.given_back(self._unit)
        except Exception as error:
            fault = error if isinstance(error, FarmFault) else FarmFault(f"{self._id}: {error!r}")
            self._dispatch.retire(self._unit, fault, None if self._config.unit.slot else self._id)
        self._status("")

    def _book(self) -> bool:
        def avoid(id: str) -> bool:
            return id in self._unfit or bool(self._shared.quarantine.status(id))

        deadlines = self._config.matrix.deadlines
        try:
            self._booking = booking = self._shared.book(
                self._unit, Deadline(deadlines.lease), self._on_wait, self._wanted, avoid
            )
        except FarmFault as fault:
            raise self._unfit.get(self._id, fault) from None
        if booking:
            self._config = replace(self._config, unit=booking.unit)
            self._phone = booking.unit.open(deadlines.command)
        return booking is not None

    def _serve_or_swap(self) -> None:
        """If a booked phone proves unfit, the lab may have another."""
        try:
            self._serve()
        except FarmFault as fault:
            self._unfit[self._id] = fault
            self._faults.clear()
            if not self._unit.slot or len(self._unfit) >= _UNFIT_BOOKINGS:
                raise

    def _on_wait(self, message: str) -> None:
        self._dispatch.blocked(self._unit)
        self._status(message)

    def _wanted(self) -> bool:
        return self._dispatch.wanted(self._unit)

    def _take_slot(self) -> bool:
        if self._shared.slots.acquire(blocking=False):
            return True
        self._dispatch.blocked(self._unit)
        return self._shared.slots.acquire(timeout=1)

    def _serve(self) -> None:
        if not (lease := self._acquire()):
            return
        self._lease = lease
        while cell := self._dispatch.take(self._unit):
            result = self._run(cell, lease)
            if result.record.outcome == "not-tested":
                if not self._after_fault(result):
                    return
            else:
                self._faults.clear()
                self._dispatch.settle(self._unit, result, unfit=False)
                with suppress(FarmError, OSError):
                    self._shared.quarantine.record_success(self._id)
            if self._shared.priority == "nightly" and (waiter := lease.wanted_by_higher()):
                self._status(f"stepping aside for {waiter}")
                return

    def _acquire(self) -> leases.Lease | None:
        deadline = Deadline(self._config.matrix.deadlines.lease)
        for tries_left in range(self._config.matrix.health.retries, -1, -1):
            try:
                return leases.acquire(
                    self._phone,
                    self._shared.holder,
                    self._shared.priority,
                    deadline,
                    self._on_wait,
                    self._wanted,
                )
            except FarmFault as fault:
                if fault.cause != "phone-lost" or not tries_left:
                    raise
                self._recover(None)
        return None

    def _run(self, cell: Cell, lease: leases.Lease) -> Result:
        start = time.monotonic()
        journal: list[Entry] = [Began(time.time(), self._id)]
        try:
            state, reports = self._runner_for(lease).run(cell, journal)
        except FarmFault as fault:
            state, reports = "", ()
            self._drop_runner()
            journal += [blame.problem_of(fault), Took(time.monotonic() - start)]
        journal += map(MirrorTrouble, self._shared.mirror_problems(time.monotonic() - start)[-1:])
        return Result(excuses.judged(cell, journal, self._unit.chip), state, reports)

    def _runner_for(self, lease: leases.Lease) -> Runner:
        with self._leaving:
            if self._dispatch.stopped.is_set():
                raise FarmFault("the run was stopped", cause="interrupted")
            if self._runner is None:
                self._runner = self._shared.start_runner(replace(self._config, lease=lease.token))
            return self._runner

    def _tear_down(self) -> None:
        """Session fixtures end with their worker, and may fail then."""
        with self._tearing_down:
            if self._runner in (None, self._torn_down) or not (lease := self._lease):
                return
            runner = self._runner
            record = self._run(teardown_cell(self._unit.chip.id), lease).record
            stopped = self._dispatch.stopped.is_set()
            if record.outcome == "failed" or (record.outcome == "not-tested" and not stopped):
                self._dispatch.add(record)
            self._torn_down = runner

    def _drop_runner(self) -> None:
        with self._leaving:
            runner, self._runner = self._runner, None
        if runner:
            runner.close()

    def _after_fault(self, result: Result) -> bool:
        """Whether to go on under the same lease. Raises if the phone must be given up."""
        record, cause = result.record, cause_of(result.record.cause, "not-tested")
        self._faults.append(cause.name)
        times = cause.unfit_after
        unfit = times > 0 and self._faults[-times:] == [cause.name] * times
        # One test may kill its worker every time, but if the next does too, no worker can run.
        unfit |= self._faults.count("worker-lost") > self._config.matrix.health.retries + 2
        self._dispatch.settle(self._unit, result, unfit)
        if self._dispatch.stopped.is_set():
            return False
        with suppress(OSError):
            if cause.against_phone:
                reason = f"{cause.name}: {record.message}"
                self._shared.quarantine.record_fault(self._id, reason)
        if unfit:
            raise FarmFault(record.message, record.fix, cause=cause.name)
        if entry := self._shared.quarantine.status(self._id):
            raise FarmFault(f"{self._id} is {entry}", cause="quarantined")
        if cause.reconnect and self._dispatch.has_work(self._unit):
            self._recover(self._lease)
        return cause.name != "lease-lost"

    def _recover(self, lease: leases.Lease | None) -> None:
        def before_reboot() -> None:
            if lease is None:
                raise FarmFault(f"{self._id} did not come back", cause="phone-lost")
            leases.check(self._phone, lease.token)

        self._dispatch.blocked(self._unit)
        gate.wait_until_fit(
            self._phone,
            self._config.matrix,
            check_memory=False,
            on_wait=self._status,
            before_reboot=before_reboot,
        )

    def _status(self, text: str) -> None:
        self._shared.status(self._unit, text)
