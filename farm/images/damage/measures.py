"""The figures that `thresholds` limits by name. Each compares an image with its golden."""

from __future__ import annotations

import numpy as np

from farm.images.damage.survey import Array, centred, chroma, highest_near, ranked, resample, rms
from farm.images.damage.texture import SHARPER, UNSEEN, WAVE_WIDTH, Texture

_CHECKER_GAIN = 6 * (2 / np.pi) ** 0.5
"""What noise of one level gives in the `checker` map."""
_MOST_BLOCKS = 0.3
"""Noise is everywhere, so it is read at this quantile of the blocks."""
_BANDS = 10
"""The spectrum is compared in this many bands, too wide for drift to move a wave out of."""
_FAINT_COLOUR = 4
"""In levels. Two pictures with less colour than this are both grey."""


def measure(golden: Texture, image: Texture) -> dict[str, float]:
    old, new = golden.thumb, image.thumb
    # Sorted tones do not care where drift has moved things.
    shifts = np.sort(new.reshape(3, -1)) - np.sort(old.reshape(3, -1))
    contrast = _ratio(rms(centred(new)), rms(centred(old)))
    colour = _ratio(rms(chroma(new)), rms(chroma(old)), _FAINT_COLOUR)
    pattern = max(added_pattern(golden, image), added_wave(golden, image))
    # At half size, where JPEG has taken nothing.
    sharpness = _ratio(image.map("bend")[1].mean(), golden.map("bend")[1].mean())
    return {
        "noise": float(added_noise(golden, image).max()),
        "grid": min(pattern, _added_power(golden, image) ** 0.5),
        "brightness": float(np.abs(shifts.mean(1)).max()),
        "contrast": min(contrast, 1 / contrast),
        "colour": min(colour, 1 / colour),
        "sharpness": sharpness / min(contrast, 1),
    }


def added_noise(golden: Texture, image: Texture) -> Array:
    """By scale, the levels of grain that most blocks have and the golden's have not."""
    old, new = (np.square(one.map("checker") / _CHECKER_GAIN) for one in (golden, image))
    excess = ranked((new - SHARPER * old).reshape(len(new), -1), (_MOST_BLOCKS,))
    return np.asarray(np.sqrt(excess.ravel().clip(0)))


def added_pattern(golden: Texture, image: Texture) -> float:
    """In levels, a tile that repeats at a decoder's period."""
    return float(max(image.pattern - SHARPER * golden.pattern, 0) ** 0.5)


def added_wave(golden: Texture, image: Texture) -> float:
    """In levels, stripes or checks of any period and slant."""
    excess = (
        new - SHARPER * highest_near(old, WAVE_WIDTH, axes=(0,))
        for old, new in zip(golden.spectra, image.waves, strict=True)
    )
    return float(max(0, *(peaks.max() for peaks in excess)) ** 0.5)


def _added_power(golden: Texture, image: Texture) -> float:
    """In levels squared. Bricks or stripes that drift has only made more regular add none."""
    gains = (
        resample((new - SHARPER * old)[None], 1, _BANDS).clip(0).sum() * len(new) / _BANDS
        for old, new in zip(golden.spectra, image.spectra, strict=True)
    )
    return float(max(gains))


def _ratio(new: float, old: float, slack: float = UNSEEN) -> float:
    return float((new + slack) / (old + slack))
