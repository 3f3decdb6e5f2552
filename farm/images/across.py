"""Checks across two images of one run, which no golden can make. They raise BadImage."""

from __future__ import annotations

import numpy as np

from farm.images.compare import ImageVerdict, judge_beside, within_rounding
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


def unlike_neighbour(
    image: bytes, neighbour: bytes, limits: Thresholds | None = None
) -> ImageVerdict | None:
    """What a wrong step table did to `image`, or None. `neighbour` differs only in its step count.

    A healthy sampler may blur the picture or redraw all of it, so neither counts. What does is
    no picture, noise that was left in it, or other damage that the neighbour does not share.
    """
    return judge_beside(decode(neighbour), decode(image), limits or Thresholds())
