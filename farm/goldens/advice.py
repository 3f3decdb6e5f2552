"""What a failed image is called, and what a person can do about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from farm.facts import Finding
from farm.goldens.baseline import GoldenSelector, Setup
from farm.goldens.golden import Golden, Key
from farm.goldens.outcome import NEW_LOOK, Outcome
from farm.language import later

_USUAL_FIX = later("Check the tier's tables, its precision and the app's conversion to pixels.")
_FIXES = {
    "size": later(
        "Check that the app gets the tier's size, and saves the image without scaling it."
    ),
    "truncated": later("Check that the app has written the whole file before it hands it over."),
    "unreadable": later("Check that the app, or your driver, returns the bytes of an image file."),
    "too-large": later("Check that the app returns one image, of the tier's size."),
}
_ACCEPT_NEW = later(
    "The image has no known damage, but only a person can tell that it is right. If it shows what"
    " the prompt asks for, accept it in `farm review`."
)
_ACCEPT_CHANGE = later(
    "Look at the image. Only if the change is meant, accept it in `farm review`."
)
_ACCEPT_DRIFT = later(
    "Find what this build changed, and look at the heat map: damage can be too slight for the"
    " shared golden to show. Only if the change is meant, accept it in `farm review`."
)
_ACCEPT_LOOK = later(
    "The golden is from another model version. If the new model is meant to look like this, accept"
    " it in `farm review`. If not, check the tier's tables and its precision."
)
_ACCEPT_SUSPECT = later(
    "Only a network suspects this image. If it looks sound, accept it in `farm review`."
)
_OTHER_PICTURE = later(
    "Look for a picture kept from an earlier request, or a part of the request that is ignored."
)


@dataclass(frozen=True)
class Advice:
    """Turns an outcome into a cell's cause."""

    chooser: GoldenSelector
    setup: Setup

    def finding(self, outcome: Outcome, known: Sequence[Golden], needed: bool) -> Finding | None:
        verdict, golden = outcome.verdict, outcome.golden
        if outcome.broken:
            return self._damage(outcome)
        if golden is None:
            return self._missing(known) if needed else None
        if outcome.passed:
            return None
        if outcome.resized or self.chooser.is_stale(golden, self.setup):
            return self._stale(outcome, golden)
        if golden.provenance.for_chip:
            cause = "drifted-image" if verdict.verdict == "drift" else "different-image"
            message = f"{verdict.message}; the golden was approved for {self.setup.chip} alone"
            return Finding(cause, message, _ACCEPT_CHANGE)
        return Finding("different-image", verdict.message, _ACCEPT_CHANGE)

    def against_pin(self, outcome: Outcome, loose: Outcome, finding: Finding) -> Finding:
        """The finding for an image that fails its pin. `loose` is how it does without the pin."""
        assert outcome.golden
        if outcome.broken or outcome.resized:
            return finding
        if loose.broken:
            return self._damage(loose)
        message = (
            f"{outcome.verdict.message}; but {self.setup.chip} was pinned on build"
            f" {outcome.golden.provenance.version_code}, and its firmware is the same"
        )
        return replace(finding, message=message, fix=_ACCEPT_DRIFT if loose.passed else finding.fix)

    def _damage(self, outcome: Outcome) -> Finding:
        verdict, golden = outcome.verdict, outcome.golden
        if verdict.cause in ("flat", "noise"):
            cause, message = f"{verdict.cause}-image", verdict.message
        else:
            cause, message = "broken-image", f"{verdict.cause}: {verdict.message}"
        if golden and self.chooser.is_stale(golden, self.setup) and verdict.cause in NEW_LOOK:
            return Finding(cause, message, _ACCEPT_LOOK)
        if verdict.suspicion:
            return Finding(cause, message, _ACCEPT_SUSPECT)
        return Finding(cause, message, _FIXES.get(verdict.cause or "", _USUAL_FIX))

    def _missing(self, known: Sequence[Golden]) -> Finding:
        message = "no golden has been approved for this prompt, seed, tier and step count"
        scopes = {one.provenance.for_chip for one in known if not one.provenance.pin}
        if scopes & {None, self.setup.chip}:
            message = "the only golden came from a virtual phone, so it cannot judge a real one"
        return Finding("no-golden", message, _ACCEPT_NEW)

    def _stale(self, outcome: Outcome, golden: Golden) -> Finding:
        made, message = golden.provenance, outcome.verdict.message
        if not outcome.resized:
            message = (
                f"the golden is from another model version ({made.model[:12]}, build"
                f" {made.version_code}; this run has {self.setup.model[:12]}) and does not agree"
            )
        return Finding("stale-golden", message, _ACCEPT_NEW)


def other_picture(finding: Finding, request: Key) -> Finding:
    message = f"these bytes are the golden of another request: {request}"
    return replace(finding, message=message, fix=_OTHER_PICTURE)
