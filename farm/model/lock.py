"""The lock file: the size and hash of every published file of the model."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from farm.errors import InputError
from farm.judge import layout
from farm.judge.facts import Asset
from farm.matrix.schema import Matrix
from farm.storage import write_atomic
from farm.text import read_text

_FORMAT = 1
_LARGEST = 16 * 1024**2
_RELOCK = "Run `farm assets lock`."


@dataclass(frozen=True)
class Lock:
    assets: tuple[Asset, ...]
    required: tuple[Asset, ...]
    """What every phone must hold: all but compiled graphs and optional files."""
    platforms: Mapping[Asset, str]
    """The compiled graphs, each with the platform that it is published for."""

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
        graphs = [asset for asset, own in self.platforms.items() if own in ("", platform.lower())]
        return sum(asset.bytes for asset in (*self.required, *graphs))


@dataclass(frozen=True)
class Changes:
    """Paths, from an older list of assets to a newer one."""

    added: tuple[str, ...]
    changed: tuple[str, ...]
    removed: tuple[str, ...]


def read_lock(matrix: Matrix) -> Lock | None:
    """None when the matrix names no lock."""
    if matrix.model.lock is None:
        return None
    assets = read_assets(matrix.model.lock)
    platforms = {
        asset: platform
        for asset in assets
        if (platform := layout.compiled_platform(matrix, asset.path)) is not None
    }
    required = tuple(
        asset
        for asset in assets
        if asset not in platforms and not layout.is_optional(matrix, asset.path)
    )
    return Lock(assets, required, platforms)


def read_assets(path: Path) -> tuple[Asset, ...]:
    if not path.exists():
        raise InputError(f"The lock {path} does not exist.", _RELOCK)
    try:
        document = json.loads(read_text(path, _LARGEST))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The lock {path} is not JSON: {error}.", _RELOCK) from None
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > _FORMAT:
        raise InputError(
            f"The lock {path} has format {version}, and this version reads format {_FORMAT}.",
            "Upgrade dimensity-farm.",
        )
    if version != _FORMAT or not isinstance(document.get("assets"), list):
        raise InputError(f'{path} is not a lock: it needs "format": 1 and "assets".', _RELOCK)
    assets: dict[str, Asset] = {}
    for number, entry in enumerate(document["assets"], 1):
        match entry:
            case {"path": str(name), "bytes": int(size), "sha256": str(sha256)} if (
                name and size >= 0 and re.fullmatch("[0-9a-fA-F]{64}", sha256)
            ):
                if name in assets:
                    raise InputError(f"The lock {path} lists {name!r} twice.", _RELOCK)
                assets[name] = Asset(name, size, sha256.lower())
            case _:
                raise InputError(
                    f"Asset {number} of the lock {path} needs a path, its bytes and its sha256.",
                    _RELOCK,
                )
    return tuple(assets.values())


def write_lock(
    source: str | Path,
    path: Path,
    listing: str | None = None,
    *,
    tables: Collection[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Changes:
    """Locks a folder or a URL, with the dtype of each of `tables`.

    Only files whose hash is not published are read whole; `progress` gets the bytes just read,
    and the total to read.
    """
    # Every worker reads the lock, and few need requests and numpy.
    from farm.model.survey import survey

    old = _previous(path)
    assets, dtypes = survey(source, listing, tables, path, progress)
    _save(path, assets, dtypes)
    return compare(old, assets)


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


def _previous(path: Path) -> tuple[Asset, ...]:
    """A damaged lock (after a merge, say) may be replaced; a newer one or another file may not."""
    if not path.exists():
        return ()
    try:
        return read_assets(path)
    except InputError as error:
        text = read_text(path, _LARGEST)
        if error.fix != _RELOCK:
            raise
        if text.strip() and not ('"format"' in text and '"assets"' in text):
            raise InputError(
                f"{path} exists and is not a lock.", "Remove it, or choose another --output."
            ) from None
        return ()


def _save(path: Path, assets: Sequence[Asset], dtypes: Mapping[str, str]) -> None:
    """One asset a line, so that a diff shows which files changed."""
    entries = (
        asdict(asset) | ({"dtype": dtypes[asset.path]} if asset.path in dtypes else {})
        for asset in assets
    )
    lines = ",\n".join(f"  {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
    try:
        write_atomic(path, f'{{"format": {_FORMAT}, "assets": [\n{lines}\n]}}\n')
    except OSError as error:
        raise InputError(
            f"The lock {path} cannot be written: {error.strerror}.", "Choose another --output."
        ) from None


def digest(assets: Iterable[Asset]) -> str:
    pairs = sorted((asset.path, asset.sha256) for asset in assets)
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()
