"""What the recorded runs on real phones show about each chip and tier."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, Literal

from pydantic import BaseModel

from farm.errors import InputError
from farm.history.rows import FAILED
from farm.history.trends import APPROVED
from farm.results.ledger import ONLY_LOOSE
from farm.results.summary import BuildRecord
from farm.results.support import Status
from farm.words import some

_Row = dict[str, Any]
_FailureState = Literal["stands", "flaky", "ended"]
_DAY = 86400
_IN_ORDER = "ORDER BY version_code, started"
_RUNS = """(SELECT r.id, started, profile, package, version_code, version_name, sha256, d.model
    FROM runs r JOIN details d ON d.run = r.id WHERE NOT virtual AND package = :package) r"""
_FIRMWARE = """COALESCE((SELECT GROUP_CONCAT(value, ', ') FROM setups s
    WHERE s.run = c.run AND s.chip = c.chip AND what = 'firmware'), '') AS firmware"""


class TierEntry(BaseModel):
    """All but `status` and `reason` describe the run that the answer rests on, if there is one."""

    status: Status = "untested"
    reason: str = ""
    was: Status | None = None
    """What that run showed, where it no longer counts."""
    build: BuildRecord | None = None
    model: str = ""
    firmware: str = ""
    adapter: str = ""
    date: datetime.date | None = None
    age_days: int | None = None
    exact: bool = False
    unchecked: list[str] = []


@dataclass(frozen=True)
class Validity:
    """The ledger judged each run. These are the things that can have changed since."""

    now: float
    max_age: float
    model: str
    """The locked model's hash. Empty without a lock."""
    differ: Callable[[str, str], bool]
    pin_goldens: bool = False

    @property
    def today(self) -> datetime.date:
        return _date(self.now)

    def why_not(self, run: _Row) -> str:
        if self.differ(run["model"], self.model):
            return "the model has changed since"
        if self.now - run["started"] > self.max_age:
            return f"the result is older than {self.max_age / _DAY:g} days"
        if run["status"] == "verified" and self.model and not run["model"]:
            return "the run had no lock, so its model is unknown"
        if run["status"] == "verified" and self.pin_goldens and not run["exact"]:
            return ONLY_LOOSE
        return ""


def app_package(db: Connection, asked: str | None) -> str:
    """The app that ran on real phones. Empty if none has, and for a native program."""
    found = [row[0] for row in db.execute("SELECT DISTINCT package FROM runs WHERE NOT virtual")]
    if (asked and asked not in found) or (not asked and len(found) > 1):
        message = f"the history has runs on real phones of {some(found) or 'no app'}"
        raise InputError(message, "Choose one of them with --package.")
    return asked or next(iter(found), "")


