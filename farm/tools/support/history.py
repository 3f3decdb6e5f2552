"""What the recorded runs on real phones show about each chip and tier."""

from __future__ import annotations

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from pydantic import BaseModel

from farm.causes import cause_of
from farm.errors import InputError
from farm.history.trends import APPROVED
from farm.results.summary import BuildRecord
from farm.results.support import ONLY_LOOSE, Status
from farm.words import some

_Row = dict[str, Any]
_DAY = 86400
_RUNS = """(SELECT r.id, started, profile, package, version_code, version_name, sha256,
    COALESCE(d.model, r.model) AS model, d.run IS NULL AS first_release
    FROM runs r LEFT JOIN details d ON d.run = r.id WHERE NOT virtual AND package = :package) r"""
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
class Terms:
    """What a run must meet to count today."""

    now: float
    max_age: float
    model: str
    """The locked model's hash. Empty without a lock."""
    differ: Callable[[str, str], bool]
    pin_goldens: bool = False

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
    """The app that ran on real phones. Empty if none has."""
    found = [row[0] for row in db.execute("SELECT DISTINCT package FROM runs WHERE NOT virtual")]
    if (asked and asked not in found) or (not asked and len(found) > 1):
        message = f"the history has runs on real phones of {some(found) or 'no app'}"
        raise InputError(message, "Choose one of them with --package.")
    return asked or next(iter(found), "")


class Results:
    def __init__(self, db: Connection, package: str, tiers: Sequence[str], terms: Terms) -> None:
        self._db, self._package, self._terms = db, package, terms
        self._rows: dict[tuple[str, str], list[_Row]] = defaultdict(list)
        proofs = self._query(f"SELECT * FROM proofs p JOIN {_RUNS} ON r.id = p.run")
        for row in (*self._failures(tiers), *(one for one in proofs if one["status"] != "failing")):
            self._rows[row["chip"], row["tier"]].append(row)

    def entry(self, chip: str, tier: str) -> TierEntry:
        """A failure stands until its own test passes: a shorter run does not take it back."""
        rows = sorted(self._rows[chip, tier], key=_order)
        counting = [row for row in rows if not self._terms.why_not(row)]
        proofs = [row for row in counting if row["status"] == "verified"]
        failures = list({row["test"]: row for row in counting if "test" in row}.values())
        states = [(row, self._state(row, proofs)) for row in sorted(failures, key=_order)]
        if standing := [row for row, state in states if state == "stands"]:
            causes = (cause for row in reversed(standing) for cause in row["causes"].split(", "))
            return self._from(standing[-1], "failing", some(causes))
        if flaky := [row for row, state in states if state == "flaky"]:
            reason = f"the same build both failed ({flaky[-1]['causes']}) and passed"
            return self._from(flaky[-1], "untested", reason)
        decisive = [row for row in rows if row["status"] != "untested"]
        last_failure = max((row for row, _ in states), key=_order, default=None)
        if proofs and not (last_failure and _order(last_failure) > _order(proofs[-1])):
            return self._from(proofs[-1], "verified", "")
        if last_failure:
            reason = "the test that failed passes again, but no whole run has verified the tier"
            return self._from(last_failure, "untested", reason)
        if decisive:
            return self._from(decisive[-1], "untested", self._terms.why_not(decisive[-1]))
        return TierEntry(reason=rows[-1]["reason"] if rows else "no run on a real phone shows it")

    def _state(self, failure: _Row, proofs: Sequence[_Row]) -> str:
        """`stands`, `flaky` or `ended`."""
        passes = self._query(
            f"""SELECT r.*, c.reused, {_FIRMWARE} FROM cells c JOIN {_RUNS} ON r.id = c.run
            WHERE c.test = :test AND c.outcome = 'passed'""",
            test=failure["test"],
        )
        later = [
            run
            for run in passes
            if _order(run) > _order(failure) and run["reused"] <= failure["reused"]
            if not self._terms.differ(run["model"], self._terms.model)
        ]
        # A whole run of the same profile that lacks the test shows that the test is gone.
        later = later or [
            proof
            for proof in proofs
            if _order(proof) > _order(failure) and proof["profile"] == failure["profile"]
        ]
        if not later:
            return "stands"
        changed = failure["approved"] or any(
            run["sha256"] != failure["sha256"]
            or failure["firmware"] not in run["firmware"].split(", ")
            for run in later
        )
        return "ended" if changed else "flaky"

    def _failures(self, tiers: Sequence[str]) -> Iterator[_Row]:
        for row in self._query(
            f"""SELECT f.*, r.*, c.reused, {APPROVED} AS approved FROM failures f
            JOIN {_RUNS} ON r.id = f.run JOIN cells c ON c.run = f.run AND c.test = f.test"""
        ):
            yield row | {"status": "failing"}
        # The first release kept no tiers, but a cell's id names its tier.
        for row in self._query(
            f"""SELECT c.*, r.*, c.cause AS causes, {_FIRMWARE} FROM {_RUNS}
            JOIN cells c ON c.run = r.id WHERE first_release AND c.outcome = 'failed'"""
        ):
            named = [t for t in tiers if re.search(rf"[\[-]{re.escape(t)}[\]-]", row["test"])]
            if row["chip"] and cause_of(row["cause"], "failed").against_chip:
                for tier in [max(named, key=len)] if named else tiers:
                    yield row | {"status": "failing", "tier": tier, "approved": False}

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
            date=datetime.datetime.fromtimestamp(row["started"], datetime.UTC).date(),
            age_days=max(0, int((self._terms.now - row["started"]) // _DAY)),
            exact=row.get("exact", False),
            unchecked=list(filter(None, row.get("unchecked", "").split(","))),
        )


def _order(run: _Row) -> tuple[int, float]:
    """Bisection tests old builds late, so the build comes first."""
    return run["version_code"], run["started"]
