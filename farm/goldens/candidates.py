"""The images of a finished run that a person may approve."""

from __future__ import annotations

import datetime
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from farm.errors import InputError
from farm.goldens.baseline import Setup
from farm.goldens.golden import Golden, Key, Provenance, key_of
from farm.goldens.inventory import wanted
from farm.images.decode import MAX_BYTES
from farm.matrix.schema import Matrix
from farm.results.summary import (
    CellRecord,
    ImageRecord,
    PhoneRecord,
    RuntimeRecord,
    Summary,
    TraceRecord,
)


@dataclass(frozen=True)
class Candidate:
    test: str
    record: ImageRecord
    provenance: Provenance
    results: Path
    trace: TraceRecord | None = None
    off_npu: bool = False
    """The run found that this chip and tier did not use the NPU as they should."""
    diverged: bool = False
    """The run found a wrong tensor on this chip and tier."""

    @property
    def setup(self) -> Setup:
        return Setup.of(self.provenance)

    def read(self, record: ImageRecord | TraceRecord | None = None) -> bytes:
        """The saved bytes, if they are the ones that the run judged. By default, the image's."""
        record = record or self.record
        name = record.actual
        try:
            path = (self.results / name).resolve()
            if not path.is_relative_to(self.results.resolve()):
                raise InputError(f"{name} is outside the results folder")
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise InputError(f"{name} is missing from the results folder")
            data = path.read_bytes()
        except (OSError, ValueError) as error:
            raise InputError(f"{name} cannot be read: {error}") from error
        if hashlib.sha256(data).hexdigest() != record.sha256:
            raise InputError(f"{name} has changed since the run")
        return data

    def as_golden(self) -> Golden:
        return Golden(self.results / self.record.actual, self.provenance)

    def for_own_chip(self, pin: bool) -> Candidate:
        scope = {"for_chip": self.provenance.chip, "pin": pin}
        return replace(self, provenance=self.provenance.model_copy(update=scope))


@dataclass(frozen=True)
class CandidateFilter:
    chips: Sequence[str] = ()
    """By default, the matrix's reference chip for goldens, and every chip for pins."""
    tests: Sequence[str] = ()
    """Parts of test ids."""
    images: Sequence[str] = ()
    """Starts of image hashes."""
    for_chip: bool = False
    pin: bool = False
    only_new: bool = False
    """Leave out each image that failed against a golden."""

    def select(self, images: Sequence[Candidate], reference: str) -> list[Candidate]:
        """Each distinct image that is chosen: first as goldens, then as pins."""
        present = list(dict.fromkeys(image.provenance.chip for image in images))
        chips = self._chips(present, reference)
        found = [image for image in images if image.provenance.chip in chips and self._takes(image)]
        if not found:
            raise InputError(
                f"no image from {', '.join(chips)} fits --test, --image and --only-new",
                "--test takes a part of a test's id, and --image the start of an image's hash.",
            )
        if self.for_chip:
            return _distinct([image.for_own_chip(pin=False) for image in found])
        source = self.chips[0] if len(set(self.chips)) == 1 else reference
        shared = [image for image in found if image.provenance.chip == source]
        return _distinct(shared + [image.for_own_chip(pin=True) for image in found if self.pin])

    def _takes(self, image: Candidate) -> bool:
        if self.only_new and image.record.golden:
            return False
        return (not self.tests or any(part in image.test for part in self.tests)) and (
            not self.images or image.record.sha256.startswith(tuple(self.images))
        )

    def _chips(self, present: list[str], reference: str) -> list[str]:
        chips = list(dict.fromkeys(self.chips)) or (present if self.pin else [reference])
        if self.for_chip and not self.chips:
            raise InputError("--for-chip needs a chip", f"Add `--chip {present[0]}`.")
        if len(chips) > 1 and not (self.for_chip or self.pin):
            raise InputError(
                "shared goldens come from one chip",
                "Name one chip, or add --pin or --for-chip to approve each chip's own images.",
            )
        for chip in chips:
            if chip not in present:
                who = chip if self.chips else f"the reference chip, {chip}"
                raise InputError(
                    f"this run has no image from {who}",
                    f"Choose one of {', '.join(present)}, as in `--chip {present[0]}`.",
                )
        return chips


def images_of(summary: Summary, results: Path, matrix: Matrix) -> list[Candidate]:
    """Every image of the run that was judged against goldens."""
    listed = set(wanted(matrix))
    traces = {(c.chip, c.phone, key_of(one)): one for c in summary.cells for one in c.traces}
    off_npu = {(c.chip, c.tier) for c in summary.cells if (c.check, c.outcome) == ("npu", "failed")}
    diverged = {(c.chip, c.tier) for c in summary.cells if "tensor-diverged" in c.causes}
    images = [
        Candidate(
            cell.test,
            image,
            _provenance(summary, cell, image, listed),
            results,
            traces.get((cell.chip, cell.phone, key_of(image))),
            not off_npu.isdisjoint([(cell.chip, image.tier), (cell.chip, None)]),
            not diverged.isdisjoint([(cell.chip, image.tier), (cell.chip, None)]),
        )
        for cell in summary.cells
        for image in cell.images
        if cell.chip and not (image.passed and image.verdict == "no-golden")
    ]
    if not images:
        raise InputError(
            f"the run in {results} judged no image against a golden",
            "Run the image tests first, and name that run's results folder.",
        )
    return images


def same_pictures(candidates: Sequence[Candidate]) -> list[list[Key]]:
    """The groups of different requests for which one chip drew the same pixels."""
    groups: dict[object, dict[Key, None]] = defaultdict(dict)
    for each in candidates:
        made = each.provenance
        groups[made.chip, each.record.pixels or made.sha256][made.key] = None
    distinct = dict.fromkeys(tuple(keys) for keys in groups.values() if len(keys) > 1)
    return [list(keys) for keys in distinct]


def _distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    found: dict[object, Candidate] = {}
    for candidate in candidates:
        made = candidate.provenance
        source = candidate.setup if made.pin else made.chip
        found.setdefault((source, made.key, made.sha256), candidate)
    return list(found.values())


def _provenance(
    summary: Summary, cell: CellRecord, image: ImageRecord, listed: set[Key]
) -> Provenance:
    unknown = PhoneRecord(id="", chip="", virtual=summary.virtual)
    phone = next((phone for phone in summary.phones if phone.id == cell.phone), unknown)
    # An app reports its runtime when it loads it, which may have been in an earlier test.
    same_phone = [cell, *(other for other in summary.cells if other.phone == cell.phone)]
    runtime = next((other.runtime for other in same_phone if other.runtime), RuntimeRecord())
    return Provenance(
        **key_of(image)._asdict(),
        options=image.options,
        inputs=image.inputs,
        sha256=image.sha256,
        custom=key_of(image) not in listed,
        virtual=summary.virtual or phone.virtual,
        chip=str(cell.chip),
        phone=phone.model,
        phone_id=phone.id,
        firmware=phone.firmware,
        adapter=runtime.adapter,
        runtime_version=runtime.version,
        version_code=summary.build.version_code,
        build_sha256=summary.build.sha256,
        model=summary.model,
        run_id=summary.run_id,
        approved=datetime.date.today().isoformat(),
    )
