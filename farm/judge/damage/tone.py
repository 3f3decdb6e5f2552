"""The right picture in the wrong colours, tones or sharpness."""

from __future__ import annotations

from itertools import permutations

import numpy as np

from farm.judge.damage.likeness import Sketch
from farm.judge.damage.survey import Array, Damage, Survey, centred, resample, rms
from farm.judge.thresholds import Thresholds

_SLACK = 1
"""Added to both sides of a ratio, in levels, so that two near-zeros agree."""


def swapped_channels(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Another order of the channels fits the golden's colours far better."""
    expected, actual = (_chroma(resample(one.thumb, 12, 12)) for one in (golden, image))
    errors = {order: rms(actual[list(order)] - expected) for order in permutations(range(3))}
    best = min(errors, key=errors.__getitem__)
    if errors[0, 1, 2] < 1.5 * errors[best] + _SLACK:
        return None
    if Sketch(image.thumb[list(best)]).likeness(Sketch(golden.thumb)) < limits.likeness:
        return None
    order = "".join("RGB"[best.index(place)] for place in range(3))
    return Damage("channels", f"the channels are in the order {order}, not RGB")


def measure(golden: Survey, image: Survey) -> dict[str, float]:
    """The figures that the thresholds of the same names bound."""
    old, new = golden.thumb, image.thumb
    # Sorted tones do not care where drift has moved things.
    tones = np.sort(new.mean(0), axis=None) - np.sort(old.mean(0), axis=None)
    thirds = tones.reshape(3, -1).mean(1)
    contrast = _ratio(rms(centred(new)), rms(centred(old)))
    sharpness = _ratio(_edges(image), _edges(golden))
    if 2 in image.grain:  # Enlarged pixels keep their edges, and lose all else.
        sharpness = min(sharpness, 2 * _ratio(image.grain[2].mean(), golden.grain[2].mean()))
    return {
        "brightness": float(thirds[np.abs(thirds).argmax()]),
        "cast": float(np.abs(_chroma(new - old).mean((1, 2))).max()),
        "contrast": contrast,
        "colour": _ratio(rms(_chroma(new)), rms(_chroma(old))),
        "sharpness": sharpness / min(contrast, 1),
    }


def wrong_tones(figures: dict[str, float], limits: Thresholds) -> Damage | None:
    shift, contrast, colour = figures["brightness"], figures["contrast"], figures["colour"]
    if colour / contrast < min(limits.colour, 0.3) and abs(shift) < 2 * limits.brightness:
        return Damage(
            "colour",
            f"the colour is lost ({colour:.0%} of the golden's): typical of one channel copied to all",
        )
    if figures["sharpness"] < limits.sharpness and abs(shift) < 2 * limits.brightness:
        return Damage(
            "blur",
            f"blurred, with {figures['sharpness']:.0%} of the golden's fine detail: "
            "typical of a smaller image enlarged, or of too few steps",
        )
    if abs(shift) > limits.brightness or min(contrast, 1 / contrast) < limits.contrast:
        return Damage(
            "range",
            f"tones are up to {abs(shift):.0f} levels {'lighter' if shift > 0 else 'darker'}, with"
            f" {contrast:.0%} of the golden's contrast: typical of a wrong output range or gamma",
        )
    if figures["cast"] > 0.7 * limits.brightness or min(colour, 1 / colour) < limits.colour:
        return Damage(
            "colour",
            f"a colour cast of {figures['cast']:.0f} levels, with {colour:.0%} of the golden's"
            " colour: typical of a wrong scale for one channel",
        )
    return None


def _chroma(planes: Array) -> Array:
    result: Array = planes - planes.mean(0)
    return result


def _ratio(new: float, old: float) -> float:
    return float((new + _SLACK) / (old + _SLACK))


def _edges(image: Survey) -> float:
    """Curvature at half size, where JPEG has taken nothing, in the direction that has less."""
    if min(image.height, image.width) < 8:
        return 0
    grey = image.cells[2].sum(0)
    return (rms(np.diff(grey, 2, axis=0)) * rms(np.diff(grey, 2, axis=1))) ** 0.5 / 3
