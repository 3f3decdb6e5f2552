"""The model in the app's private storage, and how it gets there."""

from __future__ import annotations

import hashlib
import io
import json
import posixpath
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from http.client import HTTPException
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from farm.demo.builds import Flaw
from farm.demo.phones.apps import Process
from farm.demo.published import LISTING, STEPS
from farm.demo.task import AppError, Task

T = TypeVar("T")
_CHUNK = 32 * 1024


class ModelFile(NamedTuple):
    path: str
    size: int
    sha256: str


class ModelStore:
    """Paths are relative to the model's root."""

    def __init__(self, process: Process, flaws: frozenset[str]) -> None:
        self._process = process
        self._files = process.files
        self._flaws = flaws
        self._platform = process.props["ro.board.platform"]
        # Auto Backup must not bring half a model back.
        self._root = f"{process.no_backup}/model"
        self._partial = f"{process.no_backup}/partial"
        self._finished = f"{process.no_backup}/downloaded"
        self._unpacked = f"{process.no_backup}/unpacked"

    def paths(self) -> list[str]:
        return [path.removeprefix(f"{self._root}/") for path in self._files.walk(self._root)]

    def has(self, path: str) -> bool:
        return self._files.exists(f"{self._root}/{path}")

    def read(self, path: str) -> bytes:
        if not self.has(path):
            raise AppError(f"{path} has not been downloaded.")
        return self._files.read(f"{self._root}/{path}")

    def write(self, path: str, data: bytes) -> None:
        self._files.write(f"{self._root}/{path}", data)

    def remove(self, path: str) -> None:
        self._files.remove(f"{self._root}/{path}")

    def describe(self, path: str) -> ModelFile:
        data = self.read(path)
        return ModelFile(path, len(data), hashlib.sha256(data).hexdigest())

    def cached(self, path: str) -> str | None:
        """The file that the cache holds for this compiled graph."""
        if Flaw.CHIPLESS_TOKEN not in self._flaws:
            return path if self.has(path) else None
        token = "compiled/*/" + path.split("/", 2)[2]
        return next((held for held in self.paths() if fnmatchcase(held, token)), None)

    def download(self, sources: Sequence[str], task: Task) -> None:
        sources = list(sources)
        self._tidy()
        listing = _first_to_work(sources, self._listing)
        lacking = [entry for entry in listing if self._wants(entry.path) and self._lacks(entry)]
        done, total = 0, sum(entry.size for entry in lacking)
        if Flaw.TRUSTS_SIZE in self._flaws:
            for entry in lacking:
                self.write(entry.path, bytes(entry.size))

        def fetch(source: str) -> None:
            for held in self._fetch(source, entry):
                task.report("progress", done=done + held, total=total)

        for entry in lacking:
            _first_to_work(sources, fetch)
            done += entry.size
        self._files.write(self._finished, b"")

    def _tidy(self) -> None:
        """Takes in a model that was copied to the phone by hand, and drops other chips' graphs."""
        pushed = f"{self._process.shared}/Download/FarmDemo"
        for file in self._files.walk(pushed):
            if not self.has(path := file.removeprefix(f"{pushed}/")):
                self.write(path, self._files.read(file))
        if Flaw.CHIPLESS_TOKEN not in self._flaws:
            for path in self.paths():
                if path.startswith("compiled/") and path.split("/")[1] != self._platform:
                    self.remove(path)

    def _wants(self, path: str) -> bool:
        if path.startswith("compiled/"):
            platform = "mt6991" if Flaw.MT6991_CACHES in self._flaws else self._platform
            return path.split("/")[1] == platform and Flaw.NO_PUBLISHED_CACHES not in self._flaws
        if "/steps_" in path and Flaw.ONE_STEP_TABLE in self._flaws:
            return path.endswith(f"_{STEPS[-1]}.bin")
        if "/steps_" in path and Flaw.NO_BACKFILL in self._flaws:
            return not self._files.exists(self._finished)
        return True

    def _lacks(self, entry: ModelFile) -> bool:
        if entry.path.endswith(".zip"):
            return not self._files.exists(f"{self._unpacked}/{entry.sha256}")
        if entry.path.startswith("compiled/") and Flaw.CHIPLESS_TOKEN in self._flaws:
            return self.cached(entry.path) is None
        if not self.has(entry.path):
            return True
        held = self.describe(entry.path)
        return held.size != entry.size if Flaw.TRUSTS_SIZE in self._flaws else held != entry

    def _listing(self, source: str) -> list[ModelFile]:
        listing = json.loads(b"".join(get(self._process, f"{source}/{LISTING}")))
        return [ModelFile(item["path"], item["size"], item["sha256"]) for item in listing]

    def _fetch(self, source: str, entry: ModelFile) -> Iterator[int]:
        """Yields the bytes held so far. A file gets its name only once its hash is right."""
        part = f"{self._partial}/{entry.sha256}"
        data = self._files.read(part) if self._files.exists(part) else b""
        if len(data) < entry.size:
            for chunk in get(self._process, f"{source}/{quote(entry.path)}", len(data)):
                data += chunk
                self._files.write(part, data)
                if Flaw.TRUSTS_SIZE in self._flaws:
                    self.write(entry.path, data.ljust(entry.size, b"\0"))
                yield len(data)
        if len(data) < entry.size:
            raise OSError(f"{entry.path} ended after {len(data)} of {entry.size} bytes")
        self._files.remove(part)
        if hashlib.sha256(data).hexdigest() != entry.sha256:
            raise OSError(f"{entry.path} has the wrong hash")
        if entry.path.endswith(".zip"):
            self._unpack(entry, data)
        else:
            self.write(entry.path, data)

    def _unpack(self, entry: ModelFile, data: bytes) -> None:
        """Into the archive's own folder. The archive is not kept."""
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.infolist():
                if not member.is_dir():
                    path = posixpath.join(posixpath.dirname(entry.path), member.filename)
                    self.write(path, archive.read(member))
        self._files.write(f"{self._unpacked}/{entry.sha256}", b"")


def get(process: Process, url: str, start: int = 0) -> Iterator[bytes]:
    with closing(process.http(url, {"Range": f"bytes={start}-"} if start else {})) as reply:
        if reply.status not in (200, 206):
            raise OSError(f"HTTP {reply.status} for {url}")
        if reply.status == 200:
            reply.read(start)
        while chunk := reply.read(_CHUNK):
            yield chunk


def _first_to_work(sources: list[str], work: Callable[[str], T]) -> T:
    """A source that fails goes to the back of the list."""
    problems = []
    for source in list(sources):
        try:
            return work(source)
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            problems.append(f"{source}: {error}")
            sources.append(sources.pop(0))
    raise AppError(f"The download failed. {'; '.join(problems)}")
