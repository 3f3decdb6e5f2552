"""Whether two hashes stand for the same version of the model.

The model's hash covers the required files, so an edit to `model.optional` or `model.compiled`
changes it although no file has changed. Approval therefore keeps the files behind each hash.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel

from farm.errors import InputError
from farm.facts import Asset
from farm.goldens.store import read_json, slug
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.model.lock import Lock, digest, read_lock
from farm.storage import write_atomic

_SEARCH_WORK = 300_000
"""Guesses times locked files. It keeps a search that finds nothing well under a second."""
_Files = frozenset[Asset]


class ModelFiles(BaseModel):
    format: Literal[1] = 1
    model: str
    required: dict[str, str]
    """The SHA-256 of each file that the model's hash covers."""
    others: list[str]
    """The files that were locked too: optional ones and compiled graphs."""


class Versions:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._known: dict[str, bool] = {}

    @functools.cached_property
    def lock(self) -> Lock | None:
        path = self._matrix.model.lock
        return read_lock(self._matrix) if path and path.exists() else None

    @property
    def current(self) -> str:
        """The hash of the model that is locked now. Empty without a lock."""
        return self.lock.model_hash if self.lock else ""

    def differ(self, one: str, other: str) -> bool:
        """Whether they are known to be different versions. An empty hash is unknown."""
        if not one or not other or one == other:
            return False
        return not (self._is_current(one) and self._is_current(other))

    def remember(self, model: str) -> None:
        """Keep the files behind a hash that is about to be written into goldens."""
        if self.lock and model and (required := self._files_behind(model)):
            files = ModelFiles(
                model=model,
                required=dict(sorted((asset.path, asset.sha256) for asset in required)),
                others=sorted(asset.path for asset in set(self.lock.assets) - required),
            )
            with suppress(OSError):  # Approval reports a folder that cannot be written.
                write_atomic(self._path(model), files.model_dump_json(indent=1) + "\n")

    def forget_all_but(self, models: Iterable[str]) -> None:
        used = {self._path(model) for model in models}
        for path in set(self._matrix.goldens.glob(f"model-{'[0-9a-f]' * 12}.json")) - used:
            path.unlink()

    def _path(self, model: str) -> Path:
        return self._matrix.goldens / f"model-{slug(model[:12])}.json"

    def _is_current(self, model: str) -> bool:
        if model not in self._known:
            self._known[model] = self._compare(model)
        return self._known[model]

    def _compare(self, model: str) -> bool:
        if self.lock is None or model == self.current:
            return self.lock is not None
        try:
            then = read_json(self._path(model), ModelFiles)
        except InputError:
            return bool(self._files_behind(model))
        now = {asset.path: asset.sha256 for asset in self.lock.required}
        others = {asset.path for asset in self.lock.assets} - now.keys()
        paths = (then.required.keys() | now.keys()) - others - set(then.others)
        return all(then.required.get(path) == now.get(path) for path in paths)

    def _files_behind(self, model: str) -> _Files | None:
        """The locked files that give this hash. Goldens of the first release have no list."""
        assert self.lock
        patterns = [
            self._matrix.model_copy(
                update={"model": self._matrix.model.model_copy(update={"optional": (pattern,)})}
            )
            for pattern in self._matrix.model.optional
        ]
        assets = self.lock.assets
        groups = [frozenset(a for a in assets if layout.is_optional(m, a.path)) for m in patterns]
        groups.append(frozenset(self.lock.platforms))
        return _search(model, frozenset(self.lock.required), assets, tuple(groups))


@functools.lru_cache(maxsize=32)
def _search(
    model: str, required: _Files, assets: tuple[Asset, ...], settings: tuple[_Files, ...]
) -> _Files | None:
    guesses = islice(_guesses(required, assets, settings), _SEARCH_WORK // max(len(assets), 1))
    return next((guess for guess in guesses if digest(guess) == model), None)


def _guesses(
    required: _Files, assets: tuple[Asset, ...], settings: tuple[_Files, ...]
) -> Iterator[_Files]:
    """What may have been required before: today's files, with a few groups of files switched.

    A group is what one glob might match: a setting of today, a folder, an ending or one file.
    """
    named: dict[str, set[Asset]] = defaultdict(set)
    for asset in assets:
        path = PurePosixPath(asset.path)
        for name in (f"*{path.suffix}", *(f"{folder}/*" for folder in path.parents[:-1])):
            named[name].add(asset)
    wide = list(dict.fromkeys(filter(None, [*settings, *map(frozenset, named.values())])))
    every = list(dict.fromkeys([*wide, *(frozenset([asset]) for asset in assets)]))
    yield frozenset(assets)
    for groups, count in ((wide, 0), (every, 1), (wide, 2), (every, 2), (wide, 3), (every, 3)):
        for chosen in combinations(groups, count):
            guess = required
            for group in chosen:
                guess = guess - group if group <= guess else guess | group
            yield guess
