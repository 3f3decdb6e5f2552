"""The images of a finished run that a person may approve."""

from __future__ import annotations

import datetime
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.errors import InputError
from farm.goldens.inventory import wanted
from farm.goldens.store import Key, Provenance, key_of
from farm.judge.images import MAX_BYTES
from farm.matrix.schema import Matrix
from farm.report.results import CellRecord, ImageRecord, PhoneRecord, RuntimeRecord, Summary


@dataclass(frozen=True)
class Selection:
    chips: Sequence[str] = ()
    """By default, the matrix's reference chip."""
    tests: Sequence[str] = ()
    """Parts of test ids."""
    images: Sequence[str] = ()
    """Starts of image hashes."""
    for_chip: bool = False

    def takes(self, cell: CellRecord, image: ImageRecord) -> bool:
        return (not self.tests or any(part in cell.test for part in self.tests)) and (
            not self.images or image.sha256.startswith(tuple(self.images))
        )


@dataclass(frozen=True)
class Candidate:
    record: ImageRecord
    provenance: Provenance
    results: Path

    def read(self) -> bytes:
        """The saved bytes, if they are the ones that the run judged."""
        name = self.record.actual
        try:
            path = (self.results / name).resolve()
            if not path.is_relative_to(self.results.resolve()):
                raise InputError(f"{name} is outside the results folder")
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise InputError(f"{name} is missing from the results folder")
            data = path.read_bytes()
        except (OSError, ValueError) as error:
            raise InputError(f"{name} cannot be read: {error}") from error
        if hashlib.sha256(data).hexdigest() != self.record.sha256:
            raise InputError(f"{name} has changed since the run")
        return data


def select(summary: Summary, results: Path, matrix: Matrix, choice: Selection) -> list[Candidate]:
    """Each distinct image of the chosen chips and tests that was judged against goldens."""
    judged = [
        (cell, image)
        for cell in summary.cells
        for image in cell.images
        if cell.chip and not (image.passed and image.verdict == "no-golden")
    ]
    if not judged:
        raise InputError(
            f"the run in {results} judged no image against a golden",
            "Run the image tests first, and name that run's results folder.",
        )
    chips = _chips(list(dict.fromkeys(str(cell.chip) for cell, _ in judged)), matrix, choice)
    listed = set(wanted(matrix))
    found: dict[tuple[str, Key, str], Candidate] = {}
    for cell, image in judged:
        if cell.chip in chips and choice.takes(cell, image):
            made = _provenance(summary, cell, image, choice.for_chip, listed)
            found.setdefault((made.chip, made.key, made.sha256), Candidate(image, made, results))
    if not found:
        raise InputError(
            f"no image from {', '.join(chips)} fits --test and --image",
            "--test takes a part of a test's id, and --image the start of an image's hash.",
        )
    return list(found.values())


def _chips(present: list[str], matrix: Matrix, choice: Selection) -> list[str]:
    chips = list(dict.fromkeys(choice.chips)) or [matrix.reference_chip]
    if choice.for_chip and not choice.chips:
        raise InputError("--for-chip needs a chip", f"Add `--chip {present[0]}`.")
    if len(chips) > 1 and not choice.for_chip:
        raise InputError(
            "shared goldens come from one chip",
            "Name one chip, or add --for-chip to give each chip goldens of its own.",
        )
    for chip in chips:
        if chip not in present:
            who = chip if choice.chips else f"the reference chip, {chip}"
            raise InputError(
                f"this run has no image from {who}",
                f"Choose one of {', '.join(present)}, as in `--chip {present[0]}`.",
            )
    return chips


def _provenance(
    summary: Summary, cell: CellRecord, image: ImageRecord, for_chip: bool, listed: set[Key]
) -> Provenance:
    unknown = PhoneRecord(id="", chip="", virtual=summary.virtual)
    phone = next((phone for phone in summary.phones if phone.id == cell.phone), unknown)
    # An app reports its runtime when it loads it, which may have been in an earlier test.
    same_phone = [cell, *(other for other in summary.cells if other.phone == cell.phone)]
    runtime = next((other.runtime for other in same_phone if other.runtime), RuntimeRecord())
    return Provenance(
        prompt=image.prompt,
        seed=image.seed,
        tier=image.tier,
        steps=image.steps,
        options=image.options,
        inputs=image.inputs,
        variant=image.variant,
        sha256=image.sha256,
        for_chip=cell.chip if for_chip else None,
        custom=key_of(image) not in listed,
        virtual=summary.virtual or phone.virtual,
        chip=str(cell.chip),
        phone=phone.model,
        firmware=phone.firmware,
        adapter=runtime.adapter,
        runtime_version=runtime.version,
        version_code=summary.build.version_code,
        build_sha256=summary.build.sha256,
        model=summary.model,
        run_id=summary.run_id,
        approved=datetime.date.today().isoformat(),
    )
