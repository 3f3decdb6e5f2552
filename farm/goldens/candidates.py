"""The images of a finished run that a person may approve."""

from __future__ import annotations

import datetime
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from farm.errors import InputError
from farm.goldens.baseline import Setup
from farm.goldens.golden import Golden, Key, Provenance, key_of
from farm.goldens.inventory import wanted
from farm.images.decode import MAX_BYTES
from farm.matrix.schema import Matrix
from farm.results.ledger import why_not_approved
from farm.results.pictures import RunPicture, pictures_of
from farm.results.summary import (
    CellRecord,
    ImageRecord,
    PhoneRecord,
    RuntimeRecord,
    Summary,
    TraceRecord,
)
from farm.words import some


@dataclass(frozen=True)
class ApprovalOptions:
    add: bool = False
    """Keep the present goldens accepted as well."""
    new_look: bool = False
    """Accept what is broken only in comparison with a golden of another model version."""
    force: bool = False
    """Accept an unusual picture that the check takes for damage when it sees it alone."""
    pins_only: bool = False
    """Never accept another picture in place of a shared golden."""
    reviewed: bool = False
    """A person chose each picture, in `farm review` or in the report."""
    only_new: bool = False
    """Leave out each image that fails against a golden, though the run may have had none."""
    new_tensors: frozenset[tuple[str, str]] = frozenset()
    """The chips and tiers of the reviewed pictures whose tensors diverged."""

    @property
    def meant(self) -> bool:
        """The person accepts the change's new tensors too."""
        return self.new_look or self.reviewed


@dataclass(frozen=True)
class Candidate:
    picture: RunPicture
    provenance: Provenance
    summary: Summary
    results: Path

    @property
    def record(self) -> ImageRecord:
        return self.picture.image

    @property
    def trace(self) -> TraceRecord | None:
        return self.picture.trace

    def refusal(self, options: ApprovalOptions) -> str:
        """Why the ledger does not allow it, or ""."""
        chip, force = self.provenance.chip, options.force
        meant = options.new_look or (chip, self.record.tier) in options.new_tensors
        reason = why_not_approved(self.summary, chip, self.record, meant=meant, force=force)
        return reason.shown() if reason else ""

    @cached_property
    def problem(self) -> str:
        """Why the run's files cannot be used, or ""."""
        try:
            self.read(self.record)
            if self.trace:
                self.read(self.trace)
        except InputError as error:
            return error.message
        return ""

    @property
    def setup(self) -> Setup:
        return Setup.of(self.provenance)

    def read(self, record: ImageRecord | TraceRecord) -> bytes:
        """The saved bytes, if they are the ones that the run judged."""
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

    @cached_property
    def golden(self) -> Golden:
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
    """Starts of image hashes, or whole ids of pictures."""
    for_chip: bool = False
    pin: bool = False
    only_new: bool = False
    """Leave out each image that failed against a golden."""

    @property
    def names_pictures(self) -> bool:
        """Whole ids and nothing else, as the report writes them."""
        ids = bool(self.images) and all(":" in name for name in self.images)
        return ids and not (self.chips or self.for_chip)

    def select(self, images: Sequence[Candidate], reference: str) -> list[Candidate]:
        """Each distinct image that is chosen: first as goldens, then as pins."""
        present = list(dict.fromkeys(image.provenance.chip for image in images))
        chips = present if self.names_pictures else self._chips(present, reference)
        found = [image for image in images if image.provenance.chip in chips and self._takes(image)]
        unused = [f"--image {one}" for one in self.images if not any(_is(it, one) for it in found)]
        if unused or not found:
            raise InputError(
                f"no image from {', '.join(chips)} fits {some(unused) or '--test and --only-new'}",
                "--test takes a part of a test's id, and --image the start of an image's hash."
                " An image must fit every option. Nothing was approved.",
            )
        if self.names_pictures:
            return distinct(found)
        if self.for_chip:
            return distinct([image.for_own_chip(pin=False) for image in found])
        source = self.chips[0] if len(set(self.chips)) == 1 else reference
        shared = [image for image in found if image.provenance.chip == source]
        return distinct(shared + [image.for_own_chip(pin=True) for image in found if self.pin])

    def _takes(self, image: Candidate) -> bool:
        if self.only_new and image.record.golden:
            return False
        if self.tests and not any(part in image.picture.cell.test for part in self.tests):
            return False
        return not self.images or any(_is(image, name) for name in self.images)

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


def _is(image: Candidate, name: str) -> bool:
    by_hash = bool(name) and image.record.sha256.startswith(name.lower())
    return by_hash or name == image.picture.id


def images_of(summary: Summary, results: Path, matrix: Matrix) -> list[Candidate]:
    """Every image of the run that was judged against goldens."""
    listed = set(wanted(matrix))
    images = [
        Candidate(each, _provenance(summary, each.cell, each.image, listed), summary, results)
        for each in pictures_of(summary)
    ]
    if not images:
        raise InputError(
            "this run judged no image against a golden",
            "Run the image tests first, and name that run's results folder.",
        )
    return images


def same_pictures(candidates: Sequence[Candidate]) -> list[list[Key]]:
    """The groups of different requests for which one chip drew the same pixels."""
    groups: dict[object, dict[Key, None]] = defaultdict(dict)
    for each in candidates:
        made = each.provenance
        groups[made.chip, each.record.pixels or made.sha256][made.key] = None
    found = dict.fromkeys(tuple(keys) for keys in groups.values() if len(keys) > 1)
    return [list(keys) for keys in found]


def distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Several tests may judge one image."""
    found: dict[object, Candidate] = {}
    for candidate in candidates:
        made = candidate.provenance
        found.setdefault((candidate.setup, made.pin, candidate.picture.id), candidate)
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
        pixels=image.pixels,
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
        run_started=summary.started,
        approved=datetime.date.today().isoformat(),
    )
