"""The history file: its tables, and putting a run into them."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from farm.causes import cause_of
from farm.errors import FarmFault
from farm.history.rows import Row, rows_of
from farm.results.summary import Summary
from farm.storage import refuse_newer

FORMAT = 2
KEPT_RUNS = 2000
_LOCK_SECONDS = 30

_RUN = "run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE"
_COLUMNS = {
    "parts": "run_id TEXT UNIQUE",
    "cells": "test, chip, phone, outcome, cause, excused, reused, seconds",
    "setups": "chip, what, value",
    "faults": "phone, chip, cause",
    "states": "name, seconds",
    "timings": "phone, chip, tier, steps, kind, seconds",
    "details": "model, lock",
    "images": "test, chip, firmware, request, pixels, golden",
    "figures": "chip, tier, steps, kind, value",
    "proofs": "chip, tier, status, reason, exact, firmware, adapter, unchecked, unproved",
    "failures": "test, chip, tier, causes, firmware, golden",
}
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, started, virtual, profile, package,
        version_code, version_name, sha256, model, caches, exit_code, partial)""",
    *(f"CREATE TABLE IF NOT EXISTS {name} ({_RUN}, {_COLUMNS[name]})" for name in _COLUMNS),
    *(f"CREATE INDEX IF NOT EXISTS {name}_by_run ON {name} (run)" for name in _COLUMNS),
    "CREATE INDEX IF NOT EXISTS cells_by_test ON cells (test)",
    "CREATE INDEX IF NOT EXISTS images_by_request ON images (request, chip)",
    "CREATE INDEX IF NOT EXISTS images_by_test ON images (test)",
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
            refuse_newer(f"the history {path}", version, FORMAT)
            if version < FORMAT:
                _migrate(db)
                db.commit()
                db.execute("BEGIN IMMEDIATE")
            yield db
    except (sqlite3.Error, OSError, OverflowError) as error:
        raise FarmFault(
            f"the history {path} cannot be used: {error}",
            "Check the disk. If the file is damaged, move it away: the next run starts a new one.",
        ) from None


def _migrate(db: sqlite3.Connection) -> None:
    """Makes a new file's tables. In format 1, a run could lack its details and its failures."""
    for statement in _SCHEMA:
        db.execute(statement)
    if "unproved" not in {column["name"] for column in db.execute("PRAGMA table_info(proofs)")}:
        db.execute("ALTER TABLE proofs ADD COLUMN unproved DEFAULT ''")
    lacking = "NOT IN (SELECT run FROM details)"
    db.create_function("against_chip", 1, lambda name: cause_of(name, "failed").against_chip)
    # Such a run kept no tiers, so they are NULL.
    db.execute(
        f"""INSERT INTO failures SELECT run, test, chip, NULL, cause,
        COALESCE((SELECT GROUP_CONCAT(value, ', ') FROM setups s
            WHERE s.run = c.run AND s.chip = c.chip AND what = 'firmware'), ''), ''
        FROM cells c WHERE run {lacking} AND chip IS NOT NULL AND outcome = 'failed'
        AND against_chip(cause)"""
    )
    db.execute(f"INSERT INTO details SELECT id, model, '' FROM runs WHERE id {lacking}")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def insert(db: sqlite3.Connection, summary: Summary) -> int:
    """Add the run, once, and return its row. A merged run takes the place of its shards."""
    if known := db.execute("SELECT run FROM parts WHERE run_id = ?", [summary.run_id]).fetchone():
        return int(known["run"])
    _remove_shards(db, set(summary.shards))
    sharded = {cell.test for cell in summary.other_shards}
    row = {
        **summary.build.model_dump(include={"package", "version_code", "version_name", "sha256"}),
        **summary.model_dump(include={"started", "virtual", "profile", "caches"}),
        "model": _model(db, summary),
        "exit_code": summary.exit_code,
        "partial": any(cell.test not in sharded for cell in summary.unselected),
    }
    sql = f"INSERT INTO runs ({', '.join(row)}) VALUES ({_slots(len(row))}) RETURNING id"
    run = int(db.execute(sql, list(row.values())).fetchone()["id"])
    _add(db, run, rows_of(summary))
    db.execute("DELETE FROM runs WHERE id <= ?", [run - KEPT_RUNS])
    return run


def _remove_shards(db: sqlite3.Connection, shards: set[str]) -> None:
    """An earlier merge goes too, unless it holds a shard that this one lacks."""
    for shard in shards:
        row = db.execute("SELECT run FROM parts WHERE run_id = ?", [shard]).fetchone()
        if row and len(_parts(db, row["run"]) - shards) <= 1:  # That one is the merge's own id.
            db.execute("DELETE FROM runs WHERE id = ?", [row["run"]])


def _parts(db: sqlite3.Connection, run: int) -> set[str]:
    return {row[0] for row in db.execute("SELECT run_id FROM parts WHERE run = ?", [run])}


def _model(db: sqlite3.Connection, summary: Summary) -> str:
    """The hash under which history knows this model. Editing `model.optional` gives a second."""
    row = db.execute(
        """SELECT r.model FROM details d JOIN runs r ON r.id = d.run
        WHERE d.model = :model OR (d.lock = :lock AND d.lock != '') ORDER BY r.id DESC LIMIT 1""",
        {"model": summary.model, "lock": summary.lock},
    ).fetchone()
    return str(row["model"]) if row else summary.model


def _add(db: sqlite3.Connection, run: int, tables: Mapping[str, Iterable[Row]]) -> None:
    for table, rows in tables.items():
        sql = f"INSERT OR IGNORE INTO {table} VALUES ({_slots(_COLUMNS[table].count(',') + 2)})"
        db.executemany(sql, [(run, *row) for row in rows])


def _slots(count: int) -> str:
    return ", ".join("?" * count)
