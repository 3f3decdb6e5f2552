"""A run beside the builds before it: changed pixels, and times and memory over builds."""

from __future__ import annotations

from collections import defaultdict
from sqlite3 import Connection, Row

from farm.history.rows import request_id
from farm.history.trends import ALIKE, NEWEST_FIRST, RECENT_RUNS, UP_TO, build_of
from farm.results.summary import BuildPoint, BuildSeries, PixelChange, Summary

_BUILDS = 20
_FIELDS = {
    "first": "first_seconds",
    "cold": "cold_seconds",
    "pss": "peak_pss_mb",
    "dma": "peak_dma_mb",
}


def pixel_changes(db: Connection, run: Row, summary: Summary) -> list[PixelChange]:
    """Each image against the latest earlier build that made it with the same model and firmware."""
    firmware = {phone.id: phone.firmware for phone in summary.phones}
    changes = []
    for cell, image in ((one, image) for one in summary.cells for image in one.images):
        if not (cell.chip and image.pixels):
            continue
        earlier = db.execute(
            f"""SELECT r.*, i.pixels FROM images i JOIN runs r ON r.id = i.run
            WHERE i.request = :request AND i.chip = :chip AND i.firmware = :firmware
            AND i.pixels != '' AND r.model = :model AND r.sha256 != :sha256 AND {ALIKE} AND {UP_TO}
            {NEWEST_FIRST} LIMIT 50""",
            dict(run)
            | {"request": request_id(image), "chip": cell.chip}
            | {"firmware": firmware.get(cell.phone or "", "")},
        ).fetchall()
        then = {row["pixels"] for row in earlier if row["sha256"] == earlier[0]["sha256"]}
        if then and image.pixels not in then:
            since = build_of(earlier[0])
            changes.append(
                PixelChange(test=cell.test, chip=cell.chip, sha256=image.sha256, since=since)
            )
    return changes


def series(db: Connection, run: Row) -> list[BuildSeries]:
    """One series for each chip and tier that this run measured."""
    rows = db.execute(
        f"""SELECT r.*, f.* FROM figures f JOIN runs r ON r.id = f.run WHERE r.id IN
        (SELECT id FROM runs r WHERE {ALIKE} AND {UP_TO} {NEWEST_FIRST} LIMIT {RECENT_RUNS})
        ORDER BY r.version_code, r.started""",
        dict(run),
    )
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["chip"], row["tier"]].append(row)
    return [
        _series(rows, own)
        for rows in grouped.values()
        if (own := [row for row in rows if row["id"] == run["id"]])
    ]


def _series(rows: list[Row], own: list[Row]) -> BuildSeries:
    # A line that mixed step counts, or warm images with others, would show changes that are none.
    timed = [(row["kind"], row["steps"]) for row in own if row["kind"] in ("warm", "generate")]
    kind, steps = max(timed, default=("", None), key=lambda one: (one[0] == "warm", one[1]))
    points: dict[tuple[int, str], BuildPoint] = {}
    for row in rows:
        is_time = (row["kind"], row["steps"]) == (kind, steps)
        if name := "seconds" if is_time else _FIELDS.get(row["kind"]):
            new = BuildPoint(build=build_of(row), started=row["started"])
            setattr(
                points.setdefault((row["version_code"], row["sha256"]), new), name, row["value"]
            )
    latest = list(points.values())[-_BUILDS:]
    return BuildSeries(chip=own[0]["chip"], tier=own[0]["tier"], steps=steps, points=latest)
