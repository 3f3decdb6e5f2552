"""The sources: each answers, and serves what the lock names."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from farm.errors import FarmFault, Unsupported
from farm.facts import Asset, Finding
from farm.model import layout
from farm.model.dtype import UNDECIDED
from farm.model.lock import compare
from farm.model.preflight.shared import Preflight, windows
from farm.model.sources.archives import Unpacked
from farm.model.sources.source import ModelSource, in_parallel
from farm.model.sources.web import SourceError
from farm.model.survey import sample_table
from farm.words import some

_MOST_PROBED = 64
_RELOCK = "If the model changed on purpose, run `farm assets lock`; otherwise publish it again."
_SAME_FILES = "Publish the same files on every source."


def check_sources(preflight: Preflight) -> list[Finding]:
    """Every source serves the model's files. A source that refuses this computer is not tested."""
    errors = [error for source in preflight.sources if (error := _fault(preflight, source))]
    refusals = [error for error in errors if error.refused_us]
    findings = [Finding(e.cause, e.message, e.fix) for e in errors if not e.refused_us]
    if refusals and not findings:
        raise FarmFault(refusals[0].message, refusals[0].fix, cause=refusals[0].cause)
    for error in refusals:
        preflight.note("sources", f"Not tested: {error.message}")
    return findings


def check_lock(preflight: Preflight) -> list[Finding]:
    """The lock is what is published."""
    if error := preflight.lock_error:
        return [Finding("stale-lock", error.message, error.fix)]
    if (lock := preflight.lock) is None:
        raise Unsupported("The matrix names no `model.lock`.")
    source, published = preflight.source, preflight.hashed
    if large := [asset.path for asset in published.values() if not asset.sha256]:
        preflight.note("lock", f"No published hash, so compared by size: {some(large)}.")
    locked = [asset for asset in lock.assets if layout.matters(preflight.matrix, asset.path)]
    changes = vars(compare(locked, list(published.values())))
    said = "; ".join(f"{kind}: {some(paths)}" for kind, paths in changes.items() if paths)
    if not said:
        return []
    message = f"{source.label} differs from the lock ({said})."
    if lock.revision and (now := source.revision()) not in ("", lock.revision):
        message += f" Revision {lock.revision[:12]} was locked, and it is now at {now[:12]}."
    return [preflight.finding("stale-lock", message, _RELOCK, chain(*changes.values()))]


def _fault(preflight: Preflight, origin: ModelSource) -> SourceError | None:
    source = preflight.opened(origin)
    if isinstance(source, SourceError):
        return source
    try:
        tables = set(layout.all_tables(preflight.matrix))
        first = preflight.source
        wanted = [
            asset
            for asset in preflight.files.values()
            if layout.matters(preflight.matrix, asset.path)
        ]
        wanted.sort(key=lambda asset: (asset.path not in tables, -asset.bytes))
        if source is not first:
            _same_files(preflight, source, wanted)
        loose = [asset for asset in wanted if asset.path not in first.members]
        _probe(source, loose[:_MOST_PROBED] or source.files()[:1])
    except SourceError as error:
        return error
    return None


def _probe(source: ModelSource, assets: Sequence[Asset]) -> None:
    def check(asset: Asset) -> None:
        size = source.version(asset.path).size
        if size not in (None, asset.bytes):
            problem = f"serves {asset.path} at {size:,} bytes, but it is listed at {asset.bytes:,}"
            raise SourceError(source.label, problem)

    if not assets:
        raise SourceError(source.label, "holds no files")
    in_parallel(check, assets)


def _same_files(preflight: Preflight, other: Unpacked, wanted: Sequence[Asset]) -> None:
    """By hash where both have one; else by an archive's checksum, or by samples."""
    first, tables = preflight.source, set(layout.all_tables(preflight.matrix))
    try:
        ours = preflight.hashed
    except FarmFault:
        ours = preflight.files
    theirs = preflight.with_hashes(other)
    locked = {asset.path: asset for asset in preflight.lock.assets} if preflight.lock else {}
    # Where the first source alone differs from the lock, the `lock` check says so.
    wanted = [a for a in wanted if a.path in ours and not _only_first(a.path, ours, theirs, locked)]
    if absent := [asset.path for asset in wanted if asset.path not in theirs]:
        raise SourceError(other.label, f"lacks {some(absent)}", fix=_SAME_FILES)

    def difference(asset: Asset) -> str:
        path, mine, found = asset.path, ours[asset.path], theirs[asset.path]
        expected = mine.sha256 or locked.get(path, mine).sha256
        if path in tables and path not in first.members and path not in other.members:
            # A list can be older than the files, so a table's own bytes are always compared.
            kinds = preflight.sample(path).dtype, sample_table(other, found).dtype
            if kinds[0] != kinds[1] and UNDECIDED not in kinds:
                return f"{path} ({kinds[1]}, not {kinds[0]})"
        if found.bytes != mine.bytes or (found.sha256 and expected and found.sha256 != expected):
            return path
        if path in first.members and path in other.members:
            return path if first.members[path].crc32 != other.members[path].crc32 else ""
        if mine.sha256 and found.sha256 and path not in tables:
            return ""
        pairs = zip(windows(first, mine), windows(other, found), strict=True)
        return path if any(one and two and one != two for one, two in pairs) else ""

    if different := [text for text in in_parallel(difference, wanted) if text]:
        than = "the lock" if locked else first.label
        problem = f"serves other bytes than {than} in {some(different)}"
        raise SourceError(other.label, problem, fix=_SAME_FILES)
    if sampled := [asset.path for asset in wanted if not theirs[asset.path].sha256]:
        note = f"{other.label} publishes no hash for {some(sampled)}, so samples were compared."
        preflight.note("sources", note)


def _only_first(
    path: str, ours: dict[str, Asset], theirs: dict[str, Asset], locked: dict[str, Asset]
) -> bool:
    """Whether the other source has the locked file, and the first source has not."""
    expected = locked.get(path)
    if expected is None or theirs.get(path) != expected:
        return False
    return ours[path].bytes != expected.bytes or ours[path].sha256 not in ("", expected.sha256)
