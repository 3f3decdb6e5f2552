"""The scheduler behind a lock, shared by the phones' threads. It ends each cell exactly once."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from farm.causes import cause_of
from farm.errors import FarmFault
from farm.pool.discovery import Unit
from farm.pool.scheduler import Scheduler
from farm.results.summary import CellRecord, EarlierAttempt
from farm.run.selection import Cell

_RECONSIDER_SECONDS = 1.0


@dataclass(frozen=True)
class Result:
    record: CellRecord
    state: str = ""
    """The install state that the phone was left in."""
    reports: Sequence[object] = ()
    """pytest's own reports, where the test ran."""


class Dispatch:
    def __init__(
        self,
        scheduler: Scheduler,
        cells: Iterable[Cell],
        units: Sequence[Unit],
        retries: int,
        deliver: Callable[[Result], None],
    ) -> None:
        self._scheduler, self._retries, self._deliver = scheduler, retries, deliver
        self._cells = {cell.test: cell for cell in cells}
        self._attempts: defaultdict[str, list[EarlierAttempt]] = defaultdict(list)
        self._files: dict[str, dict[str, str]] = {}
        """The evidence of each cell's last attempt, in case there is no other."""
        self._phones: defaultdict[str, set[str]] = defaultdict(set)
        lock = threading.RLock()
        # One condition a chip, so that a finished test does not wake sixty other phones.
        self._changed = defaultdict[str, threading.Condition](lambda: threading.Condition(lock))
        self._lock = lock
        self.stopped = threading.Event()
        for unit in units:
            scheduler.add_phone(unit.id, unit.chip.id)
            self._phones[unit.chip.id].add(unit.id)

    def stop(self) -> None:
        with self._lock:
            self.stopped.set()
            for changed in self._changed.values():
                changed.notify_all()

    def add(self, record: CellRecord) -> None:
        """A cell that nobody selected: something went wrong between tests, or after the last."""
        self._deliver(Result(record))

    def attempts(self, test: str) -> list[EarlierAttempt]:
        with self._lock:
            return list(self._attempts.get(test, ()))

    def has_work(self, unit: Unit) -> bool:
        with self._lock:
            return not self.stopped.is_set() and self._scheduler.unfinished(unit.chip.id) > 0

    def wanted(self, unit: Unit) -> bool:
        with self._lock:
            return not self.stopped.is_set() and self._scheduler.wanted(unit.id, time.monotonic())

    def wait_until_wanted(self, unit: Unit) -> bool:
        """False once the chip has no more work."""
        with self._lock:
            while self.has_work(unit):
                if self.wanted(unit):
                    return True
                self._changed[unit.chip.id].wait(_RECONSIDER_SECONDS)
        return False

    def blocked(self, unit: Unit) -> None:
        """The phone cannot work for now, so its twins should not count on it."""
        with self._lock:
            self._scheduler.blocked(unit.id)
            self._changed[unit.chip.id].notify_all()

    def given_back(self, unit: Unit) -> None:
        with self._lock:
            self._scheduler.add_phone(unit.id, unit.chip.id)
            self._changed[unit.chip.id].notify_all()

    def take(self, unit: Unit) -> Cell | None:
        """The phone's next cell, or None when it is not worth keeping."""
        with self._lock:
            while not self.stopped.is_set():
                job = self._scheduler.take(unit.id, time.monotonic())
                self._changed[unit.chip.id].notify_all()
                if job:
                    return self._cells[job.id]
                if not self.wanted(unit):
                    break
                self._changed[unit.chip.id].wait(_RECONSIDER_SECONDS)
        return None

    def settle(self, unit: Unit, result: Result, unfit: bool) -> None:
        """End the cell, or requeue it after the farm's fault: always, if the phone is `unfit`."""
        record = result.record
        with self._lock:
            if self.stopped.is_set() and record.outcome == "not-tested":
                return
            attempts = self._attempts[record.test]
            retry = record.outcome == "not-tested" and cause_of(record.cause, record.outcome).retry
            if retry and (unfit or len(attempts) < self._retries):
                kept = record.model_dump(include={"phone", "message", "start", "seconds"})
                attempts.append(EarlierAttempt(cause=record.cause, **kept))
                self._files[record.test] = record.files
                self._scheduler.requeue(unit.id, result.state)
            else:
                self._scheduler.finish(unit.id, result.state, time.monotonic())
                record.attempts = attempts
                self._deliver(result)
            self._changed[unit.chip.id].notify_all()

    def retire(self, unit: Unit, fault: FarmFault, phone: str | None = None) -> None:
        """Give the phone up. If it was its chip's last, the chip's cells are not tested.

        `phone` is the id for those cells to name. A slot that never got a phone has none.
        """
        chip = unit.chip.id
        with self._lock:
            self._scheduler.remove_phone(unit.id)
            self._phones[chip].discard(unit.id)
            if not self._phones[chip] and not self.stopped.is_set():
                self.abandon(chip, fault, phone)
            self._changed[chip].notify_all()

    def abandon(self, chip: str, fault: FarmFault, phone: str | None = None) -> None:
        with self._lock:
            for job in self._scheduler.drop(chip):
                cell = self._cells[job.id]
                record = cell.record("not-tested", fault.cause, fault.message, fault.fix)
                record.phone, record.attempts = phone, self.attempts(job.id)
                record.files = self._files.get(job.id, {})
                self._deliver(Result(record))
