"""The tables: all there, of the right dtype, with usable values, and not shared between dtypes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from farm.errors import Unsupported
from farm.facts import Finding
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.model.dtype import DECLARABLE, FLOATS, UNDECIDED, Census, TableSample, census
from farm.model.layout import TableUse
from farm.model.preflight.shared import Preflight, reading
from farm.model.sources.hubs import is_zip
from farm.model.sources.source import in_parallel
from farm.sizes import size_text
from farm.storage import is_lfs_pointer
from farm.words import some

_VALUES = {
    "nan": "NaN, read as {dtype}",
    "infinity": "infinity, read as {dtype}",
    "zeros": "only zeros",
}
_MOST_SCANNED = 512 * 1024**2
_SMALL_TABLE = 4096
"""A table of up to this many bytes may well be all zeros."""


def check_step_tables(preflight: Preflight) -> list[Finding]:
    """Every tier's tables are published."""
    _need_tables(preflight.matrix)
    published = {path for path, asset in preflight.files.items() if asset.bytes}
    where, findings = preflight.source.label, []
    fix = "Publish them, or correct the tier's steps and tables in the matrix."
    if any(is_zip(path) and path not in preflight.source.archives for path in published):
        fix += " If they are in a zip file, list it under `model.archives`."
    elif preflight.source.archives:
        fix += f" With its archives unpacked, the model has {some(preflight.source.members, 3)}."
    for name, tier in preflight.matrix.model.tiers.items():
        absent = {n: path for n, path in layout.step_tables(tier).items() if path not in published}
        if absent:
            steps = ", ".join(map(str, absent))
            message = f"{where} has no table for {steps} steps of {name}: {some(absent.values())}."
            findings.append(
                preflight.finding("missing-step-table", message, fix, absent.values(), name)
            )
        if others := [path for path in layout.other_tables(tier) if path not in published]:
            message = f"{where} lacks tables of {name}: {some(others)}."
            findings.append(preflight.finding("missing-asset", message, fix, others, name))
    return findings


def check_table_dtype(preflight: Preflight) -> list[Finding]:
    """Each table's values fit its declared dtype."""
    uses = [use for use in _declared(preflight.matrix) if use.path in preflight.samples]
    kinds = {use: preflight.samples[use.path].judged_as(use.dtype or "") for use in uses}
    undecided = [use.path for use, kind in kinds.items() if kind == UNDECIDED]
    if len(undecided) == len(kinds):
        reason = f"the values of {some(undecided)} fit no one dtype" if kinds else "no table found"
        raise Unsupported(f"undecided: {reason}.")
    if undecided:
        preflight.note("table-dtype", f"undecided: {some(undecided)}.")
    wrong = defaultdict(list)
    for use, kind in kinds.items():
        if kind not in (use.dtype, UNDECIDED):
            wrong[use.tier, use.dtype, kind].append(use.path)
    return [
        preflight.finding(
            "table-dtype",
            f"{tier} needs {expected} tables, but the values are {kind} in {some(paths)}. "
            + _read_from(preflight, paths),
            _dtype_fix(expected, kind),
            paths,
            tier,
        )
        for (tier, expected, kind), paths in wrong.items()
    ]


def _dtype_fix(expected: str | None, found: str) -> str:
    fix = f"Export them as {expected}."
    if found in DECLARABLE:
        fix += f" If {found} is meant, write {{path: ..., dtype: {found}}}."
    return fix


def check_table_values(preflight: Preflight) -> list[Finding]:
    """No table is damaged, no floats are NaN or infinite, and no large table holds only zeros."""
    _need_tables(preflight.matrix)
    samples = preflight.samples
    uses = [use for use in layout.table_uses(preflight.matrix) if use.path in samples]
    if damaged := list(_damaged(preflight, uses)):
        return damaged
    if hidden := [use.path for use in uses if not samples[use.path].span]:
        preflight.note("table-values", f"The values cannot be read in {some(hidden)}.")
    # Another dtype's bytes look like NaN. The `table-dtype` check names that fault.
    uses = [use for use in uses if _may_be_read_as(samples[use.path], use.dtype)]
    if not uses:
        raise Unsupported("No table has values that can be read as its dtype.")
    counts = count_values(preflight, {(use.path, use.dtype) for use in uses})
    faults: dict[tuple[str, str], list[TableUse]] = defaultdict(list)
    for use in uses:
        for word in unmeant_values(use, counts[use.path, use.dtype]):
            if word != "zeros" or samples[use.path].size > _SMALL_TABLE:
                faults[word, _VALUES[word].format(dtype=use.dtype)].append(use)
    return [
        preflight.finding(
            "table-values",
            f"{some(use.path for use in users)} of {some(use.tier for use in users)} holds {text}. "
            + _read_from(preflight, [use.path for use in users]),
            f"Export it again, and check its dtype. If this is meant, write "
            f"{{path: ..., allow: {word}}}.",
            [use.path for use in users],
        )
        for (word, text), users in faults.items()
    ]


