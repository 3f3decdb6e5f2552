"""Whether a download is moving, stalled or done."""

from __future__ import annotations

from contextlib import suppress

from farm import clock
from farm.android import files, health, network
from farm.android.phone import Phone
from farm.android.sync import DeniedFile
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
    """Follows a download by the app's progress events and by the phone's free storage.

    DownloadManager reserves a whole file before its first byte, so storage falls once and then
    rests. The bytes that the phone receives, and the file's time, still show that it moves.
    """

    def __init__(self, phone: Phone, config: WorkerConfig, recorder: Recorder) -> None:
        self._phone, self._recorder = phone, recorder
        self._patience = config.matrix.deadlines.stall
        self._patience_after = max(self._patience, config.matrix.deadlines.generate)
        self._free_at_start = self._free = self.least_free = health.free_storage(phone)
        self._start = self._moved = self._polled = clock.now()
        self._reported = False
        self._expected = expected_bytes(config)
        self.done, self.total = 0, self._expected
        self._received_at_start = self._received = network.received_bytes(phone)
        self._reserved, self._by_cable = False, config.mirror is not None
        package = config.subject.build.package
        self._folders = ["/sdcard/Download", f"/sdcard/Android/data/{package}"] if package else []
        self._written = self._last_write()

    def __call__(self, event: Event | None) -> None:
        if isinstance(event, Progress) and event.done != self.done:
            self._reported, self.total = True, event.total or self.total
            self._advance(event.done)
        elif clock.now() - self._polled >= min(_STORAGE_POLL_SECONDS, self._patience / 4):
            self._poll_storage()
        quiet = clock.now() - self._moved
        if not (self._reported or self._received is not None or self._written):
            return  # Nothing here can tell a stall from a reserved file, so the deadline decides.
        if not self.arrived and quiet > self._patience:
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
    def arrived(self) -> bool:
        """From here on the app may hash or compile for minutes, with nothing to show for it."""
        if 0 < self.total * _ARRIVED <= self.done:
            return True
        # By then its progress may count other work. Only a lock says how many bytes are due.
        stored = self._free_at_start - self.least_free
        due = max(self._expected, self.total) * _ARRIVED
        return bool(self._expected) and not self._reserved and stored >= due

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
        elif not self._reported and clock.now() - self._moved > self._patience / 4:
            self._poll_reserved_file(jitter)

    def _poll_reserved_file(self, jitter: float) -> None:
        before = self._received
        received = None if self._by_cable else network.received_bytes(self._phone)
        if received and before is not None and received - before >= jitter:
            self._received, self._reserved = received, True
            stored = max(0, self._free_at_start - self._free)
            self._advance(min(stored, received - (self._received_at_start or 0)))
        elif (written := self._last_write()) > self._written:
            self._written = written
            self._advance(self.done)

    def _last_write(self) -> float:
        """The newest time of a large file where DownloadManager may write. A log is not large."""
        times = [0.0]
        for folder in self._folders:
            with suppress(DeniedFile):
                found = files.list_files(self._phone, folder)
                times += [file.mtime for file in found if file.bytes > _STORAGE_JITTER]
        return max(times)

    def _advance(self, done: int) -> None:
        self.done, self._moved = done, clock.now()
        self._recorder.status(f"download {self}")


def expected_bytes(config: WorkerConfig) -> int:
    lock = config.subject.lock
    return lock.download_bytes(config.unit.chip.platform) if lock else 0
