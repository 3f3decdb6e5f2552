"""The app's download: where it comes from, and whose fault its failure is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from farm.android import health, network
from farm.android.phone import Phone
from farm.app.config import WorkerConfig
from farm.app.download_meter import Meter as Meter
from farm.app.download_meter import expected_bytes as expected_bytes
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.model import mirror

# Nothing listens on port 1 of a phone, so the app is refused at once and no traffic leaves.
_DEAD_SOURCE = "http://127.0.0.1:1/"
_FULL = 64 << 20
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
    refused = cleartext_refusal(error.message, log, package, meter.started)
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
        state = "it had all arrived" if meter.arrived else "it was slow, not stalled"
        return AppFailure(f"{error.message}: {state}, at {meter}", error.fix, cause=error.cause)
    if error.cause == "unknown":
        fix = error.fix or "check that the phone's network reaches the sources"
        return AppFailure(f"{error.message} (at {meter})", fix, cause="download-failed")
    return error
