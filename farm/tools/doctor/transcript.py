"""A phone whose every request and reply is written down."""

from __future__ import annotations

import io
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any, BinaryIO, cast

from farm.android.link import Overdue
from farm.android.phone import DeniedFile, MissingFile, Phone, Stream
from farm.errors import FarmFault, PhoneLost

Reply = dict[str, Any]
Exchange = dict[str, Any]
"""`request`, a list of words; its `reply`; and `overlaps`, how many were made while it waited."""

# The narrowest first.
ERRORS: dict[str, type[Exception]] = {
    "overdue": Overdue,
    "lost": PhoneLost,
    "missing": MissingFile,
    "denied": DeniedFile,
    "fault": FarmFault,
    "refused": ConnectionRefusedError,
    "broken": OSError,
}


class Transcript:
    def __init__(self) -> None:
        self.sections: dict[str, list[Exchange]] = {}
        self._current: list[Exchange] = []

    def begin(self, section: str) -> None:
        self._current = self.sections.setdefault(section, [])

    def exchange(self, request: list[str], ask: Callable[[], Reply]) -> Reply:
        """`ask` puts the request to the real phone."""
        before = len(self._current)
        try:
            reply = ask()
        except (FarmFault, OSError) as error:
            kind = next(name for name, kind in ERRORS.items() if isinstance(error, kind))
            cause, message = getattr(error, "cause", None), getattr(error, "message", str(error))
            self._add(request, {"error": kind, "cause": cause, "message": message}, before)
            raise
        self._add(request, reply, before)
        return reply

    def _add(self, request: list[str], reply: Reply, before: int) -> None:
        # Only an install waits for what other requests do.
        extra = {"overlaps": len(self._current) - before} if "install-commit" in request else {}
        self._current.append({"request": request, "reply": reply, **extra})


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass(frozen=True)
class TranscribedPhone(Phone):
    transcript: Transcript = field(default_factory=Transcript)
    seconds_left: Callable[[], float] = lambda: float("inf")
    """No command may take longer."""

    def stream(self, argv: Sequence[str]) -> Stream:
        live: list[Stream] = []

        def ask() -> Reply:
            live.append(Phone.stream(self, argv))
            return {"lines": [], "code": None}

        reply = self.transcript.exchange(["stream", *argv], ask)
        return _TranscribedStream(reply, live[0])

    def connect(self, spec: str) -> socket.socket:
        """Only for one HTTP request."""

        def ask(request: bytes) -> Reply:
            with Phone.connect(self, spec) as connection, HTTPResponse(connection) as response:
                connection.sendall(request)
                try:
                    response.begin()
                    return {"body": as_text(response.read())}
                except HTTPException as error:
                    raise OSError(repr(error)) from error

        def answer(request: bytes) -> bytes:
            head, _, body = as_text(request).partition("\r\n\r\n")
            words = ["http", spec, head.split()[1], body]
            return as_bytes(self.transcript.exchange(words, lambda: ask(request))["body"])

        return cast(socket.socket, _OneRequest(answer))

    def push(self, source: Path | str | bytes, remote: str, mode: int = 0o644) -> None:
        def ask() -> Reply:
            Phone.push(self, source, remote, mode)
            return {}

        self.transcript.exchange(["push", remote], ask)

    def read(self, remote: str) -> bytes:
        reply = self.transcript.exchange(
            ["read", remote], lambda: {"data": as_text(Phone.read(self, remote))}
        )
        return as_bytes(reply["data"])

    def _collect(
        self, argv: Sequence[str], timeout: float | None, stdout: BinaryIO
    ) -> tuple[str, int]:
        def ask() -> Reply:
            data = io.BytesIO()
            seconds = min(self.timeout if timeout is None else timeout, self.seconds_left())
            stderr, code = Phone._collect(self, argv, seconds, data)
            return {"stdout": as_text(data.getvalue()), "stderr": stderr, "code": code}

        reply = self.transcript.exchange(["run", *argv], ask)
        stdout.write(as_bytes(reply["stdout"]))
        return reply["stderr"], reply["code"]


class _OneRequest:
    """As much of a socket as http.client uses."""

    def __init__(self, answer: Callable[[bytes], bytes]) -> None:
        self._answer, self._request = answer, b""

    def sendall(self, data: bytes) -> None:
        self._request += data

    def makefile(self, mode: str) -> BinaryIO:
        return io.BytesIO(b"HTTP/1.0 200 OK\r\n\r\n" + self._answer(self._request))

    def close(self) -> None:
        pass


class _TranscribedStream(Stream):
    def __init__(self, reply: Reply, live: Stream) -> None:
        self._reply, self._live = reply, live
        self.code = None

    def close(self) -> None:
        self._live.close()

    def readline(self, timeout: float) -> str | None:
        try:
            if (line := self._live.readline(timeout)) is not None:
                self._reply["lines"].append(line)
        finally:
            self.code = self._reply["code"] = self._live.code
        return line
