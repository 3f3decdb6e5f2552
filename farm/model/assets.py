"""Whether the files on a phone are the model that was published."""

from __future__ import annotations

from collections.abc import Sequence

from farm.facts import Asset, Finding
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.words import some


def judge_assets(
    matrix: Matrix,
    required: Sequence[Asset],
    all_locked: Sequence[Asset],
    found: Sequence[Asset],
    platform: str = "",
) -> list[Finding]:
    """At most one finding for each cause. With no lock, the tiers' tables are judged by name.

    `platform` is the phone's. A file whose path names only other platforms is never asked for.
    """
    held = {asset.path for asset in found}
    tables = layout.all_tables(matrix)
    wanted = [a.path for a in required if _is_for(matrix, a.path, platform)]
    missing = [
        path
        for path in dict.fromkeys([*tables, *wanted])
        if path not in held and not layout.is_optional(matrix, path)
    ]
    step_tables = [path for path in missing if layout.step_count(matrix, path) is not None]
    locked = {asset.path: asset for asset in (*all_locked, *required)}
    damaged = {
        asset.path: f"{asset.path} {damage}"
        for asset in found
        if (damage := _damage(asset, locked.get(asset.path), asset.path in tables))
    }
    findings = []
    if step_tables:
        findings.append(_missing_step_tables(matrix, step_tables))
    if others := [path for path in missing if path not in step_tables]:
        findings.append(_missing_files(matrix, others))
    if damaged:
        fix = (
            "Make the app check each file's hash before it counts the file as done. "
            "If the model changed on purpose, run `farm assets lock`."
        )
        message = f"On the phone, {some(damaged.values(), separator='; ')}."
        findings.append(layout.about_files(matrix, "corrupt-asset", message, fix, damaged))
    return findings


def _is_for(matrix: Matrix, path: str, platform: str) -> bool:
    compiled = layout.compiled_platform(matrix, path) is not None
    return not compiled and not layout.is_for_another_chip(path, platform)


def _missing_step_tables(matrix: Matrix, paths: Sequence[str]) -> Finding:
    counts = sorted({layout.step_count(matrix, path) or 0 for path in paths})
    message = f"The phone lacks the tables for {', '.join(map(str, counts))} steps: {some(paths)}."
    fix = "Make the app fetch every step count's table, on a fresh install and an upgrade."
    return layout.about_files(matrix, "missing-step-table", message, fix, paths)


def _missing_files(matrix: Matrix, paths: Sequence[str]) -> Finding:
    fix = "Make the app download them, or list unneeded files under `model.optional`."
    if any(layout.named_platforms(path) for path in paths):
        fix = (
            "If they are compiled graphs, describe their paths in `model.compiled`: a phone "
            "must hold only its own chip's. List other unneeded files under `model.optional`."
        )
    message = f"The phone lacks {some(paths)}."
    return layout.about_files(matrix, "missing-asset", message, fix, paths)


def _damage(asset: Asset, locked: Asset | None, is_table: bool) -> str:
    if locked is None:
        return "is empty" if is_table and asset.bytes == 0 else ""
    # An app's screen may give a hash and no exact size, which is then below zero.
    if 0 <= asset.bytes != locked.bytes:
        return f"has {asset.bytes:,} bytes, not {locked.bytes:,}"
    if asset.sha256 and asset.sha256.lower() != locked.sha256:
        size = "the right size but " if asset.bytes >= 0 else ""
        return f"has {size}the hash {asset.sha256[:12]}, not {locked.sha256[:12]}"
    return ""
