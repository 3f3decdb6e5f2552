"""One phone's thread in the controller: it holds a phone for as long as there is work for it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from farm.app.config import WorkerConfig
from farm.causes import cause_of
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.pool import leases
from farm.pool.discovery import Unit
from farm.pool.quarantine import Quarantine
from farm.pool.source import Booking
from farm.pool.tickets import Priority
from farm.results.journal import Began, Entry, Took
from farm.run import blame, excuses
from farm.run.dispatch import Dispatch, Result
from farm.run.fault_streak import FaultStreak
from farm.run.phone_hold import PhoneHold
from farm.run.selection import Cell, teardown_cell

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
    book: Callable[..., Booking | None]
    """As `Lab.book`."""


class PhoneThread:
    def __init__(self, config: WorkerConfig, shared: Shared) -> None:
        self._config, self._shared, self._dispatch = config, shared, shared.dispatch
        self._unit = config.unit
        """What the dispatch knows. If it is a slot, `_config.unit` is the phone booked for it."""
        self._hold: PhoneHold | None = None
        self._unfit: dict[str, FarmFault] = {}
        self._runner: Runner | None = None
        self._torn_down: Runner | None = None
        self._leaving, self._tearing_down = threading.Lock(), threading.Lock()
        self._streaks: dict[str, FaultStreak] = {}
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
            runner, self._runner = self._runner, None
            if runner:
                runner.close()
            if self._hold:
                self._hold.release(self._config.subject.build.package if runner else "")

    def _work(self) -> None:
        try:
            while self._dispatch.wait_until_wanted(self._unit):
                if self._take_slot():
                    try:
                        if hold := self._book():
                            self._serve_or_swap(hold)
                    finally:
                        self._tear_down()
                        self.leave()
                        self._shared.slots.release()
                    self._dispatch.given_back(self._unit)
        except Exception as error:
            fault = error if isinstance(error, FarmFault) else FarmFault(f"{self._id}: {error!r}")
            self._dispatch.retire(self._unit, fault, None if self._config.unit.slot else self._id)
        self._status("")

    def _book(self) -> PhoneHold | None:
        def avoid(id: str) -> bool:
            return id in self._unfit or bool(self._shared.quarantine.status(id))

        matrix = self._config.matrix
        try:
            booking = self._shared.book(
                self._unit, Deadline(matrix.deadlines.lease), self._on_wait, self._wanted, avoid
            )
        except FarmFault as fault:
            raise self._unfit.get(self._id, fault) from None
        if booking is None:
            return None
        self._config = replace(self._config, unit=booking.unit)
        self._hold = PhoneHold(booking, matrix, self._status, self._blocked)
        return self._hold

    def _serve_or_swap(self, hold: PhoneHold) -> None:
        """If a booked phone proves unfit, its source may have another."""
        try:
            self._serve(hold)
        except FarmFault as fault:
            self._unfit[self._id] = fault
            if not self._unit.slot or len(self._unfit) >= _UNFIT_BOOKINGS:
                raise

    def _blocked(self) -> None:
        self._dispatch.blocked(self._unit)

    def _on_wait(self, message: str) -> None:
        self._blocked()
        self._status(message)

    def _wanted(self) -> bool:
        return self._dispatch.wanted(self._unit)

    def _take_slot(self) -> bool:
        if self._shared.slots.acquire(blocking=False):
            return True
        self._blocked()
        return self._shared.slots.acquire(timeout=1)

    def _serve(self, hold: PhoneHold) -> None:
        if not (lease := hold.acquire(self._shared.holder, self._shared.priority, self._wanted)):
            return
        new = FaultStreak(self._id, self._shared.quarantine, self._config.matrix.health.retries)
        streak = self._streaks.setdefault(self._id, new)
        while cell := self._dispatch.take(self._unit):
            result = self._run(cell, lease)
            if result.record.outcome == "not-tested":
                if not self._after_fault(result, hold, streak):
                    return
            else:
                self._dispatch.settle(self._unit, result, unfit=False)
                streak.end()
            if self._shared.priority == "nightly" and (waiter := lease.wanted_by_higher()):
                self._status(f"stepping aside for {waiter}")
                return

    def _run(self, cell: Cell, lease: leases.Lease) -> Result:
        start = time.monotonic()
        journal: list[Entry] = [Began(time.time(), self._id)]
        try:
            state, reports = self._runner_for(lease).run(cell, journal)
        except FarmFault as fault:
            state, reports = "", ()
            self._drop_runner()
            journal += [blame.problem_of(fault), Took(time.monotonic() - start)]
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
            lease = self._hold.lease if self._hold else None
            if self._runner in (None, self._torn_down) or not lease:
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

    def _after_fault(self, result: Result, hold: PhoneHold, streak: FaultStreak) -> bool:
        """Whether to go on under the same lease. Raises if the phone must be given up."""
        record, cause = result.record, cause_of(result.record.cause, "not-tested")
        unfit = streak.add(cause)
        self._dispatch.settle(self._unit, result, unfit)
        if self._dispatch.stopped.is_set():
            return False
        streak.count_against_phone(cause, record.message)
        if unfit:
            raise FarmFault(record.message, record.fix, cause=cause.name)
        streak.fail_if_quarantined()
        if cause.reconnect and self._dispatch.has_work(self._unit):
            hold.recover()
        return cause.name != "lease-lost"

    def _status(self, text: str) -> None:
        self._shared.status(self._unit, text)
