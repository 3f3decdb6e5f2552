"""Decode pictures with kinds of fault that training never uses. Needs torch.

    python training/make_test_set.py DATA PICTURES OUT

PICTURES holds the files that data/test_set.tsv names. Its column `not_plain` lists the faults that
were model-labelled as hard to see, before any verdict. Never train on these faults.
"""

import itertools
import random
import sys
from pathlib import Path

import numpy as np
import torch
from decoder import ENLARGING, Arithmetic, Autoencoder
from faults import HARMLESS, Fault, between, in_layers, pick
from lists import rows
from make_faults import endless
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

FAULTS_EACH = {256: 7, 512: 7, 1024: 4}
LARGEST = max(FAULTS_EACH)


def with_values(z: Tensor, place: tuple, values: Tensor | float) -> Tensor:
    z = z.clone()
    z[place] = values
    return z


def flipped_bits(z: Tensor, bit: int, share: float) -> Tensor:
    hit = (torch.rand_like(z) < share).short() << bit
    return (z.half().view(torch.int16) ^ hit).view(torch.float16).float().nan_to_num(0)


def lost_burst(z: Tensor) -> Tensor:
    """A run of a channels-last buffer is left with values from further on."""
    cells = z.flatten(2)
    length = int(cells.shape[2] * between(0.04, 0.12))
    start = random.randrange(cells.shape[2] // 4, cells.shape[2] // 2)
    run = np.s_[..., start : start + length]
    return with_values(cells, run, cells[..., -length:]).view(z.shape)


def in_blocks(z: Tensor, size: int) -> Tensor:
    """Each block gets its own gain."""
    gains = (0.35 * torch.randn(1, 1, z.shape[2] // size, z.shape[3] // size)).exp()
    return z * functional.interpolate(gains, z.shape[2:])


def reversed_runs(z: Tensor, length: int) -> Tensor:
    return z.reshape(-1, length).flip(1).reshape(z.shape)


def band_limited(z: Tensor) -> Tensor:
    waves = torch.fft.rfft2(z)
    waves[..., z.shape[3] // pick([6, 8]) :] = 0
    return torch.fft.irfft2(waves)


def one_tap_lost(w: Tensor) -> Tensor:
    return with_values(w, np.s_[..., pick([0, 2]), :], 0)


# fmt: off
FAULTS: dict[str, Fault] = {
    "exponent-bit": lambda z: flipped_bits(z, pick([12, 13, 14]), between(0.01, 0.05)),
    "sign-bit": lambda z: flipped_bits(z, 15, between(0.08, 0.2)),
    "lost-burst": lost_burst,
    "block-gains": lambda z: in_blocks(z, pick([4, 8])),
    "reversed-runs": lambda z: reversed_runs(z, pick([4, 8])),
    "rows-swapped": lambda z: reversed_runs(z.transpose(2, 3), pick([2, 4])).transpose(2, 3),
    "band-limited": band_limited,
    "floored": lambda z: pick([z.floor(), z.trunc()]),
    "squared": lambda z: pick([z * z.abs(), z.sign() * z.abs().sqrt()]),
    "accumulated": lambda z: z + between(0.5, 0.9) * z.roll(z.shape[3] // 4, 3).transpose(2, 3),
    "stuck-channel": lambda z: with_values(z, np.s_[:, random.randrange(32)], pick([-4, 4])),
    "column-offsets": lambda z: z + between(0.4, 0.8) * torch.randn(1, 32, 1, z.shape[3]),
    "max-pooled": lambda z: functional.max_pool2d(z, (1, 3), 1, (0, 1)),
    "half-mirrored": lambda z: torch.where(
        torch.arange(z.shape[3]) < z.shape[3] * 0.7, z, z.flip(2)),
    "rows-held": lambda z: z[:, :, torch.arange(z.shape[2]) // (n := pick([3, 4])) * n],
    "kernel-row-lost": lambda z: Arithmetic(kernel=in_layers(one_tap_lost, 3)),
    "kernel-pruned": lambda z: Arithmetic(kernel=in_layers(
        lambda w: w * (w.abs() > w.std()), 8)),
    "kernel-channels": lambda z: Arithmetic(kernel=in_layers(lambda w: w.roll(1, 1))),
    "bias-doubled": lambda z: Arithmetic(bias=in_layers(lambda b: b * pick([-2, 4]), 8)),
    "extra-relu": lambda z: Arithmetic(after=in_layers(torch.relu, 3)),
    "dropout-on": lambda z: Arithmetic(after=in_layers(
        lambda x: functional.dropout(x, between(0.2, 0.5)), 2, ENLARGING)),
    "dead-columns": lambda z: Arithmetic(after=in_layers(
        lambda x: x * (torch.rand(x.shape[3]) > 0.04), 1, ENLARGING)),
    "sheared-rows": lambda z: Arithmetic(before=in_layers(
        lambda x: torch.where(torch.rand(x.shape[2], 1) < 0.3, x.roll(x.shape[3] // 24, 3), x),
        1, ENLARGING)),
    "garbage.sorted": lambda z: z.sort(1).values,
    "garbage.bytes-swapped": lambda z: reversed_runs(
        z.half().view(torch.uint8), 2).view(torch.float16).float().nan_to_num(0),
    "garbage.uniform": lambda z: torch.rand_like(z) * pick([2, 4]) - pick([0, 1]),
    "garbage.half-length": lambda z: z.view(torch.float16).float().nan_to_num(0).flatten()[
        : z.numel()].view(z.shape),
    "garbage.axes": lambda z: z.transpose(1, 2).reshape(z.shape),
}
# fmt: on


def main(data: Path, pictures: Path, out: Path) -> None:
    random.seed(1)
    torch.manual_seed(1)
    out.mkdir(parents=True, exist_ok=True)
    model, faults = Autoencoder(data), endless([*FAULTS])
    harmless = endless([*HARMLESS])
    for row in rows("test_set"):
        size, start = int(row["size"]), f"{row['name']}--{row['size']}--"
        picture = Image.open(pictures / row["file"])
        picture.draft("RGB", (LARGEST, LARGEST))
        side = LARGEST if min(picture.size) >= LARGEST else LARGEST // 2
        picture = ImageOps.fit(picture.convert("RGB"), (side, side), Image.BICUBIC)
        picture = picture.resize((size, size), Image.LANCZOS)
        z = model.encode(np.asarray(picture))
        Image.fromarray(model.decode(z)).save(out / f"{start}golden.png")
        for name in (next(harmless), *itertools.islice(faults, FAULTS_EACH[size])):
            fault = (FAULTS | HARMLESS)[name](z)
            pixels = (
                model.decode(z, fault) if isinstance(fault, Arithmetic) else model.decode(fault)
            )
            Image.fromarray(pixels).save(out / f"{start}{name}.png", compress_level=1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
