"""One generated image against its goldens, with the evidence saved. It never writes a golden."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.goldens.store import BadGolden, Golden, Store, applicable, request_name, slug
from farm.judge import heatmap
from farm.judge.facts import Finding
from farm.judge.images import BadImage, Pixels, decode, suffix_of
from farm.judge.thresholds import Thresholds
from farm.judge.verdict import Verdict, judge
from farm.matrix.cells import ImageRequest
from farm.matrix.schema import Matrix, Tier
from farm.report.results import ImageRecord
from farm.storage import write_atomic

_BEST_FIRST = ("match", "drift", "broken", "different")
"""Damage against one accepted image says more than being unlike another."""


@dataclass(frozen=True)
class Outcome:
    """A verdict, and the golden that it was reached against, if it took one."""

    verdict: Verdict
    golden: Golden | None = None
    resized: bool = False
    """The tier's size has changed since the golden was approved."""

    @property
    def passed(self) -> bool:
        if self.golden is None:
            return False
        return self.verdict.passes(strict=self.golden.provenance.for_chip is not None)


def assess(data: bytes, tier: Tier, goldens: Sequence[Golden]) -> Outcome:
    """The image on its own, then against the accepted image that it comes closest to."""
    limits = Thresholds(**tier.thresholds)
    try:
        pixels = decode(data)
    except BadImage as error:
        return Outcome(Verdict("broken", error.cause, error.message))
    height, width, _ = pixels.shape
    if (width, height) != (tier.size.width, tier.size.height):
        message = f"{width}x{height} pixels, where the tier {tier.name} asks for {tier.size}"
        return Outcome(Verdict("broken", "size", message))
    outcomes = [_against(golden, pixels, limits) for golden in goldens]
    return min(outcomes, key=_rank) if outcomes else Outcome(judge(None, pixels, limits))


def _against(golden: Golden, pixels: Pixels, limits: Thresholds) -> Outcome:
    _, expected = golden.read()
    if expected.shape == pixels.shape:
        return Outcome(judge(expected, pixels, limits), golden)
    if (alone := judge(None, pixels, limits)).verdict == "broken":
        return Outcome(alone)
    message = f"the golden is {expected.shape[1]}x{expected.shape[0]}, which is not the tier's size"
    return Outcome(Verdict("different", None, message), golden, resized=True)


def _rank(outcome: Outcome) -> tuple[int, float]:
    verdict = outcome.verdict
    return _BEST_FIRST.index(verdict.verdict), -verdict.metrics.get("likeness", 0)


def check_image(
    data: bytes,
    request: ImageRequest,
    *,
    matrix: Matrix,
    chip: str,
    virtual: bool,
    model: str,
    results: Path,
    folder: Path,
    use_golden: bool = True,
) -> tuple[ImageRecord, Finding | None]:
    """Judge the app's bytes and save them under `folder`, which is inside `results`.

    Without `use_golden`, a sound image of the right size passes, with the verdict `no-golden`.
    """
    digest = hashlib.sha256(data).hexdigest()
    stem = f"{slug(request.tier.name)}-{request_name(request.key)[:-9]}-{digest[:8]}"

    def save(ending: str, content: bytes) -> str:
        path = folder / f"{stem}{ending}"
        write_atomic(path, content)
        return path.resolve().relative_to(results.resolve()).as_posix()

    actual = save(suffix_of(data), data)
    advice = _Advice(matrix, chip, model, results, digest)
    try:
        known = Store(matrix.goldens).find(request.key) if use_golden else []
        outcome = assess(data, request.tier, applicable(known, chip, virtual, model))
        finding = advice.finding(outcome, known, use_golden)
    except BadGolden as error:
        outcome = assess(data, request.tier, [])
        finding = advice.finding(outcome, [], False) or Finding(
            error.cause, error.message, error.fix
        )
    record = ImageRecord(
        prompt=request.prompt,
        seed=request.seed,
        tier=request.tier.name,
        steps=request.steps,
        actual=actual,
        sha256=digest,
        passed=finding is None,
        verdict=outcome.verdict.verdict,
        cause=outcome.verdict.cause,
        metrics=outcome.verdict.metrics,
    )
    if finding and outcome.golden:
        golden, expected = outcome.golden.read()
        record.golden = save(f".golden{suffix_of(golden)}", golden)
        record.heatmap = save(".heatmap.png", heatmap.render(expected, decode(data)))
    return record, finding


@dataclass(frozen=True)
class _Advice:
    """Words an outcome as a cell's cause, with the command that accepts the image."""

    matrix: Matrix
    chip: str
    model: str
    results: Path
    digest: str

    def finding(self, outcome: Outcome, known: Sequence[Golden], needed: bool) -> Finding | None:
        verdict, golden = outcome.verdict, outcome.golden
        if verdict.verdict == "broken":
            return self._damage(verdict, golden)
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

    def _damage(self, verdict: Verdict, golden: Golden | None) -> Finding:
        if verdict.cause in ("flat", "noise"):
            cause, message = f"{verdict.cause}-image", verdict.message
        else:
            cause, message = "broken-image", f"{verdict.cause}: {verdict.message}"
        fix = "Check the tier's tables, its precision and the app's conversion to pixels."
        if golden and golden.is_stale(self.model) and not verdict.alone:
            fix += (
                " The golden is from another model version: if the new model is meant to look"
                f" like this, run `{self._command('--new-look')}`."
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

    def _accept_all(self) -> str:
        fix = f"Look at the image, then run `{self._command()}`."
        if self.chip != self.matrix.reference_chip:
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
        if (matrix := _shown(self.matrix.path)) != "device_matrix.yaml":
            words += ["--matrix", matrix]
        return shlex.join([*words, *options])


def _shown(path: Path) -> str:
    """Relative where possible, so that a command printed in CI works in another checkout."""
    path, here = path.resolve(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
