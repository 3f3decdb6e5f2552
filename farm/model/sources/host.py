"""A source at a URL: a hub, a host with a list or a directory index, or a bare file host."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit, urlunsplit

import requests
from werkzeug.http import parse_content_range_header

from farm.clock import Deadline
from farm.facts import Asset
from farm.model.sources import hubs, listings, web
from farm.model.sources.source import (
    MOST_FILES,
    ModelSource,
    NoListing,
    Transfer,
    Version,
    in_parallel,
    look_up,
    take,
    within_limit,
)
from farm.model.sources.web import SourceError

TIMEOUT = 20.0
_TRANSFER_SECONDS = 6 * 3600
_SMALL_PART = 1024**2
_INDEX_TITLE = re.compile(rb"index of|directory listing", re.IGNORECASE)
_MOST_PAGES = 1000
_LARGEST_PAGE = 32 * 1024**2
_MODELSCOPE_LIMIT = 3000
"""ModelScope ends a model's list at this many entries, and does not say so."""
_MODELSCOPE_PAGE = 200


class WebSource(ModelSource):
    def __init__(self, url: str, hub: hubs.Hub | None, listing: str | None) -> None:
        self._hub, self._listing = hub, listing
        self._url = url
        # Any host may have a folder named `tree` or `raw`. Only the hub's list proves otherwise.
        self._on_hub = bool(hub and hub.certain)
        self._unsure = bool(hub and not hub.certain and "/resolve/" not in url)
        self._commit = ""
        self._hub_paths: set[str] = set()
        self.label = web.redact(url)

    def listed(self) -> list[Asset]:
        if self._listing:
            found = self._list(self._listing, pages=True)
        else:
            found = (
                self._try(self._list_hub)
                or self._try(lambda: self._list(self._file(listings.INDEX)))
                or self._try(lambda: self._list(web.join(self._url, ""), pages=True))
            )
        if not found:
            raise NoListing(self._listing or self.label)
        return within_limit(found, self.label)

    def revision(self) -> str:
        hub = self._hub
        if self._on_hub and hub and hub.name == hubs.HUGGING_FACE and not self._commit:
            with suppress(SourceError, ValueError, LookupError, TypeError):
                data, _ = self._page(f"{hub.api}/revision/{quote(hub.revision, safe='')}")
                self._commit = str(json.loads(data)["sha"])
        return self._commit

    def version(self, path: str) -> Version:
        url = self._file(path)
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

    @contextmanager
    def fetch(self, path: str, span: range | None = None) -> Iterator[Transfer]:
        small = span is not None and len(span) <= _SMALL_PART
        wanted = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        timeout = TIMEOUT if small else 3 * TIMEOUT
        with web.request(self._file(path), timeout, headers=wanted) as reply:
            ranged = reply.status_code == 206
            sent = parse_content_range_header(reply.headers.get("Content-Range"))
            if ranged and (not sent or sent.start != (span.start if span else 0)):
                raise SourceError(reply.url, "sent another part of the file than was asked for")
            chunks = web.body(reply, Deadline(TIMEOUT if small else _TRANSFER_SECONDS))
            yield Transfer(_version(reply, path), chunks, ranged)

    def _file(self, path: str) -> str:
        if self._unsure:
            self._try(self._list_hub)
        # The hub's list is complete, so a manifest that it lacks need not be asked for.
        if self._hub_paths and listings.is_about_the_model(path) and path not in self._hub_paths:
            raise SourceError(self.label, f"has no {path}", 404)
        return self._hub.file(path) if self._hub and self._on_hub else web.join(self._url, path)

    def _page(self, url: str) -> tuple[bytes, requests.Response]:
        with web.request(url, TIMEOUT) as reply:
            data = take(web.body(reply, Deadline(TIMEOUT)), _LARGEST_PAGE + 1)
        if len(data) > _LARGEST_PAGE:
            raise ValueError("it is over 32 MB")
        return data, reply

    def _try(self, list_files: Callable[[], list[Asset]]) -> list[Asset]:
        try:
            return list_files()
        except SourceError as error:
            if error.absent or error.status == 400:
                self._unsure = False
                return []
            raise

    def _list_hub(self) -> list[Asset]:
        if not (hub := self._hub):
            return []
        if hub.name == hubs.HUGGING_FACE:
            tree = f"{hub.api}/tree/{quote(hub.revision, safe='')}/{quote(hub.folder)}".rstrip("/")
            found = self._list(f"{tree}?recursive=true")
        else:
            with _usable(hub.api):
                entries = (
                    self._dataset(hub) if hub.kind == "datasets" else self._tree(hub, hub.folder)
                )
                found = listings.files_in(entries, hub.folder)
        self._on_hub, self._unsure = self._on_hub or bool(found), False
        self._hub_paths = {asset.path for asset in found}
        return found

    def _modelscope(self, hub: hubs.Hub, view: str, folder: str, **more: object) -> list[Any]:
        query = {"Revision": hub.revision, **more} | ({"Root": folder} if folder else {})
        data, _ = self._page(f"{hub.api}/repo/{view}?{urlencode(query)}")
        entries, commit = ([], "") if listings.is_page(data) else listings.parse_json(data)
        self._commit = self._commit or commit
        return entries

    def _tree(self, hub: hubs.Hub, folder: str) -> list[Any]:
        """A list that reaches ModelScope's limit is asked for again, one subfolder at a time."""
        entries = self._modelscope(hub, "files", folder, Recursive="true")
        if len(entries) < _MODELSCOPE_LIMIT:
            return entries
        entries = self._modelscope(hub, "files", folder, Recursive="false")
        if len(entries) >= _MODELSCOPE_LIMIT:
            raise ValueError(
                f"ModelScope lists only {_MODELSCOPE_LIMIT:,} entries of the folder /{folder}, "
                "so split that folder or set `model.listing`"
            )
        for inner in listings.folders_in(entries):
            if inner.rpartition("/")[0] != folder or len(entries) > 2 * MOST_FILES:
                raise ValueError("it does not end")
            entries += self._tree(hub, inner)
        return entries

    def _dataset(self, hub: hubs.Hub) -> list[Any]:
        entries: list[Any] = []
        for number in range(1, 2 * MOST_FILES // _MODELSCOPE_PAGE):
            page = self._modelscope(
                hub,
                "tree",
                hub.folder,
                Recursive="True",
                PageNumber=number,
                PageSize=_MODELSCOPE_PAGE,
            )
            entries += page
            if len(page) < _MODELSCOPE_PAGE:
                return entries
        raise ValueError("it does not end")

    def _list(self, first: str, pages: bool = False) -> list[Asset]:
        """A JSON listing over all its pages, or, with `pages`, a directory index."""
        found: list[Asset] = []
        url, deadline = first, Deadline(6 * TIMEOUT)
        folder = self._hub.folder if self._hub and first.startswith(self._hub.api) else ""
        folder = "" if "FilePath=" in first else folder
        with _usable(first):
            for _ in range(_MOST_PAGES):
                data, reply = self._page(url)
                if listings.is_page(data):
                    return self._crawl(first, deadline) if pages else []
                found += listings.files_in(listings.parse_json(data)[0], folder)
                if "next" not in reply.links:
                    return found
                url = _same_login(urljoin(url, reply.links["next"]["url"]), first)
                if deadline.expired or len(found) > MOST_FILES:
                    break
            raise ValueError("it does not end")

    def _crawl(self, root: str, deadline: Deadline) -> list[Asset]:
        def names(folder: str) -> list[str]:
            if deadline.expired:
                raise ValueError(f"reading it took more than {deadline.seconds:g} s")
            data, reply = self._page(web.join(root, folder) if folder else root)
            found = listings.parse_index(data, reply.url)
            if folder and not _INDEX_TITLE.search(data) and self._is_own_page(reply.url, data):
                raise ValueError(f"{folder} has an index.html, which hides its files")
            hidden = {name for name in found if name.endswith("/") and listings.is_litter(name)}
            return [folder + name for name in found if name not in hidden]

        paths: list[str] = []
        folders, visited = [""], 0
        while folders:
            visited += len(folders)
            if visited > _MOST_PAGES or len(paths) > MOST_FILES:
                raise ValueError("it does not end")
            level = [name for page in in_parallel(names, folders) for name in page]
            folders = [name for name in level if name.endswith("/")]
            paths += [name for name in level if not name.endswith("/")]
        return [asset for asset in in_parallel(lambda path: look_up(self, path), paths) if asset]

    def _is_own_page(self, folder: str, data: bytes) -> bool:
        try:
            own, reply = self._page(web.join(folder, "index.html"))
        except SourceError:
            return False
        return own == data and urlsplit(reply.url).path.endswith("index.html")


def _version(reply: requests.Response, path: str) -> Version:
    headers = reply.headers
    if headers.get("Content-Type", "").startswith("text/html") and ".htm" not in path.lower():
        raise SourceError(reply.url, "answered with a web page, not the file", 404)
    # A file written in this very second could change again and keep its date.
    modified = headers.get("Last-Modified", "")
    settled = modified if modified != headers.get("Date") else ""
    return Version(web.total_size(reply), headers.get("ETag") or settled)


@contextmanager
def _usable(listing: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SourceError(listing, f"is not a usable file list: {error}") from None


def _same_login(url: str, first: str) -> str:
    """A next page on the same host keeps the first page's credentials."""
    page, origin = urlsplit(url), urlsplit(first)
    same = (page.scheme, page.hostname, page.port) == (origin.scheme, origin.hostname, origin.port)
    return urlunsplit(page._replace(netloc=origin.netloc)) if same else url
