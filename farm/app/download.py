"""The app's download: where it comes from, and whether it is slow, stalled or out of room."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from farm import clock
from farm.android import health, network
from farm.android.phone import Phone
from farm.app.config import WorkerConfig
from farm.app.recorder import Recorder
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.facts import Event, Progress
from farm.model import mirror

# Nothing listens on port 1 of a phone, so the app is refused at once and no traffic leaves.
_DEAD_SOURCE = "http://127.0.0.1:1/"
_STORAGE_POLL_SECONDS = 2
# Android and other apps write to the same volume, so a smaller change is no sign of life.
_STORAGE_JITTER, _JITTER_SHARE = 1 << 20, 0.002
_MB = 1024**2
_FULL = 64 << 20
# Of the whole. The last figure that the farm sees may come a moment before the end.
_ARRIVED = 0.98
_NO_CLEARTEXT = re.compile(
    # HttpURLConnection, OkHttp, and the libraries that are built on them.
    r"(?i)cleartext [\w ]+ to 127\.0\.0\.1(?::\d+)? not permitted"
    # DownloadManager names the package or its UID, then the start of the URL.
    r"|cleartext traffic not permitted(?: for (?:package|UID) [\w.]+)?: http://127\.0\.0\.1"
    # Dart, for Flutter.
    r"|insecure (?:HTTP is not allowed by platform: http://|socket [\w ]+ platform: )127\.0\.0\.1"
)
# Cronet, WebView, Media3 and Unity name no host, and some apps pass on only a part of the text.
_NO_CLEARTEXT_SOMEWHERE = re.compile(
    r"(?i)ERR(?:OR_CODE_IO)?_CLEARTEXT_NOT_PERMITTED|insecure connection not allowed"
    r"|cleartext (?:HTTP )?(?:traffic|communication) not (?:permitted|enabled for client)"
    r"(?! for (?:package|UID)|: http)"
)
_TOO_MANY_REQUESTS = re.compile(
    r"(?i)\b(?:HTTP|status|code|response)\D{0,16}429\b(?! ?(?:(?:[kmg]i?b|bytes|b|of)\b|/))"
    r"|too many requests"
)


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


@contextmanager
def sources(
    phone: Phone, config: WorkerConfig, fault: str | None, mirrored: bool
) -> Iterator[list[str]]:
    """The URLs to give the app, or none when it should use its own."""
    if fault not in (None, *mirror.FAULTS):
        message = f"unknown download fault {fault!r}: use one of {sorted(mirror.FAULTS)}"
        raise AppFailure(message, cause="test-error")
    if config.mirror_port and (mirrored or fault):
        # Made anew each time, since a reverse goes away with the connection.
        port = phone.reverse(config.mirror_port)
        try:
            faults = dict.fromkeys([fault, None])
            name = mirror.file_name(config.matrix.model.sources)
            yield [f"http://127.0.0.1:{port}{mirror.prefix(each)}{name}" for each in faults]
        finally:
            with suppress(FarmFault):
                phone.remove_reverse(port)
    elif fault == "dead":
        urls = [url for url in config.matrix.model.sources if "://" in url]
        if not urls:
            raise Unsupported("model.sources names no URL to fall back to")
        yield [_DEAD_SOURCE, *(urls[1:] or urls)]
    elif fault:
        raise Unsupported(f"the fault {fault!r} needs a profile with `mirror: true`")
    else:
        yield []


def cleartext_refusal(message: str, log: str, package: str, started: bool) -> str:
    """The words with which Android kept the app from the mirror; else empty.

    Words that name no host may be about another URL, so they count only if no byte has arrived.
    """
    text = f"{message}\n{log}"
    own = rf"Cleartext traffic not permitted for package {re.escape(package)}(?![\w.])(?!: http)"
    found = _NO_CLEARTEXT.search(text)
    if not found and not started:
        found = _NO_CLEARTEXT_SOMEWHERE.search(text) or re.search(own, text)
    return found[0] if found else ""


def blame(
    error: AppFailure, meter: Meter, phone: Phone, config: WorkerConfig, log: str
) -> AppFailure | FarmFault:
    """Whose fault a failed download is."""
    # The app may have deleted its partial file since.
    if (free := min(health.free_storage(phone), meter.least_free)) < _FULL:
        return FarmFault(
            f"{config.unit.id} filled up during the download: {free >> 20} MB were left",
            "free some storage on the phone",
            cause="storage",
        )
    package = config.subject.build.package
    refused = cleartext_refusal(error.message, log, package, meter.done > _STORAGE_JITTER)
    if config.mirror_port and refused:
        return FarmFault(
            f"Android keeps the app from the mirror: {refused}",
            "allow cleartext to 127.0.0.1 in the app's network security configuration, "
            "or set `mirror: false`",
            cause="mirror-failed",
        )
    if _TOO_MANY_REQUESTS.search(error.message):
        message = f"the model's host refused the app for too many requests: {error.message}"
        return FarmFault(message, cause="rate-limited")
    if not (config.mirror_port and meter.done) and network.is_down(phone):
        return FarmFault(f"{config.unit.id} is on no network: {error.message}", cause="no-network")
    if error.cause == "download-timeout":
        message = f"{error.message}: it was slow, not stalled, at {meter}"
        return AppFailure(message, error.fix, cause=error.cause)
    if error.cause == "unknown":
        fix = error.fix or "check that the phone's network reaches the sources"
        return AppFailure(f"{error.message} (at {meter})", fix, cause="download-failed")
    return error
