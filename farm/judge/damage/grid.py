"""A pattern that repeats across the whole picture at the decoder's own period."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from farm.judge.damage.survey import Array, Damage, Survey, centred, quantile, rms
from farm.judge.thresholds import Thresholds

_PERIODS = (2, 4, 8, 16, 32, 64)
_CLIP = 16
_FEWEST = 5
"""Fewer waves than this across the picture are its composition."""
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
    periods = _PERIODS, _odd_period(image)
    found = {
        period: pattern
        for period, pattern in _patterns(image, *periods).items()
        if pattern.strength > limits.grid / 2
    }
    if not found or image.dithered:  # Dither over a plain colour is a pattern too.
        return 0, None
    expected, levels = _patterns(golden, *periods) if golden else {}, {}
    textures = {p for p, one in found.items() if golden and _is_texture(one, golden, image)}
    if textures:
        # Its overtones are lines at shorter periods.
        found = {
            period: one
            for period, one in found.items()
            if period not in textures and _is_speckle(one.tile)
        }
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


def added_waves(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Stripes or checks of any period and slant: a lone spike in the spectrum of the change."""
    if min(image.height, image.width) < 64 or image.dithered:
        return None
    for old, new in ((golden.rows, image.rows), (golden.columns, image.columns)):
        was, now = old.sum(0, dtype=np.int16), new.sum(0, dtype=np.int16)
        # Drift changes a few places by a lot, and a wave changes every place by a little.
        change = _spectrum(np.clip(now - was, -3 * _CLIP, 3 * _CLIP))
        marked = np.argwhere(change[:, _FEWEST:] > limits.grid) + np.array([0, _FEWEST])
        # A picture's own waves are lower the finer they are.
        ranks = np.argsort(-change[tuple(marked.T)] * marked[:, 1])
        for y, x in marked[ranks[:4]]:
            if change[y, x] < 3 * _near(change, y, x)[1]:
                continue
            # Drift can move a texture of the golden's, which makes a spike too.
            own, usual = _near(_spectrum(was), y, x)
            new_spike = own < 1.5 * usual or _spectrum(now)[y, x] > 2 * own
            if new_spike and not _has_rhythm(old, new, x / now.shape[1]):
                period = now.shape[1] / x
                message = f"waves every {period:.0f} px lie over the picture: typical of bad tiling"
                return Damage("grid", message)
    return None


def _spectrum(sums: Array) -> Array:
    """From the sum of the channels, the height of each wave in levels."""
    down, across = (np.hanning(side).astype(np.float32) for side in sums.shape)
    windowed = centred(sums) * down[:, None] * across
    result: Array = np.abs(np.fft.rfft2(windowed)) * (2 / 3 / float(down.sum() * across.sum()))
    return result


def _near(spectrum: Array, y: int, x: int) -> tuple[float, float]:
    """The highest of the 3x3 waves around one, and what nine in ten of the next stay under."""
    waves = spectrum[:, x - 4 : x + 5].take(range(y - 4, y + 5), 0, mode="wrap")
    peak = float(waves[3:6, 3:6].max())
    waves[3:6, 3:6] = 0
    return peak, quantile(waves, 0.9)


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


def _is_texture(pattern: Pattern, golden: Survey, image: Survey) -> bool:
    """The pattern's strongest wave is one that the golden has too, if less regularly."""
    spectrum = np.abs(np.fft.fft2(pattern.tile)).sum(0)
    waves = np.abs(np.fft.fftfreq(len(spectrum)))
    down, across = waves[list(divmod(int(spectrum.argmax()), len(spectrum)))]
    if across >= down:
        return _has_rhythm(golden.rows, image.rows, across)
    return _has_rhythm(golden.columns, image.columns, down)


def _has_rhythm(golden: Array, actual: Array, frequency: float) -> bool:
    """The golden's lines, in step or not, peak at this many waves a pixel about as strongly."""
    old, new = (
        np.square(np.abs(np.fft.rfft(np.diff(lines.sum(0, dtype=np.float32))))).mean(0)
        for lines in (golden, actual)
    )
    centre = round(frequency * golden.shape[2])
    at, around = (
        slice(max(centre - reach, 0), centre + reach + 1)
        for reach in (2 + centre // 16, 8 + centre // 4)
    )
    usual = quantile(old[around], 0.5)
    return bool(old[at].max() > 2.5 * usual and new[at].sum() < 1.6 * old[at].sum())


def _is_overlay(pattern: Pattern, image: Survey) -> bool:
    """Stripes, bricks and checks are subjects. Without a golden, only a faint speckle is damage."""
    return _is_speckle(pattern.tile) and pattern.strength < rms(centred(image.thumb))


def _is_speckle(tile: Array) -> bool:
    speckle = tile - tile.mean(1, keepdims=True) - tile.mean(2, keepdims=True)
    return rms(speckle) > 0.7 * rms(tile)


def _odd_period(image: Survey) -> tuple[int, ...]:
    """A period other than a power of two after which the rises and falls along a row recur."""
    periods = np.arange(3, min(image.width // 4, 96) + 1)
    if not periods.size:
        return ()
    slopes = np.sign(np.diff(image.rows[1, ::2], axis=1)).astype(np.float32)
    power = np.square(np.abs(np.fft.rfft(slopes, image.width + 192))).sum(0)
    echo = np.fft.irfft(power, image.width + 192) / slopes.size
    peaks = echo - (np.roll(echo, 1) + np.roll(echo, -1)) / 2
    scores = np.minimum(peaks[periods], peaks[2 * periods])
    best = int(periods[np.argmax(scores >= 0.7 * scores.max())])
    return (best,) if scores.max() > 0.02 and best not in _PERIODS else ()


def _patterns(image: Survey, *families: tuple[int, ...]) -> dict[int, Pattern]:
    return {period: one for family in families for period, one in _folded(image, family).items()}


def _folded(image: Survey, family: tuple[int, ...]) -> dict[int, Pattern]:
    """Each quarter is folded on to one tile. The picture averages out, and a pattern stays."""
    periods = [p for p in family if max(4 * p, p * p // 8, 32) <= min(image.height, image.width)]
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
        # With few repeats, quarters can agree by chance, unless the rows have shown the period.
        sure = rows * columns * times**2 >= 32 or period not in _PERIODS
        patterns[period] = _common(_without_slope(folded), needed=0.2 if sure else 0.5)
    return patterns


def _without_slope(tiles: Array) -> Array:
    """A gradient folds into the same ramp in every quarter."""
    tiles, period = centred(tiles), tiles.shape[-1]
    if period > 4:
        ramp = np.linspace(-1, 1, period, dtype=np.float32)
        for plane in (ramp[:, None], ramp[None, :]):
            tiles = tiles - plane * (tiles * plane).mean((2, 3), keepdims=True) / (ramp**2).mean()
    return tiles


def _common(tiles: Array, needed: float) -> Pattern:
    vectors = tiles.reshape(4, -1)
    products = vectors @ vectors.T / vectors.shape[1]
    shared = float(products[_PAIRS].min())
    certain = shared > needed * float(products.diagonal().min())
    return Pattern(shared**0.5 if certain else 0.0, tiles.mean(0))
