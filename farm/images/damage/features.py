"""The inputs of the two networks. None looks for one fault. A change here needs new weights."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from farm.images.damage import lattice, measures
from farm.images.damage.likeness import agreement
from farm.images.damage.survey import Array, centred, chroma, highest_near, ranked, resample, rms
from farm.images.damage.texture import BLOCKS, UNSEEN, Texture

_SPREAD = (0.1, 0.5, 0.9)
"""The quantiles that sum up a map."""
_RANGE = (0, 0.02, *_SPREAD, 0.98, 1)
"""The same where the extremes matter too."""
_EXACT = 1e-3
"""Correlations closer to 1 than this are not told apart."""
_EVEN = 0.02
"""Shares smaller than this are not told apart."""
_LAYOUTS = (3, 6, 12, 24, 48)
"""The grids, in cells a side, on which a picture's large shapes are measured."""
_MOVING = (4, 8)
"""In pixels, the cells in which blocks are fitted to each other. Finer detail is redrawn."""


def of_pair(golden: Texture, image: Texture) -> tuple[Array, Array]:
    """The steady inputs, which sum up the whole picture, and those that one place can decide."""
    steady = (_texture_change, _redrawing, _movement, lattice.line_changes)
    others = (_worst_places, _tone_change, _outliers)
    first, second = (
        _joined(value for part in parts for value in part(golden, image))
        for parts in (steady, others)
    )
    return first, second


def of_image(image: Texture) -> Array:
    return _joined(_alone(image))


def beside(neighbour: Array, image: Array) -> Array:
    """From `of_image` of each. No place is compared, since a sampler may redraw the scene."""
    return np.concatenate([image, image - neighbour])


def _texture_change(golden: Texture, image: Texture) -> Iterator[ArrayLike]:
    """How each kind of detail changed overall."""
    yield image.overall - golden.overall
    yield image.strokes - golden.strokes
    yield np.log(
        np.add([measures.added_pattern(golden, image), measures.added_wave(golden, image)], UNSEEN)
    )


def _worst_places(golden: Texture, image: Texture) -> Iterator[ArrayLike]:
    """How each kind of detail changed in the block where it changed most."""
    old, new = golden.logs, image.logs
    # Drift can move detail to the next block.
    yield _flat(new - highest_near(old)).max(1)
    yield _flat(-new - highest_near(-old)).max(1)
    yield lattice.seams(golden, image)
    yield np.log1p(measures.added_noise(golden, image))
    yield golden.paletted, image.paletted


