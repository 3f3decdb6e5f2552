"""Tiles that do not fit together. A decoder draws soft edges; a copied tile ends in a cut."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.survey import Array, Damage, Survey

_RUNS = 16
_TILE_PX = 32
_TILE_COUNTS = (2, 3, 4, 6, 8)


def seams(golden: Survey, image: Survey) -> Damage | None:
    """Straight cuts, one pixel wide, where the golden has no straight edge nearby."""
    if min(image.height, image.width) < 64 or image.dithered:
        return None
    upright = _weight(golden.steps_across, image.steps_across)
    level = _weight(golden.steps_down, image.steps_down)
    weight = max(max(upright, level) / 0.75, min(upright, level) / 0.24)
    if weight < 1 and not golden.dithered:
        weight = min(_ledge(golden.rows, image.rows), _ledge(golden.columns, image.columns))
    if weight < 1 or (weight < 2 and image.paletted):  # A palette cuts a gradient into bands.
        return None
    message = "straight seams cut the picture: typical of decoder tiles that do not fit together"
    return Damage("region", message)


def _weight(golden: Array, actual: Array) -> float:
    """The two longest new cuts, in sides. One that lies where a tile would end counts double."""
    steps = _runs(actual)
    cuts = _long(steps[:, 1:-1] > 2.2 * np.maximum(steps[:, :-2], steps[:, 2:]) + 10)
    if not cuts.any():
        return 0
    lengths = (cuts & ~_near_an_edge(_runs(golden))).mean(0)
    side = actual.shape[1] + 1
    lengths[: side // 32] = lengths[-(side // 32) :] = 0  # A decoder's padding can leave a rim.
    ends = [np.arange(0, side, _TILE_PX)]
    ends += [np.arange(count) * (side // count) for count in _TILE_COUNTS]
    lengths[np.isin(np.arange(2, side - 1), np.concatenate(ends))] *= 2
    return float(np.sort(lengths)[-2:].sum())


def _ledge(golden: Array, actual: Array) -> float:
    """A faint cut, lost among the steps of a busy picture, still steps the same way all along."""
    side = actual.shape[2]
    ends = np.unique([side * part // count for count in _TILE_COUNTS for part in range(1, count)])
    places = ends[:, None] + np.arange(-3, 3)
    old, new = (_slopes(lines[:, :, places]) for lines in (golden, actual))
    beside = np.maximum(np.delete(new, 2, axis=2).max(2), old.max(2))
    return float((new[..., 2] / (2 * beside + 3)).max())


def _slopes(lines: Array) -> Array:
    """Over each quarter of the lines, the height of the step that they agree on."""
    steps = np.diff(lines.mean(0, dtype=np.float32), axis=2).clip(-24, 24)
    result: Array = np.abs(steps.reshape(4, -1, *steps.shape[1:]).mean(1))
    return result


def _near_an_edge(steps: Array) -> Array:
    """Where drift could have moved a straight edge of the golden's."""
    sides = np.pad(steps, ((0, 0), (2, 2)), "edge")
    edges = steps > 2.5 * np.minimum(sides[:, :-4], sides[:, 4:]) + 8
    edges[:, 1:] |= edges[:, :-1]  # An edge may lean by a pixel.
    reach = steps.shape[1] // 24
    totals = np.pad(_long(edges)[:, 1:-1], ((0, 0), (reach + 1, reach))).cumsum(1)
    near: Array = totals[:, 2 * reach + 1 :] > totals[:, : -2 * reach - 1]
    return near


def _long(marks: Array) -> Array:
    """The marks that go on in the run before or after."""
    padded = np.pad(marks, ((1, 1), (0, 0)))
    result: Array = marks & (padded[:-2] | padded[2:])
    return result


def _runs(steps: Array) -> Array:
    result: Array = steps.reshape(_RUNS, -1, steps.shape[1]).mean(1, dtype=np.float32)
    return result
