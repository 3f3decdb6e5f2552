"""The services that adb can open on a phone: shell, exec, sync, sockets, reverse and reboot."""

from __future__ import annotations

import struct
from functools import partial

from farm.demo.phones import shell
from farm.demo.phones.adbd import AdbStream, Handler, Transport
from farm.demo.phones.device import Device
from farm.demo.phones.disk import Disk, DiskNode

SYNC_CHUNK = 64 * 1024
STDIN, EXIT, CLOSE_STDIN = 0, 3, 4


def route(transport: Transport, service: str) -> Handler | None:
    """What serves `service`, or None to refuse it."""
    device = transport.device
    head, _, rest = service.partition(":")
    kind, *options = head.split(",")
    if kind in ("shell", "exec"):
        return partial(_shell_v2 if "v2" in options else _shell_v1, device, rest)
    if kind == "sync":
        return partial(_sync, device)
    device.note(service)
    if kind == "reverse":
        return lambda stream: stream.write(_reverse(transport, rest).encode())
    if kind == "reboot":
        return lambda stream: device.reboot("reboot,adb")
    with device.lock:
        if listener := device.listeners.get(service):
            return partial(AdbStream.splice, connection=listener.dial())
        if reverse := device.reverses.get(service):
            return partial(AdbStream.splice, connection=reverse[0].dial(reverse[1]))
    return None


def _shell_v1(device: Device, line: str, stream: AdbStream) -> None:
    def send(channel: int, data: bytes) -> None:
        stream.write(data)

    shell.run(shell.ShellCall(device, send, stream.read, stream.closed), line)


def _shell_v2(device: Device, line: str, stream: AdbStream) -> None:
    def send(channel: int, data: bytes) -> None:
        chunks = (data[at : at + SYNC_CHUNK] for at in range(0, len(data), SYNC_CHUNK))
        stream.write(b"".join(struct.pack("<BI", channel, len(c)) + c for c in chunks))

    def read(size: int) -> bytes:
        data, channel = bytearray(), STDIN
        while len(data) < size and channel != CLOSE_STDIN:
            channel, length = struct.unpack("<BI", stream.read(5))
            payload = stream.read(length)
            data += payload if channel == STDIN else b""
        return bytes(data)

    send(EXIT, bytes([shell.run(shell.ShellCall(device, send, read, stream.closed), line)]))


def _reverse(transport: Transport, request: str) -> str:
    def sized(text: str) -> str:
        return f"{len(text):04x}{text}"

    device = transport.device
    verb, _, rest = request.partition(":")
    mine = {at: to for at, (owner, to) in list(device.reverses.items()) if owner is transport}
    if verb == "list-forward":
        return sized("".join(f"host {at} {to}\n" for at, to in mine.items()))
    if verb == "killforward" and rest not in mine:
        return "FAIL" + sized(f"listener '{rest}' not found")
    if verb in ("killforward", "killforward-all"):
        for address in [rest] if rest else mine:
            device.reverses.pop(address, None)
        return "OKAY"
    address, _, target = rest.removeprefix("norebind:").partition(";")
    if verb != "forward" or not target:
        return "FAIL" + sized("not a reverse forwarding command")
    if address in device.listeners:
        return "FAIL" + sized("cannot bind listener: Address already in use")
    # Below the host's own ephemeral ports, which stand for the internet.
    port = str(10_000 + next(device.ids) % 20_000) if address == "tcp:0" else ""
    device.reverses[f"tcp:{port}" if port else address] = (transport, target)
    return "OKAY" + (sized(port) if port else "")


def _packet(kind: bytes, data: bytes = b"") -> bytes:
    return kind + struct.pack("<I", len(data)) + data


def _facts(node: DiskNode) -> bytes:
    mode = 0o40771 if node.data is None else 0o100664
    return struct.pack("<3I", mode, node.size & 0xFFFFFFFF, int(node.mtime))


def _sync(device: Device, stream: AdbStream) -> None:
    disk = device.shell_disk
    while True:
        kind, size = struct.unpack("<4sI", stream.read(8))
        path = stream.read(size).decode(errors="surrogateescape")
        if kind in (b"STAT", b"LIST"):
            stream.write(_stat(disk, path) if kind == b"STAT" else _list(disk, path))
        elif kind not in (b"SEND", b"RECV"):
            return
        elif refusal := (_push if kind == b"SEND" else _pull)(device, stream, path):
            stream.write(_packet(b"FAIL", refusal.encode()))
            return


def _stat(disk: Disk, path: str) -> bytes:
    try:
        return b"STAT" + _facts(disk.stat(path))
    except OSError:
        return b"STAT" + bytes(12)


def _list(disk: Disk, path: str) -> bytes:
    try:
        entries = [
            b"DENT" + _packet(_facts(disk.stat(f"{path}/{name}")), shell.encode(name))
            for name in disk.names(path)
        ]
    except OSError:
        entries = []
    return b"".join(entries) + b"DONE" + bytes(16)


def _push(device: Device, stream: AdbStream, request: str) -> str:
    path, chunks = request.rpartition(",")[0], []
    device.note(f"push {path}")
    while (header := struct.unpack("<4sI", stream.read(8)))[0] == b"DATA":
        chunks.append(stream.read(header[1]))
    if stream.closed.is_set():
        return "cut off"
    try:
        with device.volume.lock:
            device.shell_disk.write(path, b"".join(chunks))
            device.shell_disk.stat(path).mtime = header[1]
    except OSError as error:
        full = device.volume.free < sum(map(len, chunks))
        return ("write failed: " if full else "couldn't create file: ") + str(error.strerror)
    stream.write(_packet(b"OKAY"))
    return ""


def _pull(device: Device, stream: AdbStream, path: str) -> str:
    try:
        data = device.shell_disk.read(path)
    except OSError as error:
        return (
            f"{'read' if isinstance(error, IsADirectoryError) else 'open'} failed: {error.strerror}"
        )
    chunks = (data[at : at + SYNC_CHUNK] for at in range(0, len(data), SYNC_CHUNK))
    reply = b"".join(_packet(b"DATA", chunk) for chunk in chunks) + _packet(b"DONE")
    stream.write(reply[: len(reply) // 2])
    device.note(f"pull {path}")  # here, so that a fault on a pull cuts it half-way
    stream.write(reply[len(reply) // 2 :])
    return ""
