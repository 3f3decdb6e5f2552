"""The `http` driver: an app that serves its generator on a port of the phone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPException
from json import dumps
from typing import Any, NoReturn
from urllib.parse import urljoin, urlsplit

from farm.android import activity
from farm.app.drivers import gaps, tables
from farm.app.drivers.base import Cancelled, DriverContext
from farm.app.drivers.cancel import Cancellation
from farm.app.drivers.http_server import AppServer, Message, compose
from farm.app.drivers.replies import HttpResponse, Reply, brief, decode_image, misfit, read_replies
from farm.app.drivers.template import (
    Filler,
    Values,
    given_options,
    image_values,
    refuse_unsent,
    refuse_unsent_tier,
    source_values,
    tier_values,
)
from farm.app.drivers.ui import UiDriver
from farm.clock import Deadline
from farm.errors import AppFailure, FarmFault, InputError, PhoneLost, Unsupported
from farm.judge.facts import Asset
from farm.matrix.cells import ImageRequest
from farm.matrix.http import HttpRequest
from farm.matrix.model import Tier
from farm.matrix.placeholders import placeholders
from farm.matrix.ui import UiSettings
from farm.model.lock import read_lock

_POLL_SECONDS = 0.1
_PROBE_SECONDS = 5
# A server that has not answered a cancel for this long is too busy with the image to hear it.
_CANCEL_SECONDS = 5


class HttpDriver:
    """A job that has no route is done on the screen, if `app.ui` has steps for it."""

    needs_loopback = True

    def __init__(self, context: DriverContext) -> None:
        assert context.matrix.app.http is not None
        self._context, self._phone, self._matrix = context, context.phone, context.matrix
        self._http, self._ui = context.matrix.app.http, context.matrix.app.ui or UiSettings()
        self._server = AppServer(context.phone, self._http.port)
        self._screens: UiDriver | None = None
        self._cancel = Cancellation()
        self._ready = False

    def why_not(self, method: str) -> str:
        return gaps.why_not(self._matrix, method)

    def download(self) -> None:
        if request := self._http.download:
            # A reply that ends with its connection looks the same when the cable is pulled.
            with self._phone.stream(["sleep", "999999"]) as canary:
                self._ask("download", request, {}, needed=bool(request.result))
                self._check_alive("download")
                with suppress(EOFError):
                    canary.readline(0)
        elif self._ui.download:
            with self._on_screen(self._ui) as screens:
                screens.download()
        else:
            self._get_ready(self._matrix.deadlines.download)

    def check_request(self, request: ImageRequest) -> None:
        self._route_for(request)

    def generate(self, request: ImageRequest) -> bytes:
        self._cancel = cancel = Cancellation()
        route, message = self._route_for(request)
        self._get_ready()
        try:
            answer = self._exchange("generate", route, message)
        except AppFailure:
            if not cancel.asked.is_set():
                raise
            self._check_server_survived()
            raise Cancelled from None
        cancel.refuse_if_late(_CANCEL_SECONDS)
        if isinstance(answer, bytes):
            return answer
        if route.encoding == "url":
            return self._fetch(route, answer)
        return decode_image(answer, route.encoding, request.tier.size)

    def cancel(self) -> None:
        gaps.require(self._matrix, "cancel")
        cancel = self._cancel
        cancel.ask()
        if route := self._http.cancel:
            message, limit = compose(route, Filler({})), self._matrix.deadlines.launch
            self._exchange("cancel", route, message, needed=False, timeout=limit)
        else:
            self._server.disconnect()
        cancel.mark_delivered()

    def list_steps(self, tier: Tier) -> list[int]:
        if not self._http.steps:
            return list(self._by_steps("list_steps", tier))
        counts = self._ask("list_steps", self._http.steps, tier_values(tier))
        if not isinstance(counts, list) or not all(str(n).isdecimal() for n in counts):
            raise misfit("the step counts are not a list of numbers", counts)
        return [int(count) for count in counts]

    def read_notice(self) -> str:
        if not self._http.notice:
            return str(self._by_steps("read_notice"))
        return str(self._ask("read_notice", self._http.notice, {}, needed=False) or "")

    def list_assets(self) -> list[Asset]:
        if not self._http.assets:
            return list(self._by_steps("list_assets"))
        rows, lock = (
            self._rows("list_assets", self._http.assets, {}, "path"),
            read_lock(self._matrix),
        )
        return tables.listed_assets(rows, lock.assets if lock else ())

    def self_check(self, tier: Tier) -> dict[str, bool]:
        if not (route := self._http.self_check):
            return dict(self._by_steps("self_check", tier))
        refuse_unsent_tier(self._matrix, "app.http.self_check", placeholders(route.template), tier)
        return tables.graph_results(self._rows("self_check", route, tier_values(tier), "graph"))

    def set_sources(self, urls: Sequence[str]) -> None:
        if route := self._http.sources:
            values = source_values("app.http.sources", route.template, urls)
            self._ask("set_sources", route, values, needed=False)
        else:
            self._by_steps("set_sources", urls)

    def clear_cache(self) -> None:
        if route := self._http.clear_cache:
            self._ask("clear_cache", route, {}, needed=False)
        else:
            self._by_steps("clear_cache")

    def call_http(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> HttpResponse:
        """A test's own request. Any status is an answer."""
        if not path.startswith("/") or (json is not None and body is not None):
            problem = f"cannot send {method} {path}"
            raise InputError(problem, "Start the path with /, and give only one of json and body.")
        sent = {name.title(): value for name, value in (headers or {}).items()}
        if json is not None:
            body, sent = dumps(json).encode(), {"Content-Type": "application/json"} | sent
        self._get_ready()
        try:
            with self._server.send(Message(method.upper(), path, sent, body)) as response:
                return HttpResponse.read(response)
        except (OSError, HTTPException) as error:
            self._raise_ended(f"{method} {path}", repr(error))

    def close(self) -> None:
        self._server.disconnect()
        if screens := self._screens:
            screens.close()

    def _route_for(self, request: ImageRequest) -> tuple[HttpRequest, Message]:
        """The first route that passes all of the request."""
        values = image_values(self._matrix, request, lambda _, file: file)
        options = self._matrix.app.option_defaults | given_options(request)
        others = enumerate(self._http.generate_with)
        routes = {"generate": self._http.generate} | {f"generate_with[{n}]": r for n, r in others}
        reasons = []
        for name, route in routes.items():
            filler = Filler(values, key := f"app.http.{name}")
            try:
                message = compose(route, filler, options)
                refuse_unsent(self._matrix, key, filler.used, request)
                return route, message
            except Unsupported as error:
                reasons.append(error.message)
        raise Unsupported("; ".join(reasons))

    def _rows(self, doing: str, route: HttpRequest, values: Values, name: str) -> list[tables.Row]:
        answer = self._ask(doing, route, values)
        if route.pattern:
            return tables.find_rows(route.pattern, str(answer))
        return tables.json_rows(answer, route.columns, name)

    def _ask(self, doing: str, route: HttpRequest, values: Values, needed: bool = True) -> Any:
        self._get_ready()
        return self._exchange(doing, route, compose(route, Filler(values)), needed)

    def _exchange(
        self,
        doing: str,
        route: HttpRequest,
        message: Message,
        needed: bool = True,
        timeout: float | None = None,
    ) -> Any:
        """The reply's result; or its bytes, if it is an image."""
        result, last = None, None
        self._check_wanted()
        try:
            with self._server.send(message, timeout) as response:
                if response.status >= 300:
                    said = Reply.parse(response.read(1 << 16))
                    reason = said.failure(route) or brief(said.data)
                    raise AppFailure(f"{doing} failed with HTTP {response.status}: {reason}")
                for last in read_replies(response):
                    if failure := last.failure(route):
                        raise AppFailure(f"{doing} failed: {failure}")
                    if doing != "cancel" and (progress := last.progress(route)):
                        self._cancel.progress = progress
                        self._context.emit(progress)
                    found = last.data if isinstance(last.data, bytes) else last.result(route)
                    result = result if found is None else found
        except TimeoutError:
            raise AppFailure(
                f"the server did not answer {doing} in time", cause="timeout"
            ) from None
        except (OSError, HTTPException) as error:
            self._raise_ended(doing, repr(error))
        if result is None and needed:
            self._check_alive(doing)
            if last is None or last.progress(route):
                self._raise_ended(doing, "the reply stopped short")
            raise misfit(f"the reply to {doing} has no `{route.result}`", last.data)
        return result

    def _fetch(self, route: HttpRequest, url: object) -> bytes:
        """Always from the app's own server, whatever host the app calls itself."""
        try:
            parts = urlsplit(urljoin(route.path, url if isinstance(url, str) else ""))
        except ValueError:
            raise misfit("the image's address is not a URL", url) from None
        path = parts.path + f"?{parts.query}" * bool(parts.query)
        if not isinstance(url, str) or not url or not path.startswith("/"):
            raise misfit("the image's address is not a URL", url)
        message = Message("GET", path, route.headers)
        data = self._exchange("fetching the image", HttpRequest(path="/"), message)
        if not isinstance(data, bytes):
            raise misfit(f"{url} is not an image", data)
        return data

    def _get_ready(self, seconds: float | None = None) -> None:
        if self._ready:
            return
        context, seconds = self._context, seconds or self._matrix.deadlines.launch
        if context.activity and not context.in_background.is_set():
            activity.start(self._phone, context.package, context.activity)
        if self._http.start and all(
            self._why_not_ready() for _ in Deadline(1).polls(_POLL_SECONDS)
        ):
            with self._on_screen(self._ui.model_copy(update={"download": self._http.start})) as ui:
                ui.download()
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
        ready = self._http.ready
        try:
            if not ready:
                self._server.connect().close()
                return ""
            with self._server.send(compose(ready, Filler({})), _PROBE_SECONDS) as response:
                status = response.status
        except ConnectionRefusedError:
            return f"nothing listens on port {self._http.port}"
        except (OSError, HTTPException) as error:
            return repr(error)
        return f"{ready.path} answers HTTP {status}" if status >= 300 else ""

    def _by_steps(self, method: str, *args: object) -> Any:
        gaps.require(self._matrix, method)
        with self._on_screen(self._ui) as screens:
            return getattr(screens, method)(*args)

    @contextmanager
    def _on_screen(self, ui: UiSettings) -> Iterator[UiDriver]:
        app = self._matrix.app.model_copy(update={"ui": ui, "driver": "ui"})
        matrix = self._matrix.model_copy(update={"app": app})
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

    def _check_server_survived(self) -> None:
        """A server that a cancel has crashed ends its reply just as one that has stopped does."""
        self._check_alive("the cancel")
        try:
            self._server.connect().close()
        except ConnectionRefusedError:
            raise AppFailure("the app's server ended during the cancel", cause="app-died") from None

    def _raise_ended(self, doing: str, how: str) -> NoReturn:
        """The server may be a child process, which dies while the app lives on."""
        self._check_wanted()
        self._check_alive(doing)
        raise AppFailure(f"the app's server hung up during {doing}: {how}", cause="app-died")
