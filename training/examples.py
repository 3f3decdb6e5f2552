"""Labelled pairs and single images, made from real pictures, real faults and pixel damage.

Every maker takes one job's arguments and a generator, so that its results can be cached.
"""

import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageFilter, ImageOps

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pictures import STYLES, drifted, field, to_bytes
from support.pictures_damaged import DAMAGE
from variations import (
    SIDES,
    Pixels,
    Rng,
    box_mask,
    change,
    cut,
    fitted,
    inked,
    reframed,
    rescaled,
    retouched,
    saved,
    soft_mask,
    turned,
    warped,
)

PLAIN = 14, 60
"""A fault counts as damage from this RMS change, or this mean change of one 8 px cell."""
PLAIN_UNDER_DRIFT = 20, 80
UNDONE = ("flipped", "wrong_offset")
"""These leave an undamaged picture. The check finds them by undoing them."""
GARBAGE_PIXELS = (
    *("pure_noise", "coarse_noise", "residual_noise", "coarse_residual_noise", "grid"),
    *("planar_as_packed", "packed_as_planar", "faint_pattern_and_rim"),
)
GIVEN_FAMILIES = {
    **dict.fromkeys(("fp16", "bf16", "w8a16", "w8a8"), "harmless"),
    **dict.fromkeys(("int16-as-fp16", "int16-as-fp16-no-nan", "fp16-as-int16"), "number"),
    **dict.fromkeys(("channels-rolled", "nhwc-as-nchw", "never-denoised"), "garbage"),
    "latent-stride": "stride",
    "patches-transposed": "patch",
    "tiles-no-overlap": "tiles",
    **dict.fromkeys(("left-noise-0.3", "left-noise-0.5"), "noise"),
}


@dataclass
class Example:
    label: str
    """`same`, `different`, `redrawn` (either of those) or `damaged`; with no golden, `sound` or
    `garbage`; beside a neighbour, `like` or `unlike`."""
    kind: str
    """How it was made: `family.kind`."""
    golden: Pixels | None
    image: Pixels
    form: str = "varied"
    """`given` for a case of the data set as it is, `made` for a fault as it was decoded, `drifted`
    for one against a drifted golden, `blended` for drift in only a part, and `varied` for the rest.
    """


@lru_cache(maxsize=32)
def load(path: Path) -> Pixels:
    return np.asarray(Image.open(path).convert("RGB"))


def given_fault(label: str, golden: Path, image: Path, rng: Rng) -> Iterator[Example]:
    name = image.stem.split("--")[1]
    kind = f"{GIVEN_FAMILIES.get(name, name.split('-')[0])}.{name}"
    a, b = load(golden), load(image)
    label = "same" if label == "same" else "damaged"
    yield Example(label, kind, a, b, "given")
    for _ in range(2):
        yield Example(label, kind, *turned(rng, a, b))
    if label == "same" or name in ("nhwc-as-nchw", "never-denoised"):
        yield Example("sound" if label == "same" else "garbage", kind, None, b, "given")


def real_pair(label: str, first: Path, second: Path, times: int, rng: Rng) -> Iterator[Example]:
    kind, pair = f"real.{label}", (load(first), load(second))
    yield Example(label, kind, *pair, "given")
    if label == "damaged":
        return
    yield Example(label, kind, *pair[::-1], "made")
    for number in range(times):
        a, b = reframed(rng, *pair)
        form = "blended" if label == "same" and number % 3 == 2 else "varied"
        if form == "blended":
            b = to_bytes(a + soft_mask(rng, a) * (b - a.astype(np.float32)))
        a, b = (a, saved(rng, b, 0.2)) if number % 2 else (b, saved(rng, a, 0.2))
        yield Example(label, kind, a, b, form)
        yield Example(label, kind, b, a, form)
        if label == "same":
            yield from pixel_damage(rng, a, b, 1)


def cut_pair(first: Path, second: Path, times: int, rng: Rng) -> Iterator[Example]:
    """Real drift that is not resized, so that it keeps the faint lattice of its decoder."""
    for _ in range(times):
        golden, image = rng.permutation(cut(rng, load(first), load(second)))
        yield Example("same", "real.same", golden, image)


