"""The verdict on one image: `match`, `drift`, `different` or `broken` (docs/image-check.md)."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from farm.images.damage import flat, naming, network, rules
from farm.images.damage.decision import classify, damage_score
from farm.images.damage.measures import measure
from farm.images.damage.survey import Damage
from farm.images.damage.texture import Texture
from farm.images.decode import Pixels
from farm.images.scores import ssim_for_a_limit
from farm.matrix.thresholds import FIGURES, Thresholds

_ROUNDING_PEAK = 16
"""No pixel of a `match` is further off than this many times the RMS limit."""
_STRIP = 1 << 16
"""Bytes compared at a time, so that the work stays in the processor's cache."""
_IDENTICAL_PSNR = 100.0
"""JSON has no infinity."""
_SUSPECTED = "a suspicion, since only a network objects: "


@dataclass(frozen=True)
class ImageVerdict:
    verdict: str
    """One of the four, or `no-golden`: no known damage, and nothing to compare the image with."""
    cause: str | None
    message: str
    measures: dict[str, float] = field(default_factory=dict)
    """The figures that led to the verdict."""
    suspicion: bool = False
    """`broken` on a network's word alone. It fails, but a person may accept the image."""

    @property
    def metrics(self) -> dict[str, float]:
        """`measures`, rounded and in the order in which reports show them."""
        known = (name for name in FIGURES if name in self.measures)
        return {name: round(self.measures[name], _digits(name)) for name in known}

    def passes(self, strict: bool = False) -> bool:
        return self.verdict == "match" or (self.verdict == "drift" and not strict)


def judge(
    golden: Pixels | None, actual: Pixels, thresholds: Thresholds | None = None
) -> ImageVerdict:
    limits = thresholds or Thresholds()
    if golden is None:
        return _alone(Texture(actual), limits)
    if golden.shape != actual.shape:
        sizes = [f"{pixels.shape[1]}x{pixels.shape[0]}" for pixels in (actual, golden)]
        return ImageVerdict("broken", "size", "{} pixels, where the golden has {}".format(*sizes))
    error, peak = difference(golden, actual)
    psnr = 20 * math.log10(255 / error) if error else _IDENTICAL_PSNR
    figures = {"psnr": psnr, "rounding": error}
    if not _is_rounding(error, peak, limits):
        verdict = _compare(Texture(golden), Texture(actual), limits, figures)
    elif flat.may_be_flat(actual) and (blank := rules.no_picture(Texture(actual), limits, figures)):
        return _broken(blank, figures)
    else:
        verdict = ImageVerdict("match", None, "the same as the golden, up to rounding", figures)
    if not error or not verdict.passes():
        return verdict
    if limits.ssim:
        verdict = replace(verdict, measures=figures | ssim_for_a_limit(golden, actual))
    return _under_a_score(verdict, limits) or verdict


def judge_beside(neighbour: Pixels, actual: Pixels, limits: Thresholds) -> ImageVerdict | None:
    """The failure, if the image has damage that its neighbour does not explain."""
    other, image = Texture(neighbour), Texture(actual)
    figures: dict[str, float] = {}
    if blank := rules.no_picture(image, limits, figures):
        return _broken(blank, figures)
    # The neighbour shares the app's own frame or bar, which can look like damage.
    if (damage := rules.in_image(image, limits, figures)) and not rules.in_image(other, limits, {}):
        return _broken(damage, figures)
    figures["damage"] = network.neighbour_score(other, image)
    if figures["damage"] > limits.damage:
        return _broken(naming.name_beside(image, limits), figures)
    return None


def within_rounding(a: Pixels, b: Pixels, limits: Thresholds) -> bool:
    return a.shape == b.shape and _is_rounding(*difference(a, b), limits)


def _alone(image: Texture, limits: Thresholds) -> ImageVerdict:
    figures: dict[str, float] = {}
    if damage := rules.in_image(image, limits, figures):
        return _broken(damage, figures)
    figures["damage"] = network.garbage_score(image)
    if figures["damage"] > limits.damage:
        return _broken(naming.name_alone(image, limits), figures)
    return ImageVerdict(
        "no-golden", None, "no known damage, and no golden to compare it with", figures
    )


def _compare(
    golden: Texture, image: Texture, limits: Thresholds, figures: dict[str, float]
) -> ImageVerdict:
    if damage := rules.in_pair(golden, image, limits, figures):
        return _broken(damage, figures)
    likeness, odds = figures["likeness"], network.pair_odds(golden, image)
    figures |= measure(golden, image) | {"damage": damage_score(odds, likeness)}
    match classify(figures, odds, limits, paletted=golden.paletted or image.paletted):
        case "broken":
            return _broken(naming.name_change(golden, image, figures, limits), figures)
        case "different" if _is_garbage(image, limits) and not _is_garbage(golden, limits):
            return _broken(naming.name_alone(image, limits), figures)
        case "different":
            message = f"no known damage, but not the golden's picture (likeness {likeness:.2f})"
            return ImageVerdict("different", None, message, figures)
    message = f"the same picture from other arithmetic ({figures['psnr']:.0f} dB)"
    return ImageVerdict("drift", None, message, figures)


def _is_garbage(image: Texture, limits: Thresholds) -> bool:
    return network.garbage_score(image) > limits.damage


def _under_a_score(verdict: ImageVerdict, limits: Thresholds) -> ImageVerdict | None:
    """The failure, if a score is under the limit that the tier has set for it."""
    for name, value in verdict.measures.items():
        if name in ("ssim", "psnr") and not limits.allows(name, value):
            message = (
                f"no known damage, but {FIGURES[name].label} is {value:.4g}, "
                f"under the limit of {getattr(limits, name):g} in `thresholds.{name}`"
            )
            return replace(verdict, verdict="different", message=message)
    return None


def difference(a: Pixels, b: Pixels) -> tuple[float, int]:
    """The RMS and the largest difference."""
    first, second = a.reshape(-1), b.reshape(-1)
    total, peak = 0, 0
    for start in range(0, first.size, _STRIP):
        x, y = first[start : start + _STRIP], second[start : start + _STRIP]
        gap = np.maximum(x, y) - np.minimum(x, y)
        total += int(np.square(gap, dtype=np.uint16).sum(dtype=np.uint32))
        peak = max(peak, int(gap.max()))
    return (total / first.size) ** 0.5, peak


def _is_rounding(error: float, peak: int, limits: Thresholds) -> bool:
    return error <= limits.rounding and peak <= _ROUNDING_PEAK * limits.rounding


def _broken(damage: Damage, figures: dict[str, float]) -> ImageVerdict:
    message = f"{_SUSPECTED}{damage.message}" if damage.suspicion else damage.message
    return ImageVerdict("broken", damage.cause, message, figures, suspicion=damage.suspicion)


def _digits(name: str) -> int:
    return 6 if name == "region" else 4
