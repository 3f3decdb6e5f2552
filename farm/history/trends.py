"""Questions about the recorded runs. Virtual and real runs, and different apps, never mix."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from sqlite3 import Connection, Row
from typing import Literal, cast

from pydantic import BaseModel

from farm.causes import CAUSES
from farm.results.summary import BuildRecord, Change, Since

RECENT_RUNS = 100
ALIKE = "r.virtual = :virtual AND r.package = :package"
_RECENT = f"SELECT id FROM runs r WHERE {ALIKE} ORDER BY started DESC LIMIT {RECENT_RUNS}"
# Bisection tests old builds late, so the order of builds is not the order of runs.
UP_TO = "(r.version_code, r.started) <= (:version_code, :started)"
NEWEST_FIRST = "ORDER BY r.version_code DESC, r.started DESC, r.id DESC"
_JUDGED = "c.outcome IN ('passed', 'failed')"
_NOT_THE_APP = tuple(name for name, cause in CAUSES.items() if cause.fault == "project")
APPROVED = """f.golden != '' AND f.golden NOT IN (SELECT golden FROM images WHERE test = f.test
    AND run = (SELECT MAX(run) FROM images WHERE test = f.test AND firmware = f.firmware))"""
"""The failure `f` was against a golden that a person has since replaced."""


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
    """Walk back through the builds: to the first that failed for this cause, then to a pass."""
    first_bad, fresh = run, False
    others: list[str] = []
    for row in db.execute(
        f"""SELECT r.*, c.outcome, c.cause, c.reused FROM cells c JOIN runs r ON r.id = c.run
        WHERE c.test = :test AND {_JUDGED} AND {ALIKE} AND {UP_TO} {NEWEST_FIRST}""",
        {**dict(run), "test": test},
    ):
        if row["outcome"] == "passed":
            if fresh and row["reused"]:  # An earlier build's download may have hidden the fault.
                continue
            good = build_of(row)
            return Since(first_bad=build_of(first_bad), last_good=good, other_causes=others)
        if row["cause"] == cause and not others:
            first_bad, fresh = row, not row["reused"]
        elif row["cause"] not in others:
            others.insert(0, row["cause"])
    return Since(first_bad=build_of(first_bad), other_causes=others)


def last_green(db: Connection, run: Row, failing: Iterable[str]) -> Row | None:
    """A green run counts only if it tested what now fails, and did not leave out much else.

    A run of a few chosen cells, such as a step of a bisection, is green without saying much.
    """

    def tests(of: Row, where: str = "TRUE") -> set[str]:
        rows = db.execute(f"SELECT test FROM cells WHERE run = ? AND {where}", [of["id"]])
        return {row["test"] for row in rows}

    wanted, own = set(failing), tests(run, "chip IS NOT NULL")
    fresh = wanted <= tests(run, "NOT reused")
    for candidate in db.execute(
        f"SELECT * FROM runs r WHERE exit_code = 0 AND {ALIKE} AND {UP_TO} {NEWEST_FIRST}",
        dict(run),
    ):
        if candidate["partial"] and not (
            run["partial"] and len(own) > 1 and own <= tests(candidate)
        ):
            continue
        if not wanted or wanted & tests(candidate, f"outcome = 'passed' AND NOT reused * {fresh}"):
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
    """Cells that both passed and failed with the same build, model, caches and kind of install.

    A pass after a test was corrected or an image was approved is not flakiness.
    """
    rows = db.execute(
        f"""SELECT test, SUM(passed) AS passed, SUM(failed) AS failed FROM (
            SELECT test, SUM(outcome = 'passed') AS passed, SUM(outcome = 'failed') AS failed
            FROM cells c JOIN runs r ON r.id = c.run
            WHERE r.id IN ({_RECENT}) AND c.cause NOT IN {_NOT_THE_APP} AND NOT EXISTS
                (SELECT 1 FROM failures f WHERE f.run = c.run AND f.test = c.test AND {APPROVED})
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
