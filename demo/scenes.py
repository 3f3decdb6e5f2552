"""The training set: flat landscapes, drawn from shapes.

A scene is twelve layers from back to front. Each has a kind, a place, a size, a tint and a
light. `latent` writes that list as numbers, and `draw` paints it.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

HEIGHT = 128
WIDTHS = (128, 96)
SUBJECTS = ("house", "boat", "tree", "balloon", "car", "lighthouse")
COLOURS = {
    "red": (0.86, 0.16, 0.14),
    "blue": (0.15, 0.33, 0.85),
    "yellow": (0.98, 0.82, 0.15),
    "green": (0.10, 0.52, 0.22),
    "purple": (0.56, 0.24, 0.72),
    "white": (0.96, 0.96, 0.93),
}
# The sky, the horizon, the sun, the clouds, and the light that falls on everything else.
TIMES = {
    "day": [(0.25, 0.55, 0.93), (0.8, 0.92, 1), (1, 0.92, 0.4), (1, 1, 1), (1, 1, 1)],
    "sunset": [(0.36, 0.25, 0.55), (1, 0.6, 0.25), (1, 0.88, 0.5), (1, 0.68, 0.62), (1, 0.8, 0.72)],
    "night": [
        (0.03, 0.05, 0.2),
        (0.17, 0.24, 0.48),
        (1, 1, 0.85),
        (0.35, 0.4, 0.56),
        (0.55, 0.6, 0.8),
    ],
}
WOOD, GLASS, WHITE, DARK = (
    (0.42, 0.25, 0.13),
    (1, 0.93, 0.6),
    (0.97, 0.97, 0.95),
    (0.14, 0.14, 0.18),
)


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def oval(x, y, rx, ry=None, start=0.0, end=2 * math.pi):
    angles = np.linspace(start, end, 40)
    return [(x + rx * math.cos(a), y + (ry or rx) * math.sin(a)) for a in angles]


def below(height):
    """Everything under a curve, which stays level beyond the layer's own square."""
    curve = [(x, height(x)) for x in np.linspace(-1, 1, 81)]
    return [(-9, height(-1)), *curve, (9, height(1)), (9, 30), (-9, 30)]


def _peaks(x):
    return float(np.interp(x, np.linspace(-1, 1, 11), [4, -2, 3, -8, 1, -4, 5, -7, 2, -3, 4])) / 10