class RecordedRuns:
    def __init__(
        self, db: Connection, package: str, tiers: Sequence[str], validity: Validity
    ) -> None:
        self._db, self._package, self._validity = db, package, validity
        self._failures: dict[tuple[str, str], list[_Row]] = defaultdict(list)
        self._proofs: dict[tuple[str, str], list[_Row]] = defaultdict(list)
        for row in self._query(
            f"""SELECT f.*, r.*, 'failing' AS status, c.reused, {APPROVED} AS approved
            FROM failures f JOIN {_RUNS} ON r.id = f.run
            JOIN cells c ON c.run = f.run AND c.test = f.test {_IN_ORDER}"""
        ):
            for tier in tiers if row["tier"] is None else [row["tier"]]:
                self._failures[row["chip"], tier].append(row)
        for row in self._query(f"SELECT * FROM proofs p JOIN {_RUNS} ON r.id = p.run {_IN_ORDER}"):
            self._proofs[row["chip"], row["tier"]].append(row)

    def entry(self, chip: str, tier: str) -> TierEntry:
        """A failure stands until its own test passes: a shorter run does not take it back."""
        proofs = self._counting(self._proofs[chip, tier], "verified")
        failures = self._counting(self._failures[chip, tier], "failing")
        by_state: dict[_FailureState, list[_Row]] = defaultdict(list)
        for failure in sorted({row["test"]: row for row in failures}.values(), key=_order):
            by_state[self._state(failure, tier, proofs)].append(failure)
        if standing := by_state["stands"]:
            causes = (cause for row in reversed(standing) for cause in row["causes"].split(", "))
            return self._from(standing[-1], "failing", some(causes))
        if flaky := by_state["flaky"]:
            reason = f"the same build both failed ({flaky[-1]['causes']}) and passed"
            return self._from(flaky[-1], "untested", reason)
        if failures and not (proofs and _order(proofs[-1]) >= _order(failures[-1])):
            reason = "the test that failed passes again, but no whole run has verified the tier"
            return self._from(failures[-1], "untested", reason)
        if not proofs:
            return self._untested(chip, tier)
        failed = [row for row in self._proofs[chip, tier] if row["status"] == FAILED]
        if failed and _order(last := failed[-1]) > _order(proofs[-1]):
            reason = f"build {last['version_code']} has failed since: {last['reason']}"
            return self._from(proofs[-1], "untested", reason)
        return self._from(proofs[-1], "verified", "")

    def _counting(self, rows: Sequence[_Row], status: Status) -> list[_Row]:
        return [row for row in rows if row["status"] == status and not self._validity.why_not(row)]

    def _untested(self, chip: str, tier: str) -> TierEntry:
        rows = self._proofs[chip, tier]
        verified = [row for row in rows if row["status"] == "verified"]
        if last := max((*self._failures[chip, tier], *verified), key=_order, default=None):
            return self._from(last, "untested", self._validity.why_not(last))
        return TierEntry(reason=rows[-1]["reason"] if rows else "no run on a real phone shows it")

    def _runs_with(self, failure: _Row) -> set[int]:
        """Those that have the test on any chip: a shared test moves between chips."""
        rows = self._query(
            """SELECT run FROM cells
            WHERE REPLACE(test, 'chip_' || chip, '') = REPLACE(:test, 'chip_' || :chip, '')""",
            test=failure["test"],
            chip=failure["chip"],
        )
        return {row["run"] for row in rows}

    def _state(self, failure: _Row, tier: str, proofs: Sequence[_Row]) -> _FailureState:
        """Neither a skip nor a pass that left a claim unproved takes a failure back."""
        cells = self._query(
            f"""SELECT r.*, c.outcome, c.reused, {_FIRMWARE}
            FROM cells c JOIN {_RUNS} ON r.id = c.run WHERE c.test = :test""",
            test=failure["test"],
        )
        unproved = {row["id"] for row in self._proofs[failure["chip"], tier] if row["unproved"]}
        later = [
            cell
            for cell in cells
            if cell["outcome"] == "passed" and cell["id"] not in unproved
            if _order(cell) > _order(failure) and cell["reused"] <= failure["reused"]
            if not self._validity.differ(cell["model"], self._validity.model)
        ] or _without_the_test(proofs, failure, self._runs_with(failure))
        if not later:
            return "stands"
        changed = failure["approved"] or any(
            run["sha256"] != failure["sha256"]
            or failure["firmware"] not in run["firmware"].split(", ")
            for run in later
        )
        return "ended" if changed else "flaky"

    def _query(self, sql: str, **values: object) -> list[_Row]:
        return [dict(row) for row in self._db.execute(sql, {"package": self._package, **values})]

    def _from(self, row: _Row, status: Status, reason: str) -> TierEntry:
        return TierEntry(
            status=status,
            reason=reason,
            was=None if status == row["status"] else row["status"],
            build=BuildRecord.model_validate(row),
            model=row["model"],
            firmware=row["firmware"],
            adapter=row.get("adapter", ""),
            date=_date(row["started"]),
            age_days=max(0, int((self._validity.now - row["started"]) // _DAY)),
            exact=row.get("exact", False),
            unchecked=list(filter(None, row.get("unchecked", "").split(","))),
        )


def _without_the_test(proofs: Sequence[_Row], failure: _Row, runs_with_it: set[int]) -> list[_Row]:
    """A later whole run of the same profile that lacks the test shows that the test is gone."""
    return [
        proof
        for proof in proofs
        if _order(proof) > _order(failure) and proof["profile"] == failure["profile"]
        if proof["id"] not in runs_with_it
    ]


def _date(time: float) -> datetime.date:
    return datetime.datetime.fromtimestamp(time, datetime.UTC).date()


def _order(run: _Row) -> tuple[int, float]:
    """Bisection tests old builds late, so the build comes first."""
    return run["version_code"], run["started"]
