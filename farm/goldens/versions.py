"""Whether two hashes stand for the same version of the model.

The model's hash covers the required files, so an edit to `model.optional` or `model.compiled`
changes it although no file has changed. Approval therefore keeps the files behind each hash.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from farm.goldens.store import read_json, slug
from farm.matrix.schema import Matrix
from farm.model.lock import Lock, read_lock
from farm.storage import write_atomic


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

    def remember(self, models: Collection[str]) -> list[Path]:
        """Keep the files behind the locked model, if it is about to be written into goldens."""
        path = self._path(self.current)
        if not self.lock or self.current not in models or path.exists():
            return []
        required = self.lock.required
        files = ModelFiles(
            model=self.current,
            required=dict(sorted((asset.path, asset.sha256) for asset in required)),
            others=sorted(asset.path for asset in set(self.lock.assets) - set(required)),
        )
        with suppress(OSError):  # Approval reports a folder that cannot be written.
            write_atomic(path, files.model_dump_json(indent=1) + "\n")
        return [path]

    def forget_all_but(self, models: Iterable[str]) -> list[Path]:
        used = {self._path(model) for model in models}
        unused = set(self._matrix.goldens.glob(f"model-{'[0-9a-f]' * 12}.json")) - used
        for path in unused:
            path.unlink()
        return list(unused)

    def _path(self, model: str) -> Path:
        return self._matrix.goldens / f"model-{slug(model[:12])}.json"

    def _is_current(self, model: str) -> bool:
        if model not in self._known:
            self._known[model] = self._compare(model)
        return self._known[model]

    def _compare(self, model: str) -> bool:
        if self.lock is None or model == self.current:
            return self.lock is not None
        if not self._path(model).exists():
            return False
        then = read_json(self._path(model), ModelFiles)
        now = {asset.path: asset.sha256 for asset in self.lock.required}
        others = {asset.path for asset in self.lock.assets} - now.keys()
        paths = (then.required.keys() | now.keys()) - others - set(then.others)
        return all(then.required.get(path) == now.get(path) for path in paths)
