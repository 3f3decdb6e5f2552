"""Turns the app's new log lines into facts while it works (`app.log_facts`)."""

from __future__ import annotations

from contextlib import suppress

from farm.android import activity
from farm.android.logcat import LogCapture
from farm.android.phone import Phone
from farm.diagnosis.log_facts import FactReader
from farm.errors import FarmFault
from farm.facts import Event
from farm.matrix.app import AppSettings


class LogFeed:
    """For one start of the app. Without patterns it costs nothing."""

    def __init__(self, phone: Phone, log: LogCapture, app: AppSettings, package: str) -> None:
        self._phone, self._log, self._package = phone, log, package
        wanted = any(patterns for _, patterns in app.log_facts)
        self._reader = FactReader(app.log_facts, package) if wanted else None
        self._place = log.mark() if wanted else 0
        self._pids: list[int] = []

    def arrived(self) -> list[Event]:
        """The facts in the lines that have reached the host."""
        if not self._reader:
            return []
        text, self._place = self._log.arrived(self._place)
        if text and self._package and not self._pids:
            with suppress(FarmFault):  # the lines that did arrive still count
                self._pids = activity.pids(self._phone, self._package)
        return self._reader.feed(text, self._pids)

    def rest(self) -> list[Event]:
        """The facts in every line that has been logged so far."""
        if self._reader:
            self._log.mark()
        return self.arrived()
