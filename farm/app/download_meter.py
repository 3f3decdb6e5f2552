"""Whether a download is moving, stalled or done."""

from __future__ import annotations

from farm import clock
from farm.android import health
from farm.android.phone import Phone
from farm.app.config import WorkerConfig
from farm.app.recorder import Recorder
from farm.errors import AppFailure
from farm.facts import Event, Progress

_STORAGE_POLL_SECONDS = 2
# Android and other apps write to the same volume, so a smaller change is no sign of life.
_STORAGE_JITTER, _JITTER_SHARE = 1 << 20, 0.002
_MB = 1024**2
# Of the whole. The last figure that the farm sees may come a moment before the end.
_ARRIVED = 0.98


class Meter:
    """Follows a download by the app's progress events and by the phone's free storage."""

    def __init__(self, phone: Phone, config: WorkerConfig, recorder: Recorder) -> None:
        self._phone, self._recorder = phone, recorder
        self._patience = config.matrix.deadlines.stall
        self._patience_after = max(self._patience, config.matrix.deadlines.generate)
        self._free_at_start = self._free = self.least_free = health.free_storage(phone)
        self._start = self._moved = self._polled = clock.now()
        self._reported = False
        self._expected = expected_bytes(config)
        self.done, self.total = 0, self._expected

    def __call__(self, event: Event | None) -> None:
        if isinstance(event, Progress) and event.done != self.done:
            self._reported, self.total = True, event.total or self.total
            self._advance(event.done)
        elif clock.now() - self._polled >= min(_STORAGE_POLL_SECONDS, self._patience / 4):
            self._poll_storage()
        quiet = clock.now() - self._moved
        if not self._arrived and quiet > self._patience:
            raise AppFailure(
                f"the download stalled at {self}: nothing arrived for {self._patience:g} s",
                "check the source and the phone's Wi-Fi, or raise deadlines.stall",
                cause="download-stalled",
            )
        if quiet > self._patience_after:
            raise AppFailure(
                f"the download arrived ({self}), and the app was not ready {quiet:.0f} s later",
                "see the screenshot and the logcat, or raise deadlines.generate",
                cause="download-stalled",
            )

    @property
    def started(self) -> bool:
        """Whether any of the download has arrived."""
        return self.done > _STORAGE_JITTER

    @property
    def _arrived(self) -> bool:
        """From here on the app may hash or compile for minutes, with nothing to show for it."""
        if 0 < self.total * _ARRIVED <= self.done:
            return True
        # By then its progress may count other work. Only a lock says how many bytes are due.
        stored = self._free_at_start - self.least_free
        return bool(self._expected) and stored >= max(self._expected, self.total) * _ARRIVED

    def __str__(self) -> str:
        rate = self.done / max(self._moved - self._start, 1e-3) / _MB
        whole = f" of {self.total / _MB:,.1f}" if self.total else ""
        return f"{self.done / _MB:,.1f}{whole} MB, {rate:.1f} MB/s"

    def _poll_storage(self) -> None:
        self._polled, free = clock.now(), health.free_storage(self._phone)
        self.least_free = min(free, self.least_free)
        jitter = max(_STORAGE_JITTER, max(self.total, self.done) * _JITTER_SHARE)
        if abs(free - self._free) >= jitter:
            self._free = free
            self._advance(self.done if self._reported else max(0, self._free_at_start - free))

    def _advance(self, done: int) -> None:
        self.done, self._moved = done, clock.now()
        self._recorder.status(f"download {self}")


def expected_bytes(config: WorkerConfig) -> int:
    lock = config.subject.lock
    return lock.download_bytes(config.unit.chip.platform) if lock else 0
