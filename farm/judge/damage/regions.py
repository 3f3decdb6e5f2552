"""Damage to a part of the picture: a tile that is dead, blurred or repeated."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from farm.judge.damage.likeness import agreement
from farm.judge.damage.survey import THUMB, Array, Damage, Survey, centred, hex_colour, resample
from farm.judge.thresholds import Thresholds

Box = tuple[slice, slice]
_STILL = 1.5
_SMALLEST = 12
"""In pixels. JPEG can leave a block of 8 px in one colour."""
_TILE = "typical of a decoder tile that overflowed or was never written"


def dead(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """A rectangle of one colour where the golden has something else, in an otherwise like image."""
    scale = image.scale_for(32, largest=16)
    old, new = golden.cells[scale].astype(np.float32), image.cells[scale].astype(np.float32)
    activity = _activity(image, scale)
    still = activity < _STILL
    if not still.any():
        return None
    change = np.abs(new - old).max(0)
    lost = still & ((change > 24) | (_activity(golden, scale) > 6))
    box = _rectangle(new, activity, lost, max(limits.region, _SMALLEST**2 / image.planes[0].size))
    if box is None or lost[box].mean() < 0.4 or np.median(change[box]) < 10:
        return None
    rest = np.ones_like(still)
    rest[box] = False
    # Where the rest has changed tone too, this is a plain part of the picture that went with it.
    if not rest.any() or np.abs((new - old)[:, rest].mean(1)).max() > 0.7 * limits.brightness:
        return None
    was, now = (centred(cells[:, rest, None]) for cells in (old, new))
    return _dead(new, box, scale) if agreement(was, now, slack=2) > limits.likeness else None


def black_hole(image: Survey, limits: Thresholds) -> Damage | None:
    """Without a golden: one pure black rectangle, in a picture that is nowhere else so still."""
    scale = image.scale_for(32, largest=16)
    cells = image.cells[scale]
    black = cells.max(0) == 0
    activity = _activity(image, scale)
    box = _rectangle(cells, activity, black, 4 * limits.region)
    if box is None or (activity == 0).sum() > 1.1 * black[box].size:
        return None
    return _dead(cells, box, scale)


def smeared(golden: Survey, image: Survey) -> Damage | None:
    """One row or column, with detail along it, is copied to the end of the picture."""
    if min(image.height, image.width) < 64:
        return None
    for old, new, lines in (
        (golden.steps_down, image.steps_down, image.columns),
        (golden.steps_across, image.steps_across, image.rows),
    ):
        end = slice(-new.shape[1] // 12, None)
        if not new[:, end].any() and old[:, end].mean() > 0.25 and lines[..., -1].std(1).max() > 8:
            message = "one line is repeated to the edge: typical of a buffer that ended early"
            return Damage("region", message)
    return None


def blurred(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """A part that keeps the golden's shapes and has none of its detail."""
    if 2 not in image.grain or image.grain[2].shape != (16, 16) or golden.dithered:
        return None
    old, new = golden.grain[2], image.grain[2]
    kept = sliding_window_view(new, (3, 3)).max((2, 3))
    had = sliding_window_view(old, (3, 3))
    for y, x in np.argwhere(kept + 0.3 < limits.sharpness / 4 * np.median(had, (2, 3)))[:4] * 3:
        was, now = (centred(one.thumb[:, y : y + 9, x : x + 9]) for one in (golden, image))
        if agreement(was, now) > 0.8:
            place = int(x * image.width // THUMB), int(y * image.height // THUMB)
            return Damage("blur", f"the part at {place} is blurred: typical of a tile gone wrong")
    return None


def repeated(golden: Survey, image: Survey) -> Damage | None:
    """Two tiles with the same detail, where the golden's two differ."""
    for count in (2, 3, 4, 6, 8):
        distances, detail = _tile_distances(image, count)
        twins = (detail > 9) & (distances < 0.08 * detail) & ~np.eye(count**2, dtype=bool)
        if twins.any():
            before = _tile_distances(golden, count)[0]
            # Drift can bring two like tiles closer; a copy takes one of them all the way.
            change = resample(np.square(image.thumb - golden.thumb).mean(0), count, count).ravel()
            twins &= (before > 0.5 * detail + 25) & (change > 0.8 * np.maximum(before, detail))
        if twins.any():
            places = (divmod(int(index), count) for index in np.argwhere(twins)[0])
            first, second = (
                (x * image.width // count, y * image.height // count) for y, x in places
            )
            return Damage(
                "region",
                f"the tile at {first} is repeated at {second}: typical of a buffer used twice",
            )
    return None


def _tile_distances(image: Survey, count: int) -> tuple[Array, Array]:
    """Mean squared differences between tiles, and each tile's detail beyond bands and slopes."""
    side = THUMB // count
    tiles = image.thumb.reshape(3, count, side, count, side).transpose(1, 3, 0, 2, 4)
    tiles = tiles.reshape(count**2, 3, side, side)
    detail = tiles - tiles.mean(2, keepdims=True)
    detail = detail - detail.mean(3, keepdims=True)
    vectors = tiles.reshape(count**2, -1).astype(np.float64)
    products = vectors @ vectors.T / vectors.shape[1]
    own = products.diagonal()
    return own[:, None] + own - 2 * products, np.square(detail).mean((1, 2, 3))


def _activity(image: Survey, scale: int) -> Array:
    """How much each cell varies inside: the range of its four quarters, in levels."""
    rows, columns = image.cells[scale].shape[1:]
    if scale == 1:
        return np.full((rows, columns), np.inf)
    finer = image.cells[scale // 2]
    parts = [finer[:, y : 2 * rows : 2, x : 2 * columns : 2] for y in (0, 1) for x in (0, 1)]
    result: Array = (np.maximum.reduce(parts) - np.minimum.reduce(parts)).max(0)
    return result


def _rectangle(cells: Array, activity: Array, seeds: Array, share: float) -> Box | None:
    """A rectangle of still cells of one colour around a square of seeds, if it has real sides."""
    side = max(3, int((share * seeds.size) ** 0.5))
    totals = np.pad(seeds, ((1, 0), (1, 0))).cumsum(0).cumsum(1)
    full = totals[side:, side:] - totals[:-side, side:] - totals[side:, :-side]
    corners = np.argwhere(full + totals[:-side, :-side] == side**2)
    for y, x in corners[:: max(1, len(corners) // 3)]:
        distance = np.abs(cells - cells[:, y, x, None, None].astype(np.float32)).max(0)
        same = (activity < _STILL) & (distance < 3)
        if not same[y : y + side, x : x + side].all():
            continue
        edges = _grow(same, [int(y), int(y) + side, int(x), int(x) + side])
        other = np.maximum(distance, activity) > 10
        # A plain background ends where things touch it here and there, and not all along a side.
        walls = [strip.mean() > 0.75 for strip in _beyond(other, edges, 2) if strip.size]
        if walls and sum(walls) >= min(len(walls), 2):
            return slice(*edges[:2]), slice(*edges[2:])
    return None


def _grow(same: Array, edges: list[int]) -> list[int]:
    """Top, bottom, left and right, each moved out for as long as the cells stay the same."""
    for index in range(4):
        while (strip := _beyond(same, edges, 1)[index]).size and strip.all():
            edges[index] += 1 if index % 2 else -1
    return edges


def _beyond(cells: Array, edges: list[int], gap: int) -> tuple[Array, ...]:
    """The line of cells outside each side, empty where that is outside the image."""
    top, bottom, left, right = edges
    return (
        cells[max(top - gap, 0) : max(top - gap + 1, 0), left:right],
        cells[bottom + gap - 1 : bottom + gap, left:right],
        cells[top:bottom, max(left - gap, 0) : max(left - gap + 1, 0)],
        cells[top:bottom, right + gap - 1 : right + gap],
    )


def _dead(cells: Array, box: Box, scale: int) -> Damage:
    rows, columns = box
    size = f"{(columns.stop - columns.start) * scale}x{(rows.stop - rows.start) * scale}"
    colour = hex_colour(cells[:, rows.start, columns.start])
    place = columns.start * scale, rows.start * scale
    return Damage("region", f"a dead region of {colour}, about {size} px at {place}: {_TILE}")
