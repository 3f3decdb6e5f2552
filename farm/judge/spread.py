"""Whether a failure follows the build, a chip, a tier or one phone, going by what passed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Pattern = Literal["build", "chip", "tier", "phone", "undecided"]


class Cell(Protocol):
    """A result. `row` is the test without its chip, and preflight cells have no chip."""

    @property
    def outcome(self) -> str: ...
    @property
    def causes(self) -> Sequence[str]: ...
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
    cause: str
    follows: Pattern
    text: str
    """One sentence: the conclusion and its grounds."""


def follows(cells: Iterable[Cell]) -> list[Spread]:
    """One answer for each cause of a failed cell. Cells that were not tested prove nothing."""
    failed: dict[str, list[Cell]] = defaultdict(list)
    passed = []
    for cell in cells:
        if cell.outcome == "failed":
            for cause in cell.causes:
                failed[cause].append(cell)
        elif cell.outcome == "passed" and cell.chip:
            passed.append(cell)
    return [Spread(cause, *_pattern(hits, passed)) for cause, hits in failed.items()]


def _pattern(failed: list[Cell], passed: list[Cell]) -> tuple[Pattern, str]:
    hits = [cell for cell in failed if cell.chip]
    if not hits:
        return "build", "Follows the build: it was found without a phone."
    if not all(cell.reused for cell in hits):
        # A phone that kept its download never met a fault of the fresh install.
        passed = [cell for cell in passed if not cell.reused]
    if twins := _twins(hits, passed):
        return "phone", f"Follows the phone {hits[0].phone}: its twin {_list(twins)} passed."
    chips = _names(cell.chip for cell in hits)
    rows = {cell.row for cell in hits}
    spared = _names(cell.chip for cell in passed if cell.row in rows and cell.chip not in chips)
    tiers, spared_tiers = _tiers(hits, passed)
    if spared:
        where = _list(chips) + (f", on {_list(tiers)} only" if spared_tiers else "")
        text = f"Follows the chip: it fails on {where}, and {_list(spared)} passed."
        if len({cell.phone for cell in hits}) == 1:
            text += " Only one phone failed, so it may be that phone."
        return "chip", text
    if spared_tiers:
        text = f"Follows the tier: it fails on {_list(tiers)}, and {_list(spared_tiers)} passed."
        return "tier", text + (" No other chip passed it." if len(chips) == 1 else "")
    if len(chips) > 1:
        return "build", f"Follows the build: it fails on {_list(chips)}, and no other chip passed."
    phone = ", the chip or the phone" if len({cell.phone for cell in hits}) == 1 else " or the chip"
    return "undecided", f"It may be the build{phone}: no chip but {chips[0]} can be compared."


def _twins(hits: list[Cell], passed: list[Cell]) -> list[str]:
    """Phones of the same chip that passed where the only failing phone did not."""
    if len({cell.phone for cell in hits}) > 1:
        return []
    chip, phone = hits[0].chip, hits[0].phone
    rows, kinds = {cell.row for cell in hits}, {(cell.check, cell.tier) for cell in hits}
    same_chip = [cell for cell in passed if cell.chip == chip]
    proof = [cell for cell in same_chip if cell.row in rows]
    # Twins share a chip's tests out, so like tests count too, if this phone failed all of its own.
    alike = [cell for cell in same_chip if cell.check and (cell.check, cell.tier) in kinds]
    if len(hits) > 1 and all(cell.phone != phone for cell in alike):
        proof += alike
    return _names(cell.phone for cell in proof if cell.phone != phone)


def _tiers(hits: list[Cell], passed: list[Cell]) -> tuple[list[str], list[str]]:
    """The failing tiers, and the others that passed the same check on the same chips."""
    tiers = _names(cell.tier for cell in hits)
    kinds = {(cell.chip, cell.check) for cell in hits if cell.tier}
    others = _names(cell.tier for cell in passed if (cell.chip, cell.check) in kinds)
    return tiers, [] if set(tiers) & set(others) else others


def _names(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]


def _list(names: list[str]) -> str:
    shown = names if len(names) <= 8 else [*names[:7], f"{len(names) - 7} more"]
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else shown[0]
