"""Claims the results folder for one run, so that two runs at once never mix their results."""

from __future__ import annotations

import fcntl
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farm.errors import InputError
from farm.report.store import prepare_folder

_RESERVE = 1 << 20


@contextmanager
def claim_results(chosen: Path | None, default: Path) -> Iterator[Path]:
    """If another run is using the default folder, this one takes `farm-results-2`, and so on."""
    spares = (default.with_name(f"{default.name}-{number}") for number in itertools.count(2))
    for folder in [chosen] if chosen else itertools.chain([default], spares):
        if (handle := _lock(folder)) is not None:
            try:
                prepare_folder(folder)
                yield folder
            finally:
                os.close(handle)
            return
    raise InputError(f"another run is writing to {chosen}", "give this one another --results")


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


def _lock(folder: Path) -> int | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(
            f"cannot keep results in {folder}: {error.strerror}", "name a folder that you can write"
        ) from None
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        return None
    except OSError:
        pass  # some network file systems lock no folders
    return handle
