"""Runs one driver call in a thread, holds it to its deadline and samples the phone meanwhile."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from farm import clock
from farm.android import activity, health, screen
from farm.android.phone import Phone
from farm.app.recorder import Recorder
from farm.errors import AppFailure
from farm.judge.facts import Event

T = TypeVar("T")

_QUICKEST_TICK, _SLOWEST_TICK = 0.05, 1.0
_SLOW_CHECK_SECONDS = 10

Observer = Callable[[Event | None], None]
"""Called with each event, and with None on each tick. It may raise to end the call."""


@dataclass
class Call(Generic[T]):
    """A driver call, and what came of it."""

    name: str
    action: Callable[[], T]
    limit: float
    limit_key: str
    observer: Observer | None = None
    events: list[Event] = field(default_factory=list)
    seconds: float = 0
    lowest_available: int | None = None


@dataclass(frozen=True)
class _Finished:
    value: object = None
    error: BaseException | None = None


class Watch:
    """Watches the calls of one driver. `emit` is that driver's way to report."""

    def __init__(self, phone: Phone, package: str, launcher: str) -> None:
        self._phone, self._package, self._launcher = phone, package, launcher
        self._queue: queue.SimpleQueue[Event | _Finished] = queue.SimpleQueue()
        self._next_slow_check = time.monotonic() + _SLOW_CHECK_SECONDS

    def emit(self, event: Event) -> None:
        self._queue.put(event)

    def run(self, call: Call[T], recorder: Recorder) -> T:
        deadline = clock.Deadline(call.limit)
        threading.Thread(target=self._act, args=(call,), daemon=True, name=call.name).start()
        began = time.monotonic()
        next_tick = began + _QUICKEST_TICK
        while not isinstance(item := self._next(next_tick), _Finished):
            if item is not None:
                call.events.append(item)
            if call.observer:
                call.observer(item)
            if time.monotonic() >= next_tick:
                self._sample(call, recorder)
                # Short calls are sampled closely, and long ones without loading the phone.
                pause = (time.monotonic() - began) / 40
                next_tick = time.monotonic() + min(max(pause, _QUICKEST_TICK), _SLOWEST_TICK)
            if deadline.expired:
                raise AppFailure(
                    f"{call.name} did not finish in {call.limit:g} s",
                    f"see the screenshot and the logcat, or raise deadlines.{call.limit_key}",
                    cause="download-timeout" if call.limit_key == "download" else "timeout",
                )
        if item.error:
            raise item.error
        return item.value  # type: ignore[return-value]

    def _act(self, call: Call[T]) -> None:
        # Timed here, so that our sampling never counts as the app's time.
        start = clock.now()
        try:
            finished = _Finished(call.action())
        except BaseException as error:
            finished = _Finished(error=error)
        call.seconds = clock.now() - start
        self._queue.put(finished)

    def _next(self, until: float) -> Event | _Finished | None:
        try:
            return self._queue.get(timeout=max(0, until - time.monotonic()))
        except queue.Empty:
            return None

    def _sample(self, call: Call[T], recorder: Recorder) -> None:
        """This also finds a frozen phone, whose adb state stays `device`."""
        available = health.memory(self._phone).available
        call.lowest_available = min(available, call.lowest_available or available)
        if time.monotonic() < self._next_slow_check:
            recorder.sample(available)
            return
        self._next_slow_check = time.monotonic() + _SLOW_CHECK_SECONDS
        heat = health.thermal(self._phone)
        recorder.sample(available, heat.skin, heat.npu)
        self._keep_in_front(recorder)

    def _keep_in_front(self, recorder: Recorder) -> None:
        """Vendors freeze an app within seconds of its leaving the screen."""
        if self._package and not screen.is_open(self._phone):
            screen.keep_awake(self._phone)
            recorder.note("the screen went off or locked, and the farm woke it")
        if not self._launcher:
            return
        front = activity.foreground(self._phone)
        if front and front != self._package and activity.pids(self._phone, self._package):
            recorder.note(f"{front} came to the front, and the farm brought the app back")
            activity.start(self._phone, self._package, self._launcher)
