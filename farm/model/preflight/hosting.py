"""The sources: each answers, and serves what the lock names."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

from farm.errors import InputError, Unsupported
from farm.judge import layout
from farm.judge.facts import Asset, Finding
from farm.matrix.schema import Matrix
from farm.model.lock import Lock, compare
from farm.model.preflight.shared import Preflight, expected_graphs, lock_or_error, unreadable
from farm.model.published import (
    Source,
    hash_file,
    in_parallel,
)
from farm.model.survey import sample_table
from farm.model.web import SourceError
from farm.words import some

_MOST_HASHED = 32 * 1024**2
_MOST_PROBED = 64
_RELOCK = "If the model changed on purpose, run `farm assets lock`; otherwise publish it again."


def check_sources(preflight: Preflight) -> list[Finding]:
    """Every source serves the model's files."""
    listing = preflight.listing
    files = [] if isinstance(listing, SourceError) else list(listing[1].values())
    tables = set(layout.all_tables(preflight.matrix))
    wanted = [asset for asset in files if _matters(preflight.matrix, asset.path)]
    wanted.sort(key=lambda asset: (asset.path not in tables, -asset.bytes))

    def fault(source: Source) -> SourceError | None:
        try:
            if source is preflight.sources[0] and isinstance(listing, SourceError):
                return listing
            _probe(source, wanted[:_MOST_PROBED] or source.files()[:1])
            if not isinstance(listing, SourceError) and source is not listing[0]:
                _same_tables(preflight, source, [a for a in wanted if a.path in tables])
        except SourceError as error:
            return error
        return None

    errors = filter(None, in_parallel(fault, preflight.sources))
    return [Finding("source-down", error.message, error.fix) for error in errors]


def check_lock(preflight: Preflight) -> list[Finding]:
    """The lock is what is published, and that includes each chip's compiled graphs."""
    matrix = preflight.matrix
    lock, graphs = lock_or_error(matrix), expected_graphs(matrix)
    if lock is None and not graphs:
        raise Unsupported("The matrix names no `model.lock`, and expects no compiled graphs.")
    findings = []
    if isinstance(lock, InputError):
        findings.append(Finding("stale-lock", lock.message, lock.fix))
        if not matrix.model.sources:
            return findings
    elif lock:
        findings += _stale(preflight, lock)
    if absent := [path for path in graphs if path not in preflight.files]:
        message = f"{preflight.source.label} lacks the compiled graphs {some(absent)}."
        fix = "Publish them, or set `published_cache: false` for the chip."
        findings.append(Finding("cache-miss", message, fix))
    return findings


def _matters(matrix: Matrix, path: str) -> bool:
    """Optional files and other chips' graphs do not."""
    platforms = {None, "", *(chip.platform for chip in matrix.chips.values())}
    own = layout.compiled_platform(matrix, path) in platforms
    return own and not layout.is_optional(matrix, path)


def _probe(source: Source, assets: Collection[Asset]) -> None:
    def check(asset: Asset) -> None:
        size = source.version(asset.path).size
        if size not in (None, asset.bytes):
            problem = f"serves {asset.path} at {size:,} bytes, but it is listed at {asset.bytes:,}"
            raise SourceError(source.label, problem)

    if not assets:
        raise SourceError(source.label, "holds no files")
    in_parallel(check, assets)


def _same_tables(preflight: Preflight, other: Source, tables: Sequence[Asset]) -> None:
    """An int16 table is as large as the fp16 one that it replaces."""

    def check(asset: Asset) -> None:
        ours, theirs = preflight.sample(asset.path), sample_table(other, asset)
        if ours != theirs:
            kinds = f" ({theirs.dtype}, not {ours.dtype})" * (theirs.dtype != ours.dtype)
            problem = f"serves other values in {asset.path} than {preflight.source.label}{kinds}"
            error = SourceError(other.label, problem)
            error.fix = "Publish the same files on every source."
            raise error

    in_parallel(check, tables[:_MOST_PROBED])


def _stale(preflight: Preflight, lock: Lock) -> list[Finding]:
    matrix, source = preflight.matrix, preflight.source
    published = {path: asset for path, asset in preflight.files.items() if _matters(matrix, path)}
    if matrix.model.lock and matrix.model.lock.is_relative_to(source.label):
        published.pop(matrix.model.lock.relative_to(source.label).as_posix(), None)
    unhashed = sorted((a for a in published.values() if not a.sha256), key=lambda a: a.bytes)
    spent = 0
    small = [asset.path for asset in unhashed if (spent := spent + asset.bytes) <= _MOST_HASHED]
    try:
        published |= {asset.path: asset for asset in in_parallel(partial(hash_file, source), small)}
    except SourceError as error:
        raise unreadable(error) from None
    if large := [asset.path for asset in unhashed[len(small) :]]:
        preflight.notes["lock"].append(f"No published hash, so compared by size: {some(large)}.")
    locked = [asset for asset in lock.assets if _matters(matrix, asset.path)]
    changes = vars(compare(locked, list(published.values())))
    said = "; ".join(f"{kind}: {some(paths)}" for kind, paths in changes.items() if paths)
    message = f"{source.label} differs from the lock ({said})."
    return [Finding("stale-lock", message, _RELOCK)] if said else []
