"""The app's side of docs/protocol.md."""

from __future__ import annotations

import base64
import json
import queue
import socket
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any

from farm.demo import extras
from farm.demo.engine import Engine
from farm.demo.neuron import OPS
from farm.demo.phones.apps import Process, Status
from farm.demo.published import TIERS, DemoTier
from farm.demo.task import AppError, Task

Message = dict[str, Any]


def instrument(process: Process, arguments: Mapping[str, str], status: Status) -> Mapping[str, str]:
    """What the drop-in class does under `am instrument`."""
    if arguments.get("protocol") != "1" or not arguments.get("socket"):
        return {"error": "This instrumentation needs `-e protocol 1 -e socket NAME`."}
    with closing(process.listen(f"localabstract:{arguments['socket']}")) as listener:
        process.state["screens"] = None  # The session, not a person, says when to download.
        if arguments.get("launch") == "host":
            status(2, {"farm": "launch"})
            while "server" not in process.state:  # The activity starts it.
                process.sleep(0.005)
        else:
            process.start_activity()
        status(2, {"farm": "ready"})
        with listener.accept() as connection:
            Session(process, connection).serve()
    return {}


class Session:
    def __init__(self, process: Process, connection: socket.socket) -> None:
        self._process = process
        self._connection = connection
        self._engine = engine = Engine.of(process)
        self._task = Task(self._send)
        self._hung_up = False
        self._inputs: dict[str, bytes] = {}
        self._id = None
        self._operations: dict[str, Callable[[Message], Message | None]] = {
            "download": lambda _: engine.download(self._task),
            "generate": self._generate,
            "list_assets": self._list_assets,
            "list_steps": lambda request: {"steps": engine.steps(_tier(request))},
            "self_check": lambda asked: {"graphs": engine.self_check(_tier(asked), self._task)},
            "read_notice": lambda _: {"notice": engine.notice()},
            "set_sources": self._set_sources,
            "clear_cache": lambda _: engine.clear_cache(),
            "put_input": self._put_input,
            "trace": self._trace,
            "count_ops": lambda request: {"count": OPS[request["graph"]]},
            "compile_ops": self._compile_ops,
            "read_asset": lambda request: {"file": self._save(engine.read(request["path"]))},
        }

    def serve(self) -> None:
        """Answers requests until the connection closes, which also cancels the one in hand."""
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._process.spawn(lambda: self._listen(lines))
        hello = {"event": "hello", "protocol": 1, "pid": self._process.pid}
        offered = {"options": extras.OPTIONS, "inputs": extras.INPUTS}
        self._send({**hello, "ops": [*self._operations, "cancel"], **offered})
        while line := lines.get():
            self._send(self._answer(line))

    def _listen(self, lines: queue.SimpleQueue[bytes]) -> None:
        with suppress(OSError), self._connection.makefile("rb") as stream:
            for line in stream:
                if not self._cancel_if_asked(line):
                    lines.put(line)
        self._hung_up = True
        self._task.cancelled.set()
        lines.put(b"")

    def _cancel_if_asked(self, line: bytes) -> bool:
        with suppress(ValueError, LookupError, TypeError):
            if (request := json.loads(line))["op"] == "cancel":
                if request["id"] == self._id:
                    self._task.cancelled.set()
                return True
        return False

    def _answer(self, line: bytes) -> Message:
        self._id, self._task = None, Task(self._send)
        if self._hung_up:
            self._task.cancelled.set()
        try:
            request = json.loads(line)
            self._id = request["id"]
            return {"event": "done", **(self._operations[request["op"]](request) or {})}
        except AppError as error:
            if self._task.cancelled.is_set() and not error.code:
                return {"event": "error", "message": str(error), "cancelled": True}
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

    def _generate(self, request: Message, trace_folder: str | None = None) -> Message:
        prompt, seed, steps = str(request["prompt"]), int(request["seed"]), int(request["steps"])
        files, self._inputs = self._inputs, {}
        inputs = {each["name"]: files[each["file"]] for each in request.get("inputs", [])}
        more = request.get("options"), inputs, trace_folder
        png = self._engine.generate(_tier(request), prompt, seed, steps, self._task, *more)
        return {"file": self._save(png, ".png")}

    def _trace(self, request: Message) -> Message:
        folder = self._new_path()
        return {**self._generate(request, folder), "folder": folder}

    def _put_input(self, request: Message) -> None:
        held = self._inputs.get(request["file"], b"")[: request["offset"]]
        self._inputs[request["file"]] = held + base64.b64decode(request["data"])

    def _compile_ops(self, request: Message) -> Message:
        window = request["graph"], request["first"], request["last"]
        return {"code": self._engine.compile_ops(*window, self._task)}

    def _save(self, data: bytes, suffix: str = "") -> str:
        self._process.files.write(path := self._new_path() + suffix, data)
        return path

    def _new_path(self) -> str:
        return f"{self._process.external}/farm/{uuid.uuid4().hex}"

    def _list_assets(self, _: Message) -> Message:
        keys = ("path", "bytes", "sha256")
        return {"assets": [dict(zip(keys, entry, strict=True)) for entry in self._engine.assets()]}

    def _set_sources(self, request: Message) -> None:
        self._engine.sources = [str(url) for url in request["urls"]]


def _tier(request: Message) -> DemoTier:
    """By size and precision, so that a matrix may give its tiers any names."""
    width, height, precision = request["width"], request["height"], request["precision"]
    for tier in TIERS.values():
        if (tier.width, tier.height, tier.precision) == (width, height, precision):
            return tier
    raise AppError(f"The model has no {precision} tier of {width}x{height}.")
