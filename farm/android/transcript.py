"""A phone whose every request and reply is written down, or is played back from such a record."""

from __future__ import annotations

import io
import re
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any, BinaryIO, Protocol, cast

from farm.android.link import Overdue
from farm.android.phone import DeniedFile, MissingFile, Phone, Stream
from farm.clock import Deadline
from farm.errors import FarmFault, PhoneLost

Reply = dict[str, Any]
Exchange = dict[str, Any]
"""`request`, a list of words; its `reply`; and `overlaps`, how many were made while it waited."""

NONCE = re.compile(r"\b[0-9a-f]{32}\b")
STALL_SECONDS = 3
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


class NotRecorded(Exception):
    """A replay was asked for something that its record does not hold."""


class Transcript(Protocol):
    def begin(self, section: str) -> bool:
        """False if this is an older record, which lacks the section."""

    def exchange(self, request: list[str], ask: Callable[[], Reply]) -> Reply:
        """`ask` puts the request to the real phone."""

    def adapt(self, text: str) -> str | None:
        """A recorded line as it would read now. None while what caused it is yet to come."""


class Writer:
    def __init__(self) -> None:
        self.sections: dict[str, list[Exchange]] = {}
        self._current: list[Exchange] = []

    def begin(self, section: str) -> bool:
        self._current = self.sections.setdefault(section, [])
        return True

    def exchange(self, request: list[str], ask: Callable[[], Reply]) -> Reply:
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

    def adapt(self, text: str) -> str | None:
        return text

    def _add(self, request: list[str], reply: Reply, before: int) -> None:
        # Only an install waits for what other requests do.
        extra = {"overlaps": len(self._current) - before} if "install-commit" in request else {}
        self._current.append({"request": request, "reply": reply, **extra})


class TranscriptPlayer:
    """Gives each request its recorded replies in turn, and then the last one again."""

    def __init__(self, sections: dict[str, list[Exchange]]) -> None:
        self._sections = sections
        self._current: list[Exchange] = []
        self._queues: dict[str, list[Exchange]] = {}
        self._unasked: set[int] = set()
        self._nonces: dict[str, str] = {}
        self._progress = threading.Condition()

    def begin(self, section: str) -> bool:
        current, queues = self._sections.get(section, []), defaultdict(list)
        for exchange in current:
            queues[_key(exchange["request"])].append(exchange)
        for queue in queues.values():
            while len(queue) > 1 and queue[-1]["reply"] == queue[-2]["reply"]:
                queue.pop()
        with self._progress:
            self._current, self._queues = current, dict(queues)
            self._unasked = {id(exchange) for queue in queues.values() for exchange in queue}
        return section in self._sections

    def exchange(self, request: list[str], ask: Callable[[], Reply]) -> Reply:
        with self._progress:
            exchange = self._take(request)
            recorded, asked = (NONCE.findall(" ".join(r)) for r in (exchange["request"], request))
            self._nonces.update(zip(recorded, asked, strict=True))
            self._unasked.discard(id(exchange))
            self._progress.notify_all()
            self._hold(exchange)
        reply: Reply = exchange["reply"]
        if "error" in reply:
            kind = ERRORS[reply["error"]]
            if issubclass(kind, FarmFault):
                raise kind(reply["message"], cause=reply["cause"])
            raise kind(reply["message"])
        return reply

    def adapt(self, text: str) -> str | None:
        if any(nonce not in self._nonces for nonce in NONCE.findall(text)):
            return None
        return NONCE.sub(lambda found: self._nonces[found[0]], text)

    def _take(self, request: list[str]) -> Exchange:
        key = _key(request)
        if queue := self._queues.get(key):
            return queue.pop(0) if len(queue) > 1 else queue[0]
        # A background thread's request may have fallen into another section.
        for section in self._sections.values():
            for exchange in section:
                if _key(exchange["request"]) == key:
                    return exchange
        raise NotRecorded(f"the record has no reply to: {' '.join(request)}")

    def _hold(self, exchange: Exchange) -> None:
        """An install answers only after its prompt was tapped, so wait for what overlapped it."""
        end = next((at for at, each in enumerate(self._current) if each is exchange), 0)
        awaited = set(map(id, self._current[max(0, end - exchange.get("overlaps", 0)) : end]))
        patience, left = Deadline(STALL_SECONDS), awaited & self._unasked
        while left and not patience.expired:
            self._progress.wait(patience.left)
            if left != (left := awaited & self._unasked):
                patience = Deadline(STALL_SECONDS)


def _key(request: Sequence[str]) -> str:
    """Without what differs from run to run: random names, and the size of the APK."""
    return re.sub(r"-S [0-9]+|-[0-9a-f]{6}\.png", "", NONCE.sub("", " ".join(request)))


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass(frozen=True)
class TranscribedPhone(Phone):
    transcript: Transcript = field(default_factory=Writer)
    seconds_left: Callable[[], float] = lambda: float("inf")
    """No command may take longer."""

    def stream(self, argv: Sequence[str]) -> Stream:
        live: list[Stream] = []

        def ask() -> Reply:
            live.append(Phone.stream(self, argv))
            return {"lines": [], "code": None}

        reply = self.transcript.exchange(["stream", *argv], ask)
        return _TranscribedStream(reply, live[0] if live else None, self.transcript)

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
        stdout.write(as_bytes(self.transcript.adapt(reply["stdout"]) or reply["stdout"]))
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
    def __init__(self, reply: Reply, live: Stream | None, transcript: Transcript) -> None:
        self._reply, self._live, self._transcript = reply, live, transcript
        self.code, self._closed, self._read = None, False, 0

    def close(self) -> None:
        self._closed = True
        if self._live:
            self._live.close()

    def readline(self, timeout: float) -> str | None:
        if self._live is None:
            return self._replay(timeout)
        try:
            if (line := self._live.readline(timeout)) is not None:
                self._reply["lines"].append(line)
        finally:
            self.code = self._reply["code"] = self._live.code
        return line

    def _replay(self, timeout: float) -> str | None:
        lines = self._reply["lines"]
        for _ in Deadline(timeout).polls(0.01):
            if self._read == len(lines):
                self.code = self._reply["code"]
            if self._closed or self.code is not None:
                raise EOFError
            waiting = lines[self._read : self._read + 1]
            if waiting and (line := self._transcript.adapt(waiting[0])) is not None:
                self._read += 1
                return line
        return None
