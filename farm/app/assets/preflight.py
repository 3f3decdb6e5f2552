"""The checks that need no phone: is the published model, and the APK, fit to be tested?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property, partial

from farm.app.apk import Build, read_build
from farm.app.assets.lock import Lock, compare, read_lock
from farm.app.assets.published import (
    NoListing,
    Source,
    hash_file,
    in_parallel,
    look_up,
    open_source,
)
from farm.app.assets.survey import sample_table
from farm.app.assets.web import SourceError
from farm.errors import FarmFault, InputError, Unsupported
from farm.judge import layout
from farm.judge.assets import some
from farm.judge.dtype import UNDECIDED, Sample
from farm.judge.facts import Asset, Finding
from farm.matrix.schema import Matrix

_MOST_HASHED = 32 * 1024**2
_MOST_PROBED = 64
_RELOCK = "If the model changed on purpose, run `farm assets lock`; otherwise publish it again."


class Preflight:
    """What the checks share, each part fetched once. `notes` is what they could not decide."""

    def __init__(self, matrix: Matrix, build: Build | None) -> None:
        self.matrix = matrix
        self.build = build
        self.notes: dict[str, list[str]] = defaultdict(list)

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
            found = in_parallel(lambda path: sample_table(self.source, self.files[path]), paths)
        except SourceError as error:
            raise _undecided(error) from None
        return dict(zip(paths, found, strict=True))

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
            raise _undecided(self.listing)
        return self.listing

    def _list(self, source: Source) -> list[Asset]:
        try:
            return source.files()
        except NoListing:
            names = {*layout.all_tables(self.matrix), *_expected_graphs(self.matrix)}
            lock = _lock_or_error(self.matrix)
            names |= {asset.path for asset in lock.assets} if isinstance(lock, Lock) else set()
            found = list(filter(None, in_parallel(partial(look_up, source), sorted(names))))
            if not found:
                raise
        self.notes["lock"].append(f"{source.label} lists no files, so new ones would go unseen.")
        return found


def check_step_tables(preflight: Preflight) -> list[Finding]:
    """Every tier's tables are published."""
    _need_tables(preflight.matrix)
    published = {path for path, asset in preflight.files.items() if asset.bytes}
    where, findings = preflight.source.label, []
    fix = "Publish them, or correct the tier's steps and tables in the matrix."
    for name, tier in preflight.matrix.model.tiers.items():
        absent = {n: path for n, path in layout.step_tables(tier).items() if path not in published}
        if absent:
            steps = ", ".join(map(str, absent))
            message = f"{where} has no table for {steps} steps of {name}: {some(absent.values())}."
            findings.append(Finding("missing-step-table", message, fix))
        if others := [path for path in layout.other_tables(tier) if path not in published]:
            message = f"{where} lacks tables of {name}: {some(others)}."
            findings.append(Finding("missing-asset", message, fix))
    return findings


def check_table_dtype(preflight: Preflight) -> list[Finding]:
    """Each table's values fit its tier's dtype."""
    declared = _declared(preflight.matrix)
    kinds = {path: sample.dtype for path, sample in preflight.samples.items() if path in declared}
    undecided = [path for path, kind in kinds.items() if kind == UNDECIDED]
    if len(undecided) == len(kinds):
        reason = f"the values of {some(undecided)} fit no one dtype" if kinds else "no table found"
        raise Unsupported(f"undecided: {reason}.")
    preflight.notes["table-dtype"] = [f"undecided: {some(undecided)}."] if undecided else []
    wrong = defaultdict(list)
    for path, kind in kinds.items():
        for tier, expected in declared[path].items():
            if kind not in (expected, UNDECIDED):
                wrong[tier, expected, kind].append(path)
    return [
        Finding(
            "table-dtype",
            f"{tier} needs {expected} tables, but the values are {kind} in {some(paths)}.",
            f"Export them as {expected}, or set the tier's `table_dtype`.",
        )
        for (tier, expected, kind), paths in wrong.items()
    ]


def check_shared_tables(preflight: Preflight) -> list[Finding]:
    """No two tiers of different dtypes have the same table, by name or by content."""
    declared = _declared(preflight.matrix)
    if len({kind for users in declared.values() for kind in users.values()}) < 2:
        raise Unsupported("The selected tiers' tables have one dtype.")
    samples = preflight.samples if preflight.matrix.model.sources else {}
    twins: dict[object, dict[str, str]] = defaultdict(dict)
    for path, users in declared.items():
        content: object = path
        # Zeros are the same bytes in every dtype.
        if path in samples and any(samples[path].data):
            content = (preflight.files[path].bytes, samples[path].data)
        for tier, kind in users.items():
            twins[content].setdefault(kind, f"{path} in {tier} ({kind})")
    return [
        Finding(
            "table-dtype",
            f"The same table serves as {' and as '.join(uses.values())}.",
            "Export one table for each precision, each under its own name.",
        )
        for uses in twins.values()
        if len(uses) > 1
    ]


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
        except SourceError as error:
            return error
        return None

    errors = filter(None, in_parallel(fault, preflight.sources))
    return [Finding("source-down", error.message, error.fix) for error in errors]


