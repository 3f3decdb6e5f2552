"""Adds SSIM and PSNR to a run's images, so that no worker has to load scikit-image."""

from __future__ import annotations

from pathlib import Path

from farm.images.scores import lacks_scores, standard_scores
from farm.results.summary import Summary


def add_scores(summary: Summary, folder: Path) -> bool:
    """From the saved files, once for each pair of them. Whether any image needed them."""
    known: dict[tuple[str, str], dict[str, float]] = {}
    for image in (image for cell in summary.cells for image in cell.images):
        if image.golden_copy and lacks_scores(image.verdict, image.metrics):
            pair = image.golden_sha256, image.sha256
            if pair not in known:
                known[pair] = standard_scores(folder / image.golden_copy, folder / image.actual)
            image.metrics = known[pair] | image.metrics
    return bool(known)
