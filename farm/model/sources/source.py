"""A place where the model is published: what it can be asked, and work that is built on that."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import Protocol, TypeVar

from farm.errors import InputError
from farm.facts import Asset
from farm.model.sources import listings
from farm.model.sources.web import SourceError

MOST_FILES = 20_000
MOST_SKIPPED = 1024**2
"""How far `ModelSource.read` reads to reach a place that it cannot ask for."""

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class NoListing(SourceError):
    """The host answers, but does not list its files."""

    def __init__(self, location: str) -> None:
        super().__init__(location, f"has no {listings.INDEX} and no directory index", 404)
        self.fix = f"Publish a {listings.INDEX}, set `model.listing`, or lock a local copy."


@dataclass(frozen=True)
class Version:
    """One state of a file. `tag` changes when the file does; it is empty if the host has none."""

    size: int | None
    tag: str


@dataclass(frozen=True)
class Transfer:
    version: Version
    chunks: Iterator[bytes]
    ranged: bool = True
    """False when the source ignores ranges, and so sends the file from its first byte."""


class ModelSource(Protocol):
    """Every method raises SourceError."""

    label: str
    """The location, safe to print."""

    def listed(self) -> list[Asset]:
        """Every file that the source lists. A hash that it does not publish is empty."""

    def files(self) -> list[Asset]:
        """The model's files, sorted: all that are listed but litter, lists and manifests."""
        kept = {
            asset.path: asset
            for asset in self.listed()
            if not (listings.is_about_the_model(asset.path) or listings.is_litter(asset.path))
        }
        return [kept[path] for path in sorted(kept)]

    def version(self, path: str) -> Version: ...

    def fetch(self, path: str, span: range | None = None) -> AbstractContextManager[Transfer]:
        """The whole file, or those bytes of it."""

    def revision(self) -> str:
        """The hub's commit that was listed. It is empty for any other source."""
        return ""

    def read(self, path: str, start: int, size: int) -> bytes:
        """Part of a file; nothing, if it lies deep in a file that must be read from its start."""
        with self.fetch(path, range(start, start + size)) as transfer:
            skip = 0 if transfer.ranged else start
            return take(transfer.chunks, skip + size)[skip:] if skip <= MOST_SKIPPED else b""


def take(chunks: Iterable[bytes], limit: int) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) >= limit:
            break
    return bytes(data[:limit])


def in_parallel(function: Callable[[_In], _Out], items: Iterable[_In]) -> list[_Out]:
    """Results in order. After an error, work that has not started is dropped."""
    pool = ThreadPoolExecutor(8)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def look_up(source: ModelSource, path: str) -> Asset | None:
    """A file by its name alone, with no listing; None if it is not there."""
    try:
        size = source.version(path).size
    except SourceError as error:
        if error.absent:
            return None
        raise
    return Asset(path, size, "") if size is not None else hash_file(source, path)


def hash_file(
    source: ModelSource, path: str, progress: Callable[[int], None] | None = None
) -> Asset:
    digest, size = hashlib.sha256(), 0
    with source.fetch(path) as transfer:
        for chunk in transfer.chunks:
            digest.update(chunk)
            size += len(chunk)
            if progress:
                progress(len(chunk))
    return Asset(path, size, digest.hexdigest())


def within_limit(assets: Iterable[Asset], label: str) -> list[Asset]:
    found = list(islice(assets, MOST_FILES + 1))
    if len(found) > MOST_FILES:
        message = f"{label} holds more than {MOST_FILES:,} files."
        raise InputError(message, "Name the model's own folder.")
    return found
