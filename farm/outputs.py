"""Files that a command writes where the user says."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from farm.errors import InputError
from farm.storage import write_atomic

_HEAD_BYTES = 4096


def write_output(path: Path, data: bytes | str, is_ours: Callable[[bytes], bool]) -> None:
    """Never replaces a file that the command did not write. `is_ours` is given the file's start."""
    try:
        if path.exists():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if head and not is_ours(head):
                message = f"{path} exists, and this command did not write it"
                raise InputError(message, "Name another file, or delete that one first.")
        write_atomic(path, data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Name another file.") from None


def page_mark(kind: str) -> str:
    """Each page of ours has this in its head."""
    return f'<meta name="generator" content="dimensity-farm {kind}">'


def write_page(path: Path, page: str, kind: str) -> None:
    write_output(path, page, lambda head: page_mark(kind).encode() in head)
