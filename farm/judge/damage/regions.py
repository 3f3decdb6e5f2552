"""Damage to a part of the picture: a tile that is dead, noisy, repeated or out of place."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.likeness import agreement
from farm.judge.damage.survey import THUMB, Array, Damage, Survey, centred, hex_colour
from farm.judge.thresholds import Thresholds

Box = tuple[slice, slice]
_TILE = "typical of a decoder tile that overflowed or was never written"


def dead(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """A rectangle of one colour where the golden has something else, in an otherwise like image."""
    scale = image.scale_for(32, largest=16)
    old, new = golden.cells[scale].astype(np.float32), image.cells[scale].astype(np.float32)
    still = _activity(image, scale) < 0.5
    if not still.any():
        return None
    change = np.abs(new - old).max(0)
    lost = still & ((change > 24) | (_activity(golden, scale) > 6))
    box = _rectangle(new, still, lost, limits.region)
    if box is None or lost[box].mean() < 0.4:
        return None
    rest = np.ones_like(still)
    rest[box] = False
    if not rest.any():
        return None
    kept = (centred(cells[:, rest, None]) for cells in (old, new))
    return _dead(new, box, scale) if agreement(*kept, slack=2) > limits.likeness else None


def black_hole(image: Survey, limits: Thresholds) -> Damage | None:
    """Without a golden: one pure black rectangle, in a picture that is nowhere else so still."""
    scale = image.scale_for(32, largest=16)
    cells = image.cells[scale]
    black = cells.max(0) == 0
    box = _rectangle(cells, black, black, 4 * limits.region)
    if box is None or (_activity(image, scale) == 0).sum() > 1.1 * black[box].size:
        return None
    return _dead(cells, box, scale)


def noisy(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Blocks of white noise, far rougher than anything in the golden."""
    if 2 not in image.grain:
        return None
    grain = image.grain[1]
    rough = grain > max(3 * limits.noise, 1.5 * float(golden.grain[1].max()))
    if rough.mean() < limits.region or rough.sum() < 2:
        return None
    return Damage("noise", f"{rough.mean():.0%} of the picture is noise: {_TILE}")


def repeated(golden: Survey, image: Survey) -> Damage | None:
    """Two tiles with the same detail, where the golden's two differ."""
    for count in (2, 3, 4, 6, 8):
        (new, detail), (old, _) = _tile_distances(image, count), _tile_distances(golden, count)
        twins = (detail > 9) & (new < 0.02 * detail) & (old > 0.5 * detail + 25)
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


def seams(golden: Survey, image: Survey) -> Damage | None:
    """Long, straight cuts, one pixel wide, where the golden has no straight edge nearby."""
    if min(image.height, image.width) < 64:
        return None
    upright = _new_cuts(golden.rows, image.rows)
    level = _new_cuts(golden.columns, image.columns)
    if max(upright, level) >= 0.5 or min(upright, level) >= 0.12:
        return Damage(
            "region",
            "straight seams cut the picture: typical of decoder tiles that do not fit together",
        )
    return None


def _new_cuts(golden: Array, actual: Array) -> float:
    """The longest share of one straight line, across these sampled lines, that is a new cut."""
    steps = _steps(actual)
    cuts = _runs(steps[:, 1:-1] > 2 * np.maximum(steps[:, :-2], steps[:, 2:]) + 6) > 0.7
    if not cuts.any():
        return 0
    # Only an edge of the golden's that is as sharp as a cut can have moved to become one.
    known = _steps(golden)
    edges = _runs(known[:, 1:-1] > 1.5 * np.minimum(known[:, :-2], known[:, 2:]) + 8) > 0.7
    reach = cuts.shape[1] // 16
    totals = np.pad(edges, ((0, 0), (reach + 1, reach))).cumsum(1)
    near = totals[:, 2 * reach + 1 :] > totals[:, : -2 * reach - 1]
    return float((cuts & ~near).mean(0).max())


def _steps(lines: Array) -> Array:
    result: Array = np.abs(np.diff(lines, axis=2)).max(0)
    return result


def _runs(marks: Array) -> Array:
    """The share of marks in each sixteenth of the lines."""
    result: Array = marks.reshape(16, -1, marks.shape[1]).mean(1, dtype=np.float32)
    return result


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


def _rectangle(cells: Array, still: Array, seeds: Array, share: float) -> Box | None:
    """A rectangle of still cells of one colour around a square of seeds, if it has real sides."""
    side = max(2, int((share * seeds.size) ** 0.5))
    totals = np.pad(seeds, ((1, 0), (1, 0))).cumsum(0).cumsum(1)
    full = totals[side:, side:] - totals[:-side, side:] - totals[side:, :-side]
    corners = np.argwhere(full + totals[:-side, :-side] == side**2)
    for y, x in corners[:: max(1, len(corners) // 3)]:
        same = still & (np.abs(cells - cells[:, y, x, None, None].astype(np.float32)).max(0) < 3)
        if same[y : y + side, x : x + side].all():
            box, sides = _grow(same, [int(y), int(y) + side, int(x), int(x) + side])
            # A plain background is stopped by things that touch it here and there, not all along.
            if sides and sum(open_share < 0.3 for open_share in sides) >= min(len(sides), 2):
                return box
    return None


def _grow(same: Array, edges: list[int]) -> tuple[Box, list[float]]:
    """The box grown as far as it goes, and how much of each inner side could have gone on."""
    while True:
        top, bottom, left, right = edges
        beyond = (
            same[max(top - 1, 0) : top, left:right],
            same[bottom : bottom + 1, left:right],
            same[top:bottom, max(left - 1, 0) : left],
            same[top:bottom, right : right + 1],
        )
        free = next((i for i, strip in enumerate(beyond) if strip.size and strip.all()), None)
        if free is None:
            shares = [float(strip.mean()) for strip in beyond if strip.size]
            return (slice(top, bottom), slice(left, right)), shares
        edges[free] += 1 if free % 2 else -1


def _dead(cells: Array, box: Box, scale: int) -> Damage:
    rows, columns = box
    size = f"{(columns.stop - columns.start) * scale}x{(rows.stop - rows.start) * scale}"
    colour = hex_colour(cells[:, rows.start, columns.start])
    place = columns.start * scale, rows.start * scale
    return Damage("region", f"a dead region of {colour}, about {size} px at {place}: {_TILE}")
