"""Files that the farm stores: never left half-written, and read by their format's version."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from farm.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

_Model = TypeVar("_Model", bound="BaseModel")

Migrations = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]
"""For each older format, a function that turns its JSON into that of the next format."""


class NewerFormat(InputError):
    """A later release wrote the file, so it must be neither read nor replaced."""


def write_atomic(path: Path, data: bytes | str) -> None:
    """Readers see the old content or the new, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(16).hex()}.tmp")
    try:
        with scratch.open("wb") as file:
            file.write(data.encode(errors="replace") if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, fix: str) -> Iterator[None]:
    """Around a write to a place that the user chose, so that a bad place is their clear error."""
    try:
        yield
    except OSError as error:
        # mkdir says "File exists" when a file stands where the folder should be.
        in_the_way = isinstance(error, FileExistsError)
        reason = f"{error.filename} is not a folder" if in_the_way else error.strerror
        raise InputError(f"Cannot write {path}: {reason}.", fix) from None


def check_writable(folder: Path) -> None:
    """Makes the folder, or raises OSError now, and not after an hour's work on a phone."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def sha256_of(path: Path) -> str:
    import hashlib  # Like pydantic below, it takes megabytes that a trace comparison never needs.

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_lfs_pointer(head: bytes) -> bool:
    """Whether a file that starts so is what a checkout without Git LFS leaves in its place."""
    return head.startswith(b"version https://git-lfs")


def refuse_lfs_pointer(head: bytes, where: object) -> None:
    if is_lfs_pointer(head):
        raise InputError(f"{where} is a Git LFS pointer, not the file.", "Run `git lfs pull`.")


def refuse_newer(where: object, found: object, known: int) -> None:
    """Raises NewerFormat if `found` is a later version than `known`."""
    if isinstance(found, int) and found > known:
        message = f"{where} has format {found}, and this version reads format {known}."
        raise NewerFormat(message, "Upgrade dimensity-farm.")


def read_versioned(
    path: Path, model: type[_Model], *, what: str, fix: str, migrations: Migrations | None = None
) -> _Model:
    """A stored JSON file, in today's format. The file itself is not changed.

    Today's version is the default of the model's `format` field. An error says that the file is
    not `what`, such as "a lock", and gives `fix`.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", fix) from None
    return parse_versioned(data, model, path, what=what, fix=fix, migrations=migrations)


def parse_versioned(
    data: bytes | str,
    model: type[_Model],
    where: object,
    *,
    what: str,
    fix: str,
    migrations: Migrations | None = None,
) -> _Model:
    """As `read_versioned`, for a file that came from a phone, a host or an archive."""
    from pydantic import ValidationError

    if isinstance(data, bytes):
        refuse_lfs_pointer(data, where)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not JSON: {error}", fix) from None
    current = model.model_fields["format"].default
    version = document.get("format") if isinstance(document, dict) else None
    refuse_newer(where, version, current)
    try:
        while migrations and isinstance(version, int) and version in migrations:
            document = migrations[version](document) | {"format": version + 1}
            version += 1
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}"
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        # A migration meets the file before the model has checked it.
        problem = f"it does not fit format {version} ({error!r})"
    raise InputError(f"{where} is not {what}: {problem}", fix)