def cut_picture(path: Path, rng: Rng) -> Iterator[Example]:
    """A part of a picture is more like garbage than the whole is: more even, with less subject."""
    (golden,) = cut(rng, load(path))
    yield Example("sound", "reframed.", None, golden)
    yield Example("same", "warped.", *rng.permutation([golden, retouched(rng, golden)]))


def given_picture(path: Path, _: Rng) -> Iterator[Example]:
    yield Example("sound", "real.sound", None, load(path), "given")


def real_picture(path: Path, others: list[Path], rng: Rng) -> Iterator[Example]:
    pixels = load(path)
    yield from picture(rng, pixels)
    if path in others:
        other = others[(others.index(path) + rng.integers(1, len(others))) % len(others)]
        yield Example("different", "unrelated.", *reframed(rng, pixels, load(other)))


def small_picture(path: Path, others: list[Path], rng: Rng) -> Iterator[Example]:
    """An ornate picture that is scaled down is busy all over, as noise is."""
    pixels = load(path)
    for side, form in ((128, "given"), (int(rng.choice([96, 160, 192, 256])), "varied")):
        yield Example("sound", "small.", None, saved(rng, fitted(pixels, side), 0.3), form)
    yield Example("sound", "small.", None, fitted(*cut(rng, pixels), 128))
    if rng.random() < 0.5:
        side = int(rng.choice([128, 128, 256]))
        other = load(rng.choice([one for one in others if one != path]))
        yield Example("different", "unrelated.", fitted(pixels, side), fitted(other, side))


def icon(path: Path, others: list[Path], rng: Rng) -> Iterator[Example]:
    """Two icons share their ground and their kind of line, and nothing else."""
    pixels = load(path)
    for number in range(3):
        other = load(rng.choice([one for one in others if one != path]))
        a, b = inked(rng, pixels, other)
        yield Example("different", "icons.", a, saved(rng, b, 0.2))
        if number == 0:
            yield Example("sound", "icons.", None, a)
            yield Example("same", "icons.", a, moved := warped(rng, a))
            yield from pixel_damage(rng, a, moved, 1)


def surface(path: Path, rng: Rng) -> Iterator[Example]:
    """Bricks, stones and cloth from edge to edge."""
    pixels = load(path)
    yield Example("sound", "surface.", None, pixels, "given")
    yield from picture(rng, pixels)
    for _ in range(8):
        (part,) = reframed(rng, *cut(rng, pixels)) if rng.integers(2) else reframed(rng, pixels)
        yield Example("sound", "surface.", None, saved(rng, part, 0.2))


def photo(name: str, rng: Rng) -> Iterator[Example]:
    pixels = np.asarray(Image.fromarray(getattr(skimage.data, name)()).convert("RGB"))
    for _ in range(3):
        yield from picture(rng, pixels)


def generated(style: str, rng: Rng) -> Iterator[Example]:
    for _ in range(5):
        size = [(96, 128), (256, 256), (203, 309), (384, 384)][rng.integers(4)]
        a, b = (STYLES[style](int(rng.integers(1000, 10**6)), size) for _ in range(2))
        yield from picture(rng, a, reframe=False)
        if style != "minimal":
            yield Example("different", "unrelated.", a, b)


def drawn(style: str, rng: Rng) -> Iterator[Example]:
    """Flat drawings show every trace of saving and of damage, and the real pictures have few."""
    for _ in range(24 if style in ("photo", "cartoon", "minimal") else 8):
        size = [(96, 128), (256, 256), (256, 256), (203, 309), (384, 384)][rng.integers(5)]
        a = STYLES[style](int(rng.integers(1000, 10**6)), size)
        b = drifted(a, rng)
        for image in (b, saved(rng, b, 1), saved(rng, b, 1)):
            yield Example("same", "warped.", a, image)
        yield Example("same", "warped.", b, a)
        yield Example("sound", "reframed.", None, saved(rng, b, 1))
        if style != "minimal":
            yield from pixel_damage(rng, a, b, 1)
            yield from subtle(rng, a, b, 3)
    for _ in range(3):
        cells = [(2, 4, 8), (2, 4, 8, 16, 32), (3, 6, 12, 48)][rng.integers(3)]
        ground = sum(field(rng, (256, 256), cell) for cell in cells)[..., None] * rng.uniform(8, 16)
        yield Example("sound", "reframed.", None, to_bytes(np.add(ground, (190, 160, 110))))
        stars = (rng.random((256, 256, 1)) < rng.uniform(0.003, 0.02)) * rng.uniform(150, 255, 3)
        yield Example("sound", "reframed.", None, to_bytes(stars))
        sky = np.linspace(*rng.uniform(40, 220, (2, 1, 3)), 256).repeat(256, 1)
        yield Example("sound", "reframed.", None, *turned(rng, to_bytes(sky)))


