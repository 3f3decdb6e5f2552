"""The `instrument` driver: one `am instrument` session that takes many requests."""

from __future__ import annotations

import base64
import json
import math
import re
import socket
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NoReturn

from farm.android import activity
from farm.android.apk import Build
from farm.android.instrumentation import Parser
from farm.android.phone import Stream
from farm.clock import Deadline
from farm.drivers.base import Cancelled, DriverContext
from farm.drivers.messages import VERSION, Message, parse_message, to_event, well_formed
from farm.drivers.methods import METHODS
from farm.errors import AppFailure, FarmFault, PhoneLost, Unsupported
from farm.facts import Asset
from farm.matrix.cells import ImageRequest
from farm.matrix.inputs import InputFile
from farm.matrix.model import Tier

_LONGEST_LINE = 16 << 20
_INPUT_CHUNK = 512 << 10
# `am` gives these as a status, as an exception, or both.
_REFUSAL = re.compile(
    r"(?:Permission Denial: starting|Unable to find) instrumentation.*|INSTRUMENTATION_FAILED.*"
)


def runner_of(helper: Build, package: str) -> str | None:
    """The drop-in class. A test APK often holds AndroidJUnitRunner too."""
    names = [name for name, target in helper.instrumentations if target == package]
    names.sort(key=lambda name: ("Farm" not in name.rpartition(".")[2], "JUnit" in name))
    return names[0] if names else None


