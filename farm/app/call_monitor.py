"""Runs one driver call in a thread, holds it to its deadline and samples the phone meanwhile."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from farm import clock
from farm.android import activity, health, screen
from farm.android.phone import Phone
from farm.app.memory_meter import MemoryMeter
from farm.app.recorder import Recorder
from farm.errors import AppFailure
from farm.facts import Event, Remark, Waited

E = TypeVar("E")

_QUICKEST_TICK, _SLOWEST_TICK = 0.05, 1.0
_SLOW_CHECK_SECONDS = 10
# A driver that uses the screen must see another app first, to know that a tap may be lost.
_DRIVERS_TURN_SECONDS = 2

Observer = Callable[[Event | None], None]
"""Called with each event, and with None on each tick before the call's end. It may raise."""


@dataclass
class Call:
    """A driver call, and what came of it."""

    name: str
    action: Callable[[], Any]
    limit: float
    limit_key: str
    observer: Observer | None = None
    timed: bool = False
    """Reading the app's memory would slow it, so that waits for the call's end."""
    stage: Callable[[], str] = str
    """What the driver is doing now, if it says."""
    reported: list[Event] = field(default_factory=list)
    logged: list[Event] = field(default_factory=list)
    value: Any = None
    seconds: float = 0
    paused: bool = False
    """The host stopped meanwhile, so `seconds` may be too low."""
    lowest_available: int | None = None

    def events(self, kind: type[E]) -> list[E]:
        """The driver's own, or else the log's, so that nothing counts twice."""
        reported: list[E] = [event for event in self.reported if isinstance(event, kind)]
        logged: list[E] = [event for event in self.logged if isinstance(event, kind)]
        return reported or logged


@dataclass(frozen=True)
class _Finished:
    error: BaseException | None = None


class CallMonitor:
    """Watches the calls of one driver. `emit` is that driver's way to report."""

    def __init__(
        self,
        phone: Phone,
        package: str,
        launcher: str,
        read_log: Callable[[], Iterable[Event]],
        program: str = "",
    ) -> None:
        """`program` is the file name of a native program, which has no package."""
        self._meter = MemoryMeter(phone, package or program)
        self._phone, self._package, self._launcher = phone, package, launcher
        self._read_log = read_log
        self._queue: queue.SimpleQueue[Event | _Finished] = queue.SimpleQueue()
        self._next_slow_check = time.monotonic() + _SLOW_CHECK_SECONDS
        self._covered = False
        self.in_background = threading.Event()
        """Set while a test keeps the app off the screen on purpose."""

    def emit(self, event: Event) -> None:
        self._queue.put(event)

    def run(self, call: Call, recorder: Recorder) -> None:
        deadline, paused = clock.Deadline(call.limit), clock.paused()
        threading.Thread(target=self._act, args=(call,), daemon=True, name=call.name).start()
        began = time.monotonic()
        next_tick, observe = began + _QUICKEST_TICK, call.observer or (lambda _: None)
        while not isinstance(item := self._next(next_tick), _Finished):
            if isinstance(item, Remark):
                recorder.note(item.text)
            elif item is not None:
                call.reported.append(item)
                observe(item)
            if time.monotonic() >= next_tick:
                if not call.seconds:
                    observe(None)
                for event in self._read_log():
                    call.logged.append(event)
                    if not any(type(each) is type(event) for each in call.reported):
                        observe(event)
                self._sample(call, recorder)
                # Short calls are sampled closely, and long ones without loading the phone.
                pause = (time.monotonic() - began) / 40
                next_tick = time.monotonic() + min(max(pause, _QUICKEST_TICK), _SLOWEST_TICK)
            # A call that ended while we sampled was in time.
            if deadline.expired and not 0 < call.seconds <= call.limit:
                stage = f", at: {call.stage()}" if call.stage() else ""
                raise AppFailure(
                    f"{call.name} did not finish in {call.limit:g} s{stage}",
                    f"see the screenshot and the logcat, or raise deadlines.{call.limit_key}",
                    cause="download-timeout" if call.limit_key == "download" else "timeout",
                )
        for waited in call.events(Waited):
            call.seconds = waited.seconds
        call.paused = clock.paused() > paused
        self._meter.after_call(recorder, measure=call.limit_key == "generate" and not item.error)
        if item.error:
            raise item.error

    def _act(self, call: Call) -> None:
        # Timed here, so that our sampling never counts as the app's time.
        start, finished = clock.now(), _Finished()
        try:
            call.value = call.action()
        except BaseException as error:
            finished = _Finished(error)
        call.seconds = clock.now() - start
        self._queue.put(finished)

    def _next(self, until: float) -> Event | _Finished | None:
        try:
            return self._queue.get(timeout=max(0, until - time.monotonic()))
        except queue.Empty:
            return None

    def _sample(self, call: Call, recorder: Recorder) -> None:
        """This also finds a frozen phone, whose adb state stays `device`."""
        available = health.memory(self._phone).available
        call.lowest_available = min(available, call.lowest_available or available)
        own = {} if call.timed else self._meter.if_due(available)
        if time.monotonic() < self._next_slow_check:
            recorder.sample(available, **own)
            return
        self._next_slow_check = time.monotonic() + _SLOW_CHECK_SECONDS
        heat = health.thermal(self._phone)
        recorder.sample(available, skin_c=heat.skin, npu_c=heat.npu, **own)
        self._keep_in_front(recorder)

    def _keep_in_front(self, recorder: Recorder) -> None:
        """Vendors freeze an app within seconds of its leaving the screen."""
        if self._package and not screen.is_open(self._phone):
            screen.keep_awake(self._phone)
            recorder.note("the screen went off or locked, and the farm woke it")
        if not self._launcher or self.in_background.is_set():
            return
        front = activity.front_of(self._phone, self._package)
        seen_before, self._covered = self._covered, False
        if not front or front.opened_by_app or not activity.pids(self._phone, self._package):
            return
        if seen_before:
            recorder.note(f"{front.package} came to the front, and the farm brought the app back")
            activity.start(self._phone, self._package, self._launcher)
        else:
            self._covered = True
            self._next_slow_check = time.monotonic() + min(
                _DRIVERS_TURN_SECONDS, _SLOW_CHECK_SECONDS
            )