def plain(rng: Rng) -> Iterator[Example]:
    """Where little is drawn, dither is the only detail, and a faint ripple or a tile shows."""
    for style in ("minimal", "minimal", "minimal", "cartoon", "pale", "photo"):
        size = [(96, 128), (256, 256), (203, 309)][rng.integers(3)]
        a = STYLES[style](int(rng.integers(1000, 10**6)), size)
        b = drifted(a, rng)
        dithered = np.asarray(Image.fromarray(b).convert("P").convert("RGB"))
        yield Example("same", "warped.", a, dithered)
        yield Example("sound", "reframed.", None, dithered)
        if style != "minimal":
            for name in ("swapped_tiles", "repeated_tile"):
                yield Example("damaged", f"pixels-region.{name}", a, DAMAGE[name][1](b, rng))
    for side in rng.choice(SIDES, 4):
        ripple = np.sin(np.indices((side, side, 1))[:2] * 2 * np.pi / rng.uniform(8, side / 4))
        image = to_bytes(rng.uniform(40, 200, 3) + rng.uniform(3, 8) * ripple.sum(0))
        yield Example("garbage", "pixels-flat.ripple", None, image)


def regular(rng: Rng) -> Iterator[Example]:
    """A subject with straight or repeating lines, and the faint damage that it could hide."""
    for style in ("stripes", "stripes", "bricks", "bricks", "cartoon", "cartoon", "photo"):
        size = [(96, 128), (256, 256), (203, 309), (384, 384)][rng.integers(4)]
        a = STYLES[style](int(rng.integers(1000, 10**6)), size)
        b = drifted(a, rng)
        yield Example("same", "warped.", a, b)
        yield Example("same", "warped.", b, a)
        if style in ("cartoon", "photo"):
            down, across = (np.arange(side) < side // 2 for side in a.shape[:2])
            tones = np.where(down[:, None] == across, 1, -1)[..., None] * rng.uniform(4, 10)
            yield Example("damaged", "pixels-region.tones", a, to_bytes(b + tones))
            yield Example("damaged", "pixels-region.dead_tile", a, DAMAGE["dead_tile"][1](b, rng))
            noisy = DAMAGE["residual_noise"][1](b, rng)
            yield Example("garbage", "pixels-noise.residual_noise", None, noisy)


def subtle_picture(path: Path, rng: Rng) -> Iterator[Example]:
    (golden,) = reframed(rng, load(path))
    yield from subtle(rng, golden, warped(rng, golden), 2)


def subtle(rng: Rng, golden: Pixels, image: Pixels, count: int) -> Iterator[Example]:
    """Damage after the decoder that changes the pixels less than drift does."""
    (height, width, _), times = image.shape, rng.choice([2, 2, 3, 4])
    side = min(height, width) // rng.integers(3, 6)
    top, left = rng.integers(0, (height - side, width - side))
    tile, channel = np.s_[top : top + side, left : left + side], rng.integers(3)

    def with_part(part: tuple, values: np.ndarray) -> Pixels:
        result = image.copy()
        result[part] = to_bytes(values)
        return result

    def blurred() -> np.ndarray:
        return np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(4)))[tile]

    moved = np.roll(
        image[..., channel], rng.permutation([rng.integers(3, 8), rng.integers(5)]), (0, 1)
    )
    blocks = image[::times, ::times].repeat(times, 0).repeat(times, 1)[:height, :width]
    grain = rng.uniform(0, 255) + rng.normal(0, rng.uniform(0, 3), (side, side, 1))
    ways = {
        "channels.moved": lambda: with_part(np.s_[..., channel], moved),
        "blur.blocks": lambda: blocks,
        "blur.part": lambda: with_part(tile, blurred()),
        "region.grainy": lambda: with_part(tile, grain),
        "noise.specks": lambda: DAMAGE["specks"][1](image, rng),
        "range.posterised": lambda: DAMAGE["posterised"][1](image, rng),
        "grid.waves": lambda: DAMAGE["waves"][1](image, rng),
    }
    for name in rng.choice(list(ways), count, replace=False):
        spoiled = ways[name]()
        if change(image, spoiled)[0] > 2.5:
            yield Example("damaged", f"pixels-{name}", golden, spoiled)


