"""adb's shell protocol, version 2: the only one that tells a command's end from a cut cable."""

from __future__ import annotations

import io
import struct
from collections import deque
from dataclasses import dataclass
from typing import BinaryIO, Self

from farm.android.link import Link
from farm.clock import Deadline
from farm.errors import PhoneLost

STDOUT, STDERR, EXIT, CLOSE_STDIN = 1, 2, 3, 4
HEADER = struct.Struct("<BI")


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str
    code: int

    @property
    def text(self) -> str:
        """Both streams: Android's commands do not agree on where an error goes."""
        return "\n".join(part for part in (self.stdout.strip(), self.stderr.strip()) if part)

    @property
    def brief(self) -> str:
        """The output without Java's stack frames, short enough for a message."""
        lines = [line for line in self.text.splitlines() if not line.lstrip().startswith("at ")]
        return " ".join(lines)[:600] or f"exit code {self.code}"


class Packets:
    """Splits bytes, however they arrive, into (kind, payload)."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        self._buffer += data
        packets = []
        while len(self._buffer) >= HEADER.size:
            kind, size = HEADER.unpack_from(self._buffer)
            end = HEADER.size + size
            if len(self._buffer) < end:
                break
            packets.append((kind, bytes(self._buffer[HEADER.size : end])))
            del self._buffer[:end]
        return packets


def close_stdin(link: Link) -> None:
    try:
        link.send(HEADER.pack(CLOSE_STDIN, 0))
    except PhoneLost:
        return  # A quick command has ended already. If the link is cut, reading says so.


def collect(link: Link, stdout: BinaryIO) -> tuple[bytes, int]:
    """Write a command's output as it comes, and return its errors and its exit code."""
    packets, stderr = Packets(), io.BytesIO()
    streams = {STDOUT: stdout, STDERR: stderr}
    while True:
        for kind, payload in packets.feed(link.read_some()):
            if kind == EXIT:
                return stderr.getvalue(), int.from_bytes(payload, "little")
            if kind in streams:
                streams[kind].write(payload)


class Stream:
    """A running command's lines, from stdout and stderr. One thread reads; any may close."""

    def __init__(self, link: Link) -> None:
        self.code: int | None = None
        self._link = link
        self._packets = Packets()
        self._partial = {STDOUT: bytearray(), STDERR: bytearray()}
        self._lines: deque[str] = deque()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up, which ends the command on the phone."""
        self._closed = True
        self._link.close()

    @property
    def unfinished(self) -> str:
        """What has arrived since the last newline, such as a bar that is redrawn in place."""
        return "".join(rest.decode(errors="replace") for rest in self._partial.values())

    def readline(self, timeout: float) -> str | None:
        """A line without its ending, or None if none came in time.

        Raises EOFError once the command has ended or `close` was called, and PhoneLost on a cut.
        """
        deadline = Deadline(timeout)
        while not self._lines:
            if self.code is not None or self._closed:
                raise EOFError(self._link.label)
            self._receive(deadline.left)
            if not self._lines and self.code is None and deadline.expired:
                return None
        return self._lines.popleft()

    def _receive(self, seconds: float) -> None:
        try:
            self._link.socket.settimeout(seconds)
            data = self._link.socket.recv(1 << 18)
        except (TimeoutError, BlockingIOError):
            return
        except OSError:
            data = b""
        if not data and not self._closed:
            raise self._link.lost("the connection dropped")
        for kind, payload in self._packets.feed(data):
            if kind == EXIT:
                self._finish(int.from_bytes(payload, "little"))
            elif kind in self._partial:
                self._split(kind, payload)

    def _split(self, kind: int, payload: bytes) -> None:
        self._partial[kind] += payload
        if b"\n" in payload:
            *lines, self._partial[kind] = self._partial[kind].split(b"\n")
            self._lines.extend(line.decode(errors="replace").removesuffix("\r") for line in lines)

    def _finish(self, code: int) -> None:
        for kind, rest in list(self._partial.items()):
            if rest:
                self._split(kind, b"\n")
        self.code = code
        self._link.close()
