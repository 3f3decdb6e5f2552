"""Gathers what goes into a lock: every published file's hash, and each table's dtype."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from farm.errors import InputError
from farm.judge import dtype
from farm.judge.facts import Asset
from farm.model.published import Source, hash_file, in_parallel, open_source
from farm.model.web import SourceError

_LFS_POINTER = b"version https://git-lfs"


def survey(
    location: str | Path,
    listing: str | None,
    tables: Collection[str],
    lock: Path,
    progress: Callable[[int, int], None] | None,
) -> tuple[list[Asset], dict[str, str]]:
    source = open_source(location, listing)
    listed = [a for a in source.files() if Path(location, a.path).resolve() != lock.resolve()]
    if not listed:
        raise InputError(f"{source.label} holds no files.", "Name the model's folder or URL.")
    total = sum(asset.bytes for asset in listed if not asset.sha256)
    ended = threading.Event()

    def advance(size: int) -> None:
        # After Ctrl-C or an error, the other threads must not read on for gigabytes.
        if ended.is_set():
            raise SourceError(source.label, "was not read to the end")
        if progress:
            progress(size, total)

    try:
        assets = in_parallel(partial(_with_hash, source, advance), listed)
    finally:
        ended.set()
    wanted = [asset for asset in assets if asset.path in tables]
    samples = in_parallel(partial(sample_table, source), wanted)
    kinds = {asset.path: sample.dtype for asset, sample in zip(wanted, samples, strict=True)}
    return assets, {path: kind for path, kind in kinds.items() if kind != dtype.UNDECIDED}


def sample_table(source: Source, table: Asset) -> dtype.Sample:
    return dtype.sample(partial(source.read, table.path), table.bytes)


def _with_hash(source: Source, advance: Callable[[int], None], asset: Asset) -> Asset:
    if asset.sha256:
        return asset
    if 100 < asset.bytes < 200 and source.read(asset.path, 0, 100).startswith(_LFS_POINTER):
        raise InputError(
            f"{asset.path} in {source.label} is a Git LFS pointer, not the file.",
            "Run `git lfs pull`, or lock the URL that the app downloads from.",
        )
    hashed = hash_file(source, asset.path, advance)
    if hashed.bytes != asset.bytes:
        problem = f"lists {asset.path} at {asset.bytes:,} bytes, but sent {hashed.bytes:,}"
        raise SourceError(source.label, problem)
    return hashed
