"""Count the image check's mistakes on scikit-image's bundled pictures and on generated ones.

    python benchmarks/image_accuracy.py [--verbose]

Drift and damage are synthetic, and of kinds that the networks were trained on. The pictures
were not in the training data. `training/train.py --held-out` counts mistakes on real ones.
"""

import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

from farm.images.compare import judge
from farm.images.decode import decode

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pictures import RESAVES, STYLES, drifted
from support.pictures_damaged import DAMAGE

PHOTOS = "moon colorwheel horse immunohistochemistry gravel retina cell clock"
SIZES = ((512, 512), (250, 333), (96, 128))
VISIBLE = 4
"""Damage that moves the pixels by fewer levels than this (RMS), such as BGR on grey, is none."""


def pictures():
    seed = 100
    for size in SIZES:
        for name in PHOTOS.split():
            image = Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
            yield f"{name} {size}", np.asarray(ImageOps.fit(image, size))
        for name, style in STYLES.items():
            seed += 1
            yield f"{name} {size}", style(seed, size)


def trials(pairs, rng):
    """Each is a row of the table, a label, the verdict, and the answers that are right."""
    for label, golden, actual in pairs:
        yield "sound, no golden", label, judge(None, actual), "no-golden"
        yield "drift", label, judge(golden, actual), "pass"
        for name, save in RESAVES.items():
            yield (
                "drift, saved again",
                f"{label} {name}",
                judge(golden, decode(save(actual))),
                "pass",
            )
        for name, (cause, harm) in DAMAGE.items():
            damaged = harm(actual, rng)
            if np.square(damaged - actual.astype(np.float32)).mean() > VISIBLE**2:
                yield name, label, judge(golden, damaged), cause
                if name.endswith("_noise") or name in ("one_colour", "faint_pattern_and_rim"):
                    yield f"{name}, no golden", label, judge(None, damaged), cause
    for (first, golden, _), (second, _, actual) in pairwise(pairs):
        if golden.shape == actual.shape:
            yield "another picture", f"{first} {second}", judge(golden, actual), "different"


def grade(verdict, wanted):
    passed = verdict.passes() or verdict.verdict == "no-golden"
    if passed != (wanted in ("pass", "no-golden")):
        return "wrong"
    return "right" if passed or wanted in (verdict.cause, verdict.verdict) else "other name"


def report(pairs, rng, verbose):
    table = defaultdict(Counter)
    for row, label, verdict, wanted in trials(pairs, rng):
        mark = grade(verdict, wanted)
        table[row][mark] += 1
        if verbose and mark != "right":
            print(f"{mark}: {row}: {label}: {verdict.cause}: {verdict.message}")
    print(f"{'':34}cases  wrong  other name")
    for row, marks in table.items():
        print(f"{row:34}{marks.total():5}{marks['wrong']:7}{marks['other name']:12}")
    total = sum((table[name] for name in DAMAGE), Counter())
    print(f"{'all damage':34}{total.total():5}{total['wrong']:7}{total['other name']:12}")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    cases = [(label, pixels, drifted(pixels, generator)) for label, pixels in pictures()]
    report(cases, generator, "--verbose" in sys.argv)
