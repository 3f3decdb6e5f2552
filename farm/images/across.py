"""Checks across two images of one run, which no golden can make. They raise BadImage."""

from __future__ import annotations

import numpy as np

from farm.images.compare import within_rounding
from farm.images.decode import decode
from farm.matrix.thresholds import Thresholds


def same_picture(a: bytes, b: bytes) -> bool:
    """Identical pixels, whatever the metadata: the test for an ignored step count.

    Nothing looser will do, because honest images at 11 and 12 steps can be within rounding.
    """
    return np.array_equal(decode(a), decode(b))


def unchanged(a: bytes, b: bytes, limits: Thresholds | None = None) -> bool:
    """The same up to rounding: the test for an ignored seed or prompt."""
    return within_rounding(decode(a), decode(b), limits or Thresholds())


def repeats(a: bytes, b: bytes, limits: Thresholds | None = None) -> bool:
    """Whether one request, made twice on one phone, gave one image up to rounding."""
    return unchanged(a, b, limits)
