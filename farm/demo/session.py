"""The app's side of docs/protocol.md."""

from __future__ import annotations

import json
import queue
import socket
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from farm.demo.engine import Engine
from farm.demo.published import TIERS, Tier
from farm.demo.task import AppError, Task
from farm.virtual.apps import Process

Message = dict[str, Any]


class Session:
    def __init__(self, process: Process, connection: socket.socket) -> None:
        self._process = process
        self._connection = connection
        self._engine = engine = Engine.of(process)
        self._task = task = Task(self._send)
        self._id = None
        self._operations: dict[str, Callable[[Message], Message | None]] = {
            "download": lambda _: engine.download(task),
            "generate": self._generate,
            "list_assets": self._list_assets,
            "list_steps": lambda request: {"steps": engine.steps(_tier(request))},
            "self_check": lambda request: {"graphs": engine.self_check(_tier(request), task)},
            "read_notice": lambda _: {"notice": engine.notice()},
            "set_sources": self._set_sources,
            "clear_cache": lambda _: engine.clear_cache(),
        }

    def serve(self) -> None:
        """Answers requests until the connection closes, which also cancels the one in hand."""
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._process.spawn(lambda: self._listen(lines))
        ops = list(self._operations)
        self._send({"event": "hello", "protocol": 1, "pid": self._process.pid, "ops": ops})
        while line := lines.get():
            self._send(self._answer(line))

    def _listen(self, lines: queue.SimpleQueue[bytes]) -> None:
        with suppress(OSError), self._connection.makefile("rb") as stream:
            for line in stream:
                lines.put(line)
        self._task.cancelled.set()
        lines.put(b"")

    def _answer(self, line: bytes) -> Message:
        self._id = None
        try:
            request = json.loads(line)
            self._id = request["id"]
            return {"event": "done", **(self._operations[request["op"]](request) or {})}
        except AppError as error:
            self._process.log("E", "FarmDemo", str(error))
            code = {} if error.code is None else {"code": error.code}
            return {"event": "error", "message": str(error), **code}
        except OSError as error:
            return {"event": "error", "message": str(error)}
        except (ValueError, LookupError, TypeError) as error:
            return {"event": "error", "message": f"The request is not understood: {error!r}"}

    def _send(self, message: Message) -> None:
        self._process.check()
        line = json.dumps(message if self._id is None else {"id": self._id, **message})
        with suppress(OSError):  # The listener sees the same close, and cancels.
            self._connection.sendall(line.encode() + b"\n")

    def _generate(self, request: Message) -> Message:
        prompt, seed, steps = str(request["prompt"]), int(request["seed"]), int(request["steps"])
        png = self._engine.generate(_tier(request), prompt, seed, steps, self._task)
        file = f"{self._process.external}/farm/{uuid.uuid4().hex}.png"
        self._process.files.write(file, png)
        return {"file": file}

    def _list_assets(self, _: Message) -> Message:
        keys = ("path", "bytes", "sha256")
        return {"assets": [dict(zip(keys, entry, strict=True)) for entry in self._engine.assets()]}

    def _set_sources(self, request: Message) -> None:
        self._engine.sources = [str(url) for url in request["urls"]]


def _tier(request: Message) -> Tier:
    """By size and precision, so that a matrix may give its tiers any names."""
    width, height, precision = request["width"], request["height"], request["precision"]
    for tier in TIERS.values():
        if (tier.width, tier.height, tier.precision) == (width, height, precision):
            return tier
    raise AppError(f"The model has no {precision} tier of {width}x{height}.")
