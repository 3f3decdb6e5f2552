"""The model as it is published, in a folder or at a URL: its file list, and reads of its files."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar
from urllib.parse import urljoin, urlsplit, urlunsplit

import requests

from farm.clock import Deadline
from farm.errors import InputError
from farm.judge.facts import Asset
from farm.model import listings, web
from farm.model.web import SourceError

TIMEOUT = 20.0
_TRANSFER_SECONDS = 6 * 3600
_MOST_FILES = 20_000
_INDEX_TITLE = re.compile(rb"index of|directory listing", re.IGNORECASE)
_MOST_PAGES = 1000
_LARGEST_PAGE = 32 * 1024**2
_MOST_SKIPPED = 1024**2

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
    delimited: bool = True
    """False when only the connection's end marks the file's, so that a cut cannot be seen."""


class Source(Protocol):
    """Every method raises SourceError."""

    label: str
    """The location, safe to print."""

    def files(self) -> list[Asset]:
        """Every file but litter. A hash that the host does not publish is empty."""

    def version(self, path: str) -> Version: ...

    def read(self, path: str, start: int, size: int) -> bytes:
        """Part of a file; nothing, if it lies deep in a file on a host that ignores ranges."""

    def fetch(self, path: str) -> AbstractContextManager[Transfer]: ...


def open_source(location: str | Path, listing: str | None = None) -> Source:
    location = str(location)
    if web.is_url(location):
        try:
            return _Host(location, listing)
        except ValueError:
            raise SourceError(location, "is not a valid URL") from None
    if "://" in location:
        raise InputError(
            f"{web.redact(location)} cannot be read.", "Give a folder, or an http or https URL."
        )
    return _Folder(Path(location))


def in_parallel(function: Callable[[_In], _Out], items: Iterable[_In]) -> list[_Out]:
    """Results in order. After an error, work that has not started is dropped."""
    pool = ThreadPoolExecutor(8)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def look_up(source: Source, path: str) -> Asset | None:
    """A file by its name alone, with no listing; None if it is not there."""
    try:
        size = source.version(path).size
    except SourceError as error:
        if error.absent:
            return None
        raise
    return Asset(path, size, "") if size is not None else hash_file(source, path)


def hash_file(source: Source, path: str, progress: Callable[[int], None] | None = None) -> Asset:
    digest, size = hashlib.sha256(), 0
    with source.fetch(path) as transfer:
        for chunk in transfer.chunks:
            digest.update(chunk)
            size += len(chunk)
            if progress:
                progress(len(chunk))
    return Asset(path, size, digest.hexdigest())


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.label = str(root)

    def files(self) -> list[Asset]:
        with self._errors(""):
            return _tidy(self._walk(self._root, ()), self.label)

    def version(self, path: str) -> Version:
        with self._errors(path), (self._root / path).open("rb") as file:
            status = os.fstat(file.fileno())
        return Version(status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}")

    def read(self, path: str, start: int, size: int) -> bytes:
        with self._errors(path), (self._root / path).open("rb") as file:
            file.seek(start)
            return file.read(size)

    @contextmanager
    def fetch(self, path: str) -> Iterator[Transfer]:
        with closing(self._chunks(path)) as chunks:
            yield Transfer(self.version(path), chunks)

    def _chunks(self, path: str) -> Generator[bytes, None, None]:
        with self._errors(path), (self._root / path).open("rb") as file:
            while chunk := file.read(1024**2):
                yield chunk

    def _walk(self, folder: Path, above: tuple[Path, ...]) -> Iterator[Asset]:
        """Follows links, which is how a hub's local cache holds a model, but not in a loop."""
        if folder.resolve() in above:
            return
        for entry in folder.iterdir():
            if listings.is_litter(entry.name):
                continue
            if entry.is_dir():
                yield from self._walk(entry, (*above, folder.resolve()))
            elif entry.is_file() or not entry.exists():
                path = entry.relative_to(self._root).as_posix()
                with self._errors(path):
                    size = entry.stat().st_size
                yield Asset(path, size, "")

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            absent = isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError)
            status = 404 if absent and self._root.is_dir() else 502
            problem = f"cannot be read: {error.strerror}"
            raise SourceError(str(self._root / path), problem, status) from None


