"""Decode pictures with faults at random strengths. Needs torch.

    python training/make_faults.py DATA

Writes DATA/faults/PICTURE--SIZE--FAULT.png.
"""

import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from decoder import Autoencoder
from faults import FAULTS, HARMLESS, TILED, spoil
from lists import cases, rows
from PIL import Image, ImageOps

ROUND = (256, 256, 512, 256, 256, 256, 512, 256, 256, 256, 512, 256)
"""The sizes of the pictures, in turn. Time grows with the area, so most are small."""
FAULTS_EACH = {256: 11, 512: 8, 1024: 4}
USUAL = (*FAULTS, TILED, TILED, "patch.transposed", "garbage.never-denoised")
UNFINISHED = ("noise.left", "noise.added", "garbage.never-denoised", "number.other-type")
"""What a wrong step table leaves."""


def twins(*starts: str) -> list[str]:
    """One drifted image for each golden, from the sources whose names start so."""
    by_golden = {golden: actual for _, golden, actual in cases("same") if "--" not in actual}
    return [name for name in by_golden.values() if name.startswith(starts)]


def endless(names: list[str]) -> Iterator[str]:
    while True:
        yield from random.sample(names, len(names))


def decode_all(
    data: Path, groups: list[list[str]], sizes: tuple[int, ...], names: list[str], seed: int
) -> None:
    """Takes a picture from each group in turn."""
    random.seed(seed)
    torch.manual_seed(seed)
    for group in groups:
        random.shuffle(group)
    pictures = itertools.chain.from_iterable(zip(*map(itertools.cycle, groups), strict=False))
    paths = (data / "pictures" / f"{name}.png" for name in pictures)
    model, out = Autoencoder(data), data / "faults"
    faults = {size: endless(names) for size in FAULTS_EACH}
    harmless = endless([*HARMLESS, "harmless.w8a8", "harmless.w8a8"])
    for size in sizes:
        path = next(path for path in paths if min(Image.open(path).size) >= 0.75 * size)
        picture = ImageOps.fit(Image.open(path), (size, size), Image.LANCZOS)
        latent = model.encode(np.asarray(picture))
        Image.fromarray(model.decode(latent)).save(out / f"{path.stem}--{size}--golden.png")
        for name in (next(harmless), *itertools.islice(faults[size], FAULTS_EACH[size])):
            image = Image.fromarray(spoil(model, latent, name))
            image.save(out / f"{path.stem}--{size}--{name}.png", compress_level=1)


def named(*starts: str) -> list[str]:
    return sorted(row["name"] for row in rows("sources") if row["name"].startswith(starts))


def common_pictures(data: Path) -> None:
    on_an_npu = [name for name in named("") if name.endswith(".npu")]
    groups = [twins("cd", "im") + on_an_npu, named("ho")]
    decode_all(data, groups, (*ROUND, 1024) * 8, [*USUAL], seed=0)


def hard_pictures(data: Path) -> None:
    """Sound pictures that look like damage must be damaged too, or their look would excuse it."""
    groups = [twins("mf", "rf"), twins("iv", "mf"), named("icon1", "surface"), named("style")]
    decode_all(data, groups, ROUND * 3, [*USUAL, *UNFINISHED * 4], seed=1)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "faults").mkdir(exist_ok=True)
    common_pictures(folder)
    hard_pictures(folder)
