"""A finished run to approve from: a results folder, or the zip file that CI made of one."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.errors import InputError
from farm.images.decode import MAX_BYTES
from farm.results.pictures import pictures_of
from farm.results.store import SUMMARY, read_summary
from farm.results.summary import Summary
from farm.words import some

_UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)
_AGAIN = "Download it again, or unpack it and name the folder."


@contextmanager
def open_run(results: Path) -> Iterator[tuple[Summary, Path]]:
    """The summary, and the folder that holds its images and traces."""
    if results.is_dir() or not (results.suffix.lower() == ".zip" or zipfile.is_zipfile(results)):
        yield read_summary(results), results if results.is_dir() else results.parent
        return
    with tempfile.TemporaryDirectory(prefix="farm-results-") as scratch:
        try:
            # Files are named after prompts, and many zip programs do not mark names as UTF-8.
            with zipfile.ZipFile(results, metadata_encoding="utf-8") as archive:
                summary = _unpack(archive, Path(scratch))
        except _UNREADABLE as error:
            raise InputError(f"{results} cannot be unpacked: {error}", _AGAIN) from None
        yield summary, Path(scratch)


def _unpack(archive: zipfile.ZipFile, folder: Path) -> Summary:
    members = {each.filename.replace("\\", "/"): each for each in archive.infolist()}
    found = [name for name in members if name.rpartition("/")[2] == SUMMARY]
    # Allure's report and a bisection keep files of that name further down.
    depth = min((name.count("/") for name in found), default=0)
    found = [name for name in found if name.count("/") == depth]
    if len(found) != 1:
        message = f"{archive.filename} holds {some(found) or f'no {SUMMARY}'}"
        raise InputError(message, "Give the results of one run. `farm report` merges shards.")

    def unpack(name: str) -> None:
        member = members.get(found[0].removesuffix(SUMMARY) + name)
        if member and member.file_size <= MAX_BYTES:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target)

    unpack(SUMMARY)
    summary = read_summary(folder)  # It refuses a path that leaves the folder.
    records = (one for each in pictures_of(summary) for one in (each.image, each.trace) if one)
    for name in {record.actual for record in records}:
        unpack(name)
    return summary