def picture(rng: Rng, pixels: Pixels, reframe: bool = True) -> Iterator[Example]:
    for number in range(3):
        (a,) = reframed(rng, pixels) if reframe else turned(rng, pixels)
        yield Example("sound", "reframed.", None, saved(rng, a, 0.2))
        if number == 0:
            yield Example("same", "saved.", *rng.permutation([a, saved(rng, a, 1)]))
            yield from pixel_damage(rng, a, a, 1)
        elif number == 1:
            a, b = rng.permutation([a, warped(rng, a)])
            yield Example("same", "warped.", a, saved(rng, b, 0.3))
            yield from pixel_damage(rng, a, b, 2)


def pixel_damage(rng: Rng, golden: Pixels, image: Pixels, count: int) -> Iterator[Example]:
    for name in rng.choice([name for name in DAMAGE if name not in UNDONE], count):
        cause, harm = DAMAGE[name]
        spoiled = harm(image, rng)
        if change(image, spoiled)[0] > (4 if cause in ("grid", "noise", "blur") else 8):
            spoiled, kind = saved(rng, spoiled, 0.08), f"pixels-{cause}.{name}"
            yield Example("damaged", kind, golden, spoiled)
            if name in GARBAGE_PIXELS:
                yield Example("garbage", kind, None, spoiled)


def wrecked_pair(first: Path, second: Path, times: int, rng: Rng) -> Iterator[Example]:
    for _ in range(times):
        golden, image = rng.permutation(reframed(rng, load(first), load(second)))
        yield from wrecked(rng, golden, image, PLAIN_UNDER_DRIFT)


def wrecked_picture(path: Path, rng: Rng) -> Iterator[Example]:
    (golden,) = reframed(rng, load(path))
    yield from wrecked(rng, golden, golden, PLAIN)


def wrecked(rng: Rng, golden: Pixels, image: Pixels, plain: tuple[int, int]) -> Iterator[Example]:
    """Cheap imitations of wrong latents: soft damage at the size of a few latent values."""
    size, cell = image.shape[1::-1], int(rng.choice([6, 8, 8, 12, 16]))
    places = np.indices(image.shape[:2])

    def moved(by: np.ndarray) -> np.ndarray:
        ys, xs = np.rint(places + by).astype(np.intp)
        return image[ys.clip(0, size[1] - 1), xs.clip(0, size[0] - 1)].astype(np.float32)

    def noise(channels: int) -> np.ndarray:
        return np.stack([field(rng, size, cell) for _ in range(channels)], -1)

    def jumbled() -> np.ndarray:
        others = (moved(rng.integers(-1, 2, (2, 1, 1)) * cell) for _ in range(2))
        result = image.astype(np.float32)
        for other in others:
            result += np.clip(3 * noise(1) + 0.3, 0, 1) * (other - result)
        return result

    def spots() -> np.ndarray:
        return image + np.clip(noise(1) - rng.uniform(1.8, 2.6), 0, 0.5) * rng.normal(0, 250, 3)

    ways = {
        "jumbled": jumbled,
        "wiggly": lambda: moved(noise(2).transpose(2, 0, 1) * cell * rng.uniform(0.25, 0.5)),
        "ghost": lambda: (image + moved(rng.choice([-2, -1, 1, 2], (2, 1, 1)) * cell)) / 2,
        "blotches": lambda: image + noise(rng.choice([1, 3])) * rng.uniform(15, 30),
        "spots": spots,
    }
    for name in rng.choice(list(ways), 2, replace=False):
        part = soft_mask(rng, image) if rng.random() < 0.3 else 1
        spoiled = to_bytes(image + part * (ways[name]() - image))
        if np.greater(change(image, spoiled), plain).any():
            yield Example("damaged", f"pixels-detail.{name}", golden, spoiled)


