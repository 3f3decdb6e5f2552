"""SSIM and PSNR, exactly as scikit-image gives them with its default settings."""

from __future__ import annotations

import numpy as np

from farm.images.decode import Pixels

_WINDOW = 7
"""scikit-image's default, in pixels. A smaller image has no SSIM."""
_STRIP = 1 << 18
"""Pixels at a time. SSIM keeps a dozen float copies of its input."""


def standard_scores(golden: Pixels, actual: Pixels) -> dict[str, float]:
    """For two images of one size that are not identical."""
    # This import brings in SciPy, which is slow and large, and a run of matches never needs it.
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity

    height, width, _ = golden.shape
    rows = max(_STRIP // width, _WINDOW)
    scores = {"psnr": float(peak_signal_noise_ratio(golden, actual))}
    if min(height, width) >= _WINDOW:
        # SSIM is a mean over whole windows, so strips that overlap by a window give the same.
        tops = range(0, height - _WINDOW + 1, rows)
        strips = [slice(top, top + rows + _WINDOW - 1) for top in tops]
        means = [structural_similarity(golden[at], actual[at], channel_axis=2) for at in strips]
        weights = [len(golden[at]) - _WINDOW + 1 for at in strips]
        scores["ssim"] = float(np.average(means, weights=weights))
    return scores
