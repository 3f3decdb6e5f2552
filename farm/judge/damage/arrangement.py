"""The right values in the wrong places. A mistake is named when undoing it restores the golden."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from farm.judge.damage.likeness import Sketch
from farm.judge.damage.survey import THUMB, Array, Damage, Survey, centred, resample
from farm.judge.thresholds import Thresholds

_SAMPLES = 2 * THUMB
_PLANAR = Damage("layout", "planar (CHW) data was read as packed (HWC) pixels")
_PACKED = Damage("layout", "packed (HWC) pixels were read as planar (CHW) data")
_NEGATIVE = Damage(
    "range", "a negative of the picture: typical of a wrong sign in the output scale"
)
_SIGNED = Damage("range", "values wrap around at 128: typical of int8 read as uint8")


def rearranged(golden: Survey, image: Survey, likeness: float, limits: Thresholds) -> Damage | None:
    sketch = Sketch(golden.thumb)
    # A symmetrical subject is like its own mirror image, so undoing must gain clearly.
    needed = max(limits.likeness + 0.1, 1 - (1 - likeness) / 2 + 0.005)
    if needed >= 1:
        return None
    trials = list(_turned(golden, image))
    if likeness < limits.likeness and min(image.height, image.width) >= 8:
        trials += _misread(image)
    # Likeness is blind to the overall tone, which undoing must restore too.
    tone = golden.thumb.mean()
    score, damage = max(
        (
            (Sketch(thumb).likeness(sketch) * (abs(thumb.mean() - tone) < 64), damage)
            for thumb, damage in trials
        ),
        key=lambda trial: trial[0],
    )
    return damage if score > needed else None


def planar(image: Survey) -> Damage | None:
    """Without a golden: planar data read as packed is a grey picture, three times side by side."""
    thumb = centred(image.thumb)
    first, second, third = np.split(thumb, 3, axis=2)
    power = float(np.square(thumb).mean())
    grey = np.square(thumb - thumb.mean(0)).mean() < 0.02 * power
    across = np.square(thumb - thumb.mean(2, keepdims=True)).mean()
    thrice = np.square(first - second).mean() + np.square(second - third).mean() < 0.3 * across
    if not (grey and thrice and across > 25):
        return None
    # A grey wallpaper repeats too, but is not made smoother by being read the other way.
    undone = _thumb(image.pixels.reshape(3, image.height, image.width))
    return _PLANAR if _roughness(undone) < 0.7 * _roughness(image.thumb) else None


def interleaved(golden: Survey, image: Survey, limits: Thresholds) -> Damage | None:
    """CHW for HWC or the reverse, in an image that shows nothing as it is."""
    sketch = Sketch(golden.thumb)
    if Sketch(image.thumb).likeness(sketch) < limits.likeness:
        for thumb, damage in _reshaped(image):
            if Sketch(thumb).likeness(sketch) > limits.likeness + 0.1:
                return damage
    return None


def sheared(golden: Survey, image: Survey) -> Damage | None:
    """Rows that fit together only when shifted. A slanted subject does so in the golden too."""
    if min(image.height, image.width) < 32:
        return None
    slip = _row_slip(image)
    return _slipped(slip) if slip and not _row_slip(golden) else None


def with_alpha(image: Survey) -> Damage | None:
    """Every fourth byte is the same, which no picture of three channels would do."""
    data = image.pixels.reshape(-1)
    quads = data[: data.size // 4 * 4].reshape(-1, 4)[:: data.size // 4096 * 3 + 1]
    if len(quads) < 256:
        return None
    *_, second, most = np.sort((quads == quads[0]).mean(0))
    if most < 1 or second > 0.9:
        return None
    return Damage("layout", "every fourth byte is the same: typical of RGBA pixels read as RGB")


def _turned(golden: Survey, image: Survey) -> Iterator[tuple[Array, Damage]]:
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
    if max(abs(down), abs(across)) >= 3:
        x, y = across * image.width // THUMB, down * image.height // THUMB
        message = f"the picture is shifted by about ({x}, {y}) px: typical of a wrong buffer offset"
        yield np.roll(thumb, (-down, -across), (1, 2)), Damage("layout", message)


def _misread(image: Survey) -> Iterator[tuple[Array, Damage]]:
    yield 255 - image.thumb, _NEGATIVE
    yield resample(_sample(image.planes) ^ 128, THUMB, THUMB), _SIGNED
    yield from _reshaped(image)
    # A slip of a pixel or two can hide in the picture's own slopes.
    for slip in (-2, -1, 1, 2):
        yield _straightened(image, slip), _slipped(3 * slip)


def _reshaped(image: Survey) -> Iterator[tuple[Array, Damage]]:
    height, width = image.height, image.width
    yield _thumb(image.pixels.reshape(3, height, width)), _PLANAR
    yield _thumb(image.planes.reshape(height, width, 3).transpose(2, 0, 1)), _PACKED


def _sample(planes: Array) -> Array:
    height, width = planes.shape[1:]
    return planes[:, :: max(1, height // _SAMPLES), :: max(1, width // _SAMPLES)]


def _thumb(planes: Array) -> Array:
    return resample(_sample(planes), THUMB, THUMB)


def _roughness(thumb: Array) -> float:
    return float(np.abs(np.diff(thumb, axis=1)).mean() + np.abs(np.diff(thumb, axis=2)).mean())


def _offset(golden: Array, actual: Array) -> tuple[int, int]:
    spectra = np.fft.rfft2(centred(np.stack([golden.sum(0), actual.sum(0)])))
    fit = np.fft.irfft2(spectra[1] * spectra[0].conj())
    down, across = divmod(int(fit.argmax()), THUMB)
    half = THUMB // 2
    return (down + half) % THUMB - half, (across + half) % THUMB - half


def _row_slip(image: Survey) -> int:
    """The shift, in bytes, at which each row's edges clearly fit those of the row above."""
    starts, size = np.linspace(0, image.height - 2, 32).astype(int), 3 * image.width
    rows = image.pixels[np.stack([starts, starts + 1])].astype(np.float32)
    rows = rows.reshape(2, -1, size)
    edges = np.clip(rows - np.roll(rows, 3, axis=2), -16, 16)
    upper, lower = np.fft.rfft(edges)
    fit = np.fft.irfft((lower * upper.conj()).sum(0), size)
    best = int(fit.argmax())
    clear = fit[best] > max(1.25 * fit[0], 0.2 * float(np.square(edges[0]).sum()))
    return (best + size // 2) % size - size // 2 if clear else 0


def _slipped(size: int) -> Damage:
    slip = f"{abs(size)} bytes" if size % 3 else f"{abs(size) // 3} px"
    return Damage(
        "layout", f"each row slips {slip} against the last: typical of a wrong row stride"
    )


def _straightened(image: Survey, slip: int) -> Array:
    ys, xs = (np.linspace(0, side - 1, _SAMPLES).astype(int) for side in image.planes.shape[1:])
    return _thumb(image.planes[:, ys[:, None], (xs + slip * ys[:, None]) % image.width])
