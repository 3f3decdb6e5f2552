"""The history file: its tables, and putting a run into them."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from farm.errors import FarmFault, InputError
from farm.report.results import CellRecord, StepRecord, Summary

FORMAT = 1
KEPT_RUNS = 2000
_LOCK_SECONDS = 30
_STATE_STEPS = ("install", "download")
_NOT_THE_PHONE = {
    "interrupted", "stopped-early", "phone-busy", "bad-input", "harness-error", "mirror-failed",
    "missing-capability", "old-build-failed", "results-disk-full",
}  # fmt: skip

_RUN = "run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE"
_TABLES = {
    "parts": "run_id TEXT UNIQUE",
    "cells": "test, chip, phone, outcome, cause, excused, reused, seconds",
    "setups": "chip, what, value",
    "faults": "phone, chip, cause",
    "states": "name, seconds",
    "timings": "phone, chip, tier, steps, kind, seconds",
}
_SCHEMA = (
    """CREATE TABLE runs (id INTEGER PRIMARY KEY, started, virtual, profile, package, version_code,
        version_name, sha256, model, caches, exit_code, partial)""",
    *(f"CREATE TABLE {name} ({_RUN}, {columns})" for name, columns in _TABLES.items()),
    *(f"CREATE INDEX {name}_by_run ON {name} (run)" for name in _TABLES),
    "CREATE INDEX cells_by_test ON cells (test)",
    f"PRAGMA user_version = {FORMAT}",
)


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """The database to ourselves. Nothing is kept unless the caller commits.

    The rollback journal survives a kill as WAL does. It also works on a network disk, and leaves
    one file for CI to keep.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise InputError(
                    f"the history {path} has format {version}, not {FORMAT}",
                    "Upgrade dimensity-farm.",
                )
            for statement in _SCHEMA if version == 0 else ():
                db.execute(statement)
            yield db
    except (sqlite3.Error, OSError, OverflowError) as error:
        raise FarmFault(
            f"the history {path} cannot be used: {error}",
            "Check the disk. If the file is damaged, move it away: the next run starts a new one.",
        ) from None


def insert(db: sqlite3.Connection, summary: Summary) -> int:
    """Add the run, once, and return its row. A merged run takes the place of its shards."""
    find = "SELECT run FROM parts WHERE run_id = ?"
    if known := db.execute(find, [summary.run_id]).fetchone():
        return int(known["run"])
    db.executemany(f"DELETE FROM runs WHERE id IN ({find})", [[part] for part in summary.shards])
    sharded = {cell.test for cell in summary.other_shards}
    row = {
        **summary.build.model_dump(),
        **summary.model_dump(include={"started", "virtual", "profile", "model", "caches"}),
        "exit_code": summary.exit_code,
        "partial": any(cell.test not in sharded for cell in summary.unselected),
    }
    sql = f"INSERT INTO runs ({', '.join(row)}) VALUES ({_slots(len(row))}) RETURNING id"
    run = int(db.execute(sql, list(row.values())).fetchone()["id"])
    for table, rows in _rows(summary).items():
        slots = _slots(_TABLES[table].count(",") + 2)
        db.executemany(f"INSERT INTO {table} VALUES ({slots})", [(run, *row) for row in rows])
    db.execute("DELETE FROM runs WHERE id <= ?", [run - KEPT_RUNS])
    return run


def _slots(count: int) -> str:
    return ", ".join("?" * count)


def _rows(summary: Summary) -> dict[str, Iterable[tuple[object, ...]]]:
    cells = summary.cells
    return {
        "parts": {(run_id,) for run_id in (summary.run_id, *summary.shards)},
        "cells": [_cell(cell, summary.reused) for cell in cells],
        "setups": {(p.chip, "firmware", p.firmware) for p in summary.phones if p.firmware}
        | {
            (cell.chip, "adapter", f"{cell.runtime.adapter} {cell.runtime.version}".strip())
            for cell in cells
            if cell.runtime and cell.runtime.adapter
        },
        "faults": [fault for cell in cells for fault in _faults(cell)],
        "states": [
            (step.name, step.seconds)
            for cell in cells
            if not (cell.reused or summary.reused)
            for step in _walk(cell.steps)
            if step.ok and step.name in _STATE_STEPS
        ],
        "timings": [
            (cell.phone, cell.chip, timing.tier, timing.steps, timing.kind, median(timing.host))
            for cell in cells
            if (timing := cell.timing) and timing.host and cell.outcome == "passed"
        ],
    }


def _cell(cell: CellRecord, reused: bool) -> tuple[object, ...]:
    cause = "" if cell.outcome == "passed" else cell.cause
    seconds = max(0.0, cell.seconds - cell.install_seconds)
    flags = bool(cell.excused), reused or cell.reused
    return cell.test, cell.chip, cell.phone, cell.outcome, cause, *flags, seconds


def _faults(cell: CellRecord) -> list[tuple[object, ...]]:
    faults = [(attempt.phone, attempt.cause) for attempt in cell.attempts]
    if cell.outcome == "not-tested":
        faults.append((cell.phone, cell.cause))
    return [(phone, cell.chip, why) for phone, why in faults if phone and why not in _NOT_THE_PHONE]


def _walk(steps: list[StepRecord]) -> Iterator[StepRecord]:
    for step in steps:
        yield step
        yield from _walk(step.steps)
