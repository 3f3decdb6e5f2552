"""The right picture in the wrong colours, tones or sharpness."""

from __future__ import annotations

import math
from itertools import permutations

import numpy as np

from farm.judge.damage.likeness import Sketch
from farm.judge.damage.survey import (
    Array,
    Damage,
    Survey,
    centred,
    correlation,
    resample,
    rms,
    share_of,
)
from farm.judge.thresholds import Thresholds


def swapped_channels(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Another order of the channels fits the golden's colours far better."""
    old, new = (resample(one.thumb, 12, 12) for one in (golden, image))
    expected, actual = _chroma(old), _chroma(new)
    errors = {order: rms(actual[list(order)] - expected) for order in permutations(range(3))}
    best = min(errors, key=errors.__getitem__)
    if errors[0, 1, 2] < 1.5 * errors[best] + 1:
        return None
    gains = (new.mean((1, 2), keepdims=True) + 1) / (old.mean((1, 2), keepdims=True) + 1)
    if errors[best] > 1.5 * rms(actual - _chroma(old * gains)) + 1:  # A cast fits better still.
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
    jumps, large = image.steps_across > 224, image.steps_across > 128
    share, large_share = share_of(jumps), share_of(large)
    if share < max(0.001, 0.4 * large_share):
        return None
    if share_of(large[:, 1:] & large[:, :-1]) > 0.45 * large_share:  # Specks jump straight back.
        return None
    if golden is not None:
        wraps = share > 4 * share_of(golden.steps_across > 128)
    else:  # Ink on paper jumps in every channel at once, and a drawing has few levels.
        calm = np.abs(np.diff(image.rows, axis=2)).min(0) < 32
        wraps = image.levels > 128 and share_of(jumps & calm) > share / 2
    message = (
        f"{share:.1%} of the pixels jump across the whole range: "
        "typical of values that wrapped around where they should be clamped"
    )
    return Damage("range", message) if wraps else None


def posterised(golden: Survey, image: Survey) -> Damage | None:
    """A few levels, in bands. A small palette has as few, but dithers between them."""
    if image.levels > 8 or golden.levels < 64 or image.dithered:
        return None
    # Ink on paper has hardly any tones between those levels to lose.
    if np.abs(golden.rows[:, ::8, :, None] - np.unique(image.rows[:, ::8])).min(3).mean() < 2:
        return None
    message = f"only {image.levels} levels are left: typical of a wrong quantisation scale"
    return Damage("range", message)


def enlarged(golden: Survey, image: Survey) -> Damage | None:
    """Square blocks of one colour, which keep the edges that a blur would lose."""
    if min(image.height, image.width) < 32 or not _is_blocky(image) or _is_blocky(golden):
        return None
    return Damage("blur", "the pixels are blocks: typical of a smaller image enlarged")


def out_of_register(golden: Survey, image: Survey) -> Damage | None:
    """Two channels no longer have their edges in the same places, until one of them is moved."""
    if min(image.height, image.width) < 32:
        return None
    kept = np.ones((3, 3))
    for lines in ((golden.rows, image.rows), (golden.columns, image.columns)):
        old, new = map(_shared_edges, lines)
        kept = np.minimum(kept, np.divide(new, old, out=np.ones((3, 3)), where=old > 0.4))
    pair = divmod(int(kept.argmin()), 3)
    if kept[pair] > 0.8 or not _are_apart(image, *pair) or _are_apart(golden, *pair):
        return None
    return Damage("channels", "edges have coloured fringes: typical of planes out of register")


def measure(golden: Survey, image: Survey) -> dict[str, float]:
    """The figures that the thresholds of the same names bound."""
    old, new = golden.thumb, image.thumb
    # Sorted tones do not care where drift has moved things.
    tones = np.sort(new.mean(0), axis=None) - np.sort(old.mean(0), axis=None)
    thirds = tones.reshape(3, -1).mean(1)
    contrast = _ratio(new.mean(0).std(), old.mean(0).std())
    if contrast > 1 and _clipped(image) > _clipped(golden) + 0.15:
        contrast **= 2  # Clipping has hidden about half of the stretch.
    sharpness = _ratio(_edges(image), _edges(golden))
    if 2 in image.grain:  # Enlarged pixels keep their edges, and lose all else.
        sharpness = min(sharpness, 2 * _ratio(image.grain[2].mean(), golden.grain[2].mean()))
    if sharpness < 1 and golden.dithered:  # Its dither is no detail to lose.
        sharpness = min(1, 2 * sharpness)
    return {
        "brightness": float(thirds[np.abs(thirds).argmax()]),
        "cast": float(np.abs(_chroma(new - old).mean((1, 2))).max()),
        "contrast": contrast,
        "colour": _ratio(rms(_chroma(new)), rms(_chroma(old)), slack=4),
        "sharpness": sharpness / min(contrast, 1),
    }


def retoned(golden: Survey, image: Survey, likeness: float, limits: Thresholds) -> Damage | None:
    """Tones so far off that shapes are lost: the golden fits better once it is given them."""
    ratio = _ratio(rms(centred(image.thumb)), rms(centred(golden.thumb)))
    shift = abs(float(image.thumb.mean() - golden.thumb.mean()))
    mild = ratio < 1 / limits.contrast and shift < 2 * limits.brightness
    if mild or min(image.height, image.width) < 8:
        return None
    old, new = (one.steps_across.mean() + one.steps_down.mean() for one in (golden, image))
    if _ratio(new, old) > 3 * max(ratio, 1):  # Lines or noise have moved the tones.
        return None
    matched = np.empty(golden.thumb.size, np.float32)
    matched[golden.thumb.argsort(axis=None)] = np.sort(image.thumb, axis=None)
    fit = Sketch(matched.reshape(golden.thumb.shape)).likeness(Sketch(image.thumb))
    if fit < max(limits.likeness + 0.1, likeness + 0.1 * (1 - likeness)):
        return None
    return _wrong_range(measure(golden, image), limits)


def wrong_tones(figures: dict[str, float], limits: Thresholds) -> Damage | None:
    """One fault moves several figures, so the one that explains the others is named."""
    shift, cast = abs(figures["brightness"]), figures["cast"]
    colour, sharpness = figures["colour"], figures["sharpness"]
    if shift < 2 * limits.brightness and sharpness < limits.sharpness:
        return Damage(
            "blur",
            f"blurred, with {sharpness:.0%} of the golden's fine detail: "
            "typical of a smaller image enlarged, or of too few steps",
        )
    if cast > max(0.7 * limits.brightness, shift):
        message = f"a colour cast of {cast:.0f} levels: typical of a wrong scale for one channel"
        return Damage("colour", message)
    if damage := _wrong_range(figures, limits):
        return damage
    if min(colour, 1 / colour) < limits.colour:
        message = f"{colour:.0%} of the golden's colour: typical of a wrong colour conversion"
        return Damage("colour", message)
    return None


def _wrong_range(figures: dict[str, float], limits: Thresholds) -> Damage | None:
    shift, contrast = figures["brightness"], figures["contrast"]
    if abs(shift) <= limits.brightness and min(contrast, 1 / contrast) >= limits.contrast:
        return None
    return Damage(
        "range",
        f"tones are up to {abs(shift):.0f} levels {'lighter' if shift > 0 else 'darker'}, with "
        f"{contrast:.0%} of the golden's contrast: typical of a wrong output range or gamma",
    )


def _clipped(image: Survey) -> float:
    sample = image.rows[:, ::4]
    return share_of((sample < 8) | (sample > 247))


def _is_blocky(image: Survey) -> bool:
    """Many lines differ from the last one, but never two in a row."""
    changes = (steps.max(0) > 0 for steps in (image.steps_across, image.steps_down))
    return all(new.sum() >= 8 and not (new[1:] & new[:-1]).any() for new in changes)


def _shared_edges(lines: Array) -> Array:
    """For each pair of channels, the correlation of their edges."""
    edges = np.abs(lines[:, ::2, 2:] - lines[:, ::2, :-2]).reshape(3, -1).astype(np.float32)
    edges -= edges.mean(1, keepdims=True)
    return np.array([[correlation(a, b) for b in edges] for a in edges])


def _are_apart(image: Survey, first: int, second: int) -> bool:
    """The edges of two channels fit clearly better at some offset than at none."""
    cells = image.cells[image.scale_for(200)]
    top, left = (max(side // 2 - 96, 0) for side in cells.shape[1:])
    pair = cells[[first, second], top : top + 192, left : left + 192].astype(np.float32)
    edges = np.abs(np.diff(pair, axis=1))[:, :, 1:] + np.abs(np.diff(pair, axis=2))[:, 1:]
    edges = centred(edges)
    spectra = np.fft.rfft2(edges, pair.shape[1:])
    fit = np.fft.irfft2(spectra[0] * spectra[1].conj())
    return bool(fit.max() > max(1.2 * fit[0, 0], 0.5 * np.linalg.norm(edges, axis=(1, 2)).prod()))


def _chroma(planes: Array) -> Array:
    result: Array = planes - planes.mean(0)
    return result


def _ratio(new: float, old: float, slack: float = 1) -> float:
    """The slack, in levels, makes two near-zeros agree."""
    return float((new + slack) / (old + slack))


def _edges(image: Survey) -> float:
    """Curvature at half size, where JPEG has taken nothing, in the direction that has less."""
    if min(image.height, image.width) < 8:
        return 0
    grey = image.cells[2].sum(0)
    return math.sqrt(rms(np.diff(grey, 2, axis=0)) * rms(np.diff(grey, 2, axis=1))) / 3
