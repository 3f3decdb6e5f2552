"""Noise. Real detail leaves some part of a picture calm, and noise leaves none."""

from __future__ import annotations

import numpy as np

from farm.judge.damage.survey import (
    MEAN_TO_SIGMA,
    THUMB,
    Array,
    Damage,
    Survey,
    centred,
    correlation,
    quantile,
    resample,
    rms,
    share_of,
)
from farm.judge.thresholds import Thresholds

_CALM = 0.2
"""Noise is read from the calmest fifth of the blocks."""
_COARSE = 0.6
"""Coarse noise shows at fewer levels than fine noise does."""
_DITHER = 2
"""An image with a palette may have this many times the fine grain."""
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
    for scale, cells in image.cells.items():
        if scale >= max(4, image.scale_for(64) // 2) and min(cells.shape[1:]) >= 16:
            level = _blotches(golden, image, scale, allowance)
            found.append((level / _COARSE, level, scale))
    weighted, level, scale = max(found)
    if weighted > limits.noise and image.paletted:
        weighted, level, scale = max((w / (_DITHER if s <= 2 else 1), v, s) for w, v, s in found)
    return weighted, _residual(level, scale) if weighted > limits.noise else None


def noisy_region(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """Blocks of noise, far rougher than anything in the golden."""
    scale = 4 if _is_dither(image, 1) else 1
    if scale not in image.grain:
        return None
    excess = image.grain[scale] / max(3 * limits.noise, 1.5 * float(golden.grain[scale].max()))
    if excess.max() > 0.5 and image.paletted:
        excess /= _DITHER if scale == 1 else 1
    elif excess.max() > 0.5:  # Detail can be as rough as noise, but not in its colours.
        most = max(3 * limits.noise, 2 * float(golden.colour_grain(scale).max()))
        excess = np.maximum(excess, image.colour_grain(scale) / most)
    rough = excess > 1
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
    # Dither makes up for a colour that the palette lacks with specks, but only in busy parts.
    if image.paletted and share_of(image.steps_across > 0) > 0.25:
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


def _blotches(golden: Survey, image: Survey, scale: int, allowance: float) -> float:
    """Coarse noise is lost in a busy picture's detail, so it is read where the golden is calm."""
    old, new = _ripple(golden.cells[scale]), _ripple(image.cells[scale])
    # Drift can fill a calm part too, but then takes detail from other parts.
    if share_of(new > old) < 0.75:
        return 0
    calm = old <= quantile(old, 1 / 3)
    level = _excess(old[calm], new[calm], allowance)
    if not level:
        return 0
    # A finer texture, such as bricks, beats against the cells and makes a ripple as it moves.
    finer = golden.cells[scale // 2]
    down, across = (
        resample(np.abs(np.diff(finer, 2, axis)).mean(0), *old.shape) for axis in (1, 2)
    )
    return level if quantile((down + across)[calm], 0.5) < 5 * level else 0


def _ripple(cells: Array) -> Array:
    """Like `Survey.grain`, but from overlapping 3x3 cells, so that smooth grains count as well."""
    bends = np.abs(np.diff(np.diff(cells, 2, axis=1), 2, axis=2)).sum(0)
    rows, columns = (min(16, side // 3) for side in bends.shape)
    return resample(bends, rows, columns) * (MEAN_TO_SIGMA / 6 / len(cells))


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
    return (finer is None or bool(finer.mean() > 0.08 * rms(cells))) and not _is_grey_noise(image)


def _is_grey_noise(image: Survey) -> bool:
    """Grey, with normally distributed tones and slopes. A lit surface has shadows and edges."""
    if np.ptp(image.thumb.mean((1, 2))) > 24:
        return False
    tones, slopes = centred(image.rows[1]), np.diff(image.cells[2][1], axis=1)
    even = abs(float((tones**3).mean())) < 0.1 * rms(tones) ** 3
    return even and float(np.abs(slopes).mean()) > 0.76 * rms(slopes)


def _residual(level: float, scale: int) -> Damage:
    size = "" if scale == 1 else f" in {scale} px grains"
    return Damage("noise", f"noise of {level:.0f} levels{size} over the picture: {_UNFINISHED}")
