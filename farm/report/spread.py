"""Where a fault shows and where it does not: in a build, a chip, a tier or one phone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from farm.words import listed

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


def spread(failed: Sequence[CellResult], cells: Sequence[CellResult]) -> Spread:
    """`failed` are the cells of one fault, and `cells` the whole run."""
    hits = [cell for cell in failed if cell.chip]
    if not hits:
        return Spread("build", "In preflight, with no phone.", "")
    passed = [cell for cell in cells if cell.outcome == "passed" and cell.chip]
    if not all(cell.reused for cell in hits):
        # A phone that kept its download never met a fault of the fresh install.
        passed = [cell for cell in passed if not cell.reused]
    chips, rows = _names(cell.chip for cell in hits), {cell.row for cell in hits}
    others = [cell for cell in cells if cell.row in rows and cell.chip not in chips]
    good_chips = _names(c.chip for c in passed if c.row in rows and c.chip not in chips)
    untested = _names(
        c.chip for c in others if c.outcome == "not-tested" and c.chip not in good_chips
    )
    tiers, good_tiers = _tiers(hits, passed)
    one_tier = len({cell.tier for cell in hits}) == len(tiers) == 1
    where = f"Tier {listed(tiers)} on" if good_tiers or one_tier else "On"
    where += f" {listed(chips)}{_only_check(hits, passed)}{_only_with(hits, passed)}."
    if len(hits) < len(failed):
        where += " Preflight found it too."
    pattern, where_not = _pattern(hits, _twins(hits, passed), good_chips, good_tiers)
    if pattern == "undecided" and len(hits) < len(failed):
        pattern, where_not = "build", "No other chip can be compared."
    return Spread(pattern, where, where_not + f" Not tested: {listed(untested)}." * bool(untested))


def _pattern(
    hits: list[CellResult], twins: list[str], good_chips: list[str], good_tiers: list[str]
) -> tuple[Pattern, str]:
    one_phone = len({cell.phone for cell in hits}) == 1
    one_chip = len({cell.chip for cell in hits}) == 1
    if twins:
        same = f"{listed(twins)} has the same chip and passed"
        return "phone", f"{same}, so it depends on the phone {hits[0].phone}."
    if good_chips:
        text = f"{listed(good_chips)} passed the same tests, so it depends on the chip"
        text += ", or on the one phone that failed." if one_phone else "."
        return "chip", text + f" Tier {listed(good_tiers)} passed too." * bool(good_tiers)
    if good_tiers:
        text = f"{listed(good_tiers)} passed, so it depends on the tier."
        return "tier", text + " No other chip can be compared." * one_chip
    if not one_chip:
        return "build", "No other chip passed these tests, so it depends on the build."
    suspects = "the build, the chip or the phone" if one_phone else "the build or the chip"
    return "undecided", f"No other chip can be compared, so it may be {suspects}."


def _only_check(hits: list[CellResult], passed: list[CellResult]) -> str:
    """Such as `upgrade` or `cold`, if the same chips passed other checks."""
    check, chips = hits[0].check, {cell.chip for cell in hits}
    alone = check and all(cell.check == check for cell in hits)
    compared = any(cell.chip in chips and cell.check != check for cell in passed)
    return f", only in the `{check}` check" if alone and compared else ""


def _only_with(hits: list[CellResult], passed: list[CellResult]) -> str:
    """Such as one older build or step count, if the same tests passed with others."""

    def parameter(cell: CellResult) -> str:
        return cell.row.partition("[")[2].replace(cell.tier or "", "").strip("-]")

    def test(cell: CellResult) -> tuple[object, ...]:
        return cell.chip, cell.tier, cell.row.partition("[")[0]

    values, tests = set(map(parameter, hits)), set(map(test, hits))
    others = {parameter(cell) for cell in passed if test(cell) in tests}
    return f", only with `{values.pop()}`" if len(values) == 1 and others - values else ""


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
