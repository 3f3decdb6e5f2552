"""The app's HTTP server, as reached through adb."""

from __future__ import annotations

import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, NoReturn
from urllib.parse import quote

from farm.android import activity
from farm.clock import Deadline
from farm.drivers.base import DriverContext
from farm.drivers.http_message import HttpMessage, compose
from farm.drivers.replies import HttpResponse, Reply, bad_reply, brief, read_replies
from farm.drivers.template import Filler
from farm.errors import AppFailure, FarmFault, PhoneLost
from farm.facts import Progress
from farm.matrix.http import HttpRequest

_URL_SIGNS = "/?&=%:@+,;"
_POLL_SECONDS = 0.1
_PROBE_SECONDS = 5
_BAD_REQUESTS = (400, 404, 405, 415, 422)
_CHECK_THE_ROUTE = "Compare the route in app.http with what the app's server takes."


class AppServer:
    """`play_start` plays `app.http.start` on the screen."""

    def __init__(self, context: DriverContext, play_start: Callable[[], None]) -> None:
        assert context.matrix.app.http is not None
        self._context, self._phone, self._play_start = context, context.phone, play_start
        self._http, self._port = context.matrix.app.http, context.matrix.app.http.port
        self.ready = False
        self._sockets: set[socket.socket] = set()

    def _connect(self) -> socket.socket:
        return self._phone.connect(f"tcp:{self._port}")

    @contextmanager
    def _send(self, message: HttpMessage, timeout: float | None = None) -> Iterator[HTTPResponse]:
        with closing(HTTPConnection("127.0.0.1", self._port)) as client, self._connect() as link:
            client.auto_open = 0  # That address is the phone's: it must never be dialled from here.
            self._sockets.add(link)
            try:
                link.settimeout(timeout)
                client.sock = link.dup()
                path = quote(message.path, _URL_SIGNS)
                client.request(message.method, path, message.body, message.headers)
                with client.getresponse() as response:
                    yield response
            finally:
                self._sockets.discard(link)

    def disconnect(self) -> None:
        """End every request that is waiting. Safe from any thread."""
        for link in list(self._sockets):
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def call(self, message: HttpMessage) -> HttpResponse:
        """Any status is an answer."""
        try:
            with self._send(message) as response:
                return HttpResponse.read(response)
        except (OSError, HTTPException) as error:
            self._raise_ended(f"{message.method} {message.path}", repr(error))

    def exchange(
        self,
        doing: str,
        route: HttpRequest,
        message: HttpMessage,
        needed: bool = True,
        timeout: float | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> Any:
        """The reply's result; or its bytes, if it is an image."""
        result, last = None, None
        self._check_still_awaited()
        try:
            with self._send(message, timeout) as response:
                if response.status >= 300:
                    said = Reply.parse(response.read(1 << 16))
                    reason = said.failure(route) or brief(said.data)
                    fix = _CHECK_THE_ROUTE if response.status in _BAD_REQUESTS else ""
                    raise AppFailure(f"{doing} failed with HTTP {response.status}: {reason}", fix)
                for last in read_replies(response):
                    if failure := last.failure(route):
                        raise AppFailure(f"{doing} failed: {failure}")
                    if progress := last.progress(route):
                        on_progress(progress)
                    found = last.data if isinstance(last.data, bytes) else last.result(route)
                    result = result if found is None else found
        except TimeoutError:
            raise AppFailure(
                f"the server did not answer {doing} in time", cause="timeout"
            ) from None
        except (OSError, HTTPException) as error:
            self._raise_ended(doing, repr(error))
        if result is None and needed:
            self.check_alive(doing)
            if last is None or last.progress(route):
                self._raise_ended(doing, "the reply stopped short")
            raise bad_reply(f"the reply to {doing} has no `{route.result}`", last.data)
        return result

    def get_ready(self, seconds: float | None = None) -> None:
        if self.ready:
            return
        context, seconds = self._context, seconds or self._context.matrix.deadlines.launch
        if context.activity and not context.in_background.is_set():
            activity.start(self._phone, context.package, context.activity)
        if self._http.start and all(
            self._why_not_ready() for _ in Deadline(1).polls(_POLL_SECONDS)
        ):
            self._play_start()
        why = ""
        for _ in Deadline(seconds).polls(_POLL_SECONDS):
            self._check_still_awaited()
            if not (why := self._why_not_ready()):
                self.ready = True
                return
            if context.activity:
                self.check_alive("launch")
        raise AppFailure(
            f"the app's server was not ready in {seconds:g} s: {why}",
            "check app.http.port, add the taps that start it as app.http.start, "
            "or raise deadlines.launch",
            cause="launch-failed",
        )

    def _why_not_ready(self) -> str:
        ready = self._http.ready
        try:
            if not ready:
                self._connect().close()
                return ""
            with self._send(compose(ready, Filler({})), _PROBE_SECONDS) as response:
                status = response.status
        except ConnectionRefusedError:
            return f"nothing listens on port {self._http.port}"
        except (OSError, HTTPException) as error:
            return repr(error)
        return f"{ready.path} answers HTTP {status}" if status >= 300 else ""

    def _check_still_awaited(self) -> None:
        if self._context.cancelled.is_set():
            raise FarmFault("the farm has stopped waiting for the app", cause="interrupted")

    def check_alive(self, doing: str) -> None:
        if not self._phone.alive():
            raise PhoneLost(f"{self._phone.serial} stopped answering during {doing}")
        if not activity.pids(self._phone, self._context.package):
            raise AppFailure(f"the app's process ended during {doing}", cause="app-died")

    def check_survived_cancel(self) -> None:
        """A server that a cancel has crashed ends its reply just as one that has stopped does."""
        self.check_alive("the cancel")
        try:
            self._connect().close()
        except ConnectionRefusedError:
            raise AppFailure("the app's server ended during the cancel", cause="app-died") from None

    def _raise_ended(self, doing: str, how: str) -> NoReturn:
        """The server may be a child process, which dies while the app lives on."""
        self._check_still_awaited()
        self.check_alive(doing)
        raise AppFailure(f"the app's server hung up during {doing}: {how}", cause="app-died")
