"""Seeded pictures of our own, and the harmless things that happen to a picture."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import map_coordinates


def to_bytes(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def encode(pixels, kind="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        file, kind, **options
    )
    return file.getvalue()


def field(rng, size, cell, resample=Image.Resampling.BICUBIC):
    """Normal noise, one value for each cell, enlarged to (width, height)."""
    small = rng.normal(size=(-(-size[1] // cell), -(-size[0] // cell))).astype(np.float32)
    large = Image.fromarray(small).resize((small.shape[1] * cell, small.shape[0] * cell), resample)
    return np.asarray(large)[: size[1], : size[0]]


def cartoon(seed, size=(256, 256)):
    """Flat shapes before a sky and a ground."""
    rng = np.random.default_rng(seed)
    width, height = 2 * size[0], 2 * size[1]
    sky = np.linspace(rng.uniform(40, 160, 3), rng.uniform(150, 250, 3), height)
    image = Image.fromarray(to_bytes(np.repeat(sky[:, None], width, 1)))
    draw = ImageDraw.Draw(image)
    left, right = rng.uniform(0.55, 0.8, 2) * height
    ground = tuple(rng.integers(20, 170, 3).tolist())
    draw.polygon([(0, left), (width, right), (width, height), (0, height)], ground)
    for _ in range(12):
        _shape(draw, rng, rng.uniform(0.1, 0.9, 2) * (width, height), min(width, height) / 7)
    return np.asarray(image.reduce(2))


def photo(seed, size=(256, 256)):
    """The same, with shading and texture at every scale, through a soft lens."""
    rng = np.random.default_rng(seed)
    base = Image.fromarray(cartoon(seed, size)).filter(ImageFilter.GaussianBlur(0.6))
    detail = sum(field(rng, size, cell) * cell**0.4 for cell in (2, 4, 8, 16, 32))
    busy = np.clip(field(rng, size, max(size) // 3 + 1) + 0.7, 0.15, 2)
    return to_bytes(np.asarray(base) * 0.85 + 18 + (2.5 * detail * busy)[..., None])


def minimal(seed, size=(256, 256)):
    """A small subject on a plain background."""
    rng = np.random.default_rng(seed)
    paper = ("white", "#f4e6cc", "#101018")[seed % 3]
    image = Image.new("RGB", (2 * size[0], 2 * size[1]), paper)
    for _ in range(4):
        _shape(ImageDraw.Draw(image), rng, rng.uniform(0.8, 1.2, 2) * size, min(size) / 4)
    return np.asarray(image.reduce(2))


def bricks(seed, size=(256, 256)):
    """A subject that repeats at a decoder's own period."""
    y, x = np.mgrid[: size[1], : size[0]]
    mortar = (y % 16 < 2) | ((x + y // 16 % 2 * 16) % 32 < 2)
    return to_bytes(photo(seed, size) * 0.7 + 70 * mortar[..., None])


def stripes(seed, size=(256, 256)):
    return to_bytes(
        photo(seed, size) * 0.7 + 35 + 30 * np.sin(np.arange(size[0]) * np.pi / 4)[:, None]
    )


def pale(seed, size=(256, 256)):
    return to_bytes(photo(seed, size) * 0.2 + 200)


def dark(seed, size=(256, 256)):
    return to_bytes(photo(seed, size) * 0.18)


def grey(seed, size=(256, 256)):
    return np.asarray(Image.fromarray(photo(seed, size)).convert("L").convert("RGB"))


STYLES = {
    style.__name__: style for style in (photo, cartoon, minimal, bricks, stripes, pale, dark, grey)
}


def drifted(pixels, rng):
    """As on another chip: details move by about 1% of the side, and the tones a little."""
    height, width, _ = pixels.shape
    side = min(height, width)
    moves = [field(rng, (width, height), max(side // 6, 1)) * side / 120 for _ in range(2)]
    places = np.mgrid[:height, :width] + np.array(moves)
    planes = [
        map_coordinates(plane, places, order=2, mode="nearest")
        for plane in pixels.astype(np.float32).transpose(2, 0, 1)
    ]
    moved = np.stack(planes, -1)
    mean = moved.mean((0, 1))
    return to_bytes((moved - mean) * rng.uniform(0.95, 1.05) + mean + rng.uniform(-3, 3))


def _resave(kind, prepare=lambda image: image, **options):
    return lambda pixels: encode(prepare(Image.fromarray(pixels)), kind, **options)


RESAVES = {
    "jpeg-95": _resave("JPEG", quality=95),
    "jpeg-75": _resave("JPEG", quality=75),
    "jpeg-50": _resave("JPEG", quality=50),
    "webp-80": _resave("WEBP", quality=80, method=0),
    "palette": _resave("PNG", lambda image: image.quantize(256), compress_level=1),
    "dithered": _resave("PNG", lambda image: image.convert("P"), compress_level=1),
    "rgb565": lambda pixels: encode(pixels & np.uint8([248, 252, 248]), compress_level=1),
}


def _shape(draw, rng, centre, radius):
    colour = tuple(rng.integers(0, 256, 3).tolist())
    reach = rng.uniform(0.4, 1, 2) * radius
    corners = [*(centre - reach), *(centre + reach)]
    match rng.integers(3):
        case 0:
            draw.ellipse(corners, colour)
        case 1:
            draw.rectangle(corners, colour)
        case _:
            draw.regular_polygon((*centre, reach[0] + 1), 3, rng.uniform(0, 120), colour)
