"""Kinds of damage. Each takes pixels and a generator, which picks its strength and its place."""

import numpy as np
from PIL import Image, ImageFilter
from support.pictures import field, to_bytes

DAMAGE = {}
"""By name: the cause that should be reported, and the function."""


def damage(cause):
    def register(function):
        DAMAGE[function.__name__] = cause, lambda a, rng: to_bytes(function(a, rng))
        return function

    return register


def _grains(a, rng, cell, resample):
    size = a.shape[1::-1]
    noise = np.stack([field(rng, size, cell, resample) for _ in range(3)], -1)
    return noise / noise.std()


def _pattern(a, rng, period):
    tile = rng.normal(size=(period, period, rng.choice([1, 3])))
    tile = (tile - tile.mean((0, 1))) / tile.std()
    times = (a.shape[0] // period + 1, a.shape[1] // period + 1, 1)
    return np.tile(tile, times)[: a.shape[0], : a.shape[1]]


def _tiles(a, count):
    height, width = a.shape[0] // count, a.shape[1] // count
    places = [(y * height, x * width) for y in range(count) for x in range(count)]
    return [a[y : y + height, x : x + width] for y, x in places]


@damage("flat")
def one_colour(a, rng):
    return np.broadcast_to(rng.integers(0, 256, 3), a.shape)


@damage("flat")
def faint_pattern_and_rim(a, rng):
    out = rng.uniform(30, 220, 3) + _pattern(a, rng, rng.choice([4, 8, 16])) * rng.uniform(1, 8)
    out = np.broadcast_to(out, a.shape).copy()
    rim = rng.integers(1, min(a.shape[:2]) // 16 + 1)
    for edge in (out[:rim], out[-rim:], out[:, :rim], out[:, -rim:]):
        edge *= rng.uniform(0.6, 1.1)
    return out


@damage("flat")
def dead_channel(a, rng):
    out = a.copy()
    out[..., rng.integers(3)] = rng.choice([0, 128, 255])
    return out


@damage("noise")
def pure_noise(a, rng):
    shape = (*a.shape[:2], rng.choice([1, 3]))
    return np.broadcast_to(rng.normal(127, rng.uniform(25, 90), shape), a.shape)


@damage("noise")
def coarse_noise(a, rng):
    resample = [Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC]
    grains = _grains(a, rng, rng.choice([4, 8, 16]), resample[rng.integers(3)])
    return 127 + grains * rng.uniform(25, 60)


@damage("noise")
def residual_noise(a, rng):
    return a + rng.normal(0, rng.uniform(14, 45), (*a.shape[:2], rng.choice([1, 3])))


@damage("noise")
def coarse_residual_noise(a, rng):
    return a + _grains(a, rng, rng.choice([2, 4, 8]), Image.Resampling.BICUBIC) * rng.uniform(
        14, 35
    )


@damage("noise")
def noisy_tile(a, rng):
    out = a.copy()
    tile = _tiles(out, 4)[rng.integers(16)]
    tile[:] = rng.integers(0, 256, tile.shape)
    return out


@damage("noise")
def specks(a, rng):
    out, hit = a.copy(), rng.random(a.shape[:2]) < rng.uniform(0.004, 0.02)
    out[hit] = rng.integers(0, 2, (hit.sum(), 1)) * 255
    return out


@damage("channels")
def channel_order(a, rng):
    return a[..., [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]][rng.integers(5)]]


@damage("grid")
def waves(a, rng):
    wave = np.sin(np.arange(a.shape[1]) * 2 * np.pi / rng.uniform(3, a.shape[1] / 16))
    return a + wave[:, None] * rng.uniform(10, 20)


@damage("grid")
def grid(a, rng):
    return a + _pattern(a, rng, rng.choice([2, 4, 8, 16, 32])) * rng.uniform(5, 14)


@damage("grid")
def grid_lines(a, rng):
    out, period = a.astype(float), rng.choice([8, 16, 32])
    step = rng.uniform(20, 40) * (1 if a.mean() < 128 else -1)
    out[::period] += step
    out[:, ::period] += step
    return out


@damage("grid")
def dead_rows(a, rng):
    out = a.copy()
    out[rng.integers(8, 30) :: rng.choice([2, 3, 7, 50, 1000])] = 255 * (a.mean() < 128)
    return out


@damage("region")
def last_row_repeated(a, rng):
    out, end = a.copy(), int(a.shape[0] * rng.uniform(0.4, 0.6))
    out[end:] = a[end]
    return out


@damage("region")
def dead_tile(a, rng):
    out = a.copy()
    colour = np.array([(0, 0, 0), (255, 255, 255), (128, 128, 128), (142, 118, 90)])[
        rng.integers(4)
    ]
    tiles = _tiles(out, rng.choice([2, 3, 4, 6]))
    showing = sorted(tiles, key=lambda tile: -np.abs(tile - colour).mean())
    showing[rng.integers(len(tiles) // 2)][:] = colour
    return out


@damage("region")
def half_written(a, rng):
    out = a.copy()
    out[int(a.shape[0] * rng.uniform(0.4, 0.9)) :] = rng.choice([0, 128])
    return out


@damage("region")
def repeated_tile(a, rng):
    out = a.copy()
    tiles = sorted(_tiles(out, rng.choice([2, 3, 4])), key=lambda tile: -tile.std((0, 1)).sum())
    tiles[rng.integers(1, len(tiles))][:] = tiles[0]
    return out


@damage("region")
def swapped_tiles(a, rng):
    out = a.copy()
    first, *others = _tiles(out, 4)[rng.integers(8) :]
    second = max(others, key=lambda tile: np.abs(tile.astype(int) - first).mean())
    first[:], second[:] = second.copy(), first.copy()
    return out


@damage("layout")
def flipped(a, rng):
    views = [a[::-1], a[:, ::-1], a[::-1, ::-1]]
    if a.shape[0] == a.shape[1]:
        views += [a.swapaxes(0, 1), np.rot90(a), np.rot90(a, 3)]
    return views[rng.integers(len(views))]


@damage("layout")
def planar_as_packed(a, rng):
    return a.transpose(2, 0, 1).reshape(a.shape)


@damage("layout")
def packed_as_planar(a, rng):
    return a.reshape(3, *a.shape[:2]).transpose(1, 2, 0)


@damage("layout")
def wrong_stride(a, rng):
    height, width, _ = a.shape
    stride = width + rng.choice([-8, -1, 1, 2, 4, 16])
    places = np.arange(height)[:, None] * stride + np.arange(width)
    return a.reshape(-1, 3).take(places, 0, mode="wrap")


@damage("layout")
def wrong_offset(a, rng):
    return np.roll(a, int(a.shape[1] * rng.uniform(0.1, 0.5)), rng.integers(2))


@damage("range")
def wrong_range(a, rng):
    return [a * 2.0 - 255, a * 0.5 + 127, a * 0.5, a * 1.6, a * 2.0 - 128][rng.integers(5)]


@damage("range")
def wrong_gamma(a, rng):
    return 255 * (a / 255) ** rng.choice([2.2, 1 / 2.2])


@damage("range")
def negative(a, rng):
    return 255 - a


@damage("range")
def signed_bytes(a, rng):
    return a ^ 128


@damage("range")
def wrapped_highlights(a, rng):
    return (a.astype(int) + 256 - int(np.quantile(a, rng.uniform(0.9, 0.98)))) % 256


@damage("range")
def posterised(a, rng):
    step = 64
    return a // step * step + step // 2


@damage("colour")
def lost_colour(a, rng):
    return np.broadcast_to((a.mean(2) if rng.integers(2) else a[..., 1])[..., None], a.shape)


@damage("colour")
def colour_cast(a, rng):
    channel = rng.integers(3)
    return a + np.eye(3)[channel] * rng.uniform(35, 60) * (
        1 if a[..., channel].mean() < 128 else -1
    )


@damage("blur")
def blurred(a, rng):
    return np.asarray(Image.fromarray(a).filter(ImageFilter.GaussianBlur(rng.uniform(2, 7))))


@damage("blur")
def enlarged(a, rng):
    image = Image.fromarray(a)
    resample = [Image.Resampling.NEAREST, Image.Resampling.BILINEAR][rng.integers(2)]
    return np.asarray(image.reduce(8).resize(image.size, resample))
