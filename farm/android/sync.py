"""adb's file transfer. A transfer counts only once the phone has sent its closing word."""

from __future__ import annotations

import stat
import struct
import time
from typing import BinaryIO

from farm.android.link import Link
from farm.errors import FarmFault, PhoneLost

BLOCK = 64 * 1024
HEADER = struct.Struct("<4sI")
# Bytes a second. Each block moved adds its share to the deadline, so size alone never times out.
SLOWEST = 50_000


class MissingFile(FarmFault, FileNotFoundError):
    """The path does not exist on the phone."""


class DeniedFile(FarmFault, PermissionError):
    """The adb shell may not use the path."""


def file_error(label: str, reason: str) -> FarmFault:
    """The error for what a phone said about a file."""
    message = f"{label}: {reason}"
    if "No such file or directory" in reason or "Not a directory" in reason:
        return MissingFile(message, "Check the path.")
    if "Permission denied" in reason or "Operation not permitted" in reason:
        return DeniedFile(message, "Use a path under /sdcard or /data/local/tmp.")
    if "No space left" in reason or "quota exceeded" in reason.lower():
        return FarmFault(message, "Free some storage on the phone.", cause="storage")
    return FarmFault(message)


def send(link: Link, source: BinaryIO, remote: str, mode: int) -> None:
    _packet(link, b"SEND", f"{remote},{stat.S_IFREG | mode}".encode())
    try:
        while block := source.read(BLOCK):
            link.allow(len(block) / SLOWEST)
            _packet(link, b"DATA", block)
        link.send(HEADER.pack(b"DONE", int(time.time())))
    except PhoneLost as error:
        if not isinstance(error.__cause__, ConnectionError):
            raise
        # A phone that refuses a file may hang up early. Its reason is still there to read.
    _reply(link, b"OKAY")


def receive(link: Link, remote: str, target: BinaryIO) -> None:
    _packet(link, b"RECV", remote.encode())
    while True:
        word, size = _reply(link, b"DATA", b"DONE")
        if word == b"DONE":
            return
        link.allow(size / SLOWEST)
        target.write(link.read(size))


def _packet(link: Link, word: bytes, payload: bytes) -> None:
    link.send(HEADER.pack(word, len(payload)) + payload)


def _reply(link: Link, *expected: bytes) -> tuple[bytes, int]:
    word, size = HEADER.unpack(link.read(HEADER.size))
    if word == b"FAIL":
        raise file_error(link.label, link.read(size).decode(errors="replace"))
    if word not in expected:
        raise link.lost(f"the reply {word!r} is not adb's")
    return word, size
