"""The app's download: where it comes from, and whose fault its failure is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from farm.android import health, network
from farm.android.phone import Phone
from farm.app.config import WorkerConfig
from farm.app.download_meter import Meter
from farm.causes import cause_of
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.model.mirror.serve import FAULTS, PhoneMirror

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
) -> Iterator[tuple[list[str], PhoneMirror | None]]:
    """The URLs to give the app, and the server behind them. None if it should use its own."""
    if fault not in (None, *FAULTS):
        message = f"unknown download fault {fault!r}: use one of {sorted(FAULTS)}"
        raise AppFailure(message, cause="test-error")
    if not (fault or (config.mirror and mirrored)):
        yield [], None
        return
    own = [url for url in config.matrix.model.sources if "://" in url]
    if not config.mirror:
        _require_a_dead_source(config, fault, own)
    with PhoneMirror(config.mirror) as mirror:
        # Made anew each time, since a reverse goes away with the connection.
        port = phone.reverse(mirror.port)
        try:
            if config.mirror:
                yield [mirror.url(port, each) for each in dict.fromkeys([fault, None])], mirror
            else:
                yield [mirror.url(port, "dead", like=own[0]), *(own[1:] or own)], mirror
        finally:
            with suppress(FarmFault):
                phone.remove_reverse(port)


def _require_a_dead_source(config: WorkerConfig, fault: str | None, own: list[str]) -> None:
    if config.unit.bridged:
        raise Unsupported(f"{config.unit.id} cannot reach this computer through its bridge")
    if fault != "dead":
        raise Unsupported(f"the fault {fault!r} needs a profile with `mirror: true`")
    if not own:
        raise Unsupported("model.sources names no URL to fall back to")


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
    error: AppFailure,
    meter: Meter,
    phone: Phone,
    config: WorkerConfig,
    log: str,
    mirror: PhoneMirror | None,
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
    mirrored = mirror is not None and mirror.model is not None
    about_the_download = error.cause == "unknown" or cause_of(error.cause).download
    if mirror and mirror.failures and about_the_download:
        return FarmFault(f"the mirror failed: {mirror.failures[-1]}", cause="mirror-failed")
    if mirrored and refused:
        return FarmFault(
            f"Android keeps the app from the mirror: {refused}",
            "allow cleartext to 127.0.0.1 in the app's network security configuration, "
            "or set `mirror: false`",
            cause="mirror-failed",
        )
    if _TOO_MANY_REQUESTS.search(error.message):
        message = f"the model's host refused the app for too many requests: {error.message}"
        return FarmFault(message, cause="rate-limited")
    if not (mirrored and meter.done) and network.is_down(phone):
        return FarmFault(f"{config.unit.id} is on no network: {error.message}", cause="no-network")
    if error.cause == "download-timeout":
        state = "it had all arrived" if meter.arrived else "it was slow, not stalled"
        return AppFailure(f"{error.message}: {state}, at {meter}", error.fix, cause=error.cause)
    if error.cause == "unknown":
        fix = error.fix or "check that the phone's network reaches the sources"
        return AppFailure(f"{error.message} (at {meter})", fix, cause="download-failed")
    return error
