"""adbd's wire protocol: packets, and the streams that they carry."""

from __future__ import annotations

import itertools
import queue
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

from farm.demo.phones.device import Device

HEADER = struct.Struct("<4s5I")
VERSION = 0x01000001  # no checksums
MAX_DATA = 256 * 1024
Handler = Callable[["AdbStream"], None]
Router = Callable[["Transport", str], Handler | None]


class Hangup(BaseException):
    """The other end closed the stream. Like SIGHUP, it ends the command."""


def background(work: Callable[..., object], *args: object) -> None:
    threading.Thread(target=work, args=args, daemon=True).start()


def shut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class AdbStream:
    def __init__(self, transport: Transport, local: int, remote: int) -> None:
        self.transport, self.local, self.remote = transport, local, remote
        self.closed = threading.Event()
        self.acknowledged = threading.Semaphore(1 if remote else 0)  # one write in flight
        self.incoming: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unread = bytearray()
        self._writing = threading.Lock()

    def receive(self) -> bytes:
        if data := self.incoming.get():
            return data
        self.incoming.put(b"")
        raise Hangup

    def read(self, size: int) -> bytes:
        while len(self._unread) < size:
            self._unread += self.receive()
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _await_turn(self) -> None:
        self.acknowledged.acquire()
        if self.closed.is_set():
            self.acknowledged.release()
            raise Hangup

    def write(self, data: bytes) -> None:
        with self._writing:
            for at in range(0, len(data), MAX_DATA):
                self._await_turn()
                self.transport.send(b"WRTE", self.local, self.remote, data[at : at + MAX_DATA])

    def hang_up(self) -> None:
        self.transport.streams.pop(self.local, None)
        self.closed.set()
        self.acknowledged.release()
        self.incoming.put(b"")

    def serve(self, handler: Handler) -> None:
        try:
            with suppress(Hangup):
                handler(self)
        finally:
            with suppress(Hangup), self._writing:
                self._await_turn()
                self.transport.send(b"CLSE", self.local, self.remote)
            self.hang_up()

    def splice(self, connection: socket.socket) -> None:
        """Carry bytes both ways until either end closes."""

        def inward() -> None:
            with suppress(Hangup, OSError):
                while True:
                    connection.sendall(self.receive())
            shut(connection)

        background(inward)
        with connection, suppress(OSError):
            while data := connection.recv(MAX_DATA):
                self.write(data)


class Transport:
    """One adb server's connection to a phone."""

    def __init__(self, device: Device, connection: socket.socket, route: Router) -> None:
        self.device, self._connection, self._route = device, connection, route
        self.streams: dict[int, AdbStream] = {}
        self._ids = itertools.count(1)
        self._sending = threading.Lock()
        self._closed = False

    def run(self) -> None:
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.device.transports.add(self)
        with self._connection, self._connection.makefile("rb") as source:
            with suppress(OSError, struct.error):
                while True:
                    command, remote, local, size, _, _ = HEADER.unpack(source.read(HEADER.size))
                    data = source.read(min(size, MAX_DATA))
                    self.device.wait_out_silence()
                    if self._closed or len(data) != size:
                        break
                    self._handle(command, remote, local, data)
            self.close()

    def _handle(self, command: bytes, remote: int, local: int, data: bytes) -> None:
        stream = self.streams.get(local)
        if command == b"CNXN":
            model = self.device.props["ro.product.model"]
            banner = f"device::ro.product.model={model};features=shell_v2,cmd,fixed_push_mkdir"
            self.send(b"CNXN", VERSION, MAX_DATA, banner.encode())
        elif command == b"OPEN":
            self._open(remote, data.rstrip(b"\0").decode(errors="surrogateescape"))
        elif stream and command == b"OKAY":
            stream.remote = remote
            stream.acknowledged.release()
        elif stream and command == b"WRTE":
            if data:
                stream.incoming.put(data)
            self.send(b"OKAY", local, remote)
        elif stream and command == b"CLSE":
            stream.hang_up()
            if remote:
                self.send(b"CLSE", local, remote)

    def _stream(self, remote: int) -> AdbStream:
        stream = AdbStream(self, next(self._ids), remote)
        self.streams[stream.local] = stream
        if self._closed:
            stream.hang_up()
        return stream

    def _open(self, remote: int, service: str) -> None:
        handler = self._route(self, service)
        if handler is None:
            self.send(b"CLSE", 0, remote)
            return
        stream = self._stream(remote)
        self.send(b"OKAY", stream.local, remote)
        background(stream.serve, handler)

    def dial(self, target: str) -> socket.socket:
        """Open a stream to the host. As on a phone, a dead target shows as a closed socket."""
        ours, theirs = socket.socketpair()
        stream = self._stream(0)
        self.send(b"OPEN", stream.local, 0, target.encode() + b"\0")
        background(stream.serve, lambda stream: stream.splice(ours))
        return theirs

    def send(self, command: bytes, first: int, second: int, data: bytes = b"") -> None:
        self.device.wait_out_silence()
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        with self._sending, suppress(OSError):
            self._connection.sendall(
                HEADER.pack(command, first, second, len(data), 0, magic) + data
            )

    def close(self) -> None:
        self._closed = True
        shut(self._connection)
        self.device.transports.discard(self)
        for address, (owner, _) in list(self.device.reverses.items()):
            if owner is self:
                self.device.reverses.pop(address, None)
        for stream in list(self.streams.values()):
            stream.hang_up()


def listen(device: Device, route: Router) -> str:
    """Serve the phone on a loopback port, which stays ours while the phone is away."""
    server = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            with suppress(ConnectionError):
                background(Transport(device, server.accept()[0], route).run)

    background(accept)
    return f"127.0.0.1:{server.getsockname()[1]}"
