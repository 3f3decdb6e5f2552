"""Changes that leave a picture healthy, and masks that confine a change to a part of it."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pictures import RESAVES, field, to_bytes

Pixels = np.ndarray
Rng = np.random.Generator
SIDES = (128, 192, 256, 256, 256, 384, 512, 512)


def change(a: Pixels, b: Pixels) -> tuple[float, float]:
    gap = np.maximum(a, b) - np.minimum(a, b)
    cells = np.asarray(Image.fromarray(gap).reduce(8))
    return float(np.square(gap, dtype=np.float32).mean() ** 0.5), float(cells.mean(2).max())


def turned(rng: Rng, *images: Pixels) -> list[Pixels]:
    """The same flips for all, and sometimes other hues."""
    down, across, swap = rng.choice([1, -1], 3)
    order = rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
    views = (image[::down, ::across][..., order] for image in images)
    return [np.ascontiguousarray(view.swapaxes(0, 1) if swap < 0 else view) for view in views]


def rescaled(rng: Rng, *images: Pixels) -> list[Pixels]:
    """As from a decoder with smaller or larger cells."""
    side = len(images[0])
    side = int(side * rng.choice([0.5, 1, 1, 1, 1.5, 2] if side < 512 else [0.5, 0.75, 1]))
    larger = (Image.fromarray(image).resize((side, side), Image.LANCZOS) for image in images)
    return turned(rng, *map(np.asarray, larger))


def reframed(rng: Rng, *images: Pixels) -> list[Pixels]:
    """The same crop, size and tone curve for all."""
    side = 768 if rng.random() < 0.03 else int(rng.choice(SIDES))
    size = (side, side if rng.random() < 0.7 else side * 3 // 4)
    share = np.minimum(rng.uniform(0.7, 1.15, 2), 1)
    corner = rng.random(2) * (1 - share)
    gain = rng.choice([1, 1, 1, rng.uniform(0.5, 1)])
    curve = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2)) * gain + rng.random() * (1 - gain)
    results = []
    for image in map(Image.fromarray, images):
        box = (*(corner * image.size), *np.minimum((corner + share) * image.size, image.size))
        results.append(to_bytes(255 * curve)[np.asarray(image.resize(size, Image.LANCZOS, box))])
    return turned(rng, *results)


def cut(rng: Rng, *images: Pixels) -> list[Pixels]:
    """The same part of each, along the lines of a decoder's lattice."""
    room = np.array(images[0].shape[:2]) // 32
    size = np.minimum(rng.choice([8, 8, 10, 12]), room)
    top, left = 32 * rng.integers(0, room - size + 1)
    return turned(rng, *(image[top:, left:][: 32 * size[0], : 32 * size[1]] for image in images))


def fitted(pixels: Pixels, side: int) -> Pixels:
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), (side, side), Image.LANCZOS))


def inked(rng: Rng, *drawings: Pixels) -> list[Pixels]:
    """Black drawings on white, at one size, in one ink on one paper."""
    side, (dark, light) = int(rng.choice(SIDES)), rng.uniform((0, 190), (120, 255), (3, 2)).T
    ink, paper = [(0, 255), (255, 0), (dark, light), (light, dark)][rng.integers(4)]
    grain = rng.choice([0, 0, 1.5]) * rng.normal(size=(len(drawings), side, side, 1))
    shares = np.array([fitted(drawing, side) for drawing in drawings]) / 255
    return list(to_bytes(ink + shares * (paper - ink) + grain))


def few_steps(rng: Rng, pixels: Pixels) -> Pixels:
    """What a sampler leaves after one to four steps: soft, and with less contrast."""
    blur = ImageFilter.GaussianBlur(len(pixels) / 256 * rng.uniform(0.7, 6))
    soft = np.asarray(Image.fromarray(pixels).filter(blur), np.float32)
    soft += rng.choice([0, 0.15]) * (pixels - soft)
    mean = soft.mean((0, 1))
    return to_bytes(mean * rng.uniform(0.75, 1.1) + (soft - mean) * rng.uniform(0.4, 1))


def retouched(rng: Rng, pixels: Pixels) -> Pixels:
    """Made-up drift that also changes the light, the colour and the detail, as real drift does."""
    image, size = Image.fromarray(warped(rng, pixels)), pixels.shape[1::-1]
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.88, 1.12))
    soft = np.asarray(image.filter(ImageFilter.BoxBlur(int(rng.integers(1, 3)))), np.float32)
    detail, light = (field(rng, size, max(size) // rng.integers(2, 6))[..., None] for _ in range(2))
    gain = np.exp(rng.normal(0, 0.12) + rng.uniform(0, 0.2) * detail)
    return to_bytes(soft + gain * (np.asarray(image) - soft) + rng.uniform(0, 7) * light)


def saved(rng: Rng, pixels: Pixels, chance: float) -> Pixels:
    if rng.random() >= chance:
        return pixels
    data = RESAVES[rng.choice(list(RESAVES))](pixels)
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def warped(rng: Rng, pixels: Pixels) -> Pixels:
    """Made-up drift: details move by up to 1% of the side, and the tones a little."""
    image, count = Image.fromarray(pixels), int(rng.choice([4, 6, 10]))
    xs, ys = (np.linspace(0, side, count + 1).astype(int) for side in image.size)
    moves = rng.normal(0, min(image.size) * rng.uniform(0.001, 0.009), (count + 1, count + 1, 2))
    points = (np.stack(np.meshgrid(xs, ys), -1) + moves).clip(0, image.size)
    mesh = [
        (
            (xs[x], ys[y], xs[x + 1], ys[y + 1]),
            points[[y, y + 1, y + 1, y], [x, x, x + 1, x + 1]].ravel(),
        )
        for y, x in np.ndindex(count, count)
    ]
    image = image.transform(image.size, Image.MESH, mesh, Image.BICUBIC)
    if rng.random() < 0.5:  # Interpolation softens, and drift does not.
        image = image.filter(ImageFilter.UnsharpMask(0.7, 30, 0))
    moved = np.asarray(image, np.float32)
    return to_bytes(
        (moved - moved.mean()) * rng.uniform(0.95, 1.05) + moved.mean() + rng.normal(0, 2)
    )


def soft_mask(rng: Rng, pixels: Pixels) -> np.ndarray:
    size = pixels.shape[1::-1]
    return np.clip(field(rng, size, max(size) // 3) * 6 + rng.uniform(-4, 2), 0, 1)[..., None]


def box_mask(rng: Rng, pixels: Pixels) -> np.ndarray:
    cells = len(pixels) // 8
    mask, size = np.zeros((cells, cells), np.float32), rng.integers(cells // 6, cells // 2 + 1, 2)
    top, left = rng.integers(0, cells - size + 1)
    mask[top : top + size[0], left : left + size[1]] = 1
    return np.asarray(Image.fromarray(mask).resize(pixels.shape[:2], Image.BILINEAR))[..., None]
