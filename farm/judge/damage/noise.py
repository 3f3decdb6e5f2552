"""Noise. Real detail leaves some part of a picture calm, and noise leaves none."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.survey import Array, Damage, Survey, centred, correlation, quantile, rms
from farm.judge.thresholds import Thresholds

_CALM = 0.2
"""Noise is read from the calmest fifth of the blocks."""
_DITHER = 2.7
"""White noise halves from one scale to the next. A palette's dither falls faster than this."""
_COARSE = 0.6
"""Coarse noise shows at fewer levels than fine noise does."""
_LAGS = ((0, 1), (1, 0), (1, 1), (0, 2), (2, 0))
_UNFINISHED = "typical of denoising that did not finish, or an fp16 table read as int16"


def pure_noise(image: Survey, limits: Thresholds) -> Damage | None:
    """At some scale, no cell says anything about its neighbours."""
    for scale, cells in image.cells.items():
        if min(cells.shape[1:]) < 8:
            break
        sample = centred(cells[:, :96, :96] if scale < image.scale_for(48) else cells)
        if _is_white(sample, limits) and _is_white(centred(cells), limits):
            if scale <= 2 or not _is_texture(image, scale):
                return Damage("noise", "noise and no picture: typical of latents never denoised")
    return None


def plain_noise(image: Survey, limits: Thresholds) -> Damage | None:
    """Noise over a picture, so strong that no golden is needed to tell it from detail."""
    if 2 not in image.grain:
        return None
    fine, coarser = (quantile(image.grain[scale], _CALM) for scale in (1, 2))
    if fine > 2 * limits.noise and 1.5 < fine / max(coarser, 0.1) < _DITHER:
        return _residual(fine, 1)
    for scale in list(image.grain)[1:]:
        colour = quantile(image.colour_grain(scale), _CALM)
        if colour > 2 * limits.noise and not _is_dithered(image, scale):
            return _residual(colour, scale)
    return None


def added_noise(golden: Survey, image: Survey, limits: Thresholds) -> tuple[float, Damage | None]:
    """The noise that nearly every block has and the golden's has not, and the scale of it."""
    # Drift sharpens detail by up to a third, and more contrast brings more grain with it.
    allowance = 1.8 * max(1, rms(centred(image.thumb)) / max(rms(centred(golden.thumb)), 1)) ** 2
    found = [(0.0, 0.0, 1)]
    for scale in image.grain:
        if not _is_dithered(image, scale):
            level = max(
                _excess(golden.grain[scale], image.grain[scale], allowance),
                _excess(golden.colour_grain(scale), image.colour_grain(scale), allowance),
            )
            found.append((level / (1 if scale == 1 else _COARSE), level, scale))
    weighted, level, scale = max(found)
    return weighted, _residual(level, scale) if weighted > limits.noise else None


def speckles(golden: Survey, image: Survey) -> Damage | None:
    """Jumps across nearly the whole range from one pixel to the next, which decoders smooth."""
    share = _jumps(image, 200)
    if share > 0.001 and share > 4 * _jumps(golden, 128):
        return Damage(
            "range",
            f"{share:.1%} of the pixels jump across the whole range: "
            "typical of values that wrapped around where they should be clamped",
        )
    return None


def _jumps(image: Survey, size: int) -> float:
    steps = np.abs(np.diff(image.rows, axis=2)).max(0)
    return int(np.count_nonzero(steps > size)) / max(steps.size, 1)


def _excess(golden: Array, actual: Array, allowance: float) -> float:
    return float(max(quantile(actual**2 - allowance * golden**2, 0.3), 0) ** 0.5)


def _is_dithered(image: Survey, scale: int) -> bool:
    if scale > 2 or 2 not in image.grain:
        return False
    return bool(image.grain[1].mean() > _DITHER * image.grain[2].mean())


def _is_white(cells: Array, limits: Thresholds) -> bool:
    height, width = cells.shape[1:]
    for down, across in _LAGS:
        a, b = cells[:, down:, across:], cells[:, : height - down, : width - across]
        if abs(correlation(a, b)) > 0.35:
            return False
    spread = rms(cells)
    # Stars on a black sky are unrelated to their neighbours too, but most of the sky is calm.
    return spread > limits.flat and quantile(np.abs(cells), 0.5) > 0.5 * spread


def _is_texture(image: Survey, scale: int) -> bool:
    """Gravel and grass are white at a coarse scale, but have one hue and finer detail as well."""
    cells = centred(image.cells[scale])
    if rms(cells - cells.mean(0)) > 0.5 * rms(cells):
        return False
    return bool(image.grain[1].mean() > 0.15 * rms(cells))


def _residual(level: float, scale: int) -> Damage:
    size = "" if scale == 1 else f" in {scale} px grains"
    return Damage("noise", f"noise of {level:.0f} levels{size} over the picture: {_UNFINISHED}")
