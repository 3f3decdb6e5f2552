"""The stand-in's model: files that preflight can read, and pictures that are quick to draw."""

import functools
import hashlib
import io
import zipfile

import numpy as np
from PIL import Image, ImageDraw
from support.hunt.cases import TIERS
from support.paint import scene

GRAPHS = ("dit", "vae")
STEP_TABLE = "tables/{tier}/steps_{steps}.bin"
POSITIONS = "tables/{tier}/positions.bin"


@functools.cache
def table(tier, steps=0, *, other_dtype=False):
    """Sines, as fp16 or as int16: the same byte count. With no steps, the tier's positions."""
    phases = np.outer(np.arange(1, (steps or 5) + 1), np.geomspace(0.01, 3, 512))
    values = np.sin(phases * (1 + steps / 7) + list(TIERS).index(tier))
    if (TIERS[tier][2] == "fp16") != other_dtype:
        return values.astype("<f2").tobytes()
    return (values * 30000).astype("<i2").tobytes()


def files(setup):
    """A healthy model, by path."""
    model = {
        f"graphs/{name}.dla": hashlib.shake_128(name.encode()).digest(1 << 20) for name in GRAPHS
    }
    model |= {POSITIONS.format(tier=tier): table(tier) for tier in setup.tiers}
    return model | {step_table(*place): table(*place) for place in setup.places}


def archive(setup):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        for path, data in files(setup).items():
            packed.writestr(path, data)
    return file.getvalue()


def step_table(tier, steps):
    return STEP_TABLE.format(tier=tier, steps=steps)


def wrong_tables(setup, fault):
    """What a flat or substituted fault puts in the place of the right tables, by path."""
    if fault.kind == "substituted":
        return {
            step_table(tier, steps): table(tier, stand_in(setup, fault, tier, steps))
            for tier, steps in fault.places
        }
    wrong = {}
    for tier in fault.tiers:
        counts = [steps for each, steps in fault.places if each == tier]
        if len(counts) == len(setup.steps):
            wrong[POSITIONS.format(tier=tier)] = table(tier, other_dtype=True)
        else:
            wrong |= {step_table(tier, n): table(tier, n, other_dtype=True) for n in counts}
    return wrong


def stand_in(setup, fault, tier, steps):
    """The nearest count that does not have the fault."""
    sound = [count for count in setup.steps if (tier, count) not in fault.places]
    return min(sound, key=lambda count: abs(count - steps))


def published(case):
    model, fault = files(case.setup), case.fault
    if fault and fault.way in ("published", "unlocked"):
        model |= wrong_tables(case.setup, fault)
    if fault and fault.way == "unpublished":
        for place in fault.places:
            del model[step_table(*place)]
    return model


def picture(setup, tier, steps, seed, prompt, flat=False, noise=None):
    """A PNG. The prompt and the seed choose the scene. Steps and precision change it a little."""
    width, height, precision = TIERS[tier]
    pixels = scene(width, height, f"{prompt}/{seed}/{steps if setup.redraws else ''}")
    pixels = 128 + (pixels - 128) * (1 - 0.9 / steps) + 2 * (precision != "fp16")
    if noise is not None:
        pixels += np.random.default_rng(noise).random(pixels.shape) < 0.002
    if flat:
        pixels[:] = (121, 109, 96)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if setup.label:
        font = _font()
        ImageDraw.Draw(image).text((width - 14, height - 12), "AI", "white", font)
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()


def is_faint_change(setup, asked, ran):
    """Only the step count differs, and it moves the pixels by no more than a pin's `rounding`."""
    if asked == ran or asked | {"steps": ran["steps"]} != ran:
        return False
    one, other = (Image.open(io.BytesIO(picture(setup, **each))) for each in (asked, ran))
    return bool(np.sqrt(np.mean((np.asarray(one, float) - np.asarray(other)) ** 2)) <= 1.5)


@functools.cache
def _font():
    return ImageDraw.Draw(Image.new("L", (1, 1))).getfont()
