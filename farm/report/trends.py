"""Questions about the recorded runs. Virtual and real runs, and different apps, never mix."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from sqlite3 import Connection, Row
from typing import Literal, cast

from pydantic import BaseModel

from farm.report.results import GOLDEN_CAUSES, BuildRecord, Change, Since

RECENT_RUNS = 100
_ALIKE = "r.virtual = :virtual AND r.package = :package"
_RECENT = f"SELECT id FROM runs r WHERE {_ALIKE} ORDER BY started DESC LIMIT {RECENT_RUNS}"
# Bisection tests old builds late, so the order of builds is not the order of runs.
_UP_TO = "(r.version_code, r.started) <= (:version_code, :started)"
_NEWEST_FIRST = "ORDER BY r.version_code DESC, r.started DESC, r.id DESC"
_JUDGED = "c.outcome IN ('passed', 'failed')"


class Failure(Since):
    test: str
    chip: str | None
    cause: str
    excused: bool
    new: bool
    """The latest build is the first bad one."""


class Flaky(BaseModel):
    test: str
    passed: int
    failed: int


class Unreliable(BaseModel):
    phone: str
    chip: str | None
    runs: int
    faulty_runs: int
    causes: dict[str, int]


class Overview(BaseModel):
    """What `farm history --json` prints."""

    format: Literal[1] = 1
    virtual: bool = False
    runs: int = 0
    build: BuildRecord | None = None
    started: float = 0
    failures: list[Failure] = []
    not_tested: list[str] = []
    flaky: list[Flaky] = []
    unreliable: list[Unreliable] = []
    green: BuildRecord | None = None
    green_started: float = 0
    changes: list[Change] = []


def overview(db: Connection, virtual: bool | None) -> Overview:
    """The state of the latest build. With `virtual` None, on real phones if any have run."""
    runs = db.execute("SELECT * FROM runs ORDER BY started, id").fetchall()
    if virtual is None:
        virtual = bool(runs) and all(run["virtual"] for run in runs)
    runs = [run for run in runs if run["virtual"] == virtual]
    if not runs:
        return Overview(virtual=virtual)
    head = _head(runs)
    latest = _latest_cells(db, head)
    failures = [_failure(db, head, cell) for cell in latest if cell["outcome"] == "failed"]
    green = last_green(db, head, [failure.test for failure in failures if not failure.excused])
    return Overview(
        virtual=virtual,
        runs=sum(run["package"] == head["package"] for run in runs),
        build=build_of(head),
        started=head["started"],
        failures=failures,
        not_tested=[cell["test"] for cell in latest if cell["outcome"] == "not-tested"],
        flaky=flaky(db, head),
        unreliable=_unreliable(db, head),
        green=build_of(green) if green else None,
        green_started=green["started"] if green else 0,
        changes=changes(db, green, head) if green else [],
    )


def _head(runs: list[Row]) -> Row:
    """The latest run, less any that only looked back at a few cells of an older build."""
    head = runs[0]
    for run in runs:
        older = run["package"] == head["package"] and run["version_code"] < head["version_code"]
        if not (run["partial"] and older):
            head = run
    return head


def _latest_cells(db: Connection, head: Row) -> list[Row]:
    """Each cell's last verdict on the build, which shards and reruns may have given."""
    rows = db.execute(
        f"""SELECT c.* FROM cells c JOIN runs r ON r.id = c.run WHERE r.id IN ({_RECENT})
        AND r.sha256 = :sha256 AND r.model = :model ORDER BY {_JUDGED}, r.started, c.rowid""",
        dict(head),
    )
    return list({row["test"]: row for row in rows}.values())


def _failure(db: Connection, head: Row, cell: Row) -> Failure:
    start = since(db, head, cell["test"], cell["cause"])
    facts = {name: cell[name] for name in ("test", "chip", "cause", "excused")}
    return Failure(**facts, **dict(start), new=start.first_bad == build_of(head))


def build_of(run: Row) -> BuildRecord:
    return BuildRecord(**{name: run[name] for name in BuildRecord.model_fields})


