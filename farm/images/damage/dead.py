"""Rectangles of one exact colour. A decoder draws soft edges, so it never draws one of these.

One NaN spreads through each later convolution into a square, which is then stored as black.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from farm.images.damage.survey import Array, Damage, ImagePyramid, hex_colour, spaced

_FILLS = (0, 3 * 128, 3 * 255)
"""The greys that NaN and unwritten memory become. A fill is red, green and blue added."""
_NEAR = 1
"""In levels, how far a pixel of the fill may be from it."""
_SIDE = 5
"""In pixels, the smallest square that counts: one NaN after two convolutions."""
_CODEC_BLOCK = 16
"""In pixels. JPEG and WebP can leave a block of this size in any one colour."""
_WALL = 8
"""In levels, the least step from the fill to the very next pixel. Shadows fade more slowly."""
_WALLED = (0.6, 0.9)
"""The share of the outline that must be wall: for black, whose squares overlap, and for others."""
_DRAWN = 0.25
"""A rectangle is part of a drawing if the golden has its fill in this share of it."""
_LARGE = 0.03
"""Without a golden, the share of the picture from which a black rectangle is no detail."""
_TRIES = 8
"""The corners that are tried for each fill."""


@dataclass(frozen=True)
class Rectangle:
    fill: int
    rows: slice
    columns: slice

    def share_of(self, image: ImagePyramid) -> float:
        return image.sums[self.rows, self.columns].size / image.sums.size

    def damage(self, image: ImagePyramid) -> Damage:
        size = f"{self.columns.stop - self.columns.start}x{self.rows.stop - self.rows.start}"
        colour = hex_colour(image.pixels[self.rows.start, self.columns.start])
        return Damage(
            "region",
            f"a dead region of {colour}, about {size} px at "
            f"{self.columns.start, self.rows.start}: typical of NaN, or of a tile never written",
        )


def dead_region(golden: ImagePyramid, image: ImagePyramid) -> Rectangle | None:
    """The largest one that the golden lacks. Drift can move those of a drawing that has some."""
    found = []
    old, new_counts = (
        np.bincount(one.sample.sum(0, dtype=np.intp), minlength=766) for one in (golden, image)
    )
    # A dead tile of any other colour makes that colour much more common.
    for fill in {*_FILLS, int((new_counts - old).argmax())}:
        new = [
            one
            for one in _rectangles(image, fill)
            if (_gaps(golden, fill, (one.rows, one.columns)) <= 3 * _NEAR).mean() < _DRAWN
        ]
        if new and not _rectangles(golden, fill):
            found += new
    # Dither over a plain background leaves whole lines of one colour.
    if not image.paletted and (line := _line(image)) and not _line(golden):
        found.append(line)
    return max(found, key=lambda one: one.share_of(image), default=None)


def is_drawing(image: ImagePyramid) -> bool:
    """Most of it is plain colour, so a rectangle of one colour is nothing strange."""
    rows = image.lines[0]
    return bool((rows[:, 1:] == rows[:, :-1]).mean() > 1 - _DRAWN)


def black_hole(image: ImagePyramid) -> Rectangle | None:
    """Without a golden: a large black rectangle, in a picture that is shaded everywhere else."""
    hole = max(_rectangles(image, 0), key=lambda one: one.share_of(image), default=None)
    if hole is None or hole.share_of(image) < _LARGE:
        return None
    black = _filled(image.sums, 0)
    ends = black[0], black[-1], black[:, 0], black[:, -1]
    top, bottom, left, right = (end.all() for end in ends)
    if (top and bottom) or (left and right):  # Bars on both sides are a frame.
        return None
    still = (image.sums[:, 1:] == image.sums[:, :-1]) & (image.sums[:, 1:] > 3 * _NEAR)
    return hole if still.sum() < (1 - _DRAWN) * (~black).sum() else None


def _line(image: ImagePyramid) -> Rectangle | None:
    """One whole row or column of one colour, which most of the pixels beside it are far from."""
    for turned, sums in enumerate((image.sums, image.sums.T)):
        lines = sums.T[spaced(sums.shape[1])]
        still = np.flatnonzero(lines.max(0)[1:-1] == lines.min(0)[1:-1]) + 1
        steps = (np.abs(lines[:, still + way] - lines[:, still]) for way in (-1, 1))
        walled = (np.minimum(*steps) >= 3 * _WALL).mean(0) > _WALLED[0]
        for place in still[walled].tolist():
            ways = slice(place, place + 1), slice(0, sums.shape[1])
            return Rectangle(int(lines[0, place]), ways[turned], ways[1 - turned])
    return None


def _filled(sums: Array, fill: int) -> Array:
    result: Array = np.abs(sums - fill) <= 3 * _NEAR
    return result


def _gaps(image: ImagePyramid, fill: int, part: tuple[slice, slice] = np.s_[:, :]) -> Array:
    """How far each pixel is from the fill, with its three channels added."""
    if fill == _FILLS[1]:  # Many colours have the same sum as mid-grey.
        gaps, level = np.zeros_like(image.sums[part]), np.uint8(fill // 3)
        for plane in image.planes[:, part[0], part[1]]:
            gaps += np.maximum(plane, level) - np.minimum(plane, level)
        return gaps
    gaps = image.sums[part] - fill
    return np.asarray(np.abs(gaps, out=gaps))


def _rectangles(image: ImagePyramid, fill: int) -> list[Rectangle]:
    """Those with a sharp corner. An edge of the image can be one of that corner's two sides."""
    # Every square holds 2x2 of every second pixel, and most images have none of those.
    few = _filled(image.sums[::2, ::2].copy(), fill)
    few = few[1:] & few[:-1]
    if not (few[:, 1:] & few[:, :-1]).any():
        return []
    gaps = _gaps(image, fill)
    filled, wall = gaps <= 3 * _NEAR, gaps >= 3 * _WALL
    del gaps
    squares = _runs(_runs(filled, 0), 1)
    if not squares.any():
        return []
    wall = np.pad(wall, 1, constant_values=True)
    level, upright = _runs(wall[:, 1:-1], 1), _runs(wall[1:-1], 0)
    gap = _SIDE + 1
    corners = squares & (level[:-gap] | level[gap:]) & (upright[:, :-gap] | upright[:, gap:])
    places = np.flatnonzero(corners)
    found = []
    for place in places[:: len(places) // _TRIES + 1]:
        y, x = divmod(int(place), corners.shape[1])
        rows = _extent(filled[:, x : x + _SIDE].all(1), y)
        one = Rectangle(fill, rows, _extent(filled[rows].all(0), x))
        large = fill in _FILLS or min(image.sums[one.rows, one.columns].shape) > _CODEC_BLOCK
        if large and _is_cut_out(one, wall):
            found.append(one)
    return found


def _is_cut_out(one: Rectangle, wall: Array) -> bool:
    """Most of its outline inside the image is a wall. `wall` has one more pixel at each edge."""
    rows, columns = (slice(way.start + 1, way.stop + 1) for way in (one.rows, one.columns))
    height, width = wall.shape
    sides = [wall[y, columns] for y in (rows.start - 1, rows.stop) if 0 < y < height - 1]
    sides += [wall[rows, x] for x in (columns.start - 1, columns.stop) if 0 < x < width - 1]
    return bool(sides) and bool(np.concatenate(sides).mean() > _WALLED[one.fill > 0])


def _runs(marks: Array, axis: int) -> Array:
    """Where `_SIDE` marks in a row start."""
    marks = marks.swapaxes(axis, 0)
    runs = marks[_SIDE - 1 :].copy(order="K")
    for start in range(_SIDE - 1):
        runs &= marks[start : start + len(runs)]
    return runs.swapaxes(axis, 0)


def _extent(marks: Array | np.bool, inside: int) -> slice:
    gaps = np.concatenate([[-1], np.flatnonzero(~marks), [marks.size]])
    after = np.searchsorted(gaps, inside)
    return slice(int(gaps[after - 1]) + 1, int(gaps[after]))