def _movement(golden: Texture, image: Texture) -> Iterator[ArrayLike]:
    """How much of the change is explained by moving each block a little, or by its light."""
    for scale in _MOVING:
        old, new = golden.cells[scale][1], image.cells[scale][1]
        both, change = (old + new) / 4, (new - old)[1:-1, 1:-1]
        x, y = both[1:-1, 2:] - both[1:-1, :-2], both[2:, 1:-1] - both[:-2, 1:-1]
        side = min(max(min(change.shape) // 4, 2), BLOCKS)
        products = [x * x + 1, y * y + 1, x * y, x * change, y * change, change * change, change]
        xx, yy, xy, along_x, along_y, power, light = resample(np.stack(products), side, side)
        # The least-squares shift of each block, as in Lucas and Kanade's optical flow.
        fitted = yy * along_x**2 - 2 * xy * along_x * along_y + xx * along_y**2
        moved, total = fitted / np.maximum(xx * yy - xy * xy, 1), power.mean() + UNSEEN
        yield moved.mean() / total, np.square(light).mean() / total
        yield np.log([(max((power - moved).max(), 0) + UNSEEN) / total, total])
        ways = zip(golden.steps(scale), image.steps(scale), strict=True)
        powers = [(rms(now - was) ** 2, rms(was) ** 2) for (_, was), (_, now) in ways]
        changed, before = np.log(np.add(powers, UNSEEN)).T
        yield changed.mean() - np.log(total), np.ptp(changed - before)


def _redrawing(golden: Texture, image: Texture) -> Iterator[ArrayLike]:
    """How much of the picture is still in its place, from fine detail to large shapes."""
    for old, new, was, now in zip(
        golden.slopes, image.slopes, golden.map("steep"), image.map("steep"), strict=True
    ):
        both = resample(old[0] * new[0] + old[1] * new[1], BLOCKS, BLOCKS)
        yield _agreements(both, was**2, now**2)
    first, second = golden.sketch, image.sketch
    for a, b in ((first.shapes, second.shapes), (first.masses, second.masses)):
        products = np.stack([a * b, a * a, b * b]).sum(1) / len(a)
        yield _agreements(*resample(products, BLOCKS // 2, BLOCKS // 2))
        yield _distance(agreement(chroma(a), chroma(b)))


def _agreements(both: Array, old: Array, new: Array) -> Array:
    """From each block's products: the correlation overall, and how it varies between blocks."""
    floor = 2 * UNSEEN
    overall = (both.mean() + floor) / np.sqrt((old.mean() + floor) * (new.mean() + floor))
    blocks = ((both + floor) / np.sqrt((old + floor) * (new + floor))).ravel()
    busy = blocks[old.argsort(axis=None)[blocks.size // 2 :]]
    spread = ranked(blocks, _RANGE[1:-2]), ranked(busy, _SPREAD)
    return _distance(np.concatenate([[overall], *spread]))


def _tone_change(golden: Texture, image: Texture) -> Iterator[ArrayLike]:
    old, new = golden.thumb, image.thumb
    yield np.arcsinh((_tones(image) - _tones(golden)) / 2)
    for part in (centred, chroma):
        yield np.log((rms(part(new)) + 1) / (rms(part(old)) + 1))
    yield _levels(image) - _levels(golden)
    change = _flat(new - old)
    usual = ranked(change, (0.5,))
    yield np.log1p([abs(usual.mean()), rms(chroma(usual))])
    for gaps in (change, change - usual, chroma(change)):
        yield np.log(ranked(np.abs(gaps).max(0), _RANGE[2:]) + UNSEEN)
    # A wrong scale or colour matrix explains its change, and redrawing does not.
    before, after = _flat(centred(old)), _flat(centred(new))
    matrix = np.linalg.solve(before @ before.T + before.shape[1] * np.eye(3), before @ after.T)
    yield np.log((rms(after - matrix.T @ before) + UNSEEN) / (rms(change) + UNSEEN))


def _outliers(golden: Texture, image: Texture) -> Iterator[ArrayLike]:
    """Tones that the other image has nowhere near. Drift leaves as many in each image."""
    for old, new in ((golden.cells[4][1:2], image.cells[4][1:2]), (golden.thumb, image.thumb)):
        tones = np.stack([old, -old, new, -new])
        beyond = _flat(np.maximum(tones[[2, 3, 0, 1]] - highest_near(tones, 2), np.float32(0)))
        yield np.log1p([(part.max(), rms(part)) for part in beyond])


def _alone(image: Texture) -> Iterator[ArrayLike]:
    """A picture has calm parts, busy parts and large shapes. Garbage is alike all over."""
    logs, thumb = _flat(image.logs), image.thumb
    yield image.overall
    yield ranked(logs, _SPREAD) - image.overall[:, None]
    yield np.log(_flat(resample(image.logs, 4, 4)).std(1) + _EVEN)
    for side in _LAYOUTS:
        cells = resample(thumb, side, side)
        for part in (cells.mean(0), chroma(cells)):
            steps = [rms(np.diff(part, axis=axis)) for axis in (-1, -2)]
            yield np.log(np.add(steps, UNSEEN))
    yield _tones(image) / 64
    yield _levels(image)
    yield np.log(_flat(thumb).std(1).min() + UNSEEN), image.paletted
    yield np.log(image.pattern**0.5 + UNSEEN)
    yield sorted(np.log(peaks.max() ** 0.5 + UNSEEN) for peaks in image.waves)
    yield image.strokes
    yield from lattice.line_edges(image)


def _tones(image: Texture) -> Array:
    """Quantiles of brightness and of colourfulness."""
    pixels = image.sample.astype(np.float32)
    return ranked(np.stack([pixels.mean(0), pixels.max(0) - pixels.min(0)]), _RANGE[1:-1])


def _levels(image: Texture) -> Array:
    """How many of the 256 levels are in use, and how much is clipped at each end."""
    counts = np.bincount(image.sample.ravel(), minlength=256)
    return np.array([np.log(np.count_nonzero(counts)), *np.sqrt(counts[[0, -1]] / counts.sum())])


def _distance(correlation: ArrayLike) -> Array:
    result: Array = np.log(np.maximum(np.subtract(1, correlation), 0) + _EXACT)
    return result


def _flat(maps: Array) -> Array:
    return maps.reshape(len(maps), -1)


def _joined(parts: Iterator[ArrayLike]) -> Array:
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)
