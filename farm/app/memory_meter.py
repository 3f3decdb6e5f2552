"""Samples the app's own memory during driver calls, and holds its peak to the budget."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import cached_property

from farm.android import app_memory, health
from farm.android.phone import Phone
from farm.app.recorder import Recorder
from farm.errors import FarmFault
from farm.facts import finding
from farm.results.decide import problem
from farm.results.journal import StepBegan
from farm.results.summary import ImageRecord, Sample

_EVERY_SECONDS = 3
_DROP = 64 * 1024**2
"""When the phone's free memory falls by this much, the app may be at a new peak."""
_REST = 5
"""After a reading, wait this many times as long as it took."""


class MemoryMeter:
    def __init__(self, phone: Phone, name: str) -> None:
        """`name` is the app's package or program. With none, nothing is read."""
        self._phone, self._name = phone, name
        self._available: int | None = None
        """The phone's free memory at the last reading."""
        self._rested = self._due = 0.0
        self._largest = 0
        self._warned: Recorder | None = None

    def if_due(self, available: int) -> dict[str, float | None]:
        """The fields to add to a sample."""
        now = time.monotonic()
        fell = self._available is None or available <= self._available - _DROP
        if now < self._rested or not (fell or now >= self._due):
            return {}
        self._available = available
        return self._read()

    def after_call(self, recorder: Recorder, *, measure: bool) -> None:
        """The call has ended, so a phone that is lost now must not spoil its result."""
        with suppress(FarmFault):
            if measure and (fields := self._read()):
                recorder.sample(health.memory(self._phone).available, **fields)
            largest, self._largest, self._available = self._largest, 0, None
            warning = largest and app_memory.near_ceiling(largest, self._ceiling)
            if warning and self._warned is not recorder:
                self._warned = recorder
                recorder.note(warning)

    @cached_property
    def _ceiling(self) -> int | None:
        return app_memory.ceiling(self._phone)

    def _read(self) -> dict[str, float | None]:
        began = time.monotonic()
        used = app_memory.read(self._phone, self._name) if self._name else None
        now = time.monotonic()
        self._rested, self._due = now + _REST * (now - began), now + _EVERY_SECONDS
        if used is None:
            return {}
        self._largest = max(self._largest, used.largest)
        return {"pss_mb": used.pss >> 20, "dma_mb": None if used.dma is None else used.dma >> 20}


def check_budget(recorder: Recorder, budget: int | None, *, upgraded: bool) -> None:
    """What an older build held before an upgrade does not count."""
    if budget is None:
        return
    samples: list[Sample] = []
    for entry in recorder.entries:
        if isinstance(entry, Sample):
            samples.append(entry)
        elif upgraded and isinstance(entry, StepBegan) and entry.kind == "install":
            samples.clear()
    peak = max((each.pss_mb for each in samples if each.pss_mb), default=None)
    if peak is None and len(samples) > 1 and recorder.all(ImageRecord):
        recorder.note("budgets.app_memory was not checked: the app's memory could not be read")
    elif peak and peak > budget >> 20:
        message = f"the app held {peak} MB (PSS), and budgets.app_memory is {budget >> 20} MB"
        recorder.add(problem(finding("over-budget", message)))
