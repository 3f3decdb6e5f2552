"""An NPU need not repeat exactly. Two requests can then give one picture, in unequal pixels."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from farm.app.attempt import Attempt
from farm.app.generator import Generator
from farm.causes import CAUSES
from farm.facts import Finding
from farm.goldens.golden import key_of
from farm.images.across import distance
from farm.language import phrase
from farm.matrix.cells import main_request
from farm.matrix.model import Tier
from farm.matrix.thresholds import Thresholds
from farm.results.claims import ProofRecord
from farm.results.same_pixels import if_same
from farm.results.summary import ImageRecord

_MARGIN = 2
"""A part of a request must move the pixels by more than this many times the noise."""


class NoiseCheck:
    def __init__(self, attempt: Attempt, generator: Generator, tier: Tier) -> None:
        self._attempt, self._generator, self._tier = attempt, generator, tier
        self._seen = attempt.installed.seen

    def doubt_what_noise_explains(self) -> None:
        """Honest counts can be this close too, so it is no failure."""
        rough = self._seen.noise if self._seen.noise is not None else self._last_repeat()
        if rough == 0 or self._attempt.findings:
            return
        reach = max(Thresholds(**self._tier.thresholds).rounding, _MARGIN * (rough or 0))
        for gap, found in list(self._gaps()):
            if 0 < gap <= reach and gap <= _MARGIN * self._noise():
                self._doubt(found)

    def _last_repeat(self) -> float | None:
        pairs = combinations((made.picture for made in reversed(self._seen.made)), 2)
        same = (pair for pair in pairs if key_of(pair[0].request) == key_of(pair[1].request))
        return next((distance(one.data, other.data) for one, other in same), None)

    def _noise(self) -> float:
        """Between two images in a row, since an earlier process may have rounded otherwise."""
        if self._seen.noise is None:
            main = main_request(self._attempt.config.matrix, self._tier)
            first, second = self._generator.image(main), self._generator.generate(main)
            third = first if first.identical_to(second) else self._generator.generate(main)
            self._seen.noise = distance(second.data, third.data)
        return self._seen.noise

    def _gaps(self) -> Iterator[tuple[float, Finding]]:
        """For each pair whose requests differ in one part: its distance, and what 0 would mean."""
        # Every image of a request counts: an app that lags draws the second one rightly.
        sound = {image.actual: image for image in self._seen.images if image.passed}
        for one, other in combinations(sound.values(), 2):
            in_one_part = sum(a != b for a, b in zip(key_of(one), key_of(other), strict=True)) == 1
            concerned = in_one_part and self._tier.name in (one.tier, other.tier)
            if concerned and (found := if_same(one, other)):
                yield distance(self._read(one), self._read(other)), found

    def _read(self, image: ImageRecord) -> bytes:
        return (self._attempt.config.results / image.actual).read_bytes()

    def _doubt(self, found: Finding) -> None:
        cause = CAUSES[found.cause]
        said = phrase(
            "with another value of `{part}`, the image differs no more than two images of one "
            "request do",
            part=cause.part,
        )
        fix = phrase("Check that the app uses it. If it does, say so under `waive`.")
        doubt = ProofRecord(
            claim="request", state="doubted", examined=said, fix=fix, steps=list(found.steps)
        )
        for tier in found.tiers:
            for claim in cause.fails:
                part = cause.part if claim == "request" else ""
                about = {"claim": claim, "tier": tier, "part": part}
                self._attempt.recorder.add(doubt.model_copy(update=about))
