"""The verdict on one image."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from farm.judge.images import Pixels
from farm.judge.thresholds import Thresholds


@dataclass(frozen=True)
class Verdict:
    verdict: str
    cause: str | None
    message: str
    metrics: dict[str, float] = field(default_factory=dict)
    alone: bool = False

    def passes(self, strict: bool = False) -> bool:
        return self.verdict == "match" or (self.verdict == "drift" and not strict)


def within_rounding(a: Pixels, b: Pixels, limits: Thresholds) -> bool:
    if a.shape != b.shape:
        return False
    return float(np.sqrt(np.square(a.astype(np.float32) - b).mean())) <= limits.rounding


def judge(golden: Pixels | None, actual: Pixels, thresholds: Thresholds | None = None) -> Verdict:
    limits = thresholds or Thresholds()
    thumb = np.asarray(Image.fromarray(actual).resize((16, 16), Image.Resampling.BOX), float)
    if np.ptp(thumb[2:-2, 2:-2], axis=(0, 1)).max() < 2 * limits.flat:
        return Verdict("broken", "flat", "one flat colour")
    if golden is None:
        return Verdict("no-golden", None, "a sound image")
    if golden.shape != actual.shape:
        return Verdict("broken", "size", "the wrong size")
    if within_rounding(golden, actual, limits):
        return Verdict("match", None, "the same as the golden")
    other = np.asarray(Image.fromarray(golden).resize((16, 16), Image.Resampling.BOX), float)
    if np.corrcoef(thumb.ravel(), other.ravel())[0, 1] >= limits.likeness:
        return Verdict("drift", None, "the same picture")
    return Verdict("different", None, "another picture")
