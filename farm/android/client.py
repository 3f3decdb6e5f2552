"""adbutils, without its habits of starting a server and of sleeping on every close.

Importing adbutils is slow, so this module is imported only when a connection is made.
"""

from __future__ import annotations

import socket

import adbutils

from farm.errors import FarmError

AdbError: type[Exception] = adbutils.AdbError

# adbutils has no public way to keep it from starting a server, so we replace a private method.
if not (
    "_safe_connect" in adbutils.AdbConnection.__init__.__code__.co_names
    and hasattr(adbutils.AdbConnection, "_create_socket")
):
    raise FarmError(
        "this version of adbutils connects in a new way, and could start an adb server unasked",
        "Run `pip install 'adbutils>=2.12,<2.13'`.",
        cause="harness-error",
    )


class Connection(adbutils.AdbConnection):  # type: ignore[misc]
    def _safe_connect(self) -> socket.socket:
        # The base class would answer a refused connection by starting a server on port 5037.
        sock: socket.socket = self._create_socket()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    def read(self, n: int) -> bytes:
        # The base class returns a reply that was cut short as if it were whole.
        return bytes(self.read_exact(n))

    def close(self) -> None:
        self.conn.close()


class Client(adbutils.AdbClient):  # type: ignore[misc]
    """Questions for the server itself, each limited to `seconds`."""

    def __init__(self, host: str, port: int, seconds: float) -> None:
        super().__init__(host, port)
        self._seconds = seconds

    def make_connection(self, timeout: float | None = None) -> Connection:
        connection = Connection(self.host, self.port)
        connection.conn.settimeout(self._seconds)
        return connection