class InstrumentDriver:
    def __init__(self, context: DriverContext, helper: Build) -> None:
        self._context = context
        self._component = f"{helper.package}/{runner_of(helper, context.package)}"
        self._parser = Parser()
        self._stream: Stream | None = None
        self._socket: socket.socket | None = None
        self._sending = threading.Lock()
        self._offered: dict[str, list[str]] = {}
        """The hello's `ops`, `options` and `inputs`."""
        self._last_id = 0
        self._refusal = ""

    def download(self) -> None:
        self._request("download")

    def generate(self, request: ImageRequest) -> bytes:
        return self._take_image(self._image_request("generate", request))

    def check_request(self, request: ImageRequest) -> None:
        for kind, names in (("options", request.options), ("inputs", request.inputs)):
            if unknown := [name for name in names if name not in self._offers(kind)]:
                raise Unsupported(f"the test APK's adapter lists no {kind} {', '.join(unknown)}")

    def cancel(self) -> None:
        self._require("cancel")
        self._send({"id": self._last_id, "op": "cancel"})

    def why_not(self, method: str) -> str:
        """Known only once the session has started."""
        lacking = self._offered and method in METHODS and method not in self._offered["ops"]
        return f"the test APK's adapter has no {method}" if lacking else ""

    def trace(self, request: ImageRequest) -> tuple[bytes, str]:
        """The image, and the folder on the phone that holds its trace. The caller removes that."""
        done = self._image_request("trace", request)
        with well_formed(done):
            folder = self._own_file(done["folder"])
        return self._take_image(done), folder

    def count_ops(self, tier: Tier, graph: str) -> int:
        done = self._request("count_ops", graph=graph, **_tier_keys(tier))
        with well_formed(done):
            return int(done["count"])

    def compile_ops(self, tier: Tier, graph: str, first: int, last: int) -> int:
        done = self._request("compile_ops", graph=graph, first=first, last=last, **_tier_keys(tier))
        with well_formed(done):
            return int(done["code"])

    def read_asset(self, path: str, target: Path) -> None:
        """Copies a file of the model to the host."""
        done = self._request("read_asset", path=path)
        with well_formed(done):
            copy = self._own_file(done["file"])
        try:
            self._context.phone.pull(copy, target)
        finally:
            self._context.phone.run(["rm", "-f", copy], check=False)

    def list_assets(self) -> list[Asset]:
        done = self._request("list_assets")
        with well_formed(done):
            return [
                Asset(str(a["path"]), int(a["bytes"]), a["sha256"].lower()) for a in done["assets"]
            ]

    def list_steps(self, tier: Tier) -> list[int]:
        done = self._request("list_steps", **_tier_keys(tier))
        with well_formed(done):
            return [int(count) for count in done["steps"]]

    def self_check(self, tier: Tier) -> dict[str, bool]:
        done = self._request("self_check", **_tier_keys(tier))
        with well_formed(done):
            return {name: passed is True for name, passed in done["graphs"].items()}

    def read_notice(self) -> str:
        done = self._request("read_notice")
        with well_formed(done):
            return str(done["notice"] or "")

    def set_sources(self, urls: Sequence[str]) -> None:
        self._request("set_sources", urls=list(urls))

    def clear_cache(self) -> None:
        self._request("clear_cache")

    def close(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()
        if self._stream:
            self._stream.close()

    def _image_request(self, op: str, request: ImageRequest) -> Message:
        self._require(op)
        self.check_request(request)
        keys: Message = {"prompt": request.prompt, "seed": request.seed, "steps": request.steps}
        if request.options or request.inputs:
            inputs = [self._put_input(name, file) for name, file in request.inputs.items()]
            keys |= {"options": dict(request.options), "inputs": inputs}
        return self._request(op, **keys, **_tier_keys(request.tier))

    def _put_input(self, name: str, source: InputFile) -> dict[str, str]:
        file = name + PurePath(source.name).suffix
        for offset in range(0, len(source.data), _INPUT_CHUNK):
            data = base64.b64encode(source.data[offset : offset + _INPUT_CHUNK]).decode()
            self._request("put_input", file=file, offset=offset, data=data)
        return {"name": name, "file": file}

    def _take_image(self, done: Message) -> bytes:
        with well_formed(done):
            path = self._own_file(done["file"])
        try:
            data = self._context.phone.read(path)
        except FileNotFoundError as error:
            raise AppFailure(
                f"the app named {path} as its image, but wrote no such file"
            ) from error
        self._context.phone.run(["rm", "-f", path], check=False)
        return data

    def _own_file(self, path: str) -> str:
        """We delete it after reading it, so it must be the app's own."""
        if f"/{self._context.package}/" not in path or ".." in path.split("/") or path[0] != "/":
            raise ValueError(f"{path} is not in the app's external folder")
        return path

    def _offers(self, kind: str) -> list[str]:
        if not self._socket:
            self._open()
        return self._offered.get(kind, [])

    def _require(self, op: str) -> None:
        if op not in self._offers("ops"):
            raise Unsupported(f"the test APK's adapter has no {op}")

    def _send(self, message: Message) -> None:
        assert self._socket is not None
        with self._sending, suppress(OSError):  # the next read finds out why
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _request(self, op: str, **keys: object) -> Message:
        self._require(op)
        self._last_id += 1
        self._send({"id": self._last_id, "op": op, **keys})
        while True:
            message = self._receive(op)
            if event := to_event(message):
                self._context.emit(event)
            elif message.get("id") == self._last_id and message["event"] == "done":
                return message
            elif message.get("id") == self._last_id and message["event"] == "error":
                if message.get("cancelled") is True:
                    raise Cancelled
                code = f" (rc={message['code']})" if message.get("code") else ""
                raise AppFailure(f"{op} failed{code}: {message.get('message', '')}")

    def _open(self) -> None:
        phone, name = self._context.phone, f"dimensity-farm-{uuid.uuid4().hex}"
        seconds = self._context.matrix.deadlines.launch
        options = ["-e", "protocol", str(VERSION), "-e", "socket", name]
        options += ["-e", "timeout", str(math.ceil(seconds))]
        options += ["-e", "launch", "host"] if self._context.activity else []
        self._stream = phone.stream(["am", "instrument", "-r", "-w", *options, self._component])
        if not self._follow(Deadline(seconds)):
            self._raise_ended("launch")
        try:
            self._socket = phone.connect(f"localabstract:{name}")
        except ConnectionRefusedError:
            self._raise_ended("launch")
        self._socket.settimeout(None)
        self._lines = self._socket.makefile("rb")
        hello = self._receive("launch")
        with well_formed(hello):
            if hello["protocol"] != VERSION:
                raise ValueError("another version")
            lists = {kind: list(hello.get(kind, [])) for kind in ("options", "inputs")}
            self._offered = {"ops": list(hello["ops"]), **lists}

    def _receive(self, doing: str) -> Message:
        try:
            line = self._lines.readline(_LONGEST_LINE)
        except (OSError, ValueError):
            line = b""
        if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
            self._raise_ended(doing)
        return parse_message(line)

    def _follow(self, deadline: Deadline) -> bool:
        """Read `am`'s output up to the ready signal. False if it ends or time runs out first."""
        assert self._stream is not None
        with suppress(EOFError):
            while (line := self._stream.readline(deadline.left)) is not None:
                if not self._socket and (refusal := _REFUSAL.search(line)):
                    self._refusal = self._refusal or refusal[0]
                status = self._parser.feed(line)
                word = status.values.get("farm") if status else None
                if word == "launch":  # A class that does not ask starts the activity itself.
                    context = self._context
                    activity.start(context.phone, context.package, context.activity)
                if word == "ready":
                    return True
        return False

    def _raise_ended(self, doing: str) -> NoReturn:
        """A closed socket may be a dead app or a pulled cable: `am`'s own output tells which."""
        assert self._stream is not None
        phone = self._context.phone
        if not self._context.cancelled.is_set():
            self._follow(Deadline(min(phone.timeout, 10)))
        if not phone.alive():
            raise PhoneLost(f"{phone.serial} stopped answering during {doing}")
        if self._refusal:
            raise FarmFault(
                f"Android refused to start {self._component}: {self._refusal}",
                "sign the test APK with the app's key, and declare the class in its manifest",
                cause="driver-unavailable",
            )
        result = self._parser.result
        said = (
            self._parser.failed
            or result.get("error")
            or result.get("shortMsg")
            or "no reason given"
        )
        if doing == "launch":
            raise AppFailure(f"the app did not get ready: {said}", cause="launch-failed")
        raise AppFailure(f"the app's process ended during {doing}: {said}", cause="app-died")


def _tier_keys(tier: Tier) -> dict[str, object]:
    return {"tier": tier.name, "precision": tier.precision, **tier.size._asdict()}
