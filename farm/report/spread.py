"""Where a fault shows and where it does not: in a build, a chip, a tier or one phone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from farm.language import _
from farm.report.text import listed

Pattern = Literal["build", "chip", "tier", "phone", "undecided"]


class CellResult(Protocol):
    """A result. `row` is the test without its chip, and preflight cells have no chip."""

    @property
    def outcome(self) -> str: ...
    @property
    def row(self) -> str: ...
    @property
    def check(self) -> str | None: ...
    @property
    def chip(self) -> str | None: ...
    @property
    def tier(self) -> str | None: ...
    @property
    def phone(self) -> str | None: ...
    @property
    def reused(self) -> bool: ...


@dataclass(frozen=True)
class Spread:
    follows: Pattern
    where: str
    """The tiers, chips and check that failed."""
    where_not: str
    """What passed, and what that shows."""


def spread(failed: Sequence[CellResult], cells: Sequence[CellResult], common: str = "") -> Spread:
    """`failed` are the cells of one fault, and `cells` the whole run.

    `common` names what all chips share and may have changed. By default, the build.
    """
    hits = [cell for cell in failed if cell.chip]
    if not hits:
        return Spread("build", _("In preflight, with no phone."), "")
    passed = [cell for cell in cells if cell.outcome == "passed" and cell.chip]
    if not all(cell.reused for cell in hits):
        # A phone that kept its download never met a fault of the fresh install.
        passed = [cell for cell in passed if not cell.reused]
    good_chips = _other_chips(hits, passed)
    pattern, where_not = _pattern(hits, passed, good_chips)
    where = _where(hits, passed)
    if len(hits) < len(failed):
        where += " " + _("Preflight found it too.")
        if pattern == "undecided":
            pattern, where_not = "build", _("No other chip can be compared.")
    untested = _other_chips(hits, [cell for cell in cells if cell.outcome == "not-tested"])
    if untested := [chip for chip in untested if chip not in good_chips]:
        where_not += " " + _("Not tested: {chips}.").format(chips=listed(untested))
    return Spread(pattern, where, where_not.replace("{common}", common or _("the build")))


def _other_chips(hits: list[CellResult], cells: list[CellResult]) -> list[str]:
    """The chips without the fault on which `cells` has one of the fault's tests."""
    chips, rows = {cell.chip for cell in hits}, {cell.row for cell in hits}
    return _names(cell.chip for cell in cells if cell.row in rows and cell.chip not in chips)


def _where(hits: list[CellResult], passed: list[CellResult]) -> str:
    tiers, good_tiers = _tiers(hits, passed)
    one_tier = len({cell.tier for cell in hits}) == len(tiers) == 1
    text = _("Tier {tiers} on {chips}{only}.") if good_tiers or one_tier else _("On {chips}{only}.")
    only = _only_check(hits, passed) + _only_with(hits, passed)
    return text.format(tiers=listed(tiers), chips=listed(_names(c.chip for c in hits)), only=only)


def _pattern(
    hits: list[CellResult], passed: list[CellResult], good_chips: list[str]
) -> tuple[Pattern, str]:
    """The text still has its `{common}`."""
    one_phone = len({cell.phone for cell in hits}) == 1
    one_chip = len({cell.chip for cell in hits}) == 1
    chips, tiers = listed(good_chips), listed(_tiers(hits, passed)[1])
    if twins := _twins(hits, passed):
        text = _("{twins} has the same chip and passed, so it depends on the phone {phone}.")
        return "phone", text.format(twins=listed(twins), phone=hits[0].phone)
    if chips:
        text = _("{chips} passed the same tests, so it depends on the chip{phone}.")
        if tiers:
            text += " " + _("Tier {tiers} passed too.")
        phone = _(", or on the one phone that failed") if one_phone else ""
        return "chip", text.format(chips=chips, tiers=tiers, phone=phone)
    if tiers:
        text = _("{tiers} passed, so it depends on the tier.").format(tiers=tiers)
        return "tier", f"{text} {_('No other chip can be compared.')}" if one_chip else text
    if not one_chip:
        return "build", _("No other chip passed these tests, so it depends on {common}.")
    if one_phone:
        text = _("No other chip can be compared, so it may be {common}, the chip or the phone.")
    else:
        text = _("No other chip can be compared, so it may be {common} or the chip.")
    return "undecided", text


def _only_check(hits: list[CellResult], passed: list[CellResult]) -> str:
    """Such as `upgrade` or `cold`, if the same chips passed other checks."""
    check, chips = hits[0].check, {cell.chip for cell in hits}
    alone = check and all(cell.check == check for cell in hits)
    compared = any(cell.chip in chips and cell.check != check for cell in passed)
    return _(", only in the `{check}` check").format(check=check) if alone and compared else ""


def _only_with(hits: list[CellResult], passed: list[CellResult]) -> str:
    """Such as one older build or step count, if the same tests passed with others."""

    def parameter(cell: CellResult) -> str:
        return cell.row.partition("[")[2].replace(cell.tier or "", "").strip("-]")

    def test(cell: CellResult) -> tuple[object, ...]:
        return cell.chip, cell.tier, cell.row.partition("[")[0]

    values, tests = set(map(parameter, hits)), set(map(test, hits))
    others = {parameter(cell) for cell in passed if test(cell) in tests}
    alone = len(values) == 1 and others - values
    return _(", only with `{value}`").format(value=values.pop()) if alone else ""


def _twins(hits: list[CellResult], passed: list[CellResult]) -> list[str]:
    """Phones of the same chip that passed where the only failing phone did not."""
    if len({cell.phone for cell in hits}) > 1:
        return []
    chip, phone = hits[0].chip, hits[0].phone
    rows, kinds = {cell.row for cell in hits}, {(cell.check, cell.tier) for cell in hits}
    same_chip = [cell for cell in passed if cell.chip == chip]
    proof = [cell for cell in same_chip if cell.row in rows]
    # Twins divide a chip's tests, so similar tests count too, if this phone failed all of its own.
    alike = [cell for cell in same_chip if cell.check and (cell.check, cell.tier) in kinds]
    if len(hits) > 1 and all(cell.phone != phone for cell in alike):
        proof += alike
    return _names(cell.phone for cell in proof if cell.phone != phone)


def _tiers(hits: list[CellResult], passed: list[CellResult]) -> tuple[list[str], list[str]]:
    """The failing tiers, and the others that passed the same tests on the same chips."""
    tiers = _names(cell.tier for cell in hits)
    tests = {(cell.chip, cell.row.partition("[")[0]) for cell in hits if cell.tier}
    others = _names(c.tier for c in passed if (c.chip, c.row.partition("[")[0]) in tests)
    return tiers, [] if set(tiers) & set(others) else others


def _names(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
