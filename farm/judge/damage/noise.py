"""Noise. Real detail leaves some part of a picture calm, and noise leaves none."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.survey import (
    THUMB,
    Array,
    Damage,
    Survey,
    centred,
    correlation,
    quantile,
    rms,
)
from farm.judge.thresholds import Thresholds

_CALM = 0.2
"""Noise is read from the calmest fifth of the blocks."""
_COARSE = 0.6
"""Coarse noise shows at fewer levels than fine noise does."""
_LAGS = ((0, 1), (1, 0), (1, 1), (0, 2), (2, 0))
_UNFINISHED = "typical of denoising that did not finish, or an fp16 table read as int16"


def pure_noise(image: Survey, limits: Thresholds) -> Damage | None:
    """At some scale, no cell says anything about its neighbours."""
    masses = rms(centred(image.thumb))
    for scale, cells in image.cells.items():
        if min(cells.shape[1:]) < 6:
            break
        if scale < image.scale_for(THUMB):
            # A corner settles it for nearly every picture, at a fraction of the cost.
            corner = centred(cells[:, :96, :96])
            if rms(corner) < masses or not _is_white(corner, limits.flat):
                continue
        # A few cells of a busy picture can be unrelated by chance.
        enough = min(cells.shape[1:]) >= 16 or _has_no_shapes(image, scale)
        white = enough and _is_white(centred(cells), limits.flat)
        if white and not _is_dither(image, scale) and not _is_texture(image, scale):
            return Damage("noise", "noise and no picture: typical of latents never denoised")
    return None


def plain_noise(image: Survey, limits: Thresholds) -> Damage | None:
    """Noise over a picture, so strong that no golden is needed to tell it from detail."""
    if 2 in image.grain and not _is_dither(image, 1):
        fine, coarser = (quantile(image.grain[scale], _CALM) for scale in (1, 2))
        # White noise halves from one scale to the next; a texture does not.
        if fine > 2 * limits.noise and fine > 1.5 * coarser:
            return _residual(fine, 1)
    for scale in (scale for scale in image.grain if scale <= 8 and not _is_dither(image, scale)):
        # Real detail is mostly light and shade; noise is as strong between the channels as in them.
        colour = quantile(image.colour_grain(scale), _CALM)
        if colour > max(1.2 * limits.noise, 0.75 * quantile(image.grain[scale], _CALM)):
            return _residual(colour, scale)
    return None


def added_noise(golden: Survey, image: Survey, limits: Thresholds) -> tuple[float, Damage | None]:
    """The noise that nearly every block has and the golden's has not, and the scale of it."""
    # Drift sharpens detail by up to a third, and more contrast brings more grain with it.
    allowance = 1.8 * max(1, rms(centred(image.thumb)) / max(rms(centred(golden.thumb)), 1)) ** 2
    found = [(0.0, 0.0, 1)]
    for scale in image.grain:
        if not _is_dither(image, scale):
            level = max(
                _excess(golden.grain[scale], image.grain[scale], allowance),
                _excess(golden.colour_grain(scale), image.colour_grain(scale), allowance),
            )
            found.append((level / (1 if scale == 1 else _COARSE), level, scale))
    weighted, level, scale = max(found)
    return weighted, _residual(level, scale) if weighted > limits.noise else None


def noisy_region(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Blocks of noise, far rougher than anything in the golden."""
    scale = 4 if _is_dither(image, 1) else 1
    if scale not in image.grain:
        return None
    rough = image.grain[scale] > max(3 * limits.noise, 1.5 * float(golden.grain[scale].max()))
    if rough.mean() < limits.region or rough.sum() < 2:
        return None
    message = f"{rough.mean():.0%} of the picture is noise: typical of a buffer never written"
    return Damage("noise", message)


def specks(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Single pixels far from all four neighbours. Stars and spray are in the golden too."""
    if min(image.height, image.width) < 32 or image.dithered:
        return None
    share = _speck_share(image, 12 * limits.noise)
    if share < 0.0005 or share < 0.0005 + 3 * _speck_share(golden, 8 * limits.noise):
        return None
    message = f"{share:.1%} of the pixels are lone specks: typical of scattered NaN or overflow"
    return Damage("noise", message)


def _speck_share(image: Survey, height: float) -> float:
    rows = np.linspace(1, image.height - 2, 64).astype(int)
    above, row, below = (image.planes[:, rows + step].astype(np.int16) for step in (-1, 0, 1))
    around = [above[..., 1:-1], below[..., 1:-1], row[..., :-2], row[..., 2:]]
    over, under = (
        row[..., 1:-1] - np.maximum.reduce(around),
        np.minimum.reduce(around) - row[..., 1:-1],
    )
    return float((np.maximum(over, under).max(0) > height).mean())


def _excess(golden: Array, actual: Array, allowance: float) -> float:
    return float(max(quantile(actual**2 - allowance * golden**2, 0.3), 0) ** 0.5)


def _is_dither(image: Survey, scale: int) -> bool:
    """Dither averages out over 4 px, and noise does not."""
    if scale > 2 or 4 not in image.grain or not image.dithered:
        return False
    return not _is_white(centred(image.cells[4]), Thresholds.flat)


def _is_white(cells: Array, faintest: float, most: float = 0.35) -> bool:
    height, width = cells.shape[1:]
    for down, across in _LAGS:
        a, b = cells[:, down:, across:], cells[:, : height - down, : width - across]
        if abs(correlation(a, b)) > most:
            return False
    spread = rms(cells)
    # Stars on a black sky are unrelated to their neighbours too, but most of the sky is calm.
    return spread > faintest and quantile(np.abs(cells), 0.5) > 0.5 * spread


def _has_no_shapes(image: Survey, scale: int) -> bool:
    """Enlarged noise is either blocks of one colour, or as steep in one place as in any other."""
    steps = image.steps_across
    if scale == 1 or quantile(steps, 0.99) < 5 * quantile(steps, 0.5):
        return True
    return bool(np.delete(steps, np.s_[scale - 1 :: scale], axis=1).mean() < 0.1 * steps.mean())


def _is_texture(image: Survey, scale: int) -> bool:
    """Gravel and grass are white at some scale too, but have one hue, and finer detail as well."""
    cells = centred(image.cells[scale])
    if rms(cells - cells.mean(0)) > 0.5 * rms(cells):
        return False
    if scale == 1:
        return not _is_white(cells, 0, most=0.12)
    finer = image.grain.get(max(scale // 8, 1))
    return finer is None or bool(finer.mean() > 0.08 * rms(cells))


def _residual(level: float, scale: int) -> Damage:
    size = "" if scale == 1 else f" in {scale} px grains"
    return Damage("noise", f"noise of {level:.0f} levels{size} over the picture: {_UNFINISHED}")
