"""The compiled graphs: published for each chip and tier, made for this model, and all different."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations
from typing import Literal

from farm.errors import InputError, Unsupported
from farm.facts import Asset, Finding
from farm.matrix.chips import family
from farm.matrix.schema import Chip, Matrix
from farm.model import layout
from farm.model.lock import digest
from farm.model.manifest import CollectedTier, read_manifest
from farm.model.preflight.shared import OTHER_BYTES, Preflight, reading, windows
from farm.model.sources.source import hash_file, in_parallel
from farm.words import some

# Neuron writes a second, small file for each compilation, which two graphs may well share.
_SMALL_FILE = 4096

GraphState = Literal["published", "missing", "stale", "failed"]


@dataclass(frozen=True)
class TierState:
    """The compiled graphs of one chip and tier. `paths` are those that decide the state."""

    chip: Chip
    tier: str
    state: GraphState
    paths: tuple[str, ...]
    records: tuple[CollectedTier, ...] = ()
    """What the published manifests say of these very bytes."""


def cache_states(preflight: Preflight) -> list[TierState]:
    """For each chip that has a pattern for compiled graphs, and each tier."""
    matrix, states = preflight.matrix, []
    chips = [chip for chip in matrix.chips.values() if layout.compiled_pattern(matrix, chip)]
    present = [path for path, asset in preflight.files.items() if asset.bytes] if chips else []
    records = _records(preflight, chips)
    for chip in chips:
        for tier in matrix.model.tiers.values():
            globs = layout.tier_graphs(matrix, chip, tier).values()
            found = {glob: layout.matching(glob, present) for glob in globs}
            if absent := _absent(matrix, found):
                states.append(TierState(chip, tier.name, "missing", absent))
            else:
                paths = [path for matches in found.values() for path in matches]
                states.append(_judge(preflight, chip, tier.name, paths, records))
    return states


def check_compiled_graphs(preflight: Preflight) -> list[Finding]:
    matrix = preflight.matrix
    if not any(layout.compiled_graphs(matrix, chip) for chip in matrix.chips.values()):
        raise Unsupported("The matrix expects no compiled graphs.")
    findings: list[Finding] = []
    states = [state for state in cache_states(preflight) if state.chip.published_cache]
    for chip in matrix.chips.values():
        own = [state for state in states if state.chip.id == chip.id]
        findings += _chip_findings(preflight, chip, own)
    with reading():
        return findings + duplicates(matrix, _identified(preflight), partial(_note, preflight))


def duplicates(
    matrix: Matrix, files: Sequence[Asset], note: Callable[[str], None] = lambda _: None
) -> list[Finding]:
    """Pairs of identical files that concern a chip of the matrix and cannot both be right."""
    groups, clashes = defaultdict(list), {}
    for asset in files:
        if asset.sha256 and asset.bytes and (said := layout.compiled_path(matrix, asset.path)):
            groups[asset.sha256].append((asset, said))
    platforms = {chip.platform for chip in matrix.chips.values()}
    for group in groups.values():
        for (one, first), (other, second) in combinations(group[:50], 2):
            pair = f"{one.path} and {other.path}"
            if not platforms & {family(first.platform), family(second.platform)}:
                continue
            if not first.graph and one.bytes <= _SMALL_FILE:
                continue
            if family(first.platform) != family(second.platform):
                clashes[one.path, other.path] = f"{pair} (two platforms)"
            elif first.graph != second.graph or (not first.graph and first == second):
                clashes[one.path, other.path] = f"{pair} (two graphs)"
            elif first.tier != second.tier:
                note(
                    f"{pair} are the same bytes. That is right only if both tiers share the graph."
                )
    if not clashes:
        return []
    message = f"These compiled files are the same bytes: {some(clashes.values(), 4, '; ')}."
    fix = (
        "Compile each on its own chip, with a cache token that covers its weights: MediaTek's "
        "delegate gives graphs of the same shape the same token."
    )
    return [layout.about_files(matrix, "duplicate-cache", message, fix, chain(*clashes))]


def _note(preflight: Preflight, text: str) -> None:
    if len(preflight.notes["compiled-graphs"]) < 8:
        preflight.note("compiled-graphs", text)


def _absent(matrix: Matrix, found: dict[str, list[str]]) -> tuple[str, ...]:
    """An app reads all graphs of a tier from one variant, such as np8, so one must be whole."""
    variants: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for glob, paths in found.items():
        for path in paths:
            said = layout.compiled_path(matrix, path)
            variants[said.variant if said else ()].add(glob)
    best = max(variants.values(), key=len, default=set())
    return tuple(glob for glob in found if glob not in best)


def _chip_findings(
    preflight: Preflight, chip: Chip, states: Sequence[TierState]
) -> Iterator[Finding]:
    where, again = preflight.source.label, f"`farm cache collect --chip {chip.id} --output DIR`"
    paths = {
        kind: [path for each in states if each.state == kind for path in each.paths]
        for kind in ("missing", "failed", "stale")
    }

    def miss(state: GraphState, message: str, fix: str) -> Finding:
        tiers = tuple(each.tier for each in states if each.state == state)
        return Finding(
            "cache-miss", message, fix, tiers=tiers, files=tuple(paths[state]), chips=(chip.id,)
        )

    if paths["missing"]:
        message = f"{where} lacks the compiled graphs {some(paths['missing'])}."
        fix = f"Make them with {again}, or set `published_cache: false` for the chip."
        yield miss("missing", message, fix)
    if paths["failed"]:
        message = f"{some(paths['failed'])} failed their proof, says the manifest in {where}."
        yield miss("failed", message, f"Remove them, and make them again with {again}.")
    virtual = [each.tier for each in states if any(record.virtual for record in each.records)]
    if virtual and not preflight.matrix.virtual:
        message = f"The graphs of {chip.id} for {some(virtual)} were compiled on a virtual phone."
        fix = f"Make them on a real phone with {again}."
        yield Finding("foreign-cache", message, fix, tiers=tuple(virtual), chips=(chip.id,))
    if paths["stale"]:
        _note(preflight, f"Older than the model: {some(paths['stale'])}. Renew them with {again}.")


def _records(preflight: Preflight, chips: Sequence[Chip]) -> dict[Asset, list[CollectedTier]]:
    def read(chip: Chip) -> Sequence[CollectedTier]:
        try:
            manifest = read_manifest(preflight.source, chip.id)
        except InputError as error:
            _note(preflight, f"{error.message} {error.fix}")
            return ()
        return manifest.tiers if manifest else ()

    records = defaultdict(list)
    with reading():
        for tiers in in_parallel(read, chips):
            for record in tiers:
                for file in record.files:
                    records[Asset(file.path, file.bytes, file.sha256)].append(record)
    return records


def _judge(
    preflight: Preflight,
    chip: Chip,
    tier: str,
    paths: Sequence[str],
    records: dict[Asset, list[CollectedTier]],
) -> TierState:
    model = _published_model(preflight)
    stale, failed, known = [], [], []
    for path in paths:
        record, made_for = _origin(preflight, path, records)
        if record:
            known.append(record)
        if record and record.proof.result == "failed":
            failed.append(path)
        elif model and made_for not in ("", model):
            stale.append(path)
    state: GraphState = "failed" if failed else "stale" if stale else "published"
    whole = tuple(dict.fromkeys(known)) if len(known) == len(paths) or failed else ()
    virtual = tuple(record for record in known if record.virtual)
    return TierState(chip, tier, state, tuple(failed or stale or paths), whole or virtual)


def _origin(
    preflight: Preflight, path: str, records: dict[Asset, list[CollectedTier]]
) -> tuple[CollectedTier | None, str]:
    """A file's record, and the model that it was compiled for, by a manifest or else the lock."""
    lock, asset = preflight.lock, preflight.hashed.get(path, preflight.files[path])
    locked = next((each for each in lock.assets if each.path == path), None) if lock else None
    if locked and not asset.sha256 and locked.bytes == asset.bytes:
        asset = locked
    # Two chips of one platform share files, and the newest proof counts.
    record = max(reversed(records.get(asset, [])), key=lambda each: each.collected, default=None)
    if record and record.model:
        return record, record.model
    if lock and locked == asset:
        return record, preflight.details(path).compiled_for or lock.model_hash
    return record, ""


