"""Past runs, kept in SQLite. Trouble with history never stops a run or loses its results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Row
from statistics import median

from farm.errors import FarmError
from farm.history import builds, trends
from farm.history.database import insert, transaction
from farm.results.store import storable
from farm.results.summary import Summary, Trend

_SAMPLES = 5
_MOST_TIMINGS = 20


@dataclass(frozen=True)
class Durations:
    """Typical seconds: of each cell without its install, and of `install` and `download`."""

    cells: dict[str, float] = field(default_factory=dict)
    states: dict[str, float] = field(default_factory=dict)


class History:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "history.sqlite"

    def record(self, summary: Summary) -> str:
        """Add the run, unless it is there. Returns why it could not be added, or ""."""
        try:
            with transaction(self.path) as db:
                insert(db, storable(summary))
                db.commit()
        except FarmError as error:
            return f"This run was not recorded: {error.message}. {error.fix}"
        return ""

    def annotate(self, summary: Summary) -> Summary:
        """The summary with its `trend`: since when each cell fails, and what has changed."""
        try:
            trend = self._trend(storable(summary))
        except FarmError as error:
            trend = Trend(problem=f"No trends: {error.message}. {error.fix}")
        return summary.model_copy(update={"trend": trend})

    def _trend(self, summary: Summary) -> Trend:
        failed = [cell for cell in summary.cells if cell.outcome == "failed"]
        with transaction(self.path) as db:
            # Never committed: the run is there only to be compared with the others.
            run = db.execute("SELECT * FROM runs WHERE id = ?", [insert(db, summary)]).fetchone()
            green = trends.last_green(db, run, [cell.test for cell in failed if not cell.excused])
            return Trend(
                since={cell.test: trends.since(db, run, cell.test, cell.cause) for cell in failed},
                flaky=[cell.test for cell in trends.flaky(db, run)],
                green=trends.build_of(green) if green else None,
                green_started=green["started"] if green else 0,
                changes=trends.changes(db, green, run) if green else [],
                pixels=builds.pixel_changes(db, run, summary),
                series=builds.series(db, run),
            )

    def overview(self, virtual: bool | None = None) -> trends.Overview:
        """Raises FarmError if the file cannot be read."""
        if not self.path.exists():
            return trends.Overview(virtual=bool(virtual))
        with transaction(self.path) as db:
            return trends.overview(db, virtual)

    def durations(self, virtual: bool) -> Durations:
        """Medians of the last few that passed."""
        recent = f"""JOIN runs r ON r.id = run WHERE r.id IN
            (SELECT id FROM runs WHERE virtual = ? ORDER BY started DESC LIMIT {trends.RECENT_RUNS})
        """
        order = "ORDER BY started DESC"
        cells = f"SELECT test, seconds FROM cells {recent} AND outcome = 'passed' {order}"
        states = f"SELECT name, seconds FROM states {recent} {order}"
        return Durations(
            _typical(self._read(cells, virtual)), _typical(self._read(states, virtual))
        )

    def last_failed(self, virtual: bool) -> set[str]:
        """The cells that failed, and have not passed since."""
        rows = self._read(
            """SELECT test, outcome, MAX(started) FROM cells JOIN runs r ON r.id = run
            WHERE virtual = ? AND outcome IN ('passed', 'failed') GROUP BY test""",
            virtual,
        )
        return {row["test"] for row in rows if row["outcome"] == "failed"}

    def timings(
        self,
        where: str,
        tier: str,
        steps: int,
        kind: str,
        virtual: bool,
        exclude_build: str = "",
        *,
        package: str | None = None,
        model: str | None = None,
    ) -> list[float]:
        """The median of each recent passing run of an app and model on a phone or chip.

        The oldest comes first. `exclude_build` is an APK's sha256: a build must not become its
        own baseline.
        """
        rows = self._read(
            f"""SELECT seconds FROM timings t JOIN runs r ON r.id = t.run
            JOIN details d ON d.run = r.id
            WHERE ? IN (phone, chip) AND tier = ? AND steps = ? AND kind = ? AND virtual = ?
            AND (sha256 = '' OR sha256 != ?) AND package = COALESCE(?, package)
            AND COALESCE(?, r.model) IN (r.model, d.model)
            ORDER BY started DESC LIMIT {_MOST_TIMINGS}""",
            *(where, tier, steps, kind, virtual, exclude_build, package, model),
        )
        return [row["seconds"] for row in reversed(rows)]

    def _read(self, sql: str, *values: object) -> list[Row]:
        """Nothing from a file that cannot be read: `annotate` tells the user about that."""
        try:
            if self.path.exists():
                with transaction(self.path) as db:
                    return db.execute(sql, values).fetchall()
        except (FarmError, OSError):
            pass
        return []


def _typical(newest_first: Iterable[Row]) -> dict[str, float]:
    samples = defaultdict(list)
    for name, seconds in newest_first:
        samples[name].append(seconds)
    return {name: median(values[:_SAMPLES]) for name, values in samples.items()}
