"""When the farm's faults on a phone mean that it must be given up, or go into quarantine."""

from __future__ import annotations

from contextlib import suppress

from farm.causes import Cause
from farm.errors import FarmError, FarmFault
from farm.pool.quarantine import Quarantine


class FaultStreak:
    """The faults on one phone since its last cell that was judged."""

    def __init__(self, phone: str, quarantine: Quarantine, retries: int) -> None:
        self._phone, self._quarantine, self._retries = phone, quarantine, retries
        self._causes: list[str] = []

    def end(self) -> None:
        self._causes.clear()
        with suppress(FarmError, OSError):
            self._quarantine.record_success(self._phone)

    def add(self, cause: Cause) -> bool:
        """Returns whether the phone is now unfit for this run."""
        self._causes.append(cause.name)
        times = cause.unfit_after
        if times > 0 and self._causes[-times:] == [cause.name] * times:
            return True
        # One test may kill its worker every time, but if the next does too, no worker can run.
        return self._causes.count("worker-lost") > self._retries + 2

    def count_against_phone(self, cause: Cause, message: str) -> None:
        """Later runs remember it, and enough of these put the phone into quarantine."""
        if cause.against_phone:
            with suppress(OSError):
                self._quarantine.record_fault(self._phone, f"{cause.name}: {message}")

    def fail_if_quarantined(self) -> None:
        if entry := self._quarantine.status(self._phone):
            raise FarmFault(f"{self._phone} is {entry}", cause="quarantined")
