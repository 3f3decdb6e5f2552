"""The demo app's HTTP server, for the `http` driver. `/generate` answers as Local Dream does."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from socket import socket
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from PIL import Image

from farm.demo import extras
from farm.demo.engine import Engine
from farm.demo.phones.apps import Process, VirtualListener
from farm.demo.published import TIERS, DemoTier
from farm.demo.screens import delete_compiled
from farm.demo.task import AppError, Task

PORT = 8081
# Slow enough that the farm can watch a download, and interrupt one.
_CHUNK_SECONDS = 0.005
# Slow enough that a cancel can arrive.
_STEP_SECONDS = 0.04

Message = dict[str, Any]


def start(process: Process) -> None:
    """Serve for as long as the process lives. A second call does nothing."""
    claim = object()
    if process.state.setdefault("server", claim) is claim:
        process.spawn(partial(_accept, process, process.listen(f"tcp:{PORT}")))


def _accept(process: Process, listener: VirtualListener) -> None:
    while True:
        process.spawn(partial(_serve, process, listener.accept()))


def _serve(process: Process, connection: socket) -> None:
    with connection, suppress(OSError):
        _Handler(process, connection)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, process: Process, connection: socket) -> None:
        self._process, self._engine = process, Engine.of(process)
        super().__init__(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        self._process.log("D", "FarmDemo", format % args)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        routes: dict[str, Callable[[], Message]] = {
            "/health": dict,
            "/notice": lambda: {"notice": self._engine.notice()},
            "/steps": lambda: {"steps": self._engine.steps(_tier(dict(parse_qsl(url.query))))},
            "/settings/files": lambda: {"files": [e._asdict() for e in self._engine.assets()]},
        }
        try:
            status, answer = 200, routes[url.path]()
        except (AppError, LookupError, ValueError) as error:
            status, answer = 400 if url.path in routes else 404, {"error": str(error)}
        self._begin(status, "application/json", answer)

    def do_POST(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            work = {
                "/download": self._download,
                "/generate": self._generate,
                "/cancel": self._cancel,
                "/settings/sources": self._set_sources,
                "/settings/self-check": self._self_check,
                "/settings/delete-compiled": self._delete_compiled,
            }[self.path]
        except (LookupError, ValueError) as error:
            self._begin(400, "application/json", {"error": repr(error)})
            return
        self._begin(200, "text/event-stream")
        try:
            self._event("complete", **work(body))
        except (AppError, LookupError, TypeError, ValueError) as error:
            self._process.log("E", "FarmDemo", str(error))
            self._event("error", message=str(error))

    def _download(self, _: Message) -> Message:
        def report(event: Message) -> None:
            self._event("progress", done=event["done"], total=event["total"])
            self._process.sleep(_CHUNK_SECONDS)

        self._engine.download(Task(report))
        return {"files": len(self._engine.assets())}

    def _generate(self, body: Message) -> Message:
        def report(event: Message) -> None:
            if event["event"] == "progress":
                self._event("progress", step=event["done"], total_steps=event["total"])
                self._process.sleep(_STEP_SECONDS)

        tier, task = _tier(body), Task(report)
        self._process.state["generating"] = task
        options = {name: body[name] for name in extras.OPTIONS if name in body}
        inputs = {name: base64.b64decode(body[name]) for name in extras.INPUTS if name in body}
        request = tier, body["prompt"], body["seed"], body["steps"]
        png = self._engine.generate(*request, task, options, inputs)
        pixels = base64.b64encode(Image.open(io.BytesIO(png)).convert("RGB").tobytes()).decode()
        return {"image": pixels, "width": tier.width, "height": tier.height, "channels": 3}

    def _cancel(self, _: Message) -> Message:
        if isinstance(task := self._process.state.get("generating"), Task):
            task.cancelled.set()
        return {}

    def _set_sources(self, body: Message) -> Message:
        self._engine.sources = [str(url) for url in body["urls"]]
        return {}

    def _self_check(self, body: Message) -> Message:
        return {"graphs": self._engine.self_check(_tier(body), Task())}

    def _delete_compiled(self, _: Message) -> Message:
        delete_compiled(self._process)
        return {}

    def _begin(self, status: int, kind: str, body: Message | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def _event(self, name: str, **data: object) -> None:
        self._process.check()
        self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode())


def _tier(request: Message) -> DemoTier:
    wanted = int(request["width"]), int(request["height"]), request.get("precision", "fp16")
    return {(tier.width, tier.height, tier.precision): tier for tier in TIERS.values()}[wanted]