class _Host:
    def __init__(self, url: str, listing: str | None) -> None:
        self._hub = listings.find_hub(url)
        self._base = self._hub.files if self._hub else url
        self._listing = listing
        self.label = web.redact(url)

    def files(self) -> list[Asset]:
        if self._listing:
            found = self._list(self._listing, pages=True)
        else:
            found = (
                (self._hub and self._try_list(self._hub.api))
                or self._try_list(web.join(self._base, listings.INDEX))
                or self._try_list(web.join(self._base, ""), pages=True)
            )
        if not found:
            raise NoListing(self._listing or self.label)
        return _tidy(found, self.label)

    def version(self, path: str) -> Version:
        url = web.join(self._base, path)
        try:
            reply = web.request(url, TIMEOUT, "HEAD")
        except SourceError as error:
            # A URL that is signed for GET refuses HEAD, and small servers lack it.
            if error.status not in (400, 403, 404, 405, 501):
                raise
            try:
                reply = web.request(url, TIMEOUT, headers={"Range": "bytes=0-0"})
            except SourceError as ranged:
                if ranged.status == 416:
                    return Version(0, "")
                raise
        with reply:
            return _version(reply, path)

    def read(self, path: str, start: int, size: int) -> bytes:
        wanted = {"Range": f"bytes={start}-{start + size - 1}"}
        with web.request(web.join(self._base, path), TIMEOUT, headers=wanted) as reply:
            _version(reply, path)
            skip = 0 if reply.status_code == 206 else start
            return _take(reply, skip + size)[skip:] if skip <= _MOST_SKIPPED else b""

    @contextmanager
    def fetch(self, path: str) -> Iterator[Transfer]:
        with web.request(web.join(self._base, path), 3 * TIMEOUT) as reply:
            version = _version(reply, path)
            delimited = "Content-Length" in reply.headers or reply.raw.chunked
            yield Transfer(version, web.body(reply, Deadline(_TRANSFER_SECONDS)), delimited)

    def _try_list(self, url: str, pages: bool = False) -> list[Asset]:
        try:
            return self._list(url, pages)
        except SourceError as error:
            if error.absent or error.status == 400:
                return []
            raise

    def _list(self, first: str, pages: bool) -> list[Asset]:
        """A JSON listing over all its pages, or, with `pages`, a directory index."""
        found: list[Asset] = []
        url, deadline = first, Deadline(6 * TIMEOUT)
        try:
            for _ in range(_MOST_PAGES):
                data, reply = _page(url)
                if listings.is_page(data):
                    return self._crawl(first, deadline) if pages else []
                folder = self._hub.folder if self._hub and "/api/" in url else ""
                found += listings.parse_json(data, folder)
                if "next" not in reply.links:
                    return found
                url = _same_login(urljoin(url, reply.links["next"]["url"]), first)
                if deadline.expired or len(found) > _MOST_FILES:
                    break
            raise ValueError("it does not end")
        except ValueError as error:
            raise SourceError(first, f"is not a usable file list: {error}") from None

    def _crawl(self, root: str, deadline: Deadline) -> list[Asset]:
        def names(folder: str) -> list[str]:
            if deadline.expired:
                raise ValueError(f"reading it took more than {deadline.seconds:g} s")
            data, reply = _page(web.join(root, folder) if folder else root)
            found = listings.parse_index(data, reply.url)
            if folder and not _INDEX_TITLE.search(data) and _is_own_page(reply.url, data):
                raise ValueError(f"{folder} has an index.html, which hides its files")
            return [folder + name for name in found if not listings.is_litter(name)]

        paths: list[str] = []
        folders, visited = [""], 0
        while folders:
            visited += len(folders)
            if visited > _MOST_PAGES or len(paths) > _MOST_FILES:
                raise ValueError("it does not end")
            level = [name for page in in_parallel(names, folders) for name in page]
            folders = [name for name in level if name.endswith("/")]
            paths += [name for name in level if not name.endswith("/")]
        return [asset for asset in in_parallel(lambda path: look_up(self, path), paths) if asset]


def _version(reply: requests.Response, path: str) -> Version:
    headers = reply.headers
    if headers.get("Content-Type", "").startswith("text/html") and ".htm" not in path.lower():
        raise SourceError(reply.url, "answered with a web page, not the file", 404)
    # A file written in this very second could change again and keep its date.
    modified = headers.get("Last-Modified", "")
    settled = modified if modified != headers.get("Date") else ""
    return Version(web.total_size(reply), headers.get("ETag") or settled)


def _take(reply: requests.Response, limit: int) -> bytes:
    data = bytearray()
    for chunk in web.body(reply, Deadline(TIMEOUT)):
        data += chunk
        if len(data) >= limit:
            break
    return bytes(data[:limit])


def _page(url: str) -> tuple[bytes, requests.Response]:
    with web.request(url, TIMEOUT) as reply:
        data = _take(reply, _LARGEST_PAGE + 1)
    if len(data) > _LARGEST_PAGE:
        raise ValueError("it is over 32 MiB")
    return data, reply


def _is_own_page(folder: str, data: bytes) -> bool:
    try:
        own, reply = _page(web.join(folder, "index.html"))
    except SourceError:
        return False
    return own == data and urlsplit(reply.url).path.endswith("index.html")


def _same_login(url: str, first: str) -> str:
    """A next page on the same host keeps the first page's credentials."""
    page, origin = urlsplit(url), urlsplit(first)
    same = (page.scheme, page.hostname, page.port) == (origin.scheme, origin.hostname, origin.port)
    return urlunsplit(page._replace(netloc=origin.netloc)) if same else url


def _tidy(assets: Iterable[Asset], label: str) -> list[Asset]:
    kept: dict[str, Asset] = {}
    for asset in assets:
        if asset.path != listings.INDEX and not listings.is_litter(asset.path):
            kept[asset.path] = asset
        if len(kept) > _MOST_FILES:
            raise InputError(
                f"{label} holds more than {_MOST_FILES:,} files.", "Name the model's own folder."
            )
    return [kept[path] for path in sorted(kept)]
