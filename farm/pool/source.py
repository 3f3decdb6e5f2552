"""Where phones come from: adb servers, a lab that lends them, or the simulator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from farm.clock import Deadline
from farm.pool.discovery import Roster, SeenPhone, Unit


@dataclass(frozen=True)
class Booking:
    """The right to use a phone. For one that is attached, there is nothing to give back."""

    unit: Unit
    release: Callable[[], None] = lambda: None
    """Safe from any thread, and more than once. Never raises."""


@dataclass(frozen=True)
class BookingTerms:
    """How long a caller will wait for a phone, and which phones it will not take."""

    deadline: Deadline
    on_wait: Callable[[str], None]
    keep_waiting: Callable[[], bool]
    avoid: Callable[[str], bool]
    """Asked about each phone that the source could choose, by its id."""


class PhoneSource(Protocol):
    def discover(self, roster: Roster) -> None:
        """Add this source's phones to those of the sources before it. It books none."""

    def offers(self, unit: Unit) -> bool:
        """Whether this source added the unit."""

    def book(self, unit: Unit, terms: BookingTerms) -> Booking | None:
        """Wait for the phone that the unit stands for. None if `keep_waiting` said no."""

    def borrow(self, name: str) -> SeenPhone | None:
        """A phone that is not attached, by its serial or id. It is booked until `close`."""

    def close(self) -> None:
        """Give back every phone, and stop what the source started."""
