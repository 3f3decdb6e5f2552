"""One request during an approval: its goldens as they change, and what the run drew for it."""

from __future__ import annotations

from collections.abc import Sequence

from farm.goldens.baseline import Baseline, GoldenSelector, Setup
from farm.goldens.candidates import Candidate
from farm.goldens.golden import Golden
from farm.goldens.outcome import Outcome, assess
from farm.matrix.model import Tier


class RequestState:
    def __init__(
        self,
        tier: Tier,
        chooser: GoldenSelector,
        goldens: Sequence[Golden],
        images: Sequence[Candidate],
    ) -> None:
        self.chooser, self.goldens, self.images = chooser, list(goldens), images
        self._tier = tier
        self._outcomes: dict[object, Outcome] = {}

    def assess(self, image: Golden, baseline: Baseline) -> Outcome:
        """Each pair is judged once, since that is the slow part of an approval."""
        key = image.provenance.sha256, tuple(baseline.goldens), baseline.exact
        if key not in self._outcomes:
            self._outcomes[key] = assess(image.data, self._tier, baseline)
        return self._outcomes[key]

    def unpinned(self, image: Golden, setup: Setup | None = None) -> Outcome:
        """Against the chip's own goldens, or else the shared ones."""
        setup = setup or Setup.of(image.provenance)
        return self.assess(image, self.chooser.unpinned(self.goldens, setup))

    def agrees(self, image: Candidate, other: Candidate) -> bool:
        """Whether `image` would pass if `other` were the shared golden."""
        if image.problem or other.golden.problem:
            return False
        return self.assess(image.golden, Baseline([other.golden])).passed

    def peers(self, candidate: Candidate) -> list[Golden]:
        """The goldens that the candidate would replace."""
        scope = candidate.provenance.for_chip, candidate.provenance.virtual, False
        made = ((golden, golden.provenance) for golden in self.goldens)
        return [golden for golden, one in made if (one.for_chip, one.virtual, one.pin) == scope]

    def uses_shared(self, image: Candidate) -> bool:
        judges = self.chooser.unpinned(self.goldens, image.setup).goldens
        return not any(golden.provenance.for_chip for golden in judges)

    def is_new_model(self, golden: Golden, setup: Setup) -> bool:
        first_lock = bool(setup.model) and not golden.provenance.model
        return first_lock or self.chooser.is_stale(golden, setup)

    def speaks_for_all(self, candidate: Candidate, shared: Golden) -> bool:
        """Whether the run shows that the candidate's change is not its chip's alone."""
        images = [image for image in self.images if self.uses_shared(image)]
        if {image.provenance.chip for image in images} == {candidate.provenance.chip}:
            made = shared.provenance
            if made.chip != candidate.provenance.chip or candidate.setup.system_change(made):
                return False
        # A picture that passed by drift may have changed too. One that matched has not.
        return all(
            image.record.verdict != "match" and self.agrees(image, candidate)
            for image in images
            if not image.picture.changed
        )