def _published_model(preflight: Preflight) -> str:
    """The model's hash. It is the lock's, unless a locked file has changed since."""
    if (lock := preflight.lock) is None:
        return ""
    now = []
    for asset in lock.required:
        found = preflight.hashed.get(asset.path, asset)
        same = found.bytes == asset.bytes and found.sha256 in ("", asset.sha256)
        now.append(asset if same else replace(asset, sha256=found.sha256 or OTHER_BYTES))
    return digest(now)


def _identified(preflight: Preflight) -> list[Asset]:
    """The compiled files, with a hash for each that might equal another."""
    source, sizes = preflight.source, defaultdict(list)
    for asset in preflight.files.values():
        if layout.compiled_path(preflight.matrix, asset.path) and asset.path not in source.archives:
            found = preflight.hashed.get(asset.path, asset)
            sizes[asset.bytes].append(asset if found.sha256 == OTHER_BYTES else found)
    known = []
    for group in sizes.values():
        if len(group) > 1 and not all(asset.sha256 for asset in group):
            parts = in_parallel(partial(windows, source), group)
            alike = [a for a, part in zip(group, parts, strict=True) if parts.count(part) > 1]
            group = in_parallel(lambda a: a if a.sha256 else hash_file(source, a.path), alike)
        known += group
    return known
