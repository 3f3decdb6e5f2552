"""The lock file: the size and hash of every published file of the model."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from farm.errors import InputError
from farm.facts import Asset
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.storage import NewerFormat, parse_versioned, write_atomic, writing
from farm.text import read_bytes

_LARGEST = 16 * 1024**2
_RELOCK = "Run `farm assets lock`."


@dataclass(frozen=True)
class Details:
    """What the lock says of a file besides its size and hash. Empty parts are not written."""

    dtype: str = ""
    archive: str = ""
    """The zip file that holds it."""
    crc32: str = ""
    compiled_for: str = ""
    """On a compiled graph that stayed the same while the model changed: the older model's hash."""


@dataclass(frozen=True)
class Contents:
    """A lock file, before a matrix says what each file is for."""

    assets: tuple[Asset, ...] = ()
    details: Mapping[str, Details] = field(default_factory=dict)
    revision: str = ""
    """The hub's commit that was locked."""


@dataclass(frozen=True)
class Lock:
    assets: tuple[Asset, ...]
    required: tuple[Asset, ...]
    """What every phone must hold: all but compiled graphs, optional files and archives."""
    platforms: Mapping[Asset, str]
    """The compiled graphs, each with the platform that it is published for."""
    details: Mapping[str, Details] = field(default_factory=dict)
    revision: str = ""
    variants: Mapping[Asset, tuple[str, ...]] = field(default_factory=dict)
    """For each compiled graph, what the * in its folders stand for. A phone needs one variant."""

    @property
    def compiled(self) -> Mapping[str, frozenset[str]]:
        """For each compiled graph's hash, the platforms that it is published for."""
        found: dict[str, frozenset[str]] = {}
        for asset, platform in self.platforms.items():
            if platform:
                found[asset.sha256] = found.get(asset.sha256, frozenset()) | {platform}
        return found

    @property
    def model_hash(self) -> str:
        """Unchanged by a new README or a new chip's graphs, so goldens outlive those."""
        return digest(self.required)

    @property
    def files_hash(self) -> str:
        """Of every locked file, whatever the matrix says of it."""
        return digest(self.assets)

    @property
    def caches_hash(self) -> str:
        return digest(self.platforms)

    def download_bytes(self, platform: str) -> int:
        """The room that the model takes on a phone."""
        graphs: Counter[tuple[str, ...]] = Counter()
        for asset, own in self.platforms.items():
            if own == platform.lower():
                graphs[self.variants.get(asset, ())] += asset.bytes
        needed = (a for a in self.required if not layout.is_for_another_chip(a.path, platform))
        return sum(asset.bytes for asset in needed) + max(graphs.values(), default=0)


@dataclass(frozen=True)
class Changes:
    """Paths, from an older list of assets to a newer one."""

    added: tuple[str, ...]
    changed: tuple[str, ...]
    removed: tuple[str, ...]


class _LockedFile(BaseModel):
    path: Annotated[str, Field(min_length=1)]
    bytes: Annotated[int, Field(ge=0)]
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{64}$", to_lower=True)]
    dtype: str = ""
    archive: str = ""
    crc32: str = ""
    compiled_for: str = ""


class _LockFile(BaseModel):
    format: Literal[1] = 1
    revision: str = ""
    assets: list[_LockedFile]


def read_lock(matrix: Matrix) -> Lock | None:
    """None when the matrix names no lock."""
    path = matrix.model.lock
    return None if path is None else sort_files(matrix, read_contents(path))


def sort_files(matrix: Matrix, contents: Contents) -> Lock:
    """Tells the model from its compiled graphs, its optional files and its archives."""
    details = contents.details
    archives = {each.archive for each in details.values()}
    files = [asset for asset in contents.assets if asset.path not in archives]
    compiled = {a: found for a in files if (found := layout.compiled_path(matrix, a.path))}
    required = tuple(
        asset
        for asset in files
        if asset not in compiled and not layout.is_optional(matrix, asset.path)
    )
    platforms = {asset: found.platform for asset, found in compiled.items()}
    variants = {asset: found.variant for asset, found in compiled.items()}
    return Lock(contents.assets, required, platforms, details, contents.revision, variants)


def read_contents(path: Path) -> Contents:
    if not path.exists():
        raise InputError(f"The lock {path} does not exist.", _RELOCK)
    stored = parse_versioned(
        read_bytes(path, _LARGEST), _LockFile, path, what="a lock", fix=_RELOCK
    )
    for name, count in Counter(file.path for file in stored.assets).most_common(1):
        if count > 1:
            raise InputError(f"The lock {path} lists {name!r} twice.", _RELOCK)
    assets = tuple(Asset(file.path, file.bytes, file.sha256) for file in stored.assets)
    details = {f.path: Details(f.dtype, f.archive, f.crc32, f.compiled_for) for f in stored.assets}
    return Contents(assets, details, stored.revision)


def compare(old: Sequence[Asset], new: Sequence[Asset]) -> Changes:
    """An asset whose hash is unknown (empty) is compared by its size."""
    before = {asset.path: asset for asset in old}
    changed = (
        asset.path
        for asset in new
        if (was := before.get(asset.path))
        and (asset.bytes != was.bytes or asset.sha256 not in ("", was.sha256))
    )
    after = {asset.path for asset in new}
    return Changes(
        tuple(sorted(after - before.keys())),
        tuple(sorted(changed)),
        tuple(sorted(before.keys() - after)),
    )


def previous(path: Path) -> Contents:
    """A damaged lock (after a merge, say) may be replaced; a newer one or another file may not."""
    with writing(path, "Choose another --output."):
        if not path.exists():
            return Contents()
    try:
        return read_contents(path)
    except NewerFormat:
        raise
    except InputError:
        data = read_bytes(path, _LARGEST)
        if data.strip() and not (b'"format"' in data and b'"assets"' in data):
            fix = "Remove it, or choose another --output."
            raise InputError(f"{path} exists and is not a lock.", fix) from None
        return Contents()


def save(path: Path, contents: Contents) -> None:
    """One asset a line, so that a diff shows which files changed."""
    lines = []
    for asset in contents.assets:
        details = asdict(contents.details.get(asset.path, Details()))
        entry = asdict(asset) | {key: value for key, value in details.items() if value}
        lines.append(f"  {json.dumps(entry, ensure_ascii=False)}")
    revision = f'"revision": {json.dumps(contents.revision)}, ' if contents.revision else ""
    body = ",\n".join(lines)
    with writing(path, "Choose another --output."):
        write_atomic(path, f'{{"format": 1, {revision}"assets": [\n{body}\n]}}\n')


def digest(assets: Iterable[Asset]) -> str:
    pairs = sorted((asset.path, asset.sha256) for asset in assets)
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()
