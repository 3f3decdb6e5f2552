"""No picture at all: one colour, perhaps with the faint pattern and the rim that a decoder adds."""

from __future__ import annotations

import numpy as np

from farm.images.damage.survey import (
    THUMB,
    Damage,
    ImagePyramid,
    centred,
    hex_colour,
    resample,
    rms,
)

_RIM = THUMB // 8
"""A decoder's padding spoils up to this many cells of the thumbnail at each edge."""
_CELLS = 12
"""Variation is read between this many cells a side, so that a fine pattern averages out."""
_SHADED = 2.5
"""A slight gradient or vignette, with next to nothing else, may vary this many times the limit."""
_PLACES = np.indices((_CELLS, _CELLS)).reshape(2, -1).T
_SHADING = np.linalg.qr(np.c_[np.ones(_CELLS**2), _PLACES, _PLACES**2])[0]
"""A level, two slopes and two curves, as unit vectors."""
_SUBJECT = 6
"""One cell this many times the limit away from the rest is a small subject."""
_FAINT = 16
"""In levels. Pixels that vary by more are noise or a texture, however even the cells are."""
_STUCK = 0.5
"""In levels, the most that a stuck channel varies."""
_BLACK = 4
"""In levels. A flat image darker than this is what NaN becomes."""


def variation(image: ImagePyramid) -> float:
    """In levels, how much the parts of the picture differ."""
    inside, thumb = slice(_RIM, -_RIM), image.thumb
    cells = centred(resample(thumb[:, inside, inside], _CELLS, _CELLS)).reshape(3, -1)
    spread = max(map(rms, cells))
    unshaded = rms(cells - cells @ _SHADING @ _SHADING.T)
    spread = min(spread, max(spread / _SHADED, unshaded * _SUBJECT))
    # A rim is the same all along its edge, and a subject near the edge is not.
    strips = thumb[:, :, inside], thumb[:, inside].swapaxes(1, 2)
    peak = max(np.abs(strip - strip.mean(2, keepdims=True)).max() for strip in strips)
    return max(spread, float(peak) / _SUBJECT)


def is_faint(image: ImagePyramid) -> bool:
    rows = image.lines[0]
    down, across = (side * _RIM // THUMB for side in rows.shape)
    return rms(centred(rows[down:-down, across:-across])) <= _FAINT


def flat(image: ImagePyramid) -> Damage:
    colour = image.thumb[:, _RIM:-_RIM, _RIM:-_RIM].mean((1, 2))
    black = colour.max() < _BLACK
    typical = "NaN or overflow in the graph" if black else "an int16 table read as fp16"
    return Damage("flat", f"one flat colour, {hex_colour(colour)}: typical of {typical}")


def flat_channel(image: ImagePyramid) -> Damage | None:
    """One channel is stuck at one value, while the picture goes on in the others."""
    spread = image.thumb.std((1, 2))
    stuck = int(spread.argmin())
    if spread[stuck] > _STUCK or np.median(spread) < _FAINT / 2:
        return None
    name, level = ("red", "green", "blue")[stuck], round(float(image.thumb[stuck].mean()))
    message = f"the {name} channel is flat at {level}: typical of a plane never written"
    return Damage("flat", message)
