"""No picture at all: one colour, perhaps with the faint pattern and the rim that a decoder adds."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.survey import Array, Damage, Survey, centred, hex_colour, rms
from farm.judge.thresholds import Thresholds

_RIM = 8
"""A rim takes up to an eighth of each side."""
_FAINT = 16
"""A repeating pattern stronger than this, in levels, is a texture."""
_SUBJECT = 6
"""A cell this many times the limit away from the rest is a small subject."""
_PERIODS = (32, 40, 48, 64)
"""In pixels. Nearly any short period divides one of these."""


def flat(image: Survey, limits: Thresholds) -> Damage | None:
    scale = image.scale_for(8, largest=8)
    cells = image.cells[scale].astype(np.float32, copy=False)
    rows, columns = (_inside(side) for side in cells.shape[1:])
    inner = centred(cells[:, rows, columns])
    if rms(inner) > _FAINT:
        return None
    variation = min((_without_pattern(inner, period // scale) for period in _PERIODS), key=rms)
    if max(map(rms, variation)) > limits.flat and not _is_shading(inner, limits):
        return None
    # A rim is the same all along its edge; a subject near the edge is not.
    along = cells[:, :, columns] - cells[:, :, columns].mean(2, keepdims=True)
    down = cells[:, rows, :] - cells[:, rows, :].mean(1, keepdims=True)
    if max(np.abs(part).max() for part in (variation, along, down)) > _SUBJECT * limits.flat:
        return None
    if rms(centred(image.rows[:, _inside(image.rows.shape[1]), _inside(image.width)])) > _FAINT:
        return None
    colour = cells[:, rows, columns].mean((1, 2))
    typical = "NaN or overflow in the graph" if colour.max() < 4 else "an int16 table read as fp16"
    return Damage("flat", f"one flat colour, {hex_colour(colour)}: typical of {typical}")


def flat_channel(image: Survey, golden: Survey | None) -> Damage | None:
    """One channel stuck at one value while the picture goes on in the others."""
    spread = image.thumb.std((1, 2))
    stuck = int(spread.argmin())
    if spread[stuck] > 0.5 or spread.max() < 8:
        return None
    if golden is not None:
        lost = golden.thumb[stuck].std() > 4
    else:  # A drawing in pure inks can leave a channel unused; a shaded picture cannot.
        shaded = np.abs(np.diff(image.thumb, axis=2)).max(0) > 1
        lost = shaded.mean() > 0.5 and np.sort(spread)[1] > 8
    if not lost:
        return None
    name, level = ("red", "green", "blue")[stuck], round(float(image.thumb[stuck].mean()))
    return Damage(
        "flat", f"the {name} channel is flat at {level}: typical of a plane never written"
    )


def _inside(side: int) -> slice:
    return slice(side // _RIM, side - side // _RIM)


def _is_shading(cells: Array, limits: Thresholds) -> bool:
    """A slight gradient or vignette, and next to nothing else."""
    if max(map(rms, cells)) > 2.5 * limits.flat:
        return False
    bare = cells - cells.mean(1, keepdims=True) - cells.mean(2, keepdims=True)
    for profile in (cells.mean(1).T, cells.mean(2).T):
        powers = np.vander(np.linspace(-1, 1, len(profile)), 3)
        if rms(profile - powers @ np.linalg.pinv(powers) @ profile) > limits.flat / 6:
            return False
    return rms(bare) < limits.flat / 3


def _without_pattern(cells: Array, period: int) -> Array:
    rows, columns = (side // period for side in cells.shape[1:])
    if min(rows, columns) < 3:
        return cells
    tiles = cells[:, : rows * period, : columns * period].reshape(3, rows, period, columns, period)
    result: Array = tiles - tiles.mean((1, 3), keepdims=True)
    return result
