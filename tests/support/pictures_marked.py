"""The marks that apps put on every image, whether or not the model drew anything."""

import numpy as np
from PIL import Image, ImageDraw

WORDS = ("AI", "AI generated", "Made with Painter")


def _marked(pixels, layer):
    image = Image.alpha_composite(Image.fromarray(pixels).convert("RGBA"), layer)
    return np.asarray(image.convert("RGB"))


def _ink(pixels, alpha):
    return (*[255 if pixels.mean() < 170 else 0] * 3, round(255 * alpha))


def label(pixels, rng):
    """Words in a corner or at the middle of an edge, perhaps on a badge."""
    height, width, _ = pixels.shape
    layer, side = Image.new("RGBA", (width, height)), min(height, width)
    margin, across, down = side * rng.uniform(0.02, 0.05), rng.integers(3), rng.integers(2)
    place = (margin, width / 2, width - margin)[across], (margin, height - margin)[down]
    style = {"anchor": "lmr"[across] + "tb"[down], "font_size": side * rng.uniform(0.03, 0.09)}
    draw, words, ink = ImageDraw.Draw(layer), rng.choice(WORDS), _ink(pixels, rng.uniform(0.5, 1))
    if rng.integers(2):
        box = np.add(draw.textbbox(place, words, **style), np.array([-1, -1, 1, 1]) * side / 60)
        draw.rounded_rectangle(box.tolist(), side / 50, (0, 0, 0, 150))
        ink = "white"
    draw.text(place, words, ink, **style)
    return _marked(pixels, layer)


def logo(pixels, rng):
    height, width, _ = pixels.shape
    layer, side = Image.new("RGBA", (width, height)), min(height, width)
    radius = side * rng.uniform(0.04, 0.1)
    centre = [rng.choice([1.3 * radius, length - 1.3 * radius]) for length in (width, height)]
    ImageDraw.Draw(layer).circle(centre, radius, (*rng.integers(0, 256, 3).tolist(), 255), "white")
    return _marked(pixels, layer)


def strip(pixels, rng):
    """A bar with words, along any edge."""
    turns = rng.integers(4)
    pixels = np.ascontiguousarray(np.rot90(pixels, turns))
    height, width, _ = pixels.shape
    layer, depth = Image.new("RGBA", (width, height)), height * rng.uniform(0.05, 0.16)
    draw, level = ImageDraw.Draw(layer), int(rng.choice([0, 255]))
    draw.rectangle((0, height - depth, width, height), (*[level] * 3, int(rng.choice([130, 255]))))
    place, ink = (width / 20, height - depth / 2), (*[255 - level] * 3, 255)
    draw.text(place, rng.choice(WORDS), ink, anchor="lm", font_size=depth / 2)
    return np.ascontiguousarray(np.rot90(_marked(pixels, layer), -turns))


def tiled(pixels, rng):
    """Faint words all over, at any slant."""
    height, width, _ = pixels.shape
    side = 2 * max(height, width)
    layer, size = Image.new("RGBA", (side, side)), min(height, width) * rng.uniform(0.03, 0.08)
    draw, words, ink = (
        ImageDraw.Draw(layer),
        rng.choice(WORDS[:2]),
        _ink(pixels, rng.uniform(0.1, 0.35)),
    )
    across = draw.textlength(words, font_size=size) + size * rng.uniform(1, 2)
    for row, y in enumerate(np.arange(0, side, size * rng.uniform(2, 5))):
        for x in np.arange(row % 2 * across / 2, side, across):
            draw.text((x, y), words, ink, font_size=size)
    layer = layer.rotate(rng.choice([0, 20, 30, 45, -30]), Image.Resampling.BILINEAR)
    return _marked(
        pixels, layer.crop((side // 4, side // 4, side // 4 + width, side // 4 + height))
    )


def tiled_and_label(pixels, rng):
    return label(tiled(pixels, rng), rng)


def two_corners(pixels, rng):
    return label(logo(pixels, rng), rng)


MARKS = {mark.__name__: mark for mark in (label, logo, strip, tiled, tiled_and_label, two_corners)}
