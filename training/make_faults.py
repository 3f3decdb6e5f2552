"""Decode pictures with faults, for train.py. Needs torch, and about 27 minutes of one core.

    python training/make_faults.py DATA OUT

DATA is described in docs/image-model.md. Writes OUT/PICTURE--SIZE--FAULT.png.
"""

import csv
import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from decoder import Autoencoder
from faults import FAULTS, HARMLESS, TILED, spoil
from PIL import Image, ImageOps

ROUND = (256, 256, 512, 256, 256, 256, 512, 256, 256, 256, 512, 256, 1024)
"""The sizes of the pictures, in turn. Time grows with the area, so most are small."""
FAULTS_EACH = {256: 11, 512: 8, 1024: 4}
ROUNDS = 8


def pictures(data: Path) -> Iterator[Path]:
    """In turn, one that has a drifted twin and one that has none."""
    with (data / "real/cases.tsv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if "--" not in row["actual"]]
    twins = {row["golden"]: row["actual"] for row in rows if row["label"] == "same"}
    groups = [
        [data / "real/images" / name for name in twins.values() if not name.startswith("qd")]
        + sorted((data / "images").glob("*.npu.png")),
        sorted((data / "real/images").glob("ho*")),
    ]
    for group in groups:
        random.shuffle(group)
    return itertools.chain.from_iterable(zip(*map(itertools.cycle, groups), strict=False))


def endless(names: list[str]) -> Iterator[str]:
    while True:
        yield from random.sample(names, len(names))


def main(data: Path, out: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    out.mkdir(parents=True, exist_ok=True)
    model, sources = Autoencoder(data / "decoder"), pictures(data)
    names = [*FAULTS, TILED, TILED, "patch.transposed", "garbage.never-denoised"]
    faults = {size: endless(names) for size in FAULTS_EACH}
    harmless = endless([*HARMLESS, "harmless.w8a8", "harmless.w8a8"])
    for size in ROUND * ROUNDS:
        path = next(path for path in sources if min(Image.open(path).size) >= 0.75 * size)
        picture = ImageOps.fit(Image.open(path).convert("RGB"), (size, size), Image.LANCZOS)
        latent = model.encode(np.asarray(picture))
        Image.fromarray(model.decode(latent)).save(out / f"{path.stem}--{size}--golden.png")
        for name in (next(harmless), *itertools.islice(faults[size], FAULTS_EACH[size])):
            image = Image.fromarray(spoil(model, latent, name))
            image.save(out / f"{path.stem}--{size}--{name}.png", compress_level=1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
