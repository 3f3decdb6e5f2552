"""Time. Call `clock.now()` and `clock.sleep()` through the module, so tests can replace them.

Time in which this process did not run (Ctrl-Z, swapping, a frozen VM) is not the app's, so after
`watch_for_pauses` the clock leaves it out, and no deadline runs out because of it.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator

_BEAT_SECONDS, _PAUSE_SECONDS = 0.25, 2.0


class _Pauses:
    """A thread reads the clock all the time, so a long gap between readings is a pause."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._last: float | None = None
        self._lost = 0.0

    def start(self) -> None:
        if self._last is None:
            self._last = time.monotonic()
            threading.Thread(target=self._beat, name="clock", daemon=True).start()

    def read(self) -> tuple[float, float]:
        """The time without the pauses, and their sum."""
        with self._lock:
            real = time.monotonic()
            if self._last is not None:
                gap, self._last = real - self._last, real
                self._lost += gap if gap > _PAUSE_SECONDS else 0
            return real - self._lost, self._lost

    def _beat(self) -> None:
        while not threading.Event().wait(_BEAT_SECONDS):
            self.read()


_pauses = _Pauses()
watch_for_pauses = _pauses.start
sleep = time.sleep
wall_time = time.time
"""For times that are stored, and compared by a later run."""


def now() -> float:
    return _pauses.read()[0]


def paused() -> float:
    """The seconds that this process has lost so far."""
    return _pauses.read()[1]


class Deadline:
    """One time limit, shared by every step of an operation."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = now() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - now())

    @property
    def expired(self) -> bool:
        return now() >= self._end

    def polls(self, every: float) -> Iterator[None]:
        """Yield at once, then after each pause, and a last time when the limit is reached."""
        yield
        while not self.expired:
            sleep(min(every, self.left))
            yield
