"""Judges each picture: alone, against its golden, and against the other requests' pictures."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from farm.app.attempt import Attempt
from farm.app.picture import Picture
from farm.facts import Finding
from farm.goldens.check import check_image
from farm.goldens.golden import key_of
from farm.goldens.store import GoldenStore
from farm.results.same_pixels import same_pixels
from farm.results.summary import ImageRecord


class ImageJudge:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._config, self._recorder = attempt, attempt.config, attempt.recorder

    def check(self, picture: Picture, *, use_golden: bool) -> list[Finding]:
        return self._check(picture, use_golden)[1]

    def check_for_later(self, picture: Picture) -> bool:
        """What is wrong fails the cell at its end. False if the picture is surely of no use."""
        if self._has_passed(picture):
            self._mark_judged(picture)
            return True
        record, findings = self._check(picture, use_golden=False)
        self._attempt.findings += findings
        return not findings or record.suspicion

    def check_the_rest(self) -> None:
        """The pictures that the test made, and did not have judged."""
        while self._attempt.unjudged:
            self.check_for_later(self._attempt.unjudged[0])

    def agrees_with_golden(self, picture: Picture) -> bool:
        """This fails nothing."""
        return self._compare(picture, use_golden=True)[1] is None

    def _check(self, picture: Picture, use_golden: bool) -> tuple[ImageRecord, list[Finding]]:
        request = picture.request
        self._mark_judged(picture)
        name = "compare with the golden" if use_golden else "check the image"
        with self._recorder.step(name, kind="check"):
            record, found = self._compare(picture, use_golden)
            # A person may have approved a picture that looks damaged by itself.
            if found and not use_golden and not (second := self._compare(picture, True))[1]:
                record, found = second
            findings = [each for each in (self._repeated(record), found) if each]
        record.passed = not findings
        self._recorder.add(record)
        self._attempt.installed.seen.images.append(record)
        about = (request.tier.name,)
        return record, [replace(each, tiers=each.tiers or about) for each in findings]

    def _has_passed(self, picture: Picture) -> bool:
        wanted = key_of(picture.request), hashlib.sha256(picture.data).hexdigest()
        judged = self._attempt.installed.seen.images
        return any(each.passed and (key_of(each), each.sha256) == wanted for each in judged)

    def _mark_judged(self, picture: Picture) -> None:
        same = picture.request, picture.data
        unjudged = self._attempt.unjudged
        self._attempt.unjudged = [each for each in unjudged if (each.request, each.data) != same]

    def _repeated(self, record: ImageRecord) -> Finding | None:
        """Another request's picture, of this install or among the goldens."""
        for other in self._attempt.installed.seen.images:
            if found := same_pixels(record, other):
                return found
        matrix = self._config.matrix
        key = GoldenStore(matrix.goldens).other_request(
            key_of(record), record.sha256, record.pixels
        )
        # A tier that has been renamed rightly draws the picture of its old name.
        if key is None or key.tier not in matrix.model.tiers:
            return None
        found = same_pixels(record, record.model_copy(update=key._asdict()))
        return found and replace(found, message=f"the image is the golden of {key}")

    def _compare(self, picture: Picture, use_golden: bool) -> tuple[ImageRecord, Finding | None]:
        config, library = self._config, self._attempt.installed.library
        return check_image(
            picture.data,
            picture.request,
            matrix=config.matrix,
            chip=config.unit.chip.id,
            virtual=config.unit.identity.virtual,
            model=config.subject.model,
            results=config.results,
            folder=self._recorder.folder,
            use_golden=use_golden,
            firmware=config.unit.identity.fingerprint,
            adapter_version=library.version if library else "",
        )
