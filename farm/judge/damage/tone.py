"""The right picture in the wrong colours, tones or sharpness."""

from __future__ import annotations

import math
from itertools import permutations

import numpy as np

from farm.judge.damage.likeness import Sketch
from farm.judge.damage.survey import Array, Damage, Survey, resample, rms
from farm.judge.thresholds import Thresholds


def swapped_channels(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Another order of the channels fits the golden's colours far better."""
    expected, actual = (_chroma(resample(one.thumb, 12, 12)) for one in (golden, image))
    errors = {order: rms(actual[list(order)] - expected) for order in permutations(range(3))}
    best = min(errors, key=errors.__getitem__)
    if errors[0, 1, 2] < 1.5 * errors[best] + 1:
        return None
    if Sketch(image.thumb[list(best)]).likeness(Sketch(golden.thumb)) < limits.likeness:
        return None
    order = "".join("RGB"[best.index(place)] for place in range(3))
    return Damage("channels", f"the channels are in the order {order}, not RGB")


def lost_colour(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """A grey image that shows the golden's brightness, or one of its channels."""
    if limits.colour == 0 or rms(_chroma(image.thumb)) > 0.5 or rms(_chroma(golden.thumb)) < 3:
        return None
    grey = Sketch(image.thumb[:1])
    sources = [golden.thumb.mean(0), *golden.thumb]
    if max(Sketch(plane[None]).likeness(grey) for plane in sources) < limits.likeness:
        return None
    return Damage("colour", "the colour is lost: typical of one channel copied to all three")


def wrapped(golden: Survey | None, image: Survey) -> Damage | None:
    """Jumps across the whole range, with few lesser ones: an edge or noise has more of those."""
    jumps = image.steps_across > 224
    share = _share(jumps)
    if share < max(0.001, 0.4 * _share(image.steps_across > 128)):
        return None
    if golden is not None:
        wraps = share > 4 * _share(golden.steps_across > 128)
    else:  # Ink on paper jumps in every channel at once, and a drawing has few levels.
        calm = np.abs(np.diff(image.rows, axis=2)).min(0) < 32
        wraps = image.levels > 128 and _share(jumps & calm) > share / 2
    message = (
        f"{share:.1%} of the pixels jump across the whole range: "
        "typical of values that wrapped around where they should be clamped"
    )
    return Damage("range", message) if wraps else None


def posterised(golden: Survey, image: Survey) -> Damage | None:
    """A few levels, in bands. A small palette has as few, but dithers between them."""
    if image.levels > 8 or golden.levels < 64 or image.dithered:
        return None
    message = f"only {image.levels} levels are left: typical of a wrong quantisation scale"
    return Damage("range", message)


def fringes(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Channels that are out of register put colour on every edge."""
    if 4 not in image.grain or image.levels < 0.8 * golden.levels:  # A palette adds fringes too.
        return None
    old, new = (one.colour_grain(4).mean() / (one.grain[4].mean() + 1) for one in (golden, image))
    if new * limits.colour < old + 0.15:
        return None
    return Damage("channels", "edges have coloured fringes: typical of planes out of register")


def measure(golden: Survey, image: Survey) -> dict[str, float]:
    """The figures that the thresholds of the same names bound."""
    old, new = golden.thumb, image.thumb
    # Sorted tones do not care where drift has moved things.
    tones = np.sort(new.mean(0), axis=None) - np.sort(old.mean(0), axis=None)
    thirds = tones.reshape(3, -1).mean(1)
    contrast = _ratio(new.mean(0).std(), old.mean(0).std())
    sharpness = _ratio(_edges(image), _edges(golden))
    if 2 in image.grain:  # Enlarged pixels keep their edges, and lose all else.
        sharpness = min(sharpness, 2 * _ratio(image.grain[2].mean(), golden.grain[2].mean()))
    return {
        "brightness": float(thirds[np.abs(thirds).argmax()]),
        "cast": float(np.abs(_chroma(new - old).mean((1, 2))).max()),
        "contrast": contrast,
        "colour": _ratio(rms(_chroma(new)), rms(_chroma(old)), slack=4),
        "sharpness": sharpness / min(contrast, 1),
    }


def wrong_tones(figures: dict[str, float], limits: Thresholds) -> Damage | None:
    """One fault moves several figures, so the one that explains the others is named."""
    shift, cast, contrast = abs(figures["brightness"]), figures["cast"], figures["contrast"]
    colour, sharpness = figures["colour"], figures["sharpness"]
    off_range = shift > limits.brightness or min(contrast, 1 / contrast) < limits.contrast
    if shift < 2 * limits.brightness and sharpness < limits.sharpness:
        return Damage(
            "blur",
            f"blurred, with {sharpness:.0%} of the golden's fine detail: "
            "typical of a smaller image enlarged, or of too few steps",
        )
    if cast > max(0.7 * limits.brightness, shift):
        message = f"a colour cast of {cast:.0f} levels: typical of a wrong scale for one channel"
        return Damage("colour", message)
    if off_range:
        way = "lighter" if figures["brightness"] > 0 else "darker"
        return Damage(
            "range",
            f"tones are up to {shift:.0f} levels {way}, with {contrast:.0%} of the golden's "
            "contrast: typical of a wrong output range or gamma",
        )
    if min(colour, 1 / colour) < limits.colour:
        message = f"{colour:.0%} of the golden's colour: typical of a wrong colour conversion"
        return Damage("colour", message)
    return None


def _chroma(planes: Array) -> Array:
    result: Array = planes - planes.mean(0)
    return result


def _share(marks: Array) -> float:
    return int(np.count_nonzero(marks)) / max(marks.size, 1)


def _ratio(new: float, old: float, slack: float = 1) -> float:
    """The slack, in levels, makes two near-zeros agree."""
    return float((new + slack) / (old + slack))


def _edges(image: Survey) -> float:
    """Curvature at half size, where JPEG has taken nothing, in the direction that has less."""
    if min(image.height, image.width) < 8:
        return 0
    grey = image.cells[2].sum(0)
    return math.sqrt(rms(np.diff(grey, 2, axis=0)) * rms(np.diff(grey, 2, axis=1))) / 3
