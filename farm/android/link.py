"""One connection to a phone through an adb server, under one deadline.

Every byte of an operation counts against the same limit. adbutils' client is not used: it times
each read apart, so a chatty command never ends, and it starts a server when none answers.
"""

from __future__ import annotations

import contextlib
import socket
import sys
from collections.abc import Callable
from typing import Self, TypeVar

from farm.clock import Deadline
from farm.errors import InputError, PhoneLost

MAX_REQUEST = 0xFFFF
CHECK_THE_LINK = "Check the cable and the adb server; `farm doctor` shows each phone's state."
_CONNECT_SECONDS = 3
_IDLE_SECONDS = 10

T = TypeVar("T")


class Overdue(PhoneLost):
    """The deadline passed. The phone may be frozen, or the command slow."""


class Refused(PhoneLost):
    """The server or the phone answered a request with FAIL."""


class Link:
    """`alive` is asked after each `patience` seconds of silence, to tell slow from lost."""

    def __init__(
        self,
        host: str,
        port: int,
        label: str,
        deadline: Deadline,
        patience: float,
        alive: Callable[[], bool],
    ) -> None:
        self.label = label
        self.deadline = deadline
        self._patience = patience
        self._alive = alive
        try:
            self.socket = _connect(host, port)
        except OSError as error:
            raise self.lost(f"no adb server answers at {host}:{port}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # Wakes a reader in another thread.
        self.socket.close()

    def lost(self, why: str) -> PhoneLost:
        return PhoneLost(f"{self.label}: {why}", CHECK_THE_LINK)

    def allow(self, seconds: float) -> None:
        """Move the deadline back, for work that has earned more time."""
        total = self.deadline.seconds + seconds
        self.deadline = Deadline(self.deadline.left + seconds)
        self.deadline.seconds = total

    def request(self, service: str) -> None:
        data = service.encode(errors="replace")
        if len(data) > MAX_REQUEST or b"\0" in data:
            raise InputError(
                f"{self.label}: adb carries no NUL character, and at most {MAX_REQUEST:,} bytes "
                f"in a command; this one has {len(data):,}",
                "Shorten the argument, or pass it in a file.",
            )
        self.send(b"%04x%b" % (len(data), data))
        self.expect_okay()

    def expect_okay(self) -> None:
        status = self.read(4)
        if status == b"FAIL":
            raise Refused(f"{self.label}: adb says: {self.read_text().strip()}", CHECK_THE_LINK)
        if status != b"OKAY":
            raise self.lost(f"the reply {status!r} is not adb's")

    def read_text(self) -> str:
        try:
            size = int(self.read(4), 16)
        except ValueError:
            raise self.lost("the reply is not adb's") from None
        return self.read(size).decode(errors="replace")

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[self._patiently(self.socket.send, view) :]

    def read(self, size: int) -> bytes:
        parts = []
        while size > 0:
            parts.append(self.read_some(min(size, 1 << 18)))
            size -= len(parts[-1])
        return b"".join(parts)

    def read_some(self, limit: int = 1 << 18) -> bytes:
        if data := self._patiently(self.socket.recv, limit):
            return data
        raise self.lost("the connection dropped")

    def _patiently(self, call: Callable[..., T], argument: object) -> T:
        while (left := self.deadline.left) > 0:
            try:
                self.socket.settimeout(min(left, self._patience))
                return call(argument)
            except TimeoutError:
                if left <= self._patience:
                    break
                if self.deadline.left > self._patience and not self._alive():
                    raise self.lost("the phone stopped answering") from None
            except OSError as error:
                raise self.lost(f"the connection dropped ({error.strerror})") from error
        raise Overdue(f"{self.label}: not done after {self.deadline.seconds:.0f} s", CHECK_THE_LINK)


def _connect(host: str, port: int) -> socket.socket:
    connection = socket.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A firewall drops a quiet connection to another host, such as that of a long compile.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _IDLE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _IDLE_SECONDS)
    connection.settimeout(_CONNECT_SECONDS)
    try:
        connection.connect((host, port))
    except OSError:
        connection.close()
        raise
    return connection
