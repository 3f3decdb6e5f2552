"""What the checks share: the published files and samples of the tables, each fetched once."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property, partial

from farm.apk import Build
from farm.errors import FarmFault, InputError, Unsupported
from farm.judge import layout
from farm.judge.dtype import Sample
from farm.judge.facts import Asset
from farm.matrix.schema import Matrix
from farm.model.lock import Lock, read_lock
from farm.model.published import (
    NoListing,
    Source,
    in_parallel,
    look_up,
    open_source,
)
from farm.model.survey import sample_table
from farm.model.web import SourceError


class Preflight:
    """`notes` holds what each check could not decide."""

    def __init__(self, matrix: Matrix, build: Build | None) -> None:
        self.matrix = matrix
        self.build = build
        self.notes: dict[str, list[str]] = defaultdict(list)
        self._sampled: dict[str, Sample] = {}

    @cached_property
    def sources(self) -> list[Source]:
        model = self.matrix.model
        if not model.sources:
            raise Unsupported("The matrix names no `model.sources`.")
        return [open_source(location, model.listing) for location in model.sources]

    @property
    def source(self) -> Source:
        """The first source that answers."""
        return self._answer[0]

    @property
    def files(self) -> dict[str, Asset]:
        return self._answer[1]

    @cached_property
    def samples(self) -> dict[str, Sample]:
        """Of each table that is published."""
        paths = [path for path in layout.all_tables(self.matrix) if path in self.files]
        try:
            found = in_parallel(self.sample, paths)
        except SourceError as error:
            raise unreadable(error) from None
        return dict(zip(paths, found, strict=True))

    def sample(self, path: str) -> Sample:
        """Of one table, from the first source that answers. Raises SourceError."""
        if path not in self._sampled:
            self._sampled[path] = sample_table(self.source, self.files[path])
        return self._sampled[path]

    @cached_property
    def listing(self) -> tuple[Source, dict[str, Asset]] | SourceError:
        """The first source's files that can be had; else the first source's error."""
        errors = []
        for source in self.sources:
            try:
                return source, {asset.path: asset for asset in self._list(source)}
            except SourceError as error:
                errors.append(error)
        return errors[0]

    @property
    def _answer(self) -> tuple[Source, dict[str, Asset]]:
        if isinstance(self.listing, SourceError):
            raise unreadable(self.listing)
        return self.listing

    def _list(self, source: Source) -> list[Asset]:
        try:
            return source.files()
        except NoListing:
            names = {*layout.all_tables(self.matrix), *expected_graphs(self.matrix)}
            lock = lock_or_error(self.matrix)
            names |= {asset.path for asset in lock.assets} if isinstance(lock, Lock) else set()
            found = list(filter(None, in_parallel(partial(look_up, source), sorted(names))))
            if not found:
                raise
        self.notes["lock"].append(f"{source.label} lists no files, so new ones would go unseen.")
        return found


def unreadable(error: SourceError) -> FarmFault:
    return FarmFault(f"The model cannot be read: {error.message}", error.fix, cause="source-down")


def expected_graphs(matrix: Matrix) -> list[str]:
    chips = matrix.chips.values()
    return sorted({path for chip in chips for path in layout.compiled_graphs(matrix, chip)})


def lock_or_error(matrix: Matrix) -> Lock | InputError | None:
    try:
        return read_lock(matrix)
    except InputError as error:
        return error
