"""HTTP for model sources: deadlines, retries, proxies, tokens, and errors without secrets."""

from __future__ import annotations

import ipaddress
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from farm import clock
from farm.causes import CAUSES
from farm.clock import Deadline
from farm.errors import FarmError
from farm.model.sources import hubs

_CHUNK = 1024**2
_PAUSES = (1, 2, 4, 8, 8)
_MOST_WAITED = 120
_BUSY = {408, 429, *range(500, 600)} - {501, 505}
_threads = threading.local()


class SourceError(FarmError):
    """A source gave no usable answer. `status` is its HTTP status, or 502 if it had none."""

    default_cause = "source-down"

    def __init__(
        self, location: str, problem: str, status: int = 502, *, cause: str = "", fix: str = ""
    ) -> None:
        usual = "Check `model.sources`, the host, and this computer's network and proxy."
        super().__init__(f"{redact(location)} {problem}.", fix or usual, cause=cause)
        self.status = status

    @property
    def absent(self) -> bool:
        # Object stores answer 403 for a missing file unless the bucket may be listed.
        return self.status in (403, 404, 410) and not self.refused_us

    @property
    def refused_us(self) -> bool:
        """The host turned this computer away, which says nothing about the model or the app."""
        return CAUSES[self.cause].fault == "farm"


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def redact(location: str) -> str:
    """Without the user name, the password and the query, which may be a signed token."""
    if "://" not in location:
        return location
    location = re.sub(r"://[^/]*@|://[^/:]*:(?!\d*/).*@", "://", location, count=1)
    return re.split("[?#]", location)[0]


def join(base: str, path: str) -> str:
    """The URL of a path under a base, whose credentials and query carry over."""
    parts = urlsplit(base)
    return urlunsplit(parts._replace(path=f"{parts.path.rstrip('/')}/{quote(path)}", fragment=""))


def request(
    url: str, timeout: float, method: str = "GET", headers: Mapping[str, str] | None = None
) -> requests.Response:
    """A successful reply, after any redirects, with its body unread. The caller closes it.

    A busy host is asked five more times, as the hubs' own clients do.
    """
    pauses, waited = list(_PAUSES), 0.0
    while (reply := _send(url, timeout, method, headers or {})).status_code not in (200, 206):
        reply.close()
        error = _refusal(url, reply)
        if not pauses or reply.status_code not in _BUSY:
            raise error
        pause = _asked_pause(reply, pauses.pop(0))
        if (waited := waited + pause) > _MOST_WAITED:
            raise error
        clock.sleep(pause)
    return reply


def body(reply: requests.Response, deadline: Deadline) -> Iterator[bytes]:
    """The body as it arrives. A cut raises, and so does a trickle that outlasts the deadline."""
    try:
        while chunk := reply.raw.read1(_CHUNK, decode_content=True):
            yield chunk
            if deadline.expired:
                raise SourceError(reply.url, f"took more than {deadline.seconds:g} s")
    except (OSError, urllib3.exceptions.HTTPError):
        raise SourceError(reply.url, "stalled or cut the transfer") from None


def total_size(reply: requests.Response) -> int | None:
    """The size of the whole file, where the headers give it."""
    if reply.headers.get("Content-Encoding", "identity") != "identity":
        return None
    header = "Content-Range" if reply.status_code == 206 else "Content-Length"
    size = reply.headers.get(header, "").rpartition("/")[2]
    return int(size) if re.fullmatch("[0-9]{1,18}", size) else None


class _Session(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # Called for each hop of a redirect. No proxy can reach this computer's loopback.
        if _is_loopback(urlsplit(request.url or "").hostname or ""):
            options["proxies"] = {}
            request.headers.pop("Proxy-Authorization", None)
        return super().send(request, **options)


class _TokenAdapter(HTTPAdapter):
    def send(self, request: requests.PreparedRequest, *rest: Any, **options: Any) -> Any:
        # Only a copy gets the token, so that a redirect cannot carry it to another host.
        sent = request.copy()
        if "Authorization" not in sent.headers:
            sent.headers.update(hubs.token_headers(sent.url or ""))
        reply = super().send(sent, *rest, **options)
        reply.request = request
        return reply


def _send(url: str, timeout: float, method: str, headers: Mapping[str, str]) -> requests.Response:
    if not hasattr(_threads, "session"):
        _threads.session = _Session()
        for scheme in ("http://", "https://"):
            _threads.session.mount(scheme, _TokenAdapter())
    session: _Session = _threads.session
    sent = {"Accept-Encoding": "identity", "User-Agent": "dimensity-farm", **headers}
    try:
        return session.request(method, url, headers=sent, stream=True, timeout=timeout)
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        # The library's own message quotes the URL, token and all.
        raise SourceError(url, _describe(error, timeout)) from None


def _asked_pause(reply: requests.Response, default: float) -> float:
    """Hugging Face gives the seconds to its limit's end in `RateLimit`, as `t=`."""
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return urllib3.Retry().parse_retry_after(reply.headers.get("Retry-After", ""))
    reset = re.search(r"\bt=(\d{1,9})", reply.headers.get("RateLimit", ""))
    return int(reset[1]) + 1 if reset and reply.status_code == 429 else default


def _refusal(url: str, reply: requests.Response) -> SourceError:
    status = reply.status_code
    problem = f"answered HTTP {status}"
    if status == 429:
        cause = CAUSES["rate-limited"]
        return SourceError(
            url, f"{problem}: too many requests", 429, cause=cause.name, fix=cause.fix
        )
    gated = reply.headers.get("X-Error-Code") == "GatedRepo"
    hub = hubs.hub_at(reply.url) or (hubs.HUGGING_FACE if gated else "")
    if status in (401, 403) and hub:
        variable = hubs.TOKEN_VARIABLES[hub]
        if hubs.token_headers(reply.url):
            fix = f"Check {variable}, and accept the repository's terms with that account."
        else:
            endpoint = "HF_ENDPOINT" if hub == hubs.HUGGING_FACE else "MODELSCOPE_ENDPOINT"
            fix = f"No token was sent. Set {variable}, and {endpoint} for another host."
        state = "gated" if gated else "private, gated or gone"
        problem = f"{problem}: the repository is {state}"
        return SourceError(url, problem, status, cause="source-denied", fix=fix)
    return SourceError(url, problem, status if status >= 400 else 502)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _describe(error: Exception, timeout: float) -> str:
    problems = (
        (requests.exceptions.ProxyError, "cannot be reached through the proxy"),
        (requests.exceptions.SSLError, "failed the TLS check (see REQUESTS_CA_BUNDLE)"),
        (requests.Timeout, f"did not answer in {timeout:g} s"),
        (requests.TooManyRedirects, "redirects in a loop"),
        (ValueError, "is not a valid URL"),
    )
    fallback = "cannot be reached, or closed the connection"
    return next((problem for kind, problem in problems if isinstance(error, kind)), fallback)
