"""What the checks share: the published files and samples of the tables, each fetched once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from farm.android.apk import Build
from farm.errors import FarmFault, InputError, Unsupported
from farm.facts import Asset, Finding
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.model.dtype import Census, TableSample
from farm.model.lock import Details, Lock, read_lock
from farm.model.sources.archives import Unpacked, archives_of
from farm.model.sources.published import open_sources
from farm.model.sources.source import ModelSource, NoListing, hash_file, in_parallel, look_up
from farm.model.sources.web import SourceError
from farm.model.survey import sample_table

_MOST_HASHED = 32 * 1024**2
_WINDOW = 32 * 1024
OTHER_BYTES = "0" * 64
"""Stands for the hash of an archive's member that is known only to differ from the lock."""


class Preflight:
    """`notes` holds each check's warnings, and what it could not decide."""

    def __init__(self, matrix: Matrix, build: Build | None) -> None:
        self.matrix = matrix
        self.build = build
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.censuses: dict[tuple[str, str | None], Census] = {}
        """Of each table that was read whole, by its path and the dtype that it was read as."""
        self._sampled: dict[str, TableSample] = {}
        self._opened: dict[ModelSource, Unpacked | SourceError] = {}

    def note(self, check: str, text: str) -> None:
        if text not in self.notes[check]:
            self.notes[check].append(text)

    def finding(
        self, cause: str, message: str, fix: str, paths: Iterable[str], tier: str = ""
    ) -> Finding:
        return layout.about_files(self.matrix, cause, message, fix, paths, tier)

    @cached_property
    def sources(self) -> list[ModelSource]:
        model = self.matrix.model
        if not model.sources:
            raise Unsupported("The matrix names no `model.sources`.")
        return open_sources(model.sources, model.listing)

    @cached_property
    def lock(self) -> Lock | None:
        return None if self.lock_error else read_lock(self.matrix)

    @cached_property
    def lock_error(self) -> InputError | None:
        try:
            read_lock(self.matrix)
        except InputError as error:
            return error
        return None

    def opened(self, source: ModelSource) -> Unpacked | SourceError:
        """The source with its list of files, or why it has none."""
        if source not in self._opened:
            try:
                rules = archives_of(self.matrix.model)
                self._opened[source] = Unpacked(source, self._list(source), rules)
            except SourceError as error:
                self._opened[source] = error
        return self._opened[source]

    @property
    def source(self) -> Unpacked:
        """The first source that answers."""
        errors = []
        for source in self.sources:
            if isinstance(found := self.opened(source), Unpacked):
                return found
            errors.append(found)
        raise unreadable(errors[0])

    @cached_property
    def files(self) -> dict[str, Asset]:
        return {asset.path: asset for asset in self.source.files()}

    @cached_property
    def hashed(self) -> dict[str, Asset]:
        """The files that matter, with every hash that is cheap to learn."""
        with reading():
            return self.with_hashes(self.source)

    def with_hashes(self, source: Unpacked) -> dict[str, Asset]:
        """Small files are read. A member with the locked checksum is taken for the locked file."""
        files = {a.path: a for a in source.files() if layout.matters(self.matrix, a.path)}
        if self.matrix.model.lock and self.matrix.model.lock.is_relative_to(source.label):
            files.pop(self.matrix.model.lock.relative_to(source.label).as_posix(), None)
        for asset in self.lock.assets if self.lock else ():
            member, crc32 = source.members.get(asset.path), self.details(asset.path).crc32
            if member and crc32 and asset.path in files:
                sha256 = asset.sha256 if member.crc32 == crc32 else OTHER_BYTES
                files[asset.path] = replace(files[asset.path], sha256=sha256)
        unhashed = sorted((a for a in files.values() if not a.sha256), key=lambda a: a.bytes)
        spent = 0
        small = [a.path for a in unhashed if (spent := spent + a.bytes) <= _MOST_HASHED]
        return files | {a.path: a for a in in_parallel(partial(hash_file, source), small)}

    def details(self, path: str) -> Details:
        return self.lock.details.get(path, Details()) if self.lock else Details()

    @cached_property
    def samples(self) -> dict[str, TableSample]:
        """Of each table that is published."""
        paths = [path for path in layout.all_tables(self.matrix) if path in self.files]
        with reading():
            return dict(zip(paths, in_parallel(self.sample, paths), strict=True))

    def sample(self, path: str) -> TableSample:
        """Of one table, from the first source that answers. Raises SourceError."""
        if path not in self._sampled:
            self._sampled[path] = sample_table(self.source, self.files[path])
        return self._sampled[path]

    def _list(self, source: ModelSource) -> list[Asset]:
        try:
            return source.files()
        except NoListing:
            found = list(filter(None, in_parallel(partial(look_up, source), self._known_names())))
            if not found:
                raise
        if source is self.sources[0]:
            self.note("lock", f"{source.label} lists no files, so new ones would go unseen.")
        return found

    def _known_names(self) -> Sequence[str]:
        """The files that the matrix, the lock and the sources that are open so far name."""
        matrix = self.matrix
        names = {*layout.all_tables(matrix), *(rule.path for rule in matrix.model.archives)}
        names.update(*(layout.compiled_graphs(matrix, chip) for chip in matrix.chips.values()))
        names = {name for name in names if "*" not in name}
        names |= {asset.path for asset in self.lock.assets} if self.lock else set()
        for other in list(self._opened.values()):
            if isinstance(other, Unpacked):
                names |= {a.path for a in other.files() if a.path not in other.members}
        return sorted(name for name in names if not self.details(name).archive)


def windows(source: ModelSource, asset: Asset) -> list[bytes]:
    """Five parts of a file, from its start to its end. A part that is out of reach is empty."""
    size = min(_WINDOW, asset.bytes)
    starts = sorted({(asset.bytes - size) * part // 4 for part in range(5)})
    return [source.read(asset.path, start, size) for start in starts] if size else []


def unreadable(error: SourceError) -> FarmFault:
    cause = error.cause if error.refused_us else "source-down"
    return FarmFault(f"The model cannot be read: {error.message}", error.fix, cause=cause)


@contextmanager
def reading() -> Iterator[None]:
    """A check that cannot read the model is not tested. The `sources` check names the fault."""
    try:
        yield
    except SourceError as error:
        raise unreadable(error) from None
