"""What the matrix alone says against proving a claim, so that users hear it before a download."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

from farm.android.apk import Build
from farm.diagnosis.npu import SHOW_THE_DEVICE
from farm.drivers.gaps import listing_gap
from farm.drivers.methods import FROM_SETTINGS
from farm.drivers.registry import driver_class
from farm.drivers.sent import template_key, unsent_parts
from farm.language import Phrase, _, phrase
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix, Profile
from farm.model.lock import Lock
from farm.model.step_tables import step_tables
from farm.results.claims import OWN_SOURCE, ClaimRecord, ProofRecord
from farm.run.claims import all_claims
from farm.words import some

_Gap = tuple[Literal["unproved", "doubted"], Phrase, Phrase]
"""`doubted` is sure. `unproved` may still be proved by what the app says or logs."""


class Forecast:
    def __init__(
        self,
        matrix: Matrix,
        profile: Profile,
        build: Build | None,
        lock: Lock | None,
        untested: Collection[str] = (),
    ) -> None:
        """`untested` are the claims for which the project's suites have no test."""
        self._matrix, self._profile, self._lock, self._untested = matrix, profile, lock, untested
        own = driver_class(matrix) if ":" in matrix.app.driver else None
        self._listing_gap = listing_gap(matrix, build, own)

    def claims(self) -> list[ClaimRecord]:
        rows = list(all_claims(self._matrix, self._profile))
        for row in rows:
            if gap := self._gap(row):
                state, examined, fix = gap
                row.foreseen = ProofRecord(claim=row.claim, state=state, examined=examined, fix=fix)
        return rows

    def warnings(self, rows: Iterable[ClaimRecord]) -> list[str]:
        """One text for each reason why claims that the run must prove may stay unproved."""
        matrix, places = self._matrix, defaultdict(list)
        for row in rows:
            chips = [matrix.chips[row.chip]] if row.chip else matrix.chips.values()
            waived = all(row.claim in matrix.waivers(chip, self._profile) for chip in chips)
            if (gap := row.foreseen) and gap.fix and not (row.left_out or waived):
                key = row.claim, gap.state, gap.examined.shown(), gap.fix.shown()
                places[key].append(row.chip or row.tier or row.part)
        sure = _("`{claim}` cannot be proved ({places}): {why}. {fix}")
        unsure = _("`{claim}` may stay unproved ({places}): {why}. {fix}")
        said = [
            (sure if state == "doubted" else unsure).format(
                claim=claim, places=some(where, 4), why=why, fix=fix
            )
            for (claim, state, why, fix), where in places.items()
        ]
        if said:
            said.append(_("An unproved claim ends the run with 75, unless `waive` gives a reason."))
        return said

    def why_drawn(self, tier: Tier, steps: int) -> str:
        """What it takes to prove a step count by its files. Empty if the matrix has it all."""
        platform = self._matrix.chips[self._matrix.reference_chip].platform
        tables = step_tables(self._matrix, self._lock, {}, platform, tier, steps)
        changes = [] if tables.files else ["set model.step_table, model.sources and model.lock"]
        if self._listing_gap:
            changes.append(self._listing_gap.fix)
        return "; ".join(changes)

    def _gap(self, row: ClaimRecord) -> _Gap | None:
        if row.claim == "fresh":
            return self._fresh(row)
        tier = self._matrix.model.tiers[row.tier or ""]
        if row.claim == "steps":
            return self._steps(tier, row.steps or 0)
        if row.claim == "request":
            return self._unsent(tier, row.part) or self._not_run("request")
        if row.claim == "npu":
            return self._npu(row.chip or "")
        return self._not_run("images")

    def _fresh(self, row: ClaimRecord) -> _Gap | None:
        if not self._matrix.app.downloads:
            said = phrase("the program runs on a model that someone put on the phone")
            return "doubted", said, phrase("Add `app.command.download` and `app.leftovers`.")
        if row.part == OWN_SOURCE and not self._profile.origin_once:
            said = phrase("every phone downloads from the mirror, and none as users do")
            return "unproved", said, phrase("Remove `origin_once: false` from the profile.")
        return None

    def _steps(self, tier: Tier, steps: int) -> _Gap | None:
        by_files = not self.why_drawn(tier, steps) and {"assets", "steps"} & {*self._profile.checks}
        if by_files or len(tier.steps) == 1:
            return None
        if unsent := self._unsent(tier, "steps"):
            return unsent
        has_golden = steps == tier.default_steps or self._profile.steps == "all"
        return None if has_golden and "images" in self._profile.checks else self._not_run("steps")

    def _unsent(self, tier: Tier, part: str) -> _Gap | None:
        if part not in unsent_parts(self._matrix, tier):
            return None
        fields = {"key": template_key(self._matrix), "placeholder": f"{{{part}}}"}
        said = phrase("{key} never sends {placeholder} to the app", **fields)
        if part == "tier":
            fix = phrase("Use {{tier}}, {{size}} or {{precision}} in {key}.", **fields)
            return "doubted", said, fix
        if part == "steps" and len(tier.steps) == 1:
            fix = phrase("Use {placeholder} there, or let `progress` count the steps.", **fields)
            return "unproved", said, fix
        return "doubted", said, phrase("Use {placeholder} there.", **fields)

    def _npu(self, chip: str) -> _Gap | None:
        app, facts = self._matrix.app, self._matrix.app.log_facts
        devices = any(each.device or "?P<device>" in each.pattern for each in facts.graph)
        if app.driver not in FROM_SETTINGS or devices or facts.runtimes:
            return None
        if self._matrix.chips[chip].budgets.cpu_image:
            return self._not_run("npu")
        said = phrase("only the runtime's own log lines can show where the graphs ran")
        return "unproved", said, SHOW_THE_DEVICE

    def _not_run(self, check: str) -> _Gap | None:
        if check not in self._profile.checks:
            fields = {"profile": self._profile.name, "check": check}
            said = phrase("the profile {profile} has no `{check}` check", **fields)
            return "unproved", said, phrase("Add it to the profile's `checks`.")
        if check in self._untested:
            fix = phrase("Run `farm init --demo` in a new folder, and copy its suites.")
            return "unproved", phrase("the project's suites have no test that proves it"), fix
        return None
