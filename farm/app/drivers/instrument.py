"""The `instrument` driver: one `am instrument` session that takes many requests."""

from __future__ import annotations

import json
import math
import re
import socket
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from farm.android.instrumentation import Parser
from farm.android.phone import Stream
from farm.apk import Build
from farm.app.drivers.base import DriverContext
from farm.app.drivers.messages import VERSION, Message, parse_message, to_event, well_formed
from farm.clock import Deadline
from farm.errors import AppFailure, FarmFault, PhoneLost, Unsupported
from farm.judge.facts import Asset
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier

_LONGEST_LINE = 16 << 20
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
        self._ops: list[str] = []
        self._last_id = 0
        self._refusal = ""

    def download(self) -> None:
        self._request("download")

    def generate(self, request: ImageRequest) -> bytes:
        keys = {"prompt": request.prompt, "seed": request.seed, "steps": request.steps}
        done = self._request("generate", **keys, **_tier_keys(request.tier))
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

    def _own_file(self, path: str) -> str:
        """We delete the image after reading it, so it must be the app's own."""
        if f"/{self._context.package}/" not in path or ".." in path.split("/") or path[0] != "/":
            raise ValueError("`file` is not in the app's external folder")
        return path

    def _request(self, op: str, **keys: object) -> Message:
        connection = self._socket or self._open()
        if op not in self._ops:
            raise Unsupported(f"the test APK's adapter has no {op}")
        self._last_id += 1
        with suppress(OSError):  # the read below finds out why
            connection.sendall(json.dumps({"id": self._last_id, "op": op, **keys}).encode() + b"\n")
        while True:
            message = self._receive(op)
            if event := to_event(message):
                self._context.emit(event)
            elif message.get("id") == self._last_id and message["event"] == "done":
                return message
            elif message.get("id") == self._last_id and message["event"] == "error":
                code = f" (rc={message['code']})" if message.get("code") else ""
                raise AppFailure(f"{op} failed{code}: {message.get('message', '')}")

    def _open(self) -> socket.socket:
        phone, name = self._context.phone, f"dimensity-farm-{uuid.uuid4().hex}"
        seconds = self._context.matrix.deadlines.launch
        options = ["-e", "protocol", str(VERSION), "-e", "socket", name]
        options += ["-e", "timeout", str(math.ceil(seconds))]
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
            self._ops = list(hello["ops"])
        return self._socket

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
                if status and status.values.get("farm") == "ready":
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