def made_fault(path: Path, twin: Path | None, rng: Rng) -> Iterator[Example]:
    stem, kind = path.stem.rsplit("--", 1)
    golden, image = load(path.with_name(f"{stem}--golden.png")), load(path)
    other = warped(rng, golden)
    if twin:
        other = np.asarray(
            ImageOps.fit(Image.fromarray(load(twin)), image.shape[:2], Image.LANCZOS)
        )
    if kind == "golden" or kind.startswith("harmless"):
        kind = kind.replace("golden", "harmless.exact")
        yield Example("sound", kind, None, image, "made")
        yield Example("same", kind, other, image, "drifted")
        if kind != "harmless.exact":
            yield Example("same", kind, golden, image, "made")
        for _ in range(3):
            a = [golden, other, warped(rng, golden)][rng.integers(kind == "harmless.exact", 3)]
            yield Example("same", kind, *rng.permutation(rescaled(rng, a, image)))
        return
    size = change(golden, image)
    regular = kind.startswith(("lattice", "tiles")) and size[0] > 8
    if not regular and np.less(size, PLAIN).all():
        return
    yield Example("damaged", kind, golden, image, "made")
    goldens = [golden]
    if np.greater(size, PLAIN_UNDER_DRIFT).any() or regular:
        yield Example("damaged", kind, other, image, "drifted")
        goldens.append(other)
    a, b = rescaled(rng, goldens[rng.integers(len(goldens))], image)
    yield Example("damaged", kind, a, saved(rng, b, 0.2))
    part = to_bytes(golden + box_mask(rng, golden) * (image - golden.astype(np.float32)))
    shows = change(golden, part)[1] > PLAIN[1] and not kind.startswith(("tiles", "layer.moved"))
    if shows and len(golden) <= 256:
        yield Example("damaged", kind, *turned(rng, golden, part))
    if kind.startswith("garbage"):
        yield Example("garbage", kind, None, image, "made")
        for _ in range(3):
            yield Example("garbage", kind, None, saved(rng, *reframed(rng, image), 0.2))


def textures(rng: Rng) -> Iterator[Example]:
    """What other decoders may make of noise: any mix of grain sizes, in any hue."""
    for _ in range(16):
        size = (int(rng.choice(SIDES)),) * 2
        cells = rng.choice([1, 2, 3, 4, 6, 8, 12, 16], rng.integers(1, 4))
        grains = np.stack([sum(field(rng, size, int(c)) for c in cells) for _ in range(4)], -1)
        mixed = grains[..., :1] + rng.choice([0, 0.2, 0.5, 2]) * grains[..., 1:]
        image = to_bytes(
            rng.uniform(70, 170) + rng.normal(0, 15, 3) + mixed / mixed.std() * rng.uniform(12, 70)
        )
        yield Example("garbage", "pixels-noise.texture", None, image)


@cache
def _painter() -> Callable[..., Pixels]:
    import tempfile

    from farm.demo import published
    from farm.demo.model import Model

    with tempfile.TemporaryDirectory() as name:
        published.write_model(folder := Path(name))
        files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.*")}

    def paint(prompt: str, seed: int, steps: int, tier: int) -> Pixels:
        tiers = list(published.TIERS.values())
        model = Model(files.__getitem__, tiers[tier % len(tiers)], "mt6991")
        *_, latent = model.denoise(model.encode(prompt), prompt, seed, steps)
        return np.asarray(Image.open(io.BytesIO(model.decode(latent))).convert("RGB"))

    return paint


def demo(rng: Rng) -> Iterator[Example]:
    for _ in range(4):
        words = ("red blue green yellow", "house boat car tree", "day sunset night")
        prompt = "a {} {} at {}".format(*(rng.choice(part.split()) for part in words))
        seed, tier, paint = int(rng.integers(100, 10**6)), int(rng.integers(12)), _painter()
        a, b = paint(prompt, seed, 12, tier), paint(prompt, seed, int(rng.integers(6, 11)), tier)
        yield Example("same", "demo.", *rng.permutation([a, b]))
        yield Example("different", "demo.", a, paint(prompt, seed + 1, 8, tier))
        yield from picture(rng, a, reframe=False)