def _may_be_read_as(sample: TableSample, dtype: str | None) -> bool:
    return bool(sample.span) and (not dtype or sample.judged_as(dtype) in (dtype, UNDECIDED))


def unmeant_values(use: TableUse, found: Census) -> list[str]:
    """Which of `nan`, `infinity` and `zeros` the table holds, and its `allow` does not list."""
    return [word for word in _VALUES if getattr(found, word) and word not in use.allow]


def _damaged(preflight: Preflight, uses: Iterable[TableUse]) -> Iterator[Finding]:
    """What a failed download, copy or checkout leaves in a table's place."""
    problems = defaultdict(list)
    for use in {use.path: use for use in uses}.values():
        sample, size = preflight.samples[use.path], preflight.files[use.path].bytes
        if use.dtype and sample.ends_inside_a_value(use.dtype):
            problems["cut short, in the middle of a value"].append(use.path)
        elif size and not sample.span:
            with reading():
                head = preflight.source.read(use.path, 0, min(size, 64)).lstrip().lower()
            if is_lfs_pointer(head):
                problems["a Git LFS pointer"].append(use.path)
            elif head.startswith((b"<!doctype html", b"<html")):
                problems["a web page"].append(use.path)
    for what, paths in problems.items():
        message = f"{some(paths)} is {what}. {_read_from(preflight, paths)}"
        fix = "Get the real file, and publish it again."
        yield preflight.finding("corrupt-asset", message, fix, paths)


def count_values(
    preflight: Preflight, tables: Iterable[tuple[str, str | None]]
) -> dict[tuple[str, str | None], Census]:
    """One NaN spoils a picture, so tables of floats are read whole, up to a limit."""
    samples, counts, whole, spent = preflight.samples, {}, [], 0
    for path, dtype in sorted(tables, key=lambda table: (samples[table[0]].size, table[0])):
        sample = samples[path]
        counts[path, dtype] = census([sample.data], dtype)
        if len(sample.data) == sample.size or (dtype not in FLOATS and any(sample.data)):
            preflight.censuses[path, dtype] = counts[path, dtype]
        elif (spent := spent + sample.size) <= _MOST_SCANNED:
            whole.append((path, dtype))
        else:
            counts[path, dtype] = replace(counts[path, dtype], zeros=False)
            limit = size_text(_MOST_SCANNED)
            preflight.note("table-values", f"Past {limit} of tables, {path} was only sampled.")

    def scan(table: tuple[str, str | None]) -> Census:
        with preflight.source.fetch(table[0]) as transfer:
            return census(_within(transfer.chunks, samples[table[0]].spans), table[1])

    unread = [table for table in whole if table not in preflight.censuses]
    with reading():
        preflight.censuses.update(zip(unread, in_parallel(scan, unread), strict=True))
    return counts | preflight.censuses


def _within(chunks: Iterable[bytes], spans: Sequence[range]) -> Iterator[bytes]:
    place = 0
    for chunk in chunks:
        for span in spans:
            if span.start < place + len(chunk) and place < span.stop:
                yield chunk[max(0, span.start - place) : span.stop - place]
        place += len(chunk)


def check_shared_tables(preflight: Preflight) -> list[Finding]:
    """No two tiers of different dtypes have the same table, by name or by content."""
    uses = _declared(preflight.matrix)
    if len({use.dtype for use in uses}) < 2:
        raise Unsupported("The selected tiers' tables have one dtype.")
    samples = preflight.samples if preflight.matrix.model.sources else {}
    twins: dict[object, dict[str | None, TableUse]] = defaultdict(dict)
    for use in uses:
        path = use.path
        content: object = path
        # Zeros are the same bytes in every dtype.
        if path in samples and any(samples[path].data):
            content = (preflight.files[path].bytes, samples[path].data)
        twins[content].setdefault(use.dtype, use)
    return [
        preflight.finding(
            "table-dtype",
            _serves_as(preflight, list(users.values()), read=bool(samples)),
            "Export one table for each precision. If the tiers are meant to share it, give it a "
            "dtype of its own: {path: ..., dtype: fp32}.",
            [use.path for use in users.values()],
        )
        for users in twins.values()
        if len(users) > 1
    ]


def _serves_as(preflight: Preflight, uses: Sequence[TableUse], read: bool) -> str:
    roles = " and as ".join(f"{use.path} in {use.tier} ({use.dtype})" for use in uses)
    where = f" {_read_from(preflight, [use.path for use in uses])}" if read else ""
    return f"The same table serves as {roles}.{where}"


def _read_from(preflight: Preflight, paths: Iterable[str]) -> str:
    return f"Read from {preflight.source.where(paths)}."


def _need_tables(matrix: Matrix) -> None:
    if not layout.all_tables(matrix):
        raise Unsupported("The matrix names no `step_table` and no `tables`.")


def _declared(matrix: Matrix) -> list[TableUse]:
    _need_tables(matrix)
    if not (uses := [use for use in layout.table_uses(matrix) if use.dtype]):
        raise Unsupported("No table has a `dtype`, and no tier with tables has a `table_dtype`.")
    return uses
