"""Time. Call `clock.now()` and `clock.sleep()` through the module, so tests can replace them."""

from __future__ import annotations

import time
from collections.abc import Iterator

now = time.monotonic
sleep = time.sleep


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
