"""Opens a source: a folder, a URL, or one zip file in either."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit, urlunsplit

from farm.errors import InputError
from farm.facts import Asset
from farm.model.sources import hubs, listings, web
from farm.model.sources.host import WebSource
from farm.model.sources.source import ModelSource, Transfer, Version, look_up, within_limit
from farm.model.sources.web import SourceError


def open_sources(
    locations: Sequence[str], listing: str | None = None, *, name: str = ""
) -> list[ModelSource]:
    """`listing` is the first source's. Zip files all go by `name`, or by the first one's."""
    name = name or zip_name(locations[0])
    return [
        open_source(location, None if index else listing, name=name)
        for index, location in enumerate(locations)
    ]


def open_source(location: str | Path, listing: str | None = None, *, name: str = "") -> ModelSource:
    location = str(location)
    own = zip_name(location)
    if not web.is_url(location):
        if "://" in location:
            raise InputError(
                f"{web.redact(location)} cannot be read.", "Give a folder, or an http or https URL."
            )
        folder = _Folder(Path(location).parent if own else Path(location))
        return _OneFile(folder, location, own, name or own, has_list=False) if own else folder
    try:
        hub, parts = hubs.find_hub(location), urlsplit(location)
    except ValueError:
        raise SourceError(location, "is not a valid URL") from None
    if not own:
        return WebSource(location, hub, listing)
    parent = urlunsplit(parts._replace(path=parts.path.rpartition("/")[0]))
    host = WebSource(parent, hub and hub.parent(), listing)
    return _OneFile(
        host, location, own, name or own, has_list=bool(listing or (hub and hub.certain))
    )


def zip_name(location: str) -> str:
    """The file's name, if the location is a zip file and not a folder; else empty."""
    if not web.is_url(location):
        path = location if Path(location).is_file() else ""
    else:
        try:
            hub = hubs.find_hub(location)
            path = hub.folder if hub else unquote(urlsplit(location).path)
        except ValueError:
            return ""
    return path.rpartition("/")[2] if hubs.is_zip(path) else ""


class _OneFile(ModelSource):
    """The file `own` of a folder, under the name `name`."""

    def __init__(
        self, folder: ModelSource, location: str, own: str, name: str, has_list: bool
    ) -> None:
        self._folder, self._own, self._name, self._has_list = folder, own, name, has_list
        self.label = web.redact(location)

    def listed(self) -> list[Asset]:
        listed = self._folder.files() if self._has_list else [look_up(self._folder, self._own)]
        found = [replace(a, path=self._name) for a in listed if a and a.path == self._own]
        if not found:
            raise SourceError(self.label, "is not there", 404)
        return found

    def version(self, path: str) -> Version:
        return self._folder.version(self._path(path))

    def fetch(self, path: str, span: range | None = None) -> AbstractContextManager[Transfer]:
        return self._folder.fetch(self._path(path), span)

    def revision(self) -> str:
        return self._folder.revision()

    def _path(self, path: str) -> str:
        if path != self._name:
            raise SourceError(self.label, f"is one file, and not {path}", 404)
        return self._own


class _Folder(ModelSource):
    def __init__(self, root: Path) -> None:
        self._root = root
        self.label = str(root)

    def listed(self) -> list[Asset]:
        with self._errors(""):
            return within_limit(self._walk(self._root, ()), self.label)

    def version(self, path: str) -> Version:
        with self._errors(path), (self._root / path).open("rb") as file:
            status = os.fstat(file.fileno())
        return Version(status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}")

    @contextmanager
    def fetch(self, path: str, span: range | None = None) -> Iterator[Transfer]:
        version = self.version(path)
        with closing(self._chunks(path, span or range(version.size or 0))) as chunks:
            yield Transfer(version, chunks)

    def _chunks(self, path: str, span: range) -> Generator[bytes, None, None]:
        with self._errors(path), (self._root / path).open("rb") as file:
            file.seek(span.start)
            while chunk := file.read(min(1024**2, span.stop - file.tell())):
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
