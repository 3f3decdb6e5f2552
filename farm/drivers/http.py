"""The `http` driver: an app that serves its generator on a port of the phone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from json import dumps
from typing import Any
from urllib.parse import urljoin, urlsplit

from farm.drivers import app_files, methods, tables
from farm.drivers.base import Cancelled, DriverContext
from farm.drivers.cancel import Cancellation
from farm.drivers.http_message import HttpMessage, compose
from farm.drivers.http_server import AppServer
from farm.drivers.replies import HttpResponse, bad_reply, decode_image
from farm.drivers.template import (
    Filler,
    Values,
    given_options,
    image_values,
    refuse_unsent,
    refuse_unsent_tier,
    source_values,
    tier_values,
)
from farm.drivers.ui import UiDriver
from farm.errors import AppFailure, InputError, Unsupported
from farm.facts import Asset, Progress
from farm.matrix.cells import ImageRequest
from farm.matrix.http import HttpRequest
from farm.matrix.model import Tier
from farm.matrix.placeholders import placeholders
from farm.matrix.ui import UiSettings

# A server that has not answered a cancel for this long is too busy with the image to hear it.
_CANCEL_SECONDS = 5


class HttpDriver:
    """A job that has no route is done on the screen, if `app.ui` has steps for it."""

    needs_loopback = True

    def __init__(self, context: DriverContext) -> None:
        assert context.matrix.app.http is not None
        self._context, self._phone, self._matrix = context, context.phone, context.matrix
        self._http, self._ui = context.matrix.app.http, context.matrix.app.ui or UiSettings()
        self._server = AppServer(context, self._play_start)
        self._screens: UiDriver | None = None
        self._cancel = Cancellation()

    def why_not(self, method: str) -> str:
        return methods.why_not(self._matrix, method)

    def download(self) -> None:
        if request := self._http.download:
            # A reply that ends with its connection looks the same when the cable is pulled.
            with self._phone.stream(["sleep", "999999"]) as canary:
                self._ask("download", request, {}, needed=bool(request.result))
                self._server.check_alive("download")
                with suppress(EOFError):
                    canary.readline(0)
        elif self._ui.download:
            with self._on_screen(self._ui) as screens:
                screens.download()
        else:
            self._server.get_ready(self._matrix.deadlines.download)

    def check_request(self, request: ImageRequest) -> None:
        self._route_for(request)

    def generate(self, request: ImageRequest) -> bytes:
        self._cancel = cancel = Cancellation()
        route, message = self._route_for(request)
        self._server.get_ready()
        try:
            answer = self._server.exchange("generate", route, message, on_progress=self._report)
        except AppFailure:
            if not cancel.asked.is_set():
                raise
            self._server.check_survived_cancel()
            raise Cancelled from None
        cancel.refuse_if_late(_CANCEL_SECONDS)
        if isinstance(answer, bytes):
            return answer
        if route.encoding == "url":
            return self._fetch(route, answer)
        return decode_image(answer, route.encoding, request.tier.size)

    def cancel(self) -> None:
        methods.require(self._matrix, "cancel")
        cancel = self._cancel
        cancel.ask()
        if route := self._http.cancel:
            message, limit = compose(route, Filler({})), self._matrix.deadlines.launch
            self._server.exchange("cancel", route, message, needed=False, timeout=limit)
        else:
            self._server.disconnect()
        cancel.mark_delivered()

    def list_steps(self, tier: Tier) -> list[int]:
        if not self._http.steps:
            return list(self._by_steps("list_steps", tier))
        counts = self._ask("list_steps", self._http.steps, tier_values(tier))
        if not isinstance(counts, list) or not all(str(n).isdecimal() for n in counts):
            raise bad_reply("the step counts are not a list of numbers", counts)
        return [int(count) for count in counts]

    def read_notice(self) -> str:
        if not self._http.notice:
            return str(self._by_steps("read_notice"))
        return str(self._ask("read_notice", self._http.notice, {}, needed=False) or "")

    def list_assets(self) -> list[Asset]:
        if not self._http.assets:
            return list(self._by_steps("list_assets"))
        route, locked = self._http.assets, app_files.locked_assets(self._matrix)
        answer = self._ask("list_assets", route, {})
        if route.pattern:
            rows = tables.find_rows(route.pattern, [str(answer)], tables.file_names(locked))
        else:
            rows = tables.json_rows(answer, route.columns, "path")
        return tables.listed_assets(rows, locked)

    def self_check(self, tier: Tier) -> dict[str, bool]:
        if not (route := self._http.self_check):
            return dict(self._by_steps("self_check", tier))
        refuse_unsent_tier(self._matrix, "app.http.self_check", placeholders(route.template), tier)
        answer = self._ask("self_check", route, tier_values(tier))
        if route.pattern:
            return tables.graph_results(tables.find_rows(route.pattern, [str(answer)]))
        return tables.graph_results(tables.json_rows(answer, route.columns, "graph"))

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
        self._server.get_ready()
        return self._server.call(HttpMessage(method.upper(), path, sent, body))

    def close(self) -> None:
        self._server.disconnect()
        if screens := self._screens:
            screens.close()

    def _route_for(self, request: ImageRequest) -> tuple[HttpRequest, HttpMessage]:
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

    def _ask(self, doing: str, route: HttpRequest, values: Values, needed: bool = True) -> Any:
        self._server.get_ready()
        message = compose(route, Filler(values))
        return self._server.exchange(doing, route, message, needed, on_progress=self._report)

    def _report(self, progress: Progress) -> None:
        self._cancel.progress = progress
        self._context.emit(progress)

    def _fetch(self, route: HttpRequest, url: object) -> bytes:
        """Always from the app's own server, whatever host the app calls itself."""
        try:
            parts = urlsplit(urljoin(route.path, url if isinstance(url, str) else ""))
        except ValueError:
            raise bad_reply("the image's address is not a URL", url) from None
        path = f"{parts.path}?{parts.query}" if parts.query else parts.path
        if not isinstance(url, str) or not url or not path.startswith("/"):
            raise bad_reply("the image's address is not a URL", url)
        message = HttpMessage("GET", path, route.headers)
        data = self._server.exchange("fetching the image", HttpRequest(path="/"), message)
        if not isinstance(data, bytes):
            raise bad_reply(f"{url} is not an image", data)
        return data

    def _play_start(self) -> None:
        with self._on_screen(self._ui.model_copy(update={"download": self._http.start})) as screens:
            screens.download()

    def _by_steps(self, method: str, *args: object) -> Any:
        methods.require(self._matrix, method)
        with self._on_screen(self._ui) as screens:
            return getattr(screens, method)(*args)

    @contextmanager
    def _on_screen(self, ui: UiSettings) -> Iterator[UiDriver]:
        app = self._matrix.app.model_copy(update={"ui": ui, "driver": "ui"})
        matrix = self._matrix.model_copy(update={"app": app})
        self._server.ready = False  # Taps may leave the screen that keeps the server up.
        self._screens = UiDriver(replace(self._context, matrix=matrix))
        with closing(self._screens):
            yield self._screens