def since(db: Connection, run: Row, test: str, cause: str) -> Since:
    """Walk back through the builds for as long as the cell failed for this cause."""
    first_bad, fresh = run, False
    for row in db.execute(
        f"""SELECT r.*, c.outcome, c.cause, c.reused FROM cells c JOIN runs r ON r.id = c.run
        WHERE c.test = :test AND {_JUDGED} AND {_ALIKE} AND {_UP_TO} {_NEWEST_FIRST}""",
        {**dict(run), "test": test},
    ):
        if row["outcome"] == "passed":
            if fresh and row["reused"]:  # An earlier build's download may have hidden the fault.
                continue
            return Since(first_bad=build_of(first_bad), last_good=build_of(row))
        if row["cause"] != cause:
            break
        first_bad, fresh = row, not row["reused"]
    return Since(first_bad=build_of(first_bad))


def last_green(db: Connection, run: Row, failing: Iterable[str]) -> Row | None:
    """A run that tested none of what now fails is no baseline for it, however green."""
    wanted = set(failing)
    for candidate in db.execute(
        f"SELECT * FROM runs r WHERE exit_code = 0 AND {_ALIKE} AND {_UP_TO} {_NEWEST_FIRST}",
        dict(run),
    ):
        passed = db.execute(
            "SELECT test FROM cells WHERE run = ? AND outcome = 'passed'", [candidate["id"]]
        )
        if not wanted or any(row["test"] in wanted for row in passed):
            return cast(Row, candidate)
    return None


def changes(db: Connection, before: Row, after: Row) -> list[Change]:
    found = [
        Change(what="build", before=build_of(before).label, after=build_of(after).label),
        Change(what="model", before=before["model"][:12], after=after["model"][:12]),
        Change(what="compiled caches", before=before["caches"][:12], after=after["caches"][:12]),
    ]
    old, new = _setups(db, before), _setups(db, after)
    found += [
        Change(what=what, chip=chip, before=old[chip, what], after=value)
        for (chip, what), value in new.items()
        if (chip, what) in old
    ]
    return [change for change in found if change.before != change.after]


def _setups(db: Connection, run: Row) -> dict[tuple[str, Literal["firmware", "adapter"]], str]:
    values = defaultdict(list)
    for row in db.execute("SELECT * FROM setups WHERE run = :id ORDER BY 2, 3, 4", dict(run)):
        values[row["chip"], row["what"]].append(row["value"])
    return {key: ", ".join(found) for key, found in values.items()}


def flaky(db: Connection, run: Row) -> list[Flaky]:
    """Cells that both passed and failed with the same build, model, caches and kind of install."""
    rows = db.execute(
        f"""SELECT test, SUM(passed) AS passed, SUM(failed) AS failed FROM (
            SELECT test, SUM(outcome = 'passed') AS passed, SUM(outcome = 'failed') AS failed
            FROM cells c JOIN runs r ON r.id = c.run
            WHERE r.id IN ({_RECENT}) AND c.cause NOT IN {GOLDEN_CAUSES}
            GROUP BY test, sha256, model, caches, reused HAVING passed AND failed
        ) GROUP BY test ORDER BY failed DESC, test""",
        dict(run),
    )
    return [Flaky(**dict(row)) for row in rows]


def _unreliable(db: Connection, run: Row) -> list[Unreliable]:
    """Phones with faults in two recent runs or more: one bad night is not a pattern."""
    faults = defaultdict(list)
    for row in db.execute(f"SELECT * FROM faults WHERE run IN ({_RECENT})", dict(run)):
        faults[row["phone"]].append(row)
    found = []
    for phone, rows in faults.items():
        faulty = {row["run"] for row in rows}
        if len(faulty) < 2:
            continue
        served = db.execute(
            f"SELECT DISTINCT run FROM cells WHERE phone = :phone AND run IN ({_RECENT})",
            {**dict(run), "phone": phone},
        )
        found.append(
            Unreliable(
                phone=phone,
                chip=rows[0]["chip"],
                runs=len(faulty | {row["run"] for row in served}),
                faulty_runs=len(faulty),
                causes=dict(Counter(row["cause"] for row in rows).most_common()),
            )
        )
    return sorted(found, key=lambda phone: -phone.faulty_runs / phone.runs)