_dots = random.Random(1)
# Polygons in a square from -1 to 1. A number in place of a colour is a shade of the tint.
SHAPES = {
    "none": [],
    "sky": [(box(-9, -9, 9, 9), 1)],
    "glow": [],
    "stars": [
        (oval(_dots.uniform(-0.9, 0.9), _dots.uniform(-0.9, 0.9), 0.014, 0.028), 1)
        for _ in range(22)
    ],
    "sun": [(oval(0, 0, 0.8), 1)],
    "moon": [(oval(0, 0, 0.8, 0.8, 1.57, 4.71) + oval(0, 0, 0.3, 0.8, 4.71, 1.57), 1)],
    "cloud": [
        (oval(0, 0.35, 0.88, 0.42), 0.92),
        (oval(-0.3, 0, 0.36, 0.52), 1),
        (oval(0.2, -0.15, 0.42, 0.68), 1),
    ],
    "mountains": [(below(_peaks), 1)],
    "hills": [(below(lambda x: 0.6 * math.sin(5 * x)), 1)],
    "grass": [(below(lambda x: -0.85), 1), (below(lambda x: 0.2 + 0.2 * math.sin(3 * x)), 0.86)],
    "sea": [(below(lambda x: -0.85), 1)]
    + [
        (oval(_dots.uniform(-0.8, 0.8), y, 0.13, 0.03), (0.55, 0.75, 0.92))
        for y in np.linspace(-0.7, 0.85, 12)
    ],
    "pine": [
        (box(-0.12, 0.5, 0.12, 0.9), WOOD),
        ([(-0.62, 0.58), (0, -0.45), (0.62, 0.58)], 0.8),
        ([(-0.46, 0.02), (0, -0.9), (0.46, 0.02)], 1),
    ],
    "house": [
        (box(0.36, -0.75, 0.54, -0.2), DARK),
        (box(-0.68, -0.1, 0.68, 0.9), 1),
        ([(-0.9, -0.06), (0, -0.85), (0.9, -0.06)], WOOD),
        (box(-0.48, 0.25, -0.12, 0.9), DARK),
        (box(0.08, 0.14, 0.52, 0.58), WHITE),
        (box(0.14, 0.2, 0.46, 0.52), GLASS),
        (oval(0, -0.36, 0.13), GLASS),
    ],
    "boat": [
        (box(-0.03, -0.9, 0.04, 0.55), WOOD),
        ([(0.09, -0.85), (0.75, 0.38), (0.09, 0.38)], WHITE),
        ([(-0.08, -0.62), (-0.08, 0.38), (-0.65, 0.38)], 1),
        ([(-0.9, 0.5), (0.9, 0.5), (0.58, 0.9), (-0.62, 0.9)], WOOD),
        (box(-0.74, 0.58, 0.74, 0.65), 1),
    ],
    "tree": [
        (box(-0.11, 0, 0.11, 0.9), WOOD),
        (oval(-0.42, -0.05, 0.4), 0.8),
        (oval(0.42, -0.05, 0.4), 0.88),
        (oval(0, -0.38, 0.52), 1),
    ],
    "balloon": [
        ([(-0.44, 0.1), (0.44, 0.1), (0.13, 0.52), (-0.13, 0.52)], 0.8),
        (oval(0, -0.3, 0.6), 1),
        (oval(0, -0.3, 0.36, 0.6), WHITE),
        (oval(0, -0.3, 0.14, 0.6), 1),
        (box(-0.13, 0.52, -0.09, 0.7), DARK),
        (box(0.09, 0.52, 0.13, 0.7), DARK),
        (box(-0.16, 0.68, 0.16, 0.9), WOOD),
    ],
    "car": [
        ([(-0.62, 0.35), (-0.42, -0.05), (0.25, -0.05), (0.52, 0.35)], 0.88),
        (box(-0.9, 0.32, 0.9, 0.72), 1),
        ([(-0.48, 0.3), (-0.35, 0.04), (0.2, 0.04), (0.38, 0.3)], (0.75, 0.9, 1)),
        (box(-0.1, 0, -0.03, 0.32), 0.88),
        (box(0.76, 0.4, 0.9, 0.52), GLASS),
        (oval(-0.5, 0.7, 0.2), DARK),
        (oval(0.5, 0.7, 0.2), DARK),
        (oval(-0.5, 0.7, 0.08), WHITE),
        (oval(0.5, 0.7, 0.08), WHITE),
    ],
    "lighthouse": [
        ([(-0.18, -0.42), (0.18, -0.42), (0.34, 0.72), (-0.34, 0.72)], 1),
        ([(-0.21, -0.2), (0.21, -0.2), (0.24, 0.02), (-0.24, 0.02)], WHITE),
        ([(-0.275, 0.25), (0.275, 0.25), (0.305, 0.47), (-0.305, 0.47)], WHITE),
        (box(-0.14, -0.68, 0.14, -0.45), GLASS),
        (box(-0.27, -0.48, 0.27, -0.41), DARK),
        ([(-0.24, -0.67), (0, -0.9), (0.24, -0.67)], 0.8),
        (oval(0, 0.9, 0.75, 0.26, 3.14, 6.28), (0.35, 0.34, 0.36)),
    ],
}
KINDS = list(SHAPES)
LAYERS = 12
FEATURES = 10 + len(KINDS)


@dataclass(frozen=True)
class Layer:
    """Places and sizes are in half-heights from the picture's centre."""

    kind: str
    x: float
    y: float
    width: float
    height: float
    tint: tuple
    light: tuple = (1, 1, 1)


