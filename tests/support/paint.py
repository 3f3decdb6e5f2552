"""A quick, sound picture for any request. Each test project gets a copy, for its drivers."""

import functools
import io
import random

import numpy as np
from PIL import Image


def paint(request):
    key = f"{request.prompt}/{request.seed}/{request.tier.name}"
    pixels = scene(*request.tier.size, key) * (1 - 0.5 / request.steps)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


@functools.lru_cache(256)
def scene(width, height, key):
    """Shaded discs with soft edges."""
    rng, (y, x) = random.Random(key), np.mgrid[:height, :width].astype(np.float32)
    pixels = np.zeros((height, width, 3), np.float32)
    for disc in range(16):
        radius = rng.uniform(8, 30) if disc else 300
        far = ((x - rng.uniform(0, width)) ** 2 + (y - rng.uniform(0, height)) ** 2) / radius**2
        colour = np.array([rng.uniform(40, 220) for _ in range(3)], np.float32)
        cover = ((1 - far) / 0.3).clip(0, 1)[..., None]
        pixels += cover * (colour - 25 * far[..., None] - pixels)
    return pixels
