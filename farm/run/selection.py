"""The matrix as the options narrow it, and the cells that a run holds."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from farm.causes import Outcome
from farm.errors import InputError
from farm.matrix.chips import chip_id
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix, Profile
from farm.matrix.values import Steps
from farm.redaction import hide
from farm.results.summary import CellRecord, PlannedCell

TEARDOWN = "(session teardown)"


@dataclass(frozen=True)
class Selection:
    matrix: Matrix
    profile: Profile
    chips: tuple[str, ...]
    tiers: tuple[Tier, ...]
    steps: tuple[int, ...]
    """Empty unless `--steps` chose them."""
    apk: tuple[Path, ...]
    """Empty unless `--apk` replaces the matrix's."""
    reuse: bool

    def reusing_chips(self, version_code: int) -> set[str]:
        """The chips that update in place. The turn depends on no state, so all shards agree."""
        chips, profile = self.matrix.chips, self.profile
        if self.reuse:
            return set(chips)
        if profile.fresh == "all":
            return set()
        # A chip that may be absent must not take the only fresh install.
        ring = [id for id, chip in chips.items() if chip.status == "required"] or list(chips)
        turn = version_code if profile.turn is None else profile.turn
        return set(chips) - {ring[turn % len(ring)]}

    def own_source_chip(self, version_code: int) -> str | None:
        """With the mirror, the chip that still downloads as users do."""
        matrix, reusing = self.matrix, self.reusing_chips(version_code)
        if not (self.profile.mirror and self.profile.origin_once):
            return None
        fresh = [chip for chip in matrix.chips.values() if chip.id not in reusing]
        fresh.sort(key=lambda chip: (chip.status != "required", chip.id != matrix.reference_chip))
        return fresh[0].id if fresh else None


@dataclass(frozen=True)
class Cell:
    """One test on one chip. Preflight checks have no chip."""

    test: str
    chip: str | None
    row: str
    check: str | None = None
    tier: str | None = None
    needs: str = ""
    spoils: bool = False
    headline: bool = False
    seconds: float = 0
    """A guess, for as long as history has none."""
    ruled_out: str = ""
    steps: int | None = None
    """The step count of its `image_request`."""
    shared: bool = False
    """One chip of the run does it for all."""

    @property
    def older(self) -> int | None:
        """Which of the matrix's older builds the cell upgrades from."""
        index = self.needs.partition(":")[2]
        return int(index) if index else None

    def planned(self) -> PlannedCell:
        return PlannedCell(
            test=self.test, chip=self.chip, row=self.row, check=self.check, tier=self.tier
        )

    def record(
        self, outcome: Outcome, cause: str = "", message: str = "", fix: str = ""
    ) -> CellRecord:
        causes = [cause] if cause else []
        fields = self.planned().model_dump()
        return CellRecord(
            **fields, outcome=outcome, causes=causes, message=hide(message), fix=hide(fix)
        )


def teardown_cell(chip: str | None) -> Cell:
    """The end of the session fixtures. It is reported only if it goes wrong."""
    return Cell(f"{TEARDOWN}[chip_{chip}]" if chip else TEARDOWN, chip, TEARDOWN)


def select(
    matrix: Matrix,
    *,
    profile: str,
    chips: Sequence[str] = (),
    tiers: Sequence[str] = (),
    steps: Sequence[str] = (),
    apk: Sequence[Path] = (),
    reuse: bool = False,
    fresh: bool = False,
) -> Selection:
    if reuse and fresh:
        raise InputError("--reuse and --fresh contradict each other", "give one of them")
    profile = profile.lower()
    _known(matrix, "--profile", [profile], matrix.profiles)
    chosen_chips = [chip_id(text.removeprefix("chip_")) for text in _split(chips)]
    _known(matrix, "--chip", chosen_chips, matrix.chips)
    _known(matrix, "--tier", _split(tiers), matrix.model.tiers)
    chosen_tiers = [t for n, t in matrix.model.tiers.items() if not tiers or n in _split(tiers)]
    try:
        counts = sorted(
            {count for text in steps for count in TypeAdapter(Steps).validate_python(text)}
        )
    except ValueError:
        fix = "give a count, a range or a list: 8, 6-12, or 6,8"
        raise InputError(f"--steps {' '.join(steps)!r} names no step counts", fix) from None
    offered = sorted({count for tier in chosen_tiers for count in tier.steps})
    _known(matrix, "--steps", list(map(str, counts)), list(map(str, offered)))
    return Selection(
        _with_program(matrix, apk),
        matrix.profiles[profile].model_copy(update={"fresh": "all"} if fresh else {}),
        tuple(chip for chip in matrix.chips if not chips or chip in chosen_chips),
        tuple(chosen_tiers),
        tuple(counts),
        tuple(apk),
        reuse,
    )


def _with_program(matrix: Matrix, apk: Sequence[Path]) -> Matrix:
    """Where the build under test is a native program, `--apk` replaces that."""
    app = matrix.app
    if not (apk and app.driver == "command" and app.command and not app.apk):
        return matrix
    command = app.command.model_copy(update={"program": apk[0]})
    return matrix.model_copy(update={"app": app.model_copy(update={"command": command})})


def _split(values: Sequence[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",")]


def _known(matrix: Matrix, option: str, given: Sequence[str], known: Collection[str]) -> None:
    for value in given:
        if value not in known:
            close = difflib.get_close_matches(value, known, 1, 0.8)
            hint = f"did you mean {close[0]}? " if close else ""
            raise InputError(
                f"{option} {value!r} is not in {matrix.path}",
                f"{hint}use one of {', '.join(known)}",
            )
