"""No picture at all: one colour, perhaps under a decoder's faint pattern or the app's own mark."""

from __future__ import annotations

import numpy as np

from farm.images.damage.likeness import BlurredThumbnail
from farm.images.damage.survey import (
    THUMB,
    Array,
    Damage,
    ImagePyramid,
    centred,
    hex_colour,
    highest_near,
    resample,
    rms,
    spaced,
)
from farm.images.damage.texture import UNSEEN
from farm.images.decode import Pixels

_RIM = THUMB // 8
"""A decoder's padding spoils up to this many cells of the thumbnail at each edge."""
_CELLS = 12
"""Variation is read between this many cells a side, so that a fine pattern averages out."""
_SHADED = 2.5
"""A slight gradient or vignette, with next to nothing else, may vary this many times the limit."""
_SUBJECT = 6
"""One cell this many times the limit away from the rest is a small subject."""
_FAINT = 16
"""In levels. Pixels that vary by more are noise or a texture, however even the cells are."""
_FAINT_MARK, _EVEN_MARK = 26, 8
"""The same under a watermark that is tiled over the image: for pixels, and for large parts."""
_EDGE, _CORNER = 9, 14
"""In cells, how far a label may reach in from an edge, and from both edges at a corner."""
_LABELS = 0.2
"""The share of the image that labels may take. A frame or a landscape at the edges takes more."""
_REPEATED = 0.7
"""A tiled mark agrees at least this well with a shifted copy of itself."""
_STUCK = 0.5
"""In levels, the most that a stuck channel varies."""
_BLACK = 4
"""In levels. A flat image darker than this is what NaN becomes."""

_DEPTHS = np.minimum(places := np.indices((THUMB, THUMB)), THUMB - 1 - places)
"""For each cell, its distance from the top or bottom, and from a side."""
_INSIDE = _DEPTHS.min(0) >= _RIM // 2
_MIDDLE = (_DEPTHS.min(0) >= _EDGE) & (_DEPTHS.max(0) >= _CORNER)


def variation(image: ImagePyramid) -> float:
    """In levels, how much the parts of the picture differ, apart from the app's marks."""
    if not may_be_flat(image.pixels):
        return _variation(image.thumb)
    thumb = _without_labels(image.thumb)
    return _variation(thumb) * _not_repeated(thumb)


def may_be_flat(pixels: Pixels) -> bool:
    """A glance, which rules out nearly every picture."""
    middle = _middle(pixels)
    return bool(middle.std() <= _FAINT_MARK and resample(middle, 3, 3).std() <= _EVEN_MARK)


def is_faint(image: ImagePyramid) -> bool:
    if _middle(image.pixels).std() <= _FAINT:
        return True
    return may_be_flat(image.pixels) and _not_repeated(_without_labels(image.thumb)) < 1


def flat(image: ImagePyramid) -> Damage:
    colour = np.median(image.thumb[:, _MIDDLE], 1)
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


def _variation(thumb: Array) -> float:
    inside = slice(_RIM, -_RIM)
    cells = centred(resample(thumb[:, inside, inside], _CELLS, _CELLS))
    spread = max(map(rms, cells))
    unshaded = rms(cells - _shading(cells, np.ones((_CELLS, _CELLS), bool)))
    spread = min(spread, max(spread / _SHADED, unshaded * _SUBJECT))
    # A rim is the same all along its edge, and a subject near the edge is not.
    strips = thumb[:, :, inside], thumb[:, inside].swapaxes(1, 2)
    peak = max(np.abs(strip - strip.mean(2, keepdims=True)).max() for strip in strips)
    return max(spread, float(peak) / _SUBJECT)


def _middle(pixels: Pixels) -> Array:
    """In grey, some rows of the part where no label can be."""
    height, width, _ = pixels.shape
    down, across = height * _CORNER // THUMB, width * _CORNER // THUMB
    middle = pixels[down : height - down, across : width - across]
    if len(middle) > THUMB:
        middle = middle[spaced(len(middle))]
    return np.asarray(middle @ np.full(3, 1 / 3, np.float32))


def _shading(cells: Array, known: Array) -> Array:
    """The level, slopes and curves that fit the `known` cells, for every cell."""
    places = np.indices(known.shape) / len(known) - 0.5
    terms = np.stack([np.ones(known.shape), *places, *places**2])
    basis = terms[:, known]
    return np.tensordot(np.linalg.solve(basis @ basis.T, basis @ cells[:, known].T).T, terms, 1)


def _without_labels(thumb: Array) -> Array:
    """What stands out only at the edges is painted over with the middle's own colour."""
    ground = _shading(thumb, _MIDDLE)
    gaps = np.abs(thumb - ground).max(0)
    labels = gaps > gaps[_MIDDLE].max() + _SUBJECT
    if labels[_INSIDE].mean() > _LABELS or not labels[_DEPTHS.min(0) < _RIM].any():
        return thumb
    return np.where(highest_near(labels), ground, thumb)


def _not_repeated(thumb: Array) -> float:
    """The share of the variation that is no tiled mark. A mark repeats both across and down."""
    marks = np.where(_INSIDE, thumb - _shading(thumb, _MIDDLE), 0)
    products, overlap = (
        np.fft.irfft2((np.abs(np.fft.rfft2(planes, (2 * THUMB, 2 * THUMB))) ** 2).sum(0))
        for planes in (BlurredThumbnail(marks).masses * _INSIDE, _INSIDE[None])
    )
    power = products / overlap.clip(1)
    fit = power / (power[0, 0] + UNSEEN**2)
    down, across = np.minimum(shifts := np.indices(fit.shape), 2 * THUMB - shifts)
    # Any smooth picture agrees with itself over a short shift, and a small overlap by chance.
    fit[(np.maximum(down, across) < THUMB / 5) | (overlap < overlap[0, 0] / 4)] = 0
    repeated = min(fit[down > across].max(), fit[down <= across].max())
    return 1 if repeated < _REPEATED else float(max(1 - repeated, 0) ** 0.5)
