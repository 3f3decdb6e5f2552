"""Writes a lock: every published file's hash, and each table's dtype."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from farm.errors import InputError
from farm.facts import Asset
from farm.matrix.schema import Matrix
from farm.model import dtype, layout, lock
from farm.model.lock import Changes, Contents, Details
from farm.model.sources.archives import Unpacked, own_archive
from farm.model.sources.published import open_source
from farm.model.sources.source import ModelSource, hash_file, in_parallel
from farm.model.sources.web import SourceError
from farm.storage import is_lfs_pointer

OnProgress = Callable[[int, int], None]


def write_lock(
    location: str | Path,
    path: Path,
    listing: str | None = None,
    *,
    matrix: Matrix | None = None,
    progress: OnProgress | None = None,
) -> Changes:
    """Locks a folder, a URL or a zip file, with the dtype of the matrix's tables.

    Only files whose hash is not published are read whole; `progress` gets the bytes just read,
    and the total to read.
    """
    old = lock.previous(path)
    origin = open_source(location, listing)
    listed = [a for a in origin.files() if Path(location, a.path).resolve() != path.resolve()]
    if not listed:
        raise InputError(f"{origin.label} holds no files.", "Name the model's folder or URL.")
    rules = [*(matrix.model.archives if matrix else ()), *own_archive(str(location))]
    source, revision = Unpacked(origin, listed, rules), origin.revision()
    assets = _with_hashes(source, source.files(), progress)
    details = {name: Details("", m.archive, m.crc32) for name, m in source.members.items()}
    tables = layout.all_tables(matrix) if matrix else []
    wanted = [asset for asset in assets if asset.path in tables]
    for asset, sample in zip(
        wanted, in_parallel(partial(sample_table, source), wanted), strict=True
    ):
        if sample.dtype != dtype.UNDECIDED:
            details[asset.path] = replace(details.get(asset.path, Details()), dtype=sample.dtype)
    new = Contents(tuple(assets), details, revision)
    lock.save(path, _mark_old_graphs(matrix, old, new) if matrix else new)
    return lock.compare(old.assets, assets)


def _mark_old_graphs(matrix: Matrix, old: Contents, new: Contents) -> Contents:
    """A compiled graph that did not change with the model is remembered as the older model's."""
    before, after = lock.sort_files(matrix, old), lock.sort_files(matrix, new)
    details = dict(new.details)
    for asset in after.platforms.keys() & before.platforms.keys():
        model = old.details.get(asset.path, Details()).compiled_for or before.model_hash
        if model != after.model_hash:
            details[asset.path] = replace(details.get(asset.path, Details()), compiled_for=model)
    return replace(new, details=details)


def _with_hashes(
    source: ModelSource, listed: Sequence[Asset], progress: OnProgress | None
) -> list[Asset]:
    total = sum(asset.bytes for asset in listed if not asset.sha256)
    ended = threading.Event()

    def advance(size: int) -> None:
        # After Ctrl-C or an error, the other threads must not read on for gigabytes.
        if ended.is_set():
            raise SourceError(source.label, "was not read to the end")
        if progress:
            progress(size, total)

    try:
        return in_parallel(partial(_with_hash, source, advance), listed)
    finally:
        ended.set()


def sample_table(source: ModelSource, table: Asset) -> dtype.TableSample:
    return dtype.sample(partial(source.read, table.path), table.bytes, table.path)


def _with_hash(source: ModelSource, advance: Callable[[int], None], asset: Asset) -> Asset:
    if asset.sha256:
        return asset
    if 100 < asset.bytes < 200 and is_lfs_pointer(source.read(asset.path, 0, 100)):
        raise InputError(
            f"{asset.path} in {source.label} is a Git LFS pointer, not the file.",
            "Run `git lfs pull`, or lock the URL that the app downloads from.",
        )
    hashed = hash_file(source, asset.path, advance)
    if hashed.bytes != asset.bytes:
        problem = f"lists {asset.path} at {asset.bytes:,} bytes, but sent {hashed.bytes:,}"
        raise SourceError(source.label, problem)
    return hashed
