"""What a failed image is called, and what a person can do about it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.goldens.outcome import Outcome
from farm.goldens.store import Golden
from farm.judge.facts import Finding
from farm.matrix.schema import Matrix
from farm.project import find_project


@dataclass(frozen=True)
class Advice:
    """Words an outcome as a cell's cause, with the command that accepts the image."""

    matrix: Matrix
    chip: str
    model: str
    results: Path
    digest: str
    with_reference: bool
    """Whether the run holds the reference chip, whose images `approve` takes by default."""

    def finding(self, outcome: Outcome, known: Sequence[Golden], needed: bool) -> Finding | None:
        verdict, golden = outcome.verdict, outcome.golden
        if verdict.verdict == "broken":
            return self._damage(outcome)
        if golden is None:
            return self._missing(known) if needed else None
        if outcome.passed:
            return None
        if outcome.resized or golden.is_stale(self.model):
            return self._stale(outcome, golden)
        if golden.provenance.for_chip:
            cause = "drifted-image" if verdict.verdict == "drift" else "different-image"
            message = f"{verdict.message}; the golden was approved for {self.chip} alone"
            return Finding(cause, message, self._accept_one(for_chip=True))
        for_chip = self.chip != self.matrix.reference_chip
        return Finding("different-image", verdict.message, self._accept_one(for_chip))

    def _damage(self, outcome: Outcome) -> Finding:
        verdict, golden = outcome.verdict, outcome.golden
        if verdict.cause in ("flat", "noise"):
            cause, message = f"{verdict.cause}-image", verdict.message
        else:
            cause, message = "broken-image", f"{verdict.cause}: {verdict.message}"
        fix = "Check the tier's tables, its precision and the app's conversion to pixels."
        if golden and golden.is_stale(self.model) and outcome.sound_alone:
            fix += (
                " The golden is from another model version: if the new model is meant to look"
                f" like this, run `{self._command(*self._source, '--new-look')}`."
            )
        return Finding(cause, message, fix)

    def _missing(self, known: Sequence[Golden]) -> Finding:
        message = "no golden has been approved for this prompt, seed, tier and step count"
        if any(golden.provenance.for_chip in (None, self.chip) for golden in known):
            message = "the only golden came from a virtual phone, so it cannot judge a real one"
        return Finding("no-golden", message, self._accept_all())

    def _stale(self, outcome: Outcome, golden: Golden) -> Finding:
        made, message = golden.provenance, outcome.verdict.message
        if not outcome.resized:
            message = (
                f"the golden is from another model version ({made.model[:12]}, build"
                f" {made.version_code}; this run has {self.model[:12]}) and does not agree"
            )
        fix = self._accept_one(for_chip=True) if made.for_chip else self._accept_all()
        return Finding("stale-golden", message, fix)

    @property
    def _source(self) -> list[str]:
        return [] if self.with_reference else ["--chip", self.chip]

    def _accept_all(self) -> str:
        fix = f"Look at the image, then run `{self._command(*self._source)}`."
        if self.with_reference and self.chip != self.matrix.reference_chip:
            fix += (
                f" That takes the images of the reference chip, {self.matrix.reference_chip};"
                f" add `--chip {self.chip}` to take this chip's."
            )
        return fix

    def _accept_one(self, for_chip: bool) -> str:
        options = ["--chip", self.chip, "--image", self.digest[:8], *["--for-chip"] * for_chip]
        return (
            f"If the image is right, run `{self._command(*options)}`;"
            " with `--add`, the present golden stays accepted too."
        )

    def _command(self, *options: str) -> str:
        words = ["farm", "golden", "approve", _shown(self.results)]
        project = find_project(Path.cwd())
        if project is None or project.matrix.resolve() != self.matrix.path.resolve():
            words += ["--matrix", _shown(self.matrix.path)]
        return shlex.join([*words, *options])


def _shown(path: Path) -> str:
    """Relative where possible, so that a command printed in CI works in another checkout."""
    path, here = path.resolve(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
