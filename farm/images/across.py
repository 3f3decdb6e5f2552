"""Checks across two images of one run, which no golden can make. Most raise BadImage."""

from __future__ import annotations

import math

import numpy as np

from farm.images.compare import ImageVerdict, difference, judge, judge_beside, within_rounding
from farm.images.decode import BadImage, decode
from farm.matrix.thresholds import Thresholds


def same_picture(a: bytes, b: bytes) -> bool:
    """Identical pixels, whatever the metadata: the test for an ignored step count.

    Nothing looser will do, because honest images at 11 and 12 steps can be within rounding.
    """
    return np.array_equal(decode(a), decode(b))


def unchanged(a: bytes, b: bytes, limits: Thresholds | None = None) -> bool:
    """The same up to rounding: the test for an ignored seed or prompt."""
    return within_rounding(decode(a), decode(b), limits or Thresholds())


def distance(a: bytes, b: bytes) -> float:
    """The RMS difference in levels. Infinite unless they are two images of one size."""
    try:
        one, other = decode(a), decode(b)
    except BadImage:
        return math.inf
    return difference(one, other)[0] if one.shape == other.shape else math.inf


def unrelated(a: bytes, b: bytes) -> bool:
    """Far past any drift: another scene, or the same one with its pixels in the wrong places."""
    verdict = judge(decode(a), decode(b))
    return verdict.cause in ("channels", "layout") or verdict.measures.get("likeness", 1) < 0.5


def unlike_neighbour(
    image: bytes, neighbour: bytes, limits: Thresholds | None = None
) -> ImageVerdict | None:
    """What a wrong step table did to `image`, or None. `neighbour` differs only in its step count.

    A healthy sampler may blur the picture or redraw all of it, so neither counts. What does is
    no picture, noise that was left in it, or other damage that the neighbour does not share.
    """
    return judge_beside(decode(neighbour), decode(image), limits or Thresholds())
