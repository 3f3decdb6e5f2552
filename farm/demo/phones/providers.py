"""Android's MediaStore and DownloadManager, as an app calls them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from farm.demo.phones.process import AppProcess

_NAMES = 32


def save_to_gallery(process: AppProcess, path: str, data: bytes) -> None:
    """MediaStore numbers a name that is taken, and gives up after 32 tries."""
    stem, suffix = posixpath.splitext(path)
    names = [path, *(f"{stem} ({number}){suffix}" for number in range(1, _NAMES))]
    free = next((name for name in names if not process.files.exists(name)), None)
    if free is None:
        raise OSError(f"Failed to build unique file: {path}")
    process.files.write(free, data)


def download(process: AppProcess, path: str, size: int, chunks: Iterable[bytes]) -> None:
    """DownloadManager reserves the whole file before its first byte."""
    data = b""
    process.files.write(path, bytes(size))
    for chunk in chunks:
        data += chunk
        process.device.received += len(chunk)
        process.files.write(path, data.ljust(size, b"\0"))