def compose(rng, subject, colour, time, width):
    def vary(rgb, by=0.04):
        return tuple(min(1, max(0, value + between(-by, by))) for value in rgb)

    def cloud():
        size = between(0.2, 0.36)
        return Layer("cloud", between(-edge, edge), between(-0.85, -0.3), size, size / 2, clouds)

    def pine(side):
        size, foot = between(0.16, 0.3), horizon + between(0.12, 0.3)
        x = side * between(0.55, 0.95) * edge
        return Layer(
            "none" if wet else "pine", x, foot - size, size, size, (0.1, 0.42, 0.24), light
        )

    between, edge, wet = rng.uniform, width / HEIGHT, subject in ("boat", "lighthouse")
    sky, glow, sun, clouds, light = TIMES[time]
    horizon, size, disc = between(0.1, 0.45), between(0.45, 0.65), between(0.14, 0.24)
    foot = between(0.2, 0.45) if subject == "balloon" else horizon + between(0.3, 0.45)
    sun_y = horizon - between(0.3, 0.5) if time == "sunset" else between(-0.8, -0.5)
    range_height = between(0.1, 0.2) if wet else between(0.22, 0.42)
    land = vary((0.13, 0.4, 0.72) if wet else (0.42, 0.72, 0.28))
    return [
        Layer("sky", 0, 0, 1, 1, vary(sky)),
        Layer("glow", 0, horizon - 0.6, 1, 0.7, vary(glow)),
        Layer("stars" if time == "night" else "none", between(-0.2, 0.2), -0.5, 1.1, 0.55, WHITE),
        Layer(
            "moon" if time == "night" else "sun", between(-0.8, 0.8) * edge, sun_y, disc, disc, sun
        ),
        cloud(),
        cloud(),
        Layer(
            "mountains",
            between(-0.4, 0.4),
            horizon - range_height / 2,
            1.4,
            range_height,
            vary((0.45, 0.48, 0.66)),
            light,
        ),
        Layer(
            "none" if wet else "hills",
            between(-0.4, 0.4),
            horizon - 0.06,
            1.4,
            0.12,
            vary((0.25, 0.55, 0.33)),
            light,
        ),
        Layer("sea" if wet else "grass", between(-0.3, 0.3), horizon + 0.42, 1.3, 0.5, land, light),
        pine(-1),
        pine(1),
        Layer(
            subject,
            between(-0.45, 0.45) * edge,
            foot - 0.9 * size,
            size,
            size,
            vary(COLOURS[colour]),
            light,
        ),
    ]


def latent(layers):
    rows = np.zeros((LAYERS, FEATURES), np.float32)
    for row, layer in zip(rows, layers, strict=True):
        place = [layer.x, layer.y, math.log(layer.width), math.log(layer.height)]
        row[:10] = [*place, *layer.tint, *layer.light]
        row[10 + KINDS.index(layer.kind)] = 1
    return rows


def draw(layers, width, oversample=4):
    unit = HEIGHT * oversample / 2
    image = Image.new("RGB", (width * oversample, HEIGHT * oversample))
    pen = ImageDraw.Draw(image)
    for layer in layers:
        if layer.kind == "glow":
            rows = ((np.arange(image.height) + 0.5) / unit - 1 - layer.y) / layer.height
            fade = np.uint8(np.clip((rows + 1) / 2, 0, 1) ** 1.5 * 255)[:, None]
            image.paste(_lit(1, layer), mask=Image.fromarray(fade).resize(image.size))
        for points, colour in SHAPES[layer.kind]:
            centre = (layer.x + width / HEIGHT, layer.y + 1)
            placed = (np.array(points) * (layer.width, layer.height) + centre) * unit
            pen.polygon(placed.ravel().tolist(), fill=_lit(colour, layer))
    return np.asarray(image.reduce(oversample), np.float32) / 255


def _lit(colour, layer):
    rgb = colour if isinstance(colour, tuple) else np.multiply(colour, layer.tint)
    return tuple(round(255 * value) for value in np.multiply(rgb, layer.light))
