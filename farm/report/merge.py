"""One run from the shards that separate runners made with `--chip`."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from farm.errors import FarmFault, InputError
from farm.report import store
from farm.report.results import CellRecord, PlannedCell, Summary, Trend
from farm.words import some

_MISSING = "missing-shard"
_FIX = "Read the log of that shard's job, run it again, and merge again."
# A failure is never outvoted by a second try, and any verdict beats the lack of one.
_STRONGEST_LAST = ("not-tested", "skipped", "passed", "failed")
_MUST_AGREE: dict[str, Callable[[Summary], str]] = {
    "builds": lambda run: f"{run.build.version_code} {run.build.sha256}",
    "models": lambda run: run.model,
    "compiled caches": lambda run: run.caches,
    "profiles": lambda run: run.profile,
    "kinds of phone": lambda run: "virtual" if run.virtual else "real",
}


@dataclass(frozen=True)
class _Shard:
    folder: Path
    summary: Summary


def merge(folders: Sequence[Path], output: Path) -> Summary:
    """Copy the shards' evidence into `output`, and return their summary as one run's."""
    folders = [path.parent if path.name == store.SUMMARY else path for path in folders]
    empty = [folder for folder in folders if not os.path.lexists(folder / store.SUMMARY)]
    shards = _read([folder for folder in folders if folder not in empty])
    if not shards:
        raise FarmFault(
            f"no {store.SUMMARY} in {', '.join(map(str, empty))}",
            "Name the results folder of at least one finished run.",
            cause=_MISSING,
        )
    _check_agreement(shards)
    _check_output(folders, output)
    store.prepare_folder(output)
    versions = defaultdict(list)
    for number, shard in enumerate(shards, 1):
        for cell in shard.summary.cells:
            versions[cell.test].append(_moved(cell, shard.folder, output, number))
    return _combine([s.summary for s in shards], list(map(_choose, versions.values())), empty)


def _read(folders: list[Path]) -> list[_Shard]:
    shards = [_Shard(folder, store.read_summary(folder)) for folder in folders]
    return list({shard.summary.run_id: shard for shard in shards}.values())


def _check_agreement(shards: list[_Shard]) -> None:
    first, *others = shards
    for what, of in _MUST_AGREE.items():
        for other in others:
            if of(other.summary) != of(first.summary):
                raise InputError(
                    f"the shards have different {what}: {first.folder} has "
                    f"{of(first.summary)!r}, and {other.folder} has {of(other.summary)!r}",
                    "Merge only the shards of one run.",
                )


def _check_output(folders: list[Path], output: Path) -> None:
    target = output.resolve()
    for folder in folders:
        source = folder.resolve()
        if source == target or any(source.is_relative_to(target / name) for name in store.OURS):
            raise InputError(
                f"merging into {output} would overwrite {folder}", "Give another --output."
            )


def _moved(cell: CellRecord, source: Path, output: Path, number: int) -> CellRecord:
    """The cell, with its evidence in a folder that no other shard uses."""

    def move(name: str) -> str:
        new = str(PurePosixPath(store.EVIDENCE, str(number), name))
        if (file := store.evidence(source, name)) and not (output / new).exists():
            try:
                (output / new).parent.mkdir(parents=True, exist_ok=True)
                store.duplicate(file, output / new)
            except OSError as error:
                message = f"cannot copy {file} into {output}: {error.strerror}"
                raise FarmFault(message, "Check the disk, then merge again.") from None
        return new

    cell = cell.model_copy(deep=True)
    cell.files = {name: move(path) for name, path in cell.files.items()}
    for image in cell.images:
        image.actual = move(image.actual)
        image.golden = image.golden and move(image.golden)
        image.heatmap = image.heatmap and move(image.heatmap)
    return cell


def _choose(versions: list[CellRecord]) -> CellRecord:
    best = max(versions, key=lambda c: (_STRONGEST_LAST.index(c.outcome), not c.excused, c.start))
    if others := {c.outcome for c in versions if c.cause != _MISSING} - {best.outcome}:
        best.notes.append(f"In another shard, this cell ended {', '.join(sorted(others))}.")
    return best


def _combine(runs: list[Summary], cells: list[CellRecord], empty: list[Path]) -> Summary:
    chips = {chip: status for run in runs for chip, status in run.chips.items()}
    have = {cell.test for cell in cells}
    lacking = {c.test: c for run in runs for c in run.other_shards if c.test not in have}
    missing = [_missing(cell, chips, empty) for cell in lacking.values()]
    # Even if no other shard can tell what a folder should have held, its absence is not green.
    missing = missing or [_missing_folder(folder) for folder in dict.fromkeys(empty)]
    have |= lacking.keys()
    parts = sorted({part for run in runs for part in run.shards or [run.run_id]})
    identity = "\n".join([*parts, *(cell.test for cell in missing)])
    started = min(run.started for run in runs)
    merged = {
        "run_id": hashlib.sha256(identity.encode()).hexdigest()[:32],
        "shards": parts,
        "started": started,
        "seconds": max(run.started + run.seconds for run in runs) - started,
        "reused": any(run.reused for run in runs),
        "interrupted": any(run.interrupted for run in runs),
        "chips": chips,
        "phones": list({phone.id: phone for run in runs for phone in run.phones}.values()),
        "cells": [*cells, *missing],
        "unselected": list(
            {c.test: c for run in runs for c in run.unselected if c.test not in have}.values()
        ),
        "other_shards": [],
        "trend": _joined([run.trend for run in runs if run.trend]),
    }
    return runs[0].model_copy(update=merged)


def _missing(cell: PlannedCell, chips: dict[str, str], empty: list[Path]) -> CellRecord:
    absent = f"; no {store.SUMMARY} in {some(map(str, empty))}" if empty else ""
    status = chips.get(cell.chip or "", "required")
    return CellRecord(
        **cell.model_dump(),
        outcome="not-tested",
        causes=[_MISSING],
        message=f"no shard has this cell's result{absent}",
        fix=_FIX,
        excused=None if status == "required" else f"the chip is {status}",
    )


def _missing_folder(folder: Path) -> CellRecord:
    return CellRecord(
        test=f"shard::{folder}",
        outcome="not-tested",
        causes=[_MISSING],
        message=f"{folder} has no {store.SUMMARY}",
        fix=_FIX,
    )


def _joined(trends: list[Trend]) -> Trend | None:
    if not trends:
        return None
    # A shard that passed is its own last green run, so the oldest baseline is the telling one.
    oldest = min(trends, key=lambda trend: (trend.green is None, trend.green_started))
    alike = [trend for trend in trends if trend.green == oldest.green]
    joined = {
        "since": {test: since for trend in trends for test, since in trend.since.items()},
        "flaky": sorted({test for trend in trends for test in trend.flaky}),
        "changes": list({(c.what, c.chip): c for trend in alike for c in trend.changes}.values()),
    }
    return oldest.model_copy(update=joined)
