"""Colour planes that are out of register. It changes the pixels less than drift does."""

from __future__ import annotations

import numpy as np

from farm.images.damage.likeness import agreement
from farm.images.damage.survey import Array, Damage, ImagePyramid, centred, spaced

_SHARED = 0.4
"""Two channels of the golden share their edges from this correlation."""
_KEPT = 0.8
"""An image that keeps this share of that correlation is in register."""
_GAIN = 1.2
"""Moving one channel must multiply the fit of the edges by this."""
_WINDOW = 192
"""The side, in cells, of the middle part in which the offset is looked for."""


def out_of_register(golden: ImagePyramid, image: ImagePyramid) -> Damage | None:
    """Two channels no longer have their edges in the same places, until one of them is moved."""
    for axis in (1, 2):
        old, new = _shared_edges(golden, axis), _shared_edges(image, axis)
        kept = np.divide(new, old, out=np.ones((3, 3)), where=old > _SHARED)
        pair = divmod(int(kept.argmin()), 3)
        if kept[pair] < _KEPT and _are_apart(image, *pair) and not _are_apart(golden, *pair):
            message = "edges have coloured fringes: typical of planes out of register"
            return Damage("channels", message)
    return None


def _shared_edges(image: ImagePyramid, axis: int) -> Array:
    """For each pair of channels, the correlation of their edges along some rows or columns."""
    lines = image.planes.swapaxes(1, axis)[:, spaced(image.planes.shape[axis])].astype(np.int16)
    edges = centred(np.abs(lines[..., 2:] - lines[..., :-2])).reshape(3, -1)
    products = edges @ edges.T
    sizes = np.sqrt(products.diagonal() + 1)
    result: Array = products / sizes / sizes[:, None]
    return result


def _are_apart(image: ImagePyramid, first: int, second: int) -> bool:
    cells = image.cells[2 if min(image.height, image.width) > 2 * _WINDOW else 1]
    top, left = (max(side - _WINDOW, 0) // 2 for side in cells.shape[1:])
    pair = cells[[first, second], top : top + _WINDOW, left : left + _WINDOW].astype(np.float32)
    a, b = centred(np.abs(np.diff(pair, axis=1))[:, :, 1:] + np.abs(np.diff(pair, axis=2))[:, 1:])
    size = pair.shape[1:]
    fit = np.fft.irfft2(np.fft.rfft2(a, size) * np.fft.rfft2(b, size).conj(), size)
    down, across = divmod(int(fit.argmax()), size[1])
    moved = np.roll(
        b,
        (down - size[0] * (2 * down > size[0]), across - size[1] * (2 * across > size[1])),
        (0, 1),
    )
    return agreement(a, moved) > max(_GAIN * agreement(a, b), _SHARED)