def check_apk(preflight: Preflight) -> list[Finding]:
    """The build has the phones' ABI, declares the chips' adapters, and suits the test APK."""
    matrix, build = preflight.matrix, preflight.build
    if build is None:
        raise Unsupported("The matrix names no APK or program.")
    findings, abi = [], matrix.app.abi
    if not build.abis:
        preflight.notes["apk"] = [f"{build.paths[0].name} has no native code, so any ABI suits it."]
    elif abi not in build.abis:
        message = f"{build.paths[0].name} has code for {', '.join(build.abis)}, but not for {abi}."
        fix = f"Build for {abi}, or add that ABI's split to `app.apk`."
        findings.append(Finding("wrong-abi", message, fix))
    return findings + _undeclared(matrix, build) + _wrong_test_apk(matrix, build)


def check_lock(preflight: Preflight) -> list[Finding]:
    """The lock is what is published, and that includes each chip's compiled graphs."""
    matrix = preflight.matrix
    lock, graphs = _lock_or_error(matrix), _expected_graphs(matrix)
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


CHECKS: dict[str, Callable[[Preflight], list[Finding]]] = {
    "step-tables": check_step_tables,
    "table-dtype": check_table_dtype,
    "shared-tables": check_shared_tables,
    "sources": check_sources,
    "apk": check_apk,
    "lock": check_lock,
}


def _undecided(error: SourceError) -> FarmFault:
    return FarmFault(f"The model cannot be read: {error.message}", error.fix, cause="source-down")


def _need_tables(matrix: Matrix) -> None:
    if not layout.all_tables(matrix):
        raise Unsupported("The matrix names no `step_table` and no `tables`.")


def _declared(matrix: Matrix) -> dict[str, dict[str, str]]:
    """For each table, the tiers that use it and the dtype that each expects."""
    _need_tables(matrix)
    declared: dict[str, dict[str, str]] = defaultdict(dict)
    for name, tier in matrix.model.tiers.items():
        if tier.table_dtype:
            for path in layout.tables(tier):
                declared[path][name] = tier.table_dtype
    if not declared:
        raise Unsupported("No tier with tables has a `table_dtype`.")
    return dict(declared)


def _expected_graphs(matrix: Matrix) -> list[str]:
    chips = matrix.chips.values()
    return sorted({path for chip in chips for path in layout.compiled_graphs(matrix, chip)})


def _matters(matrix: Matrix, path: str) -> bool:
    """Optional files and other chips' graphs do not."""
    platforms = {None, "", *(chip.platform for chip in matrix.chips.values())}
    own = layout.compiled_platform(matrix, path) in platforms
    return own and not layout.is_optional(matrix, path)


def _lock_or_error(matrix: Matrix) -> Lock | InputError | None:
    try:
        return read_lock(matrix)
    except InputError as error:
        return error


def _probe(source: Source, assets: Collection[Asset]) -> None:
    def check(asset: Asset) -> None:
        size = source.version(asset.path).size
        if size not in (None, asset.bytes):
            problem = f"serves {asset.path} at {size:,} bytes, but it is listed at {asset.bytes:,}"
            raise SourceError(source.label, problem)

    if not assets:
        raise SourceError(source.label, "holds no files")
    in_parallel(check, assets)


def _undeclared(matrix: Matrix, build: Build) -> list[Finding]:
    needs = defaultdict(list)
    for name, chip in matrix.chips.items():
        adapter = (chip.adapter or "").rpartition("/")[2]
        if adapter and not build.may_open(adapter):
            needs[adapter].append(name)
    return [
        Finding(
            "undeclared-library",
            f"The manifest does not declare {adapter}, the adapter for {', '.join(chips)}.",
            f'Add <uses-native-library android:name="{adapter}" android:required="false"/>.',
        )
        for adapter, chips in needs.items()
    ]


def _wrong_test_apk(matrix: Matrix, build: Build) -> list[Finding]:
    if matrix.app.driver != "instrument" or matrix.app.instrument is None:
        return []
    path = matrix.app.instrument.test_apk
    try:
        targets = [target for _, target in read_build([path]).instrumentations]
    except InputError as error:
        return [Finding("install-failed", error.message, error.fix)]
    if build.package in targets:
        return []
    message = f"{path.name} instruments {', '.join(targets) or 'nothing'}, not {build.package}."
    fix = "Build the test APK from the same variant as the app."
    return [Finding("install-failed", message, fix)]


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
        raise _undecided(error) from None
    if large := [asset.path for asset in unhashed[len(small) :]]:
        preflight.notes["lock"].append(f"No published hash, so compared by size: {some(large)}.")
    locked = [asset for asset in lock.assets if _matters(matrix, asset.path)]
    changes = vars(compare(locked, list(published.values())))
    said = "; ".join(f"{kind}: {some(paths)}" for kind, paths in changes.items() if paths)
    message = f"{source.label} differs from the lock ({said})."
    return [Finding("stale-lock", message, _RELOCK)] if said else []
