"""A pattern that repeats across the whole picture at the decoder's own period."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from farm.judge.damage.survey import Array, Damage, Survey, centred, quantile, rms
from farm.judge.thresholds import Thresholds

_PERIODS = (2, 4, 8, 16, 32, 64)
_PAIRS = tuple(zip(*combinations(range(4), 2), strict=True))


@dataclass(frozen=True)
class Pattern:
    strength: float
    """In levels, what all four quarters of the image have in common."""
    tile: Array


def added_grid(
    golden: Survey | None, image: Survey, limits: Thresholds
) -> tuple[float, Damage | None]:
    """The strongest pattern that the golden lacks, and the damage if it is over the limit."""
    found = {
        period: pattern
        for period, pattern in _patterns(image).items()
        if pattern.strength > limits.grid / 2
    }
    if not found or image.dithered:  # Dither over a plain colour is a pattern too.
        return 0, None
    expected, levels = _patterns(golden) if golden else {}, {}
    for period, pattern in found.items():
        if golden is not None:
            known = expected[period]
            # A texture of the golden's counts even where its rhythm is not quite regular.
            allowed = max(2 * known.strength**2, rms(known.tile) ** 2 / 2)
            levels[period] = max(pattern.strength**2 - allowed, 0) ** 0.5
        elif period <= 16 and _is_overlay(pattern, image):
            levels[period] = pattern.strength / 2
    level = max(levels.values(), default=0.0)
    if level <= limits.grid:
        return level, None
    period = min(period for period in levels if levels[period] > 0.85 * level)
    return level, Damage(
        "grid",
        f"a pattern that repeats every {period} px lies over the picture: "
        "typical of latents that were not de-normalised, or of a wrong position table",
    )


def added_lines(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Whole rows or columns that stand out from their neighbours, at any spacing."""
    if min(image.height, image.width) < 32 or image.dithered:
        return None
    crossings = {"rows": (golden.columns, image.columns), "columns": (golden.rows, image.rows)}
    for name, (old, new) in crossings.items():
        ridge = _ridge(new, share=0.6)
        if ridge > 3 * limits.grid and ridge > 3 * limits.grid + 2 * _ridge(old, share=0.3):
            message = f"whole {name} stand out as lines: typical of lines skipped in a copy"
            return Damage("grid", message)
    return None


def added_stripes(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """A wave of any period across the picture: a spike in the spectrum of its mean profile."""
    if min(image.height, image.width) < 64 or image.dithered:
        return None
    for old, new in ((golden.rows, image.rows), (golden.columns, image.columns)):
        known, waves = _waves(old), _waves(new)
        # Fewer than twelve waves across the picture are its composition.
        peak = 12 + int((waves - 2 * known)[12:].argmax())
        near = slice(peak * 2 // 3, peak * 3 // 2)
        usual = max(3 * known[near].max(), 6 * quantile(waves[near], 0.5))
        if waves[peak] > 2 * limits.grid + usual / 2 and waves[peak] > usual:
            period = new.shape[2] / peak
            message = f"stripes every {period:.0f} px lie over the picture: typical of bad tiling"
            return Damage("grid", message)
    return None


def _waves(lines: Array) -> Array:
    profile = lines.mean((0, 1), dtype=np.float32)
    window = np.hanning(profile.size)
    spectrum: Array = np.abs(np.fft.rfft((profile - profile.mean()) * window))
    return spectrum * (2 / float(window.sum()))


def _ridge(lines: Array, share: float) -> float:
    """The most levels by which this share of one line lies above, or below, both its sides."""
    grey = lines[:, ::2].sum(0, dtype=np.int16)
    best = 0
    for gap in (1, 2):
        middle = grey[:, gap:-gap]
        before, after = middle - grey[:, : -2 * gap], middle - grey[:, 2 * gap :]
        for heights in (np.minimum(before, after), -np.maximum(before, after)):
            likely = heights[:, (heights > 0).mean(0) >= share]
            best = max(best, np.sort(likely, axis=0)[-int(share * len(grey))].max(initial=0))
    return best / 3


def _is_overlay(pattern: Pattern, image: Survey) -> bool:
    """Stripes, bricks and checks are subjects. Without a golden, only a faint speckle is damage."""
    tile = pattern.tile
    speckle = tile - tile.mean(1, keepdims=True) - tile.mean(2, keepdims=True)
    return rms(speckle) > 0.7 * rms(tile) and pattern.strength < rms(centred(image.thumb))


def _patterns(image: Survey) -> dict[int, Pattern]:
    """Each quarter is folded on to one tile. The picture averages out, and a pattern stays."""
    periods = [p for p in _PERIODS if max(4 * p, p * p // 8, 32) <= min(image.height, image.width)]
    if not periods:
        return {}
    size, patterns = periods[-1], {}
    rows, columns = image.height // (2 * size), image.width // (2 * size)
    planes = image.planes[:, : 2 * rows * size, : 2 * columns * size]
    bands = planes.reshape(3, 2, rows, size, -1).sum(2, dtype=np.uint32)
    sums = bands.reshape(3, 2, size, 2, columns, size).sum(4, dtype=np.float32)
    tiles = sums.transpose(1, 3, 0, 2, 4).reshape(4, 3, size, size) / (rows * columns)
    for period in periods:
        times = size // period
        folded = tiles.reshape(4, 3, times, period, times, period).mean((2, 4))
        patterns[period] = _common(_without_slope(folded), rows * columns * times**2)
    return patterns


def _without_slope(tiles: Array) -> Array:
    """A gradient folds into the same ramp in every quarter."""
    tiles, period = centred(tiles), tiles.shape[-1]
    if period > 4:
        ramp = np.linspace(-1, 1, period, dtype=np.float32)
        for plane in (ramp[:, None], ramp[None, :]):
            tiles = tiles - plane * (tiles * plane).mean((2, 3), keepdims=True) / (ramp**2).mean()
    return tiles


def _common(tiles: Array, repeats: int) -> Pattern:
    vectors = tiles.reshape(4, -1)
    products = vectors @ vectors.T / vectors.shape[1]
    shared = float(products[_PAIRS].min())
    # With few repeats, quarters of a picture can agree by chance.
    needed = 0.2 if repeats >= 32 else 0.5
    certain = shared > needed * float(products.diagonal().min())
    return Pattern(shared**0.5 if certain else 0.0, tiles.mean(0))
