"""Where an image differs from its golden, as a picture."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image, ImageChops, ImageOps

from farm.images.decode import Pixels

_LONGEST_SIDE = 1024
FULL_HEAT = 96
"""The difference, in levels, that gets the last colour. It is fixed, so that small looks small."""
COLOURS = ("#000000", "#d62800", "#fff060")
"""For no difference, half of `FULL_HEAT`, and all of it."""


def render(golden: Pixels, actual: Pixels) -> bytes:
    """A PNG: the golden in dim grey, under red to yellow where the image differs from it."""
    base = Image.fromarray(golden)
    difference = ImageChops.difference(base, Image.fromarray(actual).resize(base.size))
    red, green, blue = difference.split()
    worst = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    heat = worst.point(np.minimum(np.arange(256) * 255 // FULL_HEAT, 255).tolist())
    glow = ImageOps.colorize(heat, black=COLOURS[0], mid=COLOURS[1], white=COLOURS[2])
    dim = base.convert("L").point(lambda level: level // 4).convert("RGB")
    picture = ImageChops.screen(dim, glow)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return file.getvalue()
