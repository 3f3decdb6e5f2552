"""The tables: all there, of the right dtype, and not shared between dtypes."""

from __future__ import annotations

from collections import defaultdict

from farm.errors import Unsupported
from farm.judge import layout
from farm.judge.dtype import UNDECIDED
from farm.judge.facts import Finding
from farm.matrix.schema import Matrix
from farm.model.preflight.shared import Preflight
from farm.words import some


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
