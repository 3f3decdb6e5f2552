"""Claims the results folder for one run, so that two runs at once never mix their results."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from farm.errors import InputError
from farm.results.store import prepare_folder

_RESERVE = 1 << 20
_LOCK = ".lock"


class Busy(InputError):
    """Another process holds the folder."""


@contextmanager
def claim(folder: Path) -> Iterator[Path]:
    """Hold the folder, or refuse if a run or a report is writing to it."""
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise Busy(f"another run is writing to {folder}", "wait, or name another folder") from None
    except OSError as error:
        raise InputError(
            f"cannot keep results in {folder}: {error.strerror}", "name a folder that you can write"
        ) from None
    try:
        yield folder
    finally:
        lock.release()


@contextmanager
def claim_results(chosen: Path | None, default: Path) -> Iterator[Path]:
    """If another run is using the default folder, this one takes `farm-results-2`, and so on."""
    spares = (default.with_name(f"{default.name}-{number}") for number in itertools.count(2))
    with ExitStack() as stack:
        for folder in itertools.chain([chosen or default], spares):
            with suppress(*[] if chosen else [Busy]):
                stack.enter_context(claim(folder))
                break
        prepare_folder(folder)
        yield folder


@contextmanager
def reserve_room(folder: Path) -> Iterator[None]:
    """Hold some of the disk meanwhile, so that a summary fits even if the evidence fills it."""
    path = folder / ".reserve"
    with suppress(OSError):
        path.write_bytes(os.urandom(_RESERVE))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
