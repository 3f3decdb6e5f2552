"""What a failed image is called, and what a person can do about it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from farm.facts import Finding
from farm.goldens.baseline import GoldenSelector, Setup
from farm.goldens.golden import Golden, Key
from farm.goldens.outcome import Outcome
from farm.matrix.schema import Matrix
from farm.project import find_project

_A_NEW_LOOK = ("blur", "colour", "range", "channels")
"""The kinds of damage that a new model's own style can explain."""
_USUAL_FIX = "Check the tier's tables, its precision and the app's conversion to pixels."
_FIXES = {
    "size": "Check that the app gets the tier's size, and saves the image without scaling it.",
    "truncated": "Check that the app has written the whole file before it hands it over.",
    "unreadable": "Check that the app, or your driver, returns the bytes of an image file.",
    "too-large": "Check that the app returns one image, of the tier's size.",
}


@dataclass(frozen=True)
class Advice:
    """Turns an outcome into a cell's cause, with the command that accepts the image."""

    matrix: Matrix
    chooser: GoldenSelector
    setup: Setup
    results: Path
    digest: str
    with_reference: bool
    """Whether the run holds the reference chip, whose images `approve` takes by default."""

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
            return Finding(cause, message, self._accept_one(for_chip=True))
        for_chip = self.setup.chip != self.matrix.reference_chip
        return Finding("different-image", verdict.message, self._accept_one(for_chip))

    def against_pin(self, outcome: Outcome, loose: Outcome, finding: Finding) -> Finding:
        """The finding for an image that fails its pin. `loose` is how it does without the pin."""
        assert outcome.golden
        if outcome.broken:
            return finding
        if loose.broken:
            return self._damage(loose)
        if outcome.resized:
            return replace(finding, fix=self._accept_all())
        message = (
            f"{outcome.verdict.message}; but {self.setup.chip} was pinned on build"
            f" {outcome.golden.provenance.version_code}, and its firmware is the same"
        )
        if not loose.passed:
            fix = self._accept_one(self.setup.chip != self.matrix.reference_chip)
            return replace(finding, message=message, fix=fix)
        command = self._command("--pin", "--chip", self.setup.chip, "--image", self.digest[:8])
        fix = (
            "Find what this build changed, and look at the heat map: damage can be too slight for"
            f" the shared golden to show. Only if the change is meant, run `{command}`."
        )
        return replace(finding, message=message, fix=fix)

    def pin_command(self) -> str:
        return self._command("--pin", "--chip", self.setup.chip)

    def _damage(self, outcome: Outcome) -> Finding:
        verdict, golden = outcome.verdict, outcome.golden
        if verdict.cause in ("flat", "noise"):
            cause, message = f"{verdict.cause}-image", verdict.message
        else:
            cause, message = "broken-image", f"{verdict.cause}: {verdict.message}"
        fix = _FIXES.get(verdict.cause or "", _USUAL_FIX)
        stale = golden and self.chooser.is_stale(golden, self.setup)
        if stale and verdict.cause in _A_NEW_LOOK:
            fix += (
                " The golden is from another model version: if the new model is meant to look"
                f" like this, run `{self._command(*self._source, '--new-look')}`."
            )
        return Finding(cause, message, fix)

    def _missing(self, known: Sequence[Golden]) -> Finding:
        message = "no golden has been approved for this prompt, seed, tier and step count"
        scopes = {one.provenance.for_chip for one in known if not one.provenance.pin}
        if scopes & {None, self.setup.chip}:
            message = "the only golden came from a virtual phone, so it cannot judge a real one"
        return Finding("no-golden", message, self._accept_all("--only-new"))

    def _stale(self, outcome: Outcome, golden: Golden) -> Finding:
        made, message = golden.provenance, outcome.verdict.message
        if not outcome.resized:
            message = (
                f"the golden is from another model version ({made.model[:12]}, build"
                f" {made.version_code}; this run has {self.setup.model[:12]}) and does not agree"
            )
        fix = self._accept_one(for_chip=True) if made.for_chip else self._accept_all()
        return Finding("stale-golden", message, fix)

    @property
    def _source(self) -> list[str]:
        return [] if self.with_reference else ["--chip", self.setup.chip]

    def _accept_all(self, *options: str) -> str:
        fix = (
            "The image has no known damage, but only a person can tell that it is right. If it"
            f" shows what the prompt asks for, run `{self._command(*self._source, *options)}`."
        )
        if self.with_reference and self.setup.chip != self.matrix.reference_chip:
            fix += (
                f" That takes the images of the reference chip, {self.matrix.reference_chip};"
                f" add `--chip {self.setup.chip}` to take this chip's."
            )
        return fix

    def _accept_one(self, for_chip: bool) -> str:
        options = [
            "--chip",
            self.setup.chip,
            "--image",
            self.digest[:8],
            *["--for-chip"] * for_chip,
        ]
        return (
            f"Look at the image. Only if it is right, run `{self._command(*options)}`;"
            " with `--add`, the present golden stays accepted too."
        )

    def _command(self, *options: str) -> str:
        words = ["farm", "golden", "approve", _shown(self.results)]
        project = find_project(Path.cwd())
        if project is None or project.matrix.resolve() != self.matrix.path.resolve():
            words += ["--matrix", _shown(self.matrix.path)]
        return shlex.join([*words, *options])


def other_picture(finding: Finding, request: Key) -> Finding:
    message = f"these bytes are the golden of another request: {request}"
    fix = (
        "Look for a picture kept from an earlier request, or a part of the request that is ignored."
    )
    return replace(finding, message=message, fix=fix)


def _shown(path: Path) -> str:
    """Relative where possible, so that a command printed in CI works in another checkout."""
    path, here = path.resolve(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
