"""A run beside the builds before it: changed pixels, and times and memory over builds."""

from __future__ import annotations

from collections import defaultdict
from sqlite3 import Connection, Row

from farm.history.trends import ALIKE, NEWEST_FIRST, RECENT_RUNS, UP_TO, build_of
from farm.results.pictures import request_id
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
    """One series for each chip and tier that this run measured, or failed to."""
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
    times = [row for row in rows if row["kind"] in ("warm", "generate")]
    timed = [(row["kind"], row["steps"]) for row in [r for r in times if r in own] or times]
    kind, steps = max(timed, default=("", None), key=lambda one: (one[0] == "warm", one[1]))
    failed = {row["id"] for row in rows if row["kind"] == "failed"} - {row["id"] for row in times}
    points: dict[tuple[int, str], BuildPoint] = {}
    for row in rows:
        name = (
            "seconds" if (row["kind"], row["steps"]) == (kind, steps) else _FIELDS.get(row["kind"])
        )
        if name or row["id"] in failed:
            new = BuildPoint(build=build_of(row), started=row["started"])
            point = points.setdefault((row["version_code"], row["sha256"]), new)
            # A point with no figure stands for a build that made no image.
            if name and row["id"] not in failed:
                setattr(point, name, row["value"])
    latest = list(points.values())[-_BUILDS:]
    return BuildSeries(chip=own[0]["chip"], tier=own[0]["tier"], steps=steps, points=latest)
