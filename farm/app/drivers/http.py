"""The `http` driver: an app that serves its generator on a port of the phone."""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import quote, urljoin, urlsplit

from farm.android import activity
from farm.app.drivers.base import DriverContext
from farm.app.drivers.replies import Reply, brief, decode_image, misfit, read_replies
from farm.app.drivers.template import (
    Values,
    fill_json,
    fill_text,
    image_values,
    refuse_unsent,
    tier_values,
)
from farm.clock import Deadline
from farm.errors import AppFailure, FarmFault, PhoneLost, Unsupported
from farm.matrix.cells import ImageRequest
from farm.matrix.drivers import HttpRequest
from farm.matrix.model import Tier
from farm.matrix.ui import UiSettings

if TYPE_CHECKING:
    from farm.app.drivers.ui import UiDriver

_URL_SIGNS = "/?&=%:@+,;"
_POLL_SECONDS = 0.1
_PROBE_SECONDS = 5


class HttpDriver:
    needs_loopback = True

    def __init__(self, context: DriverContext) -> None:
        assert context.matrix.app.http is not None
        self._context, self._phone = context, context.phone
        self._http, self._ui = context.matrix.app.http, context.matrix.app.ui
        self._launch = context.matrix.deadlines.launch
        self._socket: socket.socket | None = None
        self._screens: UiDriver | None = None
        self._ready = False

    def download(self) -> None:
        if request := self._http.download:
            # A reply that ends with its connection looks the same when the cable is pulled.
            with self._phone.stream(["sleep", "999999"]) as witness:
                self._ask("download", request, {}, needed=bool(request.result))
                self._check_alive("download")
                with suppress(EOFError):
                    witness.readline(0)
        elif self._ui and self._ui.download:
            with self._on_screen(self._ui) as screens:
                screens.download()
        else:
            self._get_ready(self._context.matrix.deadlines.download)

    def generate(self, request: ImageRequest) -> bytes:
        asked = self._http.generate
        refuse_unsent(self._context.matrix, "app.http.generate", [asked.path, asked.body], request)
        answer = self._ask("generate", asked, image_values(request))
        if isinstance(answer, bytes):
            return answer
        if asked.encoding == "url":
            return self._fetch(answer)
        return decode_image(answer, asked.encoding, request.tier.size)

    def list_steps(self, tier: Tier) -> list[int]:
        if not self._http.steps:
            with self._on_screen(self._ui_for("steps")) as screens:
                return screens.list_steps(tier)
        counts = self._ask("list_steps", self._http.steps, tier_values(tier))
        if not isinstance(counts, list) or not all(str(n).isdecimal() for n in counts):
            raise misfit("the step counts are not a list of numbers", counts)
        return [int(count) for count in counts]

    def read_notice(self) -> str:
        if not self._http.notice:
            with self._on_screen(self._ui_for("notice")) as screens:
                return screens.read_notice()
        return str(self._ask("read_notice", self._http.notice, {}, needed=False) or "")

    def close(self) -> None:
        if connection := self._socket:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if screens := self._screens:
            screens.close()

    def _ask(self, doing: str, request: HttpRequest, values: Values, needed: bool = True) -> Any:
        """The reply's result; or its bytes, if it is an image."""
        self._get_ready(self._launch)
        result, last = None, None
        try:
            with self._send(request, values) as response:
                if response.status >= 300:
                    said = Reply.parse(response.read(1 << 16))
                    reason = said.failure(request) or brief(said.data)
                    raise AppFailure(f"{doing} failed with HTTP {response.status}: {reason}")
                for last in read_replies(response):
                    if failure := last.failure(request):
                        raise AppFailure(f"{doing} failed: {failure}")
                    if progress := last.progress(request):
                        self._context.emit(progress)
                    found = last.data if isinstance(last.data, bytes) else last.result(request)
                    result = result if found is None else found
        except (OSError, HTTPException) as error:
            self._raise_ended(doing, repr(error))
        if result is None and needed:
            self._check_alive(doing)
            if last is None or last.progress(request):
                self._raise_ended(doing, "the reply stopped short")
            raise misfit(f"the reply to {doing} has no `{request.result}`", last.data)
        return result

    def _fetch(self, url: object) -> bytes:
        """Always from the app's own server, whatever host the app calls itself."""
        try:
            parts = urlsplit(urljoin(self._http.generate.path, url if isinstance(url, str) else ""))
        except ValueError:
            raise misfit("the image's address is not a URL", url) from None
        path = quote(parts.path + f"?{parts.query}" * bool(parts.query), _URL_SIGNS)
        if not isinstance(url, str) or not url or not path.startswith("/"):
            raise misfit("the image's address is not a URL", url)
        request = HttpRequest(path=path, headers=self._http.generate.headers)
        data = self._ask("fetching the image", request, {})
        if not isinstance(data, bytes):
            raise misfit(f"{url} is not an image", data)
        return data

    @contextmanager
    def _send(
        self, request: HttpRequest, values: Values, timeout: float | None = None
    ) -> Iterator[HTTPResponse]:
        encoded = {name: quote(str(value), "", errors="replace") for name, value in values.items()}
        path = quote(fill_text(request.path, encoded), _URL_SIGNS)
        body, headers = None, {name.title(): value for name, value in request.headers.items()}
        if request.body is not None:
            body = json.dumps(fill_json(request.body, values)).encode()
            headers.setdefault("Content-Type", "application/json")
        with closing(HTTPConnection("127.0.0.1", self._http.port)) as client:
            client.auto_open = 0  # That address is the phone's: it must never be dialled from here.
            with self._phone.connect(f"tcp:{self._http.port}") as self._socket:
                self._check_wanted()
                self._socket.settimeout(timeout)
                client.sock = self._socket.dup()
                client.request(request.method or ("POST" if body else "GET"), path, body, headers)
                with client.getresponse() as response:
                    yield response

    def _get_ready(self, seconds: float) -> None:
        if self._ready:
            return
        context = self._context
        if context.activity:
            activity.start(self._phone, context.package, context.activity)
        if self._http.start and all(
            self._why_not_ready() for _ in Deadline(1).polls(_POLL_SECONDS)
        ):
            ui = self._ui or UiSettings()
            with self._on_screen(ui.model_copy(update={"download": self._http.start})) as screens:
                screens.download()
        why = ""
        for _ in Deadline(seconds).polls(_POLL_SECONDS):
            self._check_wanted()
            if not (why := self._why_not_ready()):
                self._ready = True
                return
            if context.activity:
                self._check_alive("launch")
        raise AppFailure(
            f"the app's server was not ready in {seconds:g} s: {why}",
            "check app.http.port, add the taps that start it as app.http.start, "
            "or raise deadlines.launch",
            cause="launch-failed",
        )

    def _why_not_ready(self) -> str:
        try:
            if not self._http.ready:
                self._phone.connect(f"tcp:{self._http.port}").close()
                return ""
            with self._send(self._http.ready, {}, _PROBE_SECONDS) as response:
                status = response.status
        except ConnectionRefusedError:
            return f"nothing listens on port {self._http.port}"
        except (OSError, HTTPException) as error:
            return repr(error)
        return f"{self._http.ready.path} answers HTTP {status}" if status >= 300 else ""

    def _ui_for(self, name: str) -> UiSettings:
        if not (self._ui and getattr(self._ui, name)):
            raise Unsupported(f"the matrix has neither app.http.{name} nor app.ui.{name}")
        return self._ui

    @contextmanager
    def _on_screen(self, ui: UiSettings) -> Iterator[UiDriver]:
        from farm.app.drivers.ui import UiDriver

        matrix = self._context.matrix
        matrix = matrix.model_copy(update={"app": matrix.app.model_copy(update={"ui": ui})})
        self._ready = False  # Taps may leave the screen that keeps the server up.
        self._screens = UiDriver(replace(self._context, matrix=matrix))
        with closing(self._screens):
            yield self._screens

    def _check_wanted(self) -> None:
        if self._context.cancelled.is_set():
            raise FarmFault("the farm has stopped waiting for the app", cause="interrupted")

    def _check_alive(self, doing: str) -> None:
        if not self._phone.alive():
            raise PhoneLost(f"{self._phone.serial} stopped answering during {doing}")
        if not activity.pids(self._phone, self._context.package):
            raise AppFailure(f"the app's process ended during {doing}", cause="app-died")

    def _raise_ended(self, doing: str, how: str) -> NoReturn:
        """The server may be a child process, which dies while the app lives on."""
        self._check_wanted()
        self._check_alive(doing)
        raise AppFailure(f"the app's server hung up during {doing}: {how}", cause="app-died")
