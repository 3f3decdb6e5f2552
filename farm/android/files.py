"""Files on a phone. These use toybox, because adb's own listing cuts sizes to 32 bits."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from farm.android.link import Overdue
from farm.android.paths import check_removable
from farm.android.phone import Phone
from farm.android.sync import DeniedFile, MissingFile, file_error
from farm.clock import Deadline
from farm.errors import FarmFault, InputError

Presence = Literal["present", "absent", "denied"]

# toybox does not pad the nanoseconds: "5.42" is 42 ns past the second.
ENTRY = re.compile(r"([0-9]{1,20}) (-?[0-9]{1,20})(?:\.([0-9]{1,9}))? (/.*)", re.DOTALL)
DIGEST = re.compile(r"^[0-9a-f]{64}\b", re.MULTILINE)
DENIED = re.compile(r"^find: '?(/.*?)'?: Permission denied$", re.MULTILINE)
CHILDREN = ["-mindepth", "1", "-maxdepth", "1", "-print0"]
FILES = ["-type", "f", "-printf", r"%s %T@ %p\0"]
BATCH_CHARACTERS = 8000
REMOVE_SECONDS = SEARCH_SECONDS = 300


@dataclass(frozen=True)
class RemoteFile:
    path: str
    bytes: int
    mtime: float


def presence(phone: Phone, path: str) -> Presence:
    try:
        _run(phone, ["stat", "-c", "%F", _absolute(path)])
    except MissingFile:
        return "absent"
    except DeniedFile:
        return "denied"
    return "present"


def list_files(phone: Phone, folder: str) -> list[RemoteFile]:
    """Every file below the folder, by path. An absent folder holds none; a denied one raises."""
    return parse_listing(_find(phone, folder, FILES))


def readable_files(phone: Phone, paths: Iterable[str]) -> list[RemoteFile]:
    """Every file at or below the paths, but for those that the shell may not see."""
    found = []
    for batch in _batches(map(_absolute, paths)):
        output = phone.run(["find", *batch, *FILES], timeout=SEARCH_SECONDS, check=False)
        found += parse_listing(output.stdout)
    return found


def parse_listing(text: str) -> list[RemoteFile]:
    entries = filter(None, map(ENTRY.fullmatch, text.split("\0")))
    found = (RemoteFile(e[4], int(e[1]), int(e[2]) + int(e[3] or 0) / 1e9) for e in entries)
    return sorted(found, key=lambda file: file.path)


def listdir(phone: Phone, folder: str) -> list[str]:
    """The names in a folder. An absent folder holds none; a denied one raises."""
    return _names(_find(phone, folder, CHILDREN))


def scan(phone: Phone, folder: str) -> tuple[list[str], list[str]]:
    """The names in a folder that the shell may inspect, and the paths that it may not."""
    output = phone.run(["find", "-H", _absolute(folder), *CHILDREN], check=False)
    return _names(output.stdout), DENIED.findall(output.stderr)


def sha256(phone: Phone, paths: Iterable[str], timeout: float = 1800) -> dict[str, str]:
    """Hash files on the phone. `timeout` covers them all; a frozen phone is noticed sooner."""
    deadline = Deadline(timeout)
    hashes: dict[str, str] = {}
    for batch in _batches(map(_absolute, paths)):
        try:
            digests = DIGEST.findall(_run(phone, ["sha256sum", "-b", *batch], deadline.left))
        except Overdue:
            if not phone.alive():
                raise
            raise FarmFault(
                f"{phone.serial}: still hashing files after {timeout:.0f} s",
                "Allow more time, or check the phone's storage and heat.",
            ) from None
        if len(digests) != len(batch):
            raise FarmFault(f"{phone.serial}: got {len(digests)} hashes for {len(batch)} files")
        hashes.update(zip(batch, digests, strict=True))
    return hashes


def remove(phone: Phone, path: str) -> None:
    """Remove a file or folder, and prove that it is gone."""
    try:
        path = check_removable(path)
    except ValueError as error:
        raise InputError(f"{phone.serial}: nothing was removed: {error}") from None
    output = phone.run(["rm", "-rf", path], timeout=REMOVE_SECONDS, check=False)
    if (state := presence(phone, path)) != "absent":
        problem = "is still there" if state == "present" else "cannot be checked"
        raise FarmFault(
            f"{phone.serial}: {path} {problem} after `rm -rf`: {output.brief}",
            "Remove it on the phone by hand.",
            cause="leftover",
        )


def mkdir(phone: Phone, path: str, parents: bool = True) -> None:
    _run(phone, ["mkdir", *(["-p"] if parents else []), _absolute(path)])


def rename(phone: Phone, source: str, target: str) -> None:
    """Within one file system, readers see the old target or the new."""
    _run(phone, ["mv", "-f", _absolute(source), _absolute(target)])


def _find(phone: Phone, folder: str, expression: list[str]) -> str:
    root = _absolute(folder).rstrip("/") or "/"
    output = phone.run(["find", "-H", root, *expression], check=False)
    # Files come and go while an app downloads, so one that has vanished is no error.
    harmless = ("No such file or directory", "Not a directory")
    errors = [line for line in output.stderr.splitlines() if not line.endswith(harmless)]
    if output.code and (errors or not output.stderr):
        raise file_error(phone.serial, errors[0] if errors else f"find exited {output.code}")
    return output.stdout


def _names(listing: str) -> list[str]:
    return sorted(posixpath.basename(path) for path in listing.split("\0") if path)


def _run(phone: Phone, argv: list[str], timeout: float | None = None) -> str:
    output = phone.run(argv, timeout=timeout, check=False)
    if output.code:
        raise file_error(phone.serial, output.stderr.strip() or output.brief)
    return output.stdout


def _absolute(path: str) -> str:
    """This also keeps a path from being read as an option."""
    if not path.startswith("/"):
        raise InputError(f"{path!r} is not an absolute path on the phone", "Start it with /.")
    return path


def _batches(paths: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for path in paths:
        batch.append(path)
        size += len(path) + 3
        if size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
