"""Whether a step count's tables can stand in for an image at that count. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from farm.facts import Asset
from farm.language import Phrase, phrase
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.model.lock import Lock


@dataclass(frozen=True)
class TableReading:
    """What preflight found in one published step table, read as one tier's dtype."""

    sha256: str = ""
    doubt: Phrase | None = None
    """Why its values are not known to be sound."""


Readings = Mapping[tuple[str, str], TableReading]
"""By the tier's name and the table's path."""


@dataclass(frozen=True)
class StepTables:
    files: tuple[Asset, ...]
    """The count's locked tables, which a phone must hold. Empty if none is known."""
    doubt: Phrase | None
    """Why holding them would not prove the count."""

    @property
    def sound(self) -> bool:
        return bool(self.files) and self.doubt is None


def step_tables(
    matrix: Matrix, lock: Lock | None, readings: Readings, platform: str, tier: Tier, steps: int
) -> StepTables:
    """With no readings nothing is sound, but `files` says whether preflight could prove it."""
    paths = layout.step_tables(tier)
    if (path := paths.get(steps)) is None:
        return StepTables(
            (), phrase("The matrix names no `step_table` for {tier}.", tier=tier.name)
        )
    if lock is None:
        return StepTables((), phrase("The matrix names no `model.lock`."))
    locked = {asset.path: asset for asset in lock.required}
    if path not in locked or layout.is_for_another_chip(path, platform):
        return StepTables((), phrase("The lock does not require {path} of this chip.", path=path))
    table, reading = locked[path], readings.get((tier.name, path))
    others = {n: locked[other] for n, other in paths.items() if n != steps and other in locked}
    if doubt := _likeness(steps, table, others):
        return StepTables((table,), doubt)
    if reading is None:
        return StepTables((table,), phrase("Preflight did not read {path}.", path=path))
    if not reading.doubt and reading.sha256 != table.sha256:
        return StepTables(
            (table,), phrase("The published {path} is not the locked one.", path=path)
        )
    return StepTables((table,), reading.doubt)


def _likeness(steps: int, table: Asset, others: Mapping[int, Asset]) -> Phrase | None:
    """Sound values may still be another count's: a copy, or a table that shrinks as steps grow."""
    for count, other in others.items():
        fields = {"path": table.path, "steps": count}
        if other.sha256 == table.sha256:
            return phrase("{path} is the same as the table for {steps} steps.", **fields)
        if (count - steps) * (other.bytes - table.bytes) < 0:
            return phrase("The size of {path} does not fit the table for {steps} steps.", **fields)
    return None
