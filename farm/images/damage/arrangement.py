"""The right values in the wrong places. A mistake is named when undoing it restores the golden."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from farm.images.damage.likeness import BlurredThumbnail, agreement
from farm.images.damage.survey import (
    THUMB,
    Array,
    Damage,
    ImagePyramid,
    centred,
    chroma,
    resample,
    rms,
    spaced,
)
from farm.images.damage.texture import Texture

Trial = tuple[Array, Damage]
"""A thumbnail with one mistake undone, and that mistake."""

_RESTORED = 0.75
"""The likeness that undoing must reach. Of many trials, one can come close by chance."""
_STRAIGHTENED = 0.6
"""The same for a wrong stride, whose steps stay in the picture when it is undone."""
_GAIN = 2
"""Undoing must divide the mismatch by this: a symmetrical subject is like its mirror image."""
_ALIKE = 0.98
"""From this likeness, nothing is out of place."""
_ORDER_GAIN = 1.5
"""Another order of the channels must divide the error in colour by this, and gain a level."""
_MOVED = 3
"""In cells of the thumbnail. A picture that has moved less may have drifted."""
_SLIPS = (1 / 2, 1, 2, 3, 4, 8)
"""The wrong strides that are tried, in pixels or latent values a row, either way."""
_EDGE = 16
"""In levels. Stronger edges count no more when two rows are fitted together."""
_ROW_GAIN = 0.2
"""Shifting a row must raise its correlation with the last row by this."""
_PLANAR = Damage("layout", "planar (CHW) data was read as packed (HWC) pixels")
_PACKED = Damage("layout", "packed (HWC) pixels were read as planar (CHW) data")
_SLIPPED = Damage("layout", "each row slips against the last: typical of a wrong row stride")


def rearranged(golden: Texture, image: ImagePyramid, likeness: float) -> Damage | None:
    sketch = golden.sketch
    if damage := _channel_order(golden, image, sketch):
        return damage
    if likeness >= _ALIKE:
        return None
    trials = list(_turned(golden, image))
    if likeness < _RESTORED:
        trials += _misread(image)
    # Only the trial that fits best at a glance is worth a sketch.
    thumb, damage = max(trials, key=lambda trial: agreement(centred(trial[0]), sketch.shapes))
    needed = max(_STRAIGHTENED if damage is _SLIPPED else _RESTORED, 1 - (1 - likeness) / _GAIN)
    if sketch.likeness(BlurredThumbnail(thumb)) > needed:
        return damage
    slip = _row_slip(image) if likeness < _RESTORED else 0
    # A slanted subject slips by a few whole pixels too, and the trials have ruled those out.
    if (slip % 3 or abs(slip) > 3 * _SLIPS[-2]) and not _row_slip(golden):
        size = f"{abs(slip)} bytes" if slip % 3 else f"{abs(slip) // 3} px"
        return Damage("layout", _SLIPPED.message.replace("slips", f"slips {size}"))
    return None


def with_alpha(image: ImagePyramid) -> Damage | None:
    """Every fourth byte is 255, and the others are not."""
    data = image.pixels.reshape(-1)
    quads = data[: data.size // 4 * 4].reshape(-1, 4)[:: data.size // THUMB**2 * 3 + 1]
    *_, second, most = np.sort((quads == 255).mean(0))
    if most < 1 or second > _RESTORED:
        return None
    return Damage("layout", "every fourth byte is 255: typical of RGBA pixels read as RGB")


def _channel_order(
    golden: ImagePyramid, image: ImagePyramid, sketch: BlurredThumbnail
) -> Damage | None:
    old, new = (chroma(resample(one.thumb, THUMB // 4, THUMB // 4)) for one in (golden, image))
    errors = {order: rms(new[list(order)] - old) for order in permutations(range(3))}
    best = min(errors, key=errors.__getitem__)
    if errors[0, 1, 2] < _ORDER_GAIN * errors[best] + 1:
        return None
    if errors[best] > _ORDER_GAIN * rms(centred(new - old)) + 1:  # A cast fits better still.
        return None
    if BlurredThumbnail(image.thumb[list(best)]).likeness(sketch) < _RESTORED:
        return None
    order = "".join("RGB"[best.index(place)] for place in range(3))
    return Damage("channels", f"the channels are in the order {order}, not RGB")


def _turned(golden: ImagePyramid, image: ImagePyramid) -> Iterator[Trial]:
    thumb = image.thumb
    turned = thumb.swapaxes(1, 2)
    yield thumb[:, ::-1], Damage("layout", "the picture is upside down: typical of a GL read-back")
    yield thumb[:, :, ::-1], Damage("layout", "the picture is mirrored")
    yield thumb[:, ::-1, ::-1], Damage("layout", "the picture is turned by half a turn")
    for view in (turned, turned[:, ::-1, ::-1]):
        yield view, Damage("layout", "rows and columns are swapped")
    for view in (turned[:, ::-1], turned[:, :, ::-1]):
        yield view, Damage("layout", "the picture is turned by a quarter turn")
    down, across = _offset(golden.thumb, thumb)
    if max(abs(down), abs(across)) >= _MOVED:
        x, y = across * image.width // THUMB, down * image.height // THUMB
        message = f"the picture is shifted by about ({x}, {y}) px: typical of a wrong buffer offset"
        yield np.roll(thumb, (-down, -across), (1, 2)), Damage("layout", message)


def _misread(image: ImagePyramid) -> Iterator[Trial]:
    height, width = image.height, image.width
    negative = "a negative of the picture: typical of a wrong sign in the output scale"
    yield 255 - image.thumb, Damage("range", negative)
    wrapped = "values wrap around at 128: typical of int8 read as uint8"
    yield _thumb(_sample(image.planes) ^ 128), Damage("range", wrapped)
    yield _thumb(_sample(image.pixels.reshape(3, height, width))), _PLANAR
    packed = image.planes.reshape(height, width, 3).transpose(2, 0, 1)
    yield _thumb(_sample(packed)), _PACKED
    places = np.arange(THUMB**2).reshape(THUMB, THUMB)
    for slip in (*_SLIPS, *np.negative(_SLIPS)):
        moved = np.rint(np.arange(THUMB) * (slip * height / width)).astype(np.intp)
        yield image.thumb.reshape(3, -1).take(places + moved[:, None], 1, mode="clip"), _SLIPPED


def _row_slip(image: ImagePyramid) -> int:
    """The shift, in bytes, at which each row's edges clearly fit those of the row above."""
    starts, size = spaced(image.height)[::2], 3 * image.width
    rows = image.pixels[np.stack([starts, starts + 1])].astype(np.float32).reshape(2, -1, size)
    edges = np.clip(rows - np.roll(rows, 3, axis=2), -_EDGE, _EDGE)
    upper, lower = np.fft.rfft(edges)
    fit = np.fft.irfft((lower * upper.conj()).sum(0), size) / max(np.square(edges[0]).sum(), 1)
    best = int(fit.argmax())
    return (best + size // 2) % size - size // 2 if fit[best] > max(fit[0], 0) + _ROW_GAIN else 0


def _thumb(planes: Array) -> Array:
    return resample(planes, THUMB, THUMB)


def _sample(planes: Array) -> Array:
    down, across = (max(1, side // (2 * THUMB)) for side in planes.shape[1:])
    return planes[:, ::down, ::across]


def _offset(golden: Array, actual: Array) -> tuple[int, int]:
    spectra = np.fft.rfft2(centred(np.stack([golden.sum(0), actual.sum(0)])))
    fit = np.fft.irfft2(spectra[1] * spectra[0].conj())
    down, across = divmod(int(fit.argmax()), THUMB)
    half = THUMB // 2
    return (down + half) % THUMB - half, (across + half) % THUMB - half
