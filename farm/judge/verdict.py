"""The verdict on one image: `match`, `drift`, `different` or `broken` (docs/image-check.md)."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from farm.judge.damage import arrangement, flat, grid, noise, regions, seams, tone
from farm.judge.damage.likeness import Sketch, agreement
from farm.judge.damage.survey import Damage, Survey
from farm.judge.images import Pixels
from farm.judge.thresholds import Thresholds

_ROUNDING_PEAK = 16
"""No pixel of a `match` is further off than this many times the RMS limit."""
_PARTLY = 0.3
"""An image that has this share of the golden's parts may be the golden's picture, damaged."""
_STRIP = 1 << 17
_IDENTICAL_PSNR = 100.0
"""JSON has no infinity."""


@dataclass(frozen=True)
class Verdict:
    verdict: str
    """One of the four, or `no-golden` for a sound image with nothing to compare it with."""
    cause: str | None
    message: str
    measures: dict[str, float] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, float]:
        return self.measures

    def passes(self, strict: bool = False) -> bool:
        return self.verdict == "match" or (self.verdict == "drift" and not strict)


def judge(golden: Pixels | None, actual: Pixels, thresholds: Thresholds | None = None) -> Verdict:
    limits, image = thresholds or Thresholds(), Survey(actual)
    if golden is None:
        if damage := _no_picture(image, limits) or _plain_damage(image, limits):
            return _broken(damage, {})
        return Verdict("no-golden", None, "no known damage, and no golden to compare it with")
    if golden.shape != actual.shape:
        sizes = [f"{pixels.shape[1]}x{pixels.shape[0]}" for pixels in (actual, golden)]
        return Verdict("broken", "size", "{} pixels, where the golden has {}".format(*sizes))
    error, peak = _difference(golden, actual)
    psnr = min(20 * float(np.log10(255 / max(error, 1e-9))), _IDENTICAL_PSNR)
    metrics = {"psnr": psnr, "rounding": error}
    if damage := _no_picture(image, limits):
        if damage.cause == "noise":  # Bytes in the wrong order can look like noise.
            damage = arrangement.interleaved(Survey(golden), image, limits) or damage
        return _broken(damage, metrics)
    if _is_rounding(error, peak, limits):
        return Verdict("match", None, "the same as the golden, up to rounding", _tidy(metrics))
    return _compare(Survey(golden), image, limits, metrics)


def within_rounding(a: Pixels, b: Pixels, limits: Thresholds) -> bool:
    return a.shape == b.shape and _is_rounding(*_difference(a, b), limits)


def _no_picture(image: Survey, limits: Thresholds) -> Damage | None:
    """What fails even if the golden is the same."""
    return (
        flat.flat(image, limits) or arrangement.with_alpha(image) or noise.pure_noise(image, limits)
    )


def _plain_damage(image: Survey, limits: Thresholds) -> Damage | None:
    """What needs no golden to be seen. The limits are wider, since it could be the subject."""
    return (
        flat.flat_channel(image, None)
        or arrangement.planar(image)
        or grid.added_grid(None, image, limits)[1]
        or tone.wrapped(None, image)
        or noise.plain_noise(image, limits)
        or regions.black_hole(image, limits)
    )


def _compare(
    golden: Survey, image: Survey, limits: Thresholds, metrics: dict[str, float]
) -> Verdict:
    old, new = Sketch(golden.thumb), Sketch(image.thumb)
    likeness = metrics["likeness"] = old.likeness(new)
    same = likeness >= limits.likeness
    # These can leave an image that is nothing like its golden.
    damage = (
        flat.flat_channel(image, golden)
        or tone.lost_colour(golden, image, limits)
        or tone.swapped_channels(golden, image, limits)
        or arrangement.rearranged(golden, image, likeness, limits)
        or (tone.posterised(golden, image) if same else arrangement.sheared(golden, image))
        or (tone.enlarged(golden, image) if same else None)
        or regions.dead(golden, image, limits)
        or tone.retoned(golden, image, likeness, limits)
        or regions.smeared(golden, image)
    )
    if damage:
        return _broken(damage, metrics)
    if same:
        if damage := _blemish(golden, image, limits, metrics):
            return _broken(damage, metrics)
        message = f"the same picture from other arithmetic ({metrics['psnr']:.0f} dB)"
        return Verdict("drift", None, message, _tidy(metrics))
    damage = regions.repeated(golden, image)
    # Coarse noise hides the shapes before it hides the masses.
    if not damage and agreement(old.masses, new.masses) >= limits.likeness:
        damage = noise.added_noise(golden, image, limits)[1]
    if not damage and old.shared(new) >= _PARTLY:
        damage = _local_damage(golden, image, limits)
    if damage := damage or _plain_damage(image, limits):
        return _broken(damage, metrics)
    message = (
        f"no known damage, but not the golden's picture: likeness {likeness:.2f}, "
        f"where drift keeps {limits.likeness:g} or more"
    )
    return Verdict("different", None, message, _tidy(metrics))


def _blemish(
    golden: Survey, image: Survey, limits: Thresholds, metrics: dict[str, float]
) -> Damage | None:
    """Damage to the right picture. A grid is also grain, and grain also moves the tones."""
    metrics["grid"], pattern = grid.added_grid(golden, image, limits)
    metrics["noise"], grain = noise.added_noise(golden, image, limits)
    metrics |= tone.measure(golden, image)
    tones = tone.wrong_tones(metrics, limits)
    return (
        pattern
        or grid.added_waves(golden, image, limits)
        or regions.repeated(golden, image)
        or grid.added_lines(golden, image, limits)
        or tone.out_of_register(golden, image)
        or tone.wrapped(golden, image)
        or grain
        or noise.noisy_region(golden, image, limits)
        or noise.specks(golden, image, limits)
        or (tones if tones and tones.cause == "blur" else None)
        or seams.seams(golden, image)
        or tones
        or regions.blurred(golden, image, limits)
    )


def _local_damage(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """What spoils some parts so badly that the whole is unlike the golden."""
    return (
        grid.added_lines(golden, image, limits)
        or tone.wrapped(golden, image)
        or noise.noisy_region(golden, image, limits)
        or seams.seams(golden, image)
    )


def _difference(a: Pixels, b: Pixels) -> tuple[float, int]:
    """The RMS and the largest difference, a strip at a time so that the work stays in cache."""
    first, second = a.reshape(-1), b.reshape(-1)
    total, peak = 0, 0
    for start in range(0, first.size, _STRIP):
        x, y = first[start : start + _STRIP], second[start : start + _STRIP]
        gap = np.maximum(x, y) - np.minimum(x, y)
        total += int(np.square(gap, dtype=np.uint16).sum(dtype=np.uint64))
        peak = max(peak, int(gap.max()))
    return (total / first.size) ** 0.5, peak


def _is_rounding(error: float, peak: int, limits: Thresholds) -> bool:
    return error <= limits.rounding and peak <= _ROUNDING_PEAK * limits.rounding


def _broken(damage: Damage, metrics: dict[str, float]) -> Verdict:
    return Verdict("broken", damage.cause, damage.message, _tidy(metrics))


def _tidy(metrics: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 3) for name, value in metrics.items()}
