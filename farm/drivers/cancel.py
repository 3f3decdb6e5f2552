"""Whether a cancel reached the app while there was still work to stop."""

from __future__ import annotations

import threading

from farm import clock
from farm.drivers.base import Cancelled
from farm.facts import Progress


class CancelTooLate(Cancelled):
    """The image was done before the cancel reached the app. The app did nothing wrong."""


class Cancellation:
    """For one generation. The thread that cancels and the one that generates share it."""

    def __init__(self) -> None:
        self.asked = threading.Event()
        self.progress: Progress | None = None
        self.in_time = False
        self._asked_at = 0.0

    def ask(self) -> None:
        self._asked_at = clock.now()
        self.asked.set()

    def mark_delivered(self) -> None:
        """An app looks for a cancel between steps, so in its last step it may rightly finish."""
        last = self.progress
        self.in_time = not (last and last.total and last.done >= last.total - 1)

    def refuse_if_late(self, patience: float = float("inf")) -> None:
        """For an image that came after all. An app gets `patience` seconds to accept a cancel."""
        if self.asked.is_set() and not self.in_time and clock.now() - self._asked_at < patience:
            raise CancelTooLate
