"""SSIM and PSNR, exactly as scikit-image gives them with its default settings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farm.images.decode import BadImage, Pixels, decode

_WINDOW = 7
"""scikit-image's default, in pixels. A smaller image has no SSIM."""
_STEADY = (0.01 * 255) ** 2, (0.03 * 255) ** 2
"""SSIM's two constants, which keep its ratios steady where the image is dark or plain."""
_STRIP = 1 << 16
"""Pixels at a time. SSIM keeps a dozen float copies of its input."""


def standard_scores(golden_file: Path, actual_file: Path) -> dict[str, float]:
    """From scikit-image. Empty unless the files are two unequal images of one size.

    It costs a second and 70 MB to load, so only the process that writes the reports calls this.
    """
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity

    try:
        golden, actual = decode(golden_file.read_bytes()), decode(actual_file.read_bytes())
    except (OSError, BadImage):
        return {}
    if golden.shape != actual.shape or np.array_equal(golden, actual):
        return {}
    scores = _in_strips(golden, actual, partial(structural_similarity, channel_axis=2))
    scores["psnr"] = float(peak_signal_noise_ratio(golden, actual))
    return {name: round(value, 4) for name, value in scores.items()}


def lacks_scores(verdict: str, metrics: dict[str, float]) -> bool:
    """Every comparison that is no match is reported with them."""
    return verdict != "match" and bool(metrics.get("rounding")) and "ssim" not in metrics


def ssim_for_a_limit(golden: Pixels, actual: Pixels) -> dict[str, float]:
    """The same SSIM from numpy, for a worker whose tier limits it."""
    return _in_strips(golden, actual, _ssim)


def _in_strips(
    golden: Pixels, actual: Pixels, ssim: Callable[[Pixels, Pixels], float]
) -> dict[str, float]:
    """SSIM is a mean over whole windows, so strips that overlap by a window give the same."""
    height, width, _ = golden.shape
    if min(height, width) < _WINDOW:
        return {}
    rows = max(_STRIP // width, _WINDOW)
    strips = [slice(top, top + rows + _WINDOW - 1) for top in range(0, height - _WINDOW + 1, rows)]
    means = [ssim(golden[at], actual[at]) for at in strips]
    weights = [len(golden[at]) - _WINDOW + 1 for at in strips]
    return {"ssim": float(np.average(means, weights=weights))}


def _ssim(golden: Pixels, actual: Pixels) -> float:
    x, y = golden.astype(np.int32), actual.astype(np.int32)
    mean_x, mean_y, squares, products = map(_window_means, (x, y, x * x + y * y, x * y))
    together, apart, sample = mean_x * mean_y, mean_x**2 + mean_y**2, 1 + 1 / (_WINDOW**2 - 1)
    light = (2 * together + _STEADY[0]) / (apart + _STEADY[0])
    covariance, variances = sample * (products - together), sample * (squares - apart)
    return float((light * (2 * covariance + _STEADY[1]) / (variances + _STEADY[1])).mean())


def _window_means(values: NDArray[np.int32]) -> NDArray[np.float64]:
    for _ in range(2):
        count = len(values) - _WINDOW + 1
        totals = values[:count].copy()
        for start in range(1, _WINDOW):
            totals += values[start : start + count]
        values = totals.swapaxes(0, 1)
    return values / _WINDOW**2
