"""HTTP for model sources: deadlines, proxies, and errors that hold no credentials."""

from __future__ import annotations

import ipaddress
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

import requests
import urllib3

from farm.clock import Deadline
from farm.errors import FarmError

_CHUNK = 256 * 1024
_threads = threading.local()


class SourceError(FarmError):
    """A source gave no usable answer. `status` is its HTTP status, or 502 if it had none."""

    default_cause = "source-down"

    def __init__(self, location: str, problem: str, status: int = 502) -> None:
        super().__init__(
            f"{redact(location)} {problem}.",
            "Check `model.sources`, the host, and this computer's network and proxy.",
        )
        self.status = status

    @property
    def absent(self) -> bool:
        # Object stores answer 403 for a missing file unless the bucket may be listed.
        return self.status in (403, 404, 410)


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
    """A successful reply, after any redirects, with its body unread. The caller closes it."""
    if not hasattr(_threads, "session"):
        _threads.session = _Session()
    session: _Session = _threads.session
    sent = {"Accept-Encoding": "identity", "User-Agent": "dimensity-farm", **(headers or {})}
    try:
        reply = session.request(method, url, headers=sent, stream=True, timeout=timeout)
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        # The library's own message quotes the URL, token and all.
        raise SourceError(url, _describe(error, timeout)) from None
    if reply.status_code not in (200, 206):
        reply.close()
        status = reply.status_code
        raise SourceError(url, f"answered HTTP {status}", status if status >= 400 else 502)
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
