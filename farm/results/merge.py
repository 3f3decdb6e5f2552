"""One run from the shards that separate runners made."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from farm.errors import FarmFault, InputError
from farm.results import store
from farm.results.combine import combine
from farm.results.ledger import MISSING_SHARD
from farm.results.summary import CellRecord, Summary

_MUST_AGREE: dict[str, Callable[[Summary], str]] = {
    "builds": lambda run: f"{run.build.version_code} {run.build.sha256}",
    "models": lambda run: run.model,
    "compiled caches": lambda run: run.caches,
    "profiles": lambda run: run.profile,
    "prompts, tiers or step counts": lambda run: run.requests,
    "kinds of phone": lambda run: "virtual" if run.virtual else "real",
}


@dataclass(frozen=True)
class _Shard:
    folder: Path
    summary: Summary


def merge(folders: Sequence[Path], output: Path) -> Summary:
    """Copy the shards' evidence into `output`, and return their summary as one run's.

    The caller holds `claim(output)` until it has written the reports.
    """
    folders = [path.parent if path.name == store.SUMMARY else path for path in folders]
    empty = [folder for folder in folders if not os.path.lexists(folder / store.SUMMARY)]
    shards = _read([folder for folder in folders if folder not in empty])
    if not shards:
        raise FarmFault(
            f"no {store.SUMMARY} in {', '.join(map(str, empty))}",
            "Name the results folder of at least one finished run.",
            cause=MISSING_SHARD,
        )
    _check_agreement(shards)
    _check_output(folders, output)
    store.prepare_folder(output)
    runs = []
    for number, shard in enumerate(shards, 1):
        cells = [_moved(cell, shard.folder, output, number) for cell in shard.summary.cells]
        runs.append(shard.summary.model_copy(update={"cells": cells}))
    return combine(runs, [str(folder) for folder in empty])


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
        image.golden_copy = image.golden_copy and move(image.golden_copy)
    for trace in cell.traces:
        trace.actual = move(trace.actual)
    return cell
