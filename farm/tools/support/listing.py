"""The support list for all chips: history's results, people's decisions and users' reports."""

from __future__ import annotations

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, computed_field

from farm.errors import InputError
from farm.history.database import transaction
from farm.matrix.chips import candidates, catalogue, chip_id, platform_for
from farm.matrix.load import locate
from farm.matrix.schema import Matrix
from farm.matrix.section import suggest
from farm.results.support import Status, overall
from farm.tools.support.history import RecordedRuns, TierEntry, Validity, app_package

if TYPE_CHECKING:
    from farm.tools.explain.user_report import UserReport

_MOST_VALUES = 10


class Reported(BaseModel):
    """What users said. It never changes a status."""

    count: int
    outcomes: dict[str, int]
    """How many said `failed`, `worked` or were `unclear`."""
    causes: dict[str, int]
    builds: dict[str, int]
    firmware: dict[str, int]


class ChipEntry(BaseModel):
    name: str
    platform: str
    tiers: dict[str, TierEntry]
    reported: Reported | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status:
        return overall(tier.status for tier in self.tiers.values())


class SupportList(BaseModel):
    format: Literal[1] = 1
    date: datetime.date
    package: str
    model: str
    chips: dict[str, ChipEntry]
    other_reports: dict[str, Reported] = {}
    """Reports that do not tell the chip: by platform, or under `unknown`."""


def build_list(
    matrix: Matrix,
    history: Path,
    validity: Validity,
    reports: Sequence[UserReport] = (),
    package: str | None = None,
) -> SupportList:
    if not history.is_file():
        raise InputError(
            f"there is no history at {history}, and a list without one would hide every failure",
            "Run the tests, or record finished runs with `farm report RESULTS --history STATE`.",
        )
    tiers = list(matrix.model.tiers)
    with transaction(history) as db:
        package = app_package(db, package)
        results = RecordedRuns(db, package, tiers, validity)
        chips = {}
        for chip in matrix.chips.values():
            entries = {tier: results.entry(chip.id, tier) for tier in tiers}
            for entry in entries.values():
                if chip.status == "bring-up" and entry.status == "verified":
                    entry.status, entry.was = "untested", "verified"
                    entry.reason = "the chip is in bring-up"
            chips[chip.id] = ChipEntry(name=_name(chip.id), platform=chip.platform, tiers=entries)
    _mark_failing(matrix, chips)
    listed = SupportList(date=validity.today, package=package, model=validity.model, chips=chips)
    _add_reports(listed, tiers, reports)
    return listed


def outside_chip(chip: str, tiers: Iterable[str]) -> ChipEntry:
    entries = {tier: TierEntry(reason="the chip is not in the matrix") for tier in tiers}
    return ChipEntry(name=_name(chip), platform=platform_for(chip) or "", tiers=entries)


def _name(chip: str) -> str:
    return catalogue().chips[chip].name if chip in catalogue().chips else chip


def _mark_failing(matrix: Matrix, chips: dict[str, ChipEntry]) -> None:
    tiers = matrix.model.tiers
    for index, mark in enumerate(matrix.support.failing):
        chip, key = chip_id(mark.chip), f"support.failing.{index}"
        if chip not in chips and not platform_for(chip):
            fix = suggest(chip, [*chips, *catalogue().chips]) + " Or name its platform."
            raise InputError(f"{locate(matrix, key)}: no chip is called {mark.chip!r}", fix)
        if mark.tier is not None and mark.tier not in tiers:
            message = f"{locate(matrix, key)}: the matrix has no tier {mark.tier!r}"
            raise InputError(message, suggest(mark.tier, tiers))
        on_platform = [name for name, entry in chips.items() if entry.platform == chip]
        for name in on_platform or [chip]:
            entry = chips.setdefault(name, outside_chip(name, tiers))
            for tier in [mark.tier] if mark.tier else tiers:
                if entry.tiers[tier].status != "failing":
                    entry.tiers[tier] = TierEntry(status="failing", reason=mark.reason)


def _add_reports(listed: SupportList, tiers: Sequence[str], reports: Sequence[UserReport]) -> None:
    by_chip, others = defaultdict(list), defaultdict(list)
    for report in reports:
        possible = [report.chip] if report.chip else report.chips or candidates(report.platform)
        if len(possible) == 1:
            by_chip[possible[0]].append(report)
        else:
            others[_plain(report.platform) or "unknown"].append(report)
    for chip, own in by_chip.items():
        listed.chips.setdefault(chip, outside_chip(chip, tiers)).reported = _reported(own)
    listed.other_reports = {name: _reported(own) for name, own in sorted(others.items())}


def _reported(reports: Sequence[UserReport]) -> Reported:
    def tally(values: Iterable[str]) -> dict[str, int]:
        return dict(Counter(filter(None, map(_plain, values))).most_common(_MOST_VALUES))

    return Reported(
        count=len(reports),
        outcomes=tally(report.outcome for report in reports),
        causes=tally(cause for report in reports for cause in report.causes[:1]),
        builds=tally(report.build for report in reports),
        firmware=tally(report.firmware for report in reports),
    )


def _plain(text: str) -> str:
    """Strangers wrote it, and a template may put it into any format: keep no quotes or markup."""
    return re.sub(r"[^\w./:+-]+", "_", text)[:120]
