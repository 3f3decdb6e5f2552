"""One image against the goldens that apply to it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from farm.goldens.baseline import Baseline
from farm.goldens.golden import Golden
from farm.images.compare import ImageVerdict, judge
from farm.images.decode import BadImage, Pixels, decode
from farm.matrix.model import Tier
from farm.matrix.thresholds import Thresholds

NEW_LOOK = ("blur", "colour", "range", "channels")
"""The kinds of damage that a new model's own style can explain."""
_BEST_FIRST = ("match", "drift", "broken", "different")
"""Damage against one accepted image says more than being unlike another."""


@dataclass(frozen=True)
class Outcome:
    """A verdict, and the golden that it was reached against, if it took one."""

    verdict: ImageVerdict
    golden: Golden | None = None
    resized: bool = False
    """The tier's size has changed since the golden was approved."""
    exact: bool = False
    pixels: Pixels | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return self.golden is not None and self.verdict.passes(strict=self.exact)

    @property
    def matched(self) -> bool:
        return self.verdict.verdict == "match"

    @property
    def broken(self) -> bool:
        return self.verdict.verdict == "broken"


def assess(data: bytes, tier: Tier, baseline: Baseline) -> Outcome:
    """The image on its own, then against the accepted image that it comes closest to."""
    limits = Thresholds(**tier.thresholds)
    try:
        pixels = decode(data)
    except BadImage as error:
        return Outcome(ImageVerdict("broken", error.cause, error.message))
    height, width, _ = pixels.shape
    if (width, height) != (tier.size.width, tier.size.height):
        message = f"{width}x{height} pixels, where the tier {tier.name} asks for {tier.size}"
        return Outcome(ImageVerdict("broken", "size", message))
    outcomes = [_against(golden, pixels, limits) for golden in baseline.goldens]
    best = min(outcomes, key=_rank) if outcomes else Outcome(judge(None, pixels, limits))
    return replace(best, exact=baseline.exact, pixels=pixels)


def _against(golden: Golden, pixels: Pixels, limits: Thresholds) -> Outcome:
    _, expected = golden.read()
    if expected.shape == pixels.shape:
        return Outcome(judge(expected, pixels, limits), golden)
    if (alone := judge(None, pixels, limits)).verdict == "broken":
        return Outcome(alone)
    message = f"the golden is {expected.shape[1]}x{expected.shape[0]}, which is not the tier's size"
    return Outcome(ImageVerdict("different", None, message), golden, resized=True)


def _rank(outcome: Outcome) -> tuple[int, float]:
    verdict = outcome.verdict
    return _BEST_FIRST.index(verdict.verdict), -verdict.measures.get("likeness", 0)
