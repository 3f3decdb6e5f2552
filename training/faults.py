"""Faults in a latent or in the decoder's arithmetic, at random places and strengths.

A fault's name is `family.kind`. Cross-validation leaves out whole families.
"""

import random
from collections.abc import Callable

import numpy as np
import torch
from decoder import ENLARGING, Arithmetic, Autoencoder, Change
from torch import Tensor
from torch.nn import functional

LAYERS = ("1", *ENLARGING, *(f"{n}.conv.{k}" for n in (3, 5, 8, 10, 13, 15, 18) for k in (0, 4)))
pick, between = random.choice, random.uniform
Fault = Callable[[Tensor], Tensor | Arithmetic]
"""Takes the healthy latent, and gives a wrong latent or a wrong way to decode it."""


def rounded(x: Tensor, bits: int, top: Tensor) -> Tensor:
    step = top.clamp_min(1e-9) / (2 ** (bits - 1) - 1)
    return (x / step).round_().mul_(step)


def by_tensor(bits: int) -> Change:
    return lambda x, _: rounded(x, bits, torch.maximum(x.max(), -x.min()))


def cast(dtype: torch.dtype) -> dict[str, Change]:
    return dict.fromkeys(("kernel", "after"), lambda x, _: x.to(dtype).float())


def by_channel(bits: int) -> Change:
    return lambda w, _: rounded(w, bits, w.abs().amax((1, 2, 3), keepdim=True))


def in_layers(change: Callable[[Tensor], Tensor], count: int = 1, among=LAYERS) -> Change:
    chosen = random.sample(among, count)
    return lambda x, name: change(x) if name in chosen else x


def some_channels(x: Tensor, share: float) -> Tensor:
    return (torch.randperm(x.shape[1]) < max(1, share * x.shape[1]))[None, :, None, None]


def some_cells(x: Tensor, share: float, size: int = 1) -> Tensor:
    marks = torch.rand(1, 1, x.shape[2] // size, x.shape[3] // size)
    marks = marks <= max(share, float(marks.min()))
    return functional.interpolate(marks.float(), x.shape[2:]) > 0


def a_part(x: Tensor) -> Tensor:
    """A tile, a band or the end of the buffer."""
    side, marks = x.shape[2], torch.zeros(1, 1, *x.shape[2:], dtype=torch.bool)
    size = side // pick([2, 3, 4, 6])
    top, left = (random.randrange(side // size) * size for _ in range(2))
    tile = np.s_[..., top : top + size, left : left + size]
    bands = np.s_[..., top : top + size // 2, :], np.s_[..., left : left + size // 2]
    marks[pick([tile, tile, *bands, np.s_[..., -size:, :]])] = True
    return marks


def in_patches(z: Tensor, size: int, change: Callable[[Tensor], Tensor]) -> Tensor:
    side = z.shape[2] // size
    return change(z.reshape(-1, side, size, side, size)).reshape(z.shape)


def resized(z: Tensor, times: int, mode: str) -> Tensor:
    return functional.interpolate(functional.avg_pool2d(z, times), z.shape[2:], mode=mode)


def smooth(z: Tensor) -> Tensor:
    return functional.avg_pool2d(z, 3, 1, 1, count_include_pad=False)


def padded_rows(z: Tensor) -> Tensor:
    padded = functional.pad(z, (0, pick([1, 1, 2, 4, -1])))
    return functional.pad(padded.flatten(2), (0, z.shape[2]))[..., : z[0, 0].numel()].view(z.shape)


def swapped_channels(z: Tensor) -> Tensor:
    order, chosen = torch.arange(z.shape[1]), torch.randperm(z.shape[1])[: pick([2, 4, 8])]
    order[chosen] = chosen.roll(1)
    return z[:, order]


def as_fp16(z: Tensor) -> Tensor:
    return (z / z.abs().max() * 32767).short().view(torch.float16).float().nan_to_num(0)


def wrapped(x: Tensor, top: float) -> Tensor:
    return (x + top) % (2 * top) - top


def overflowed(x: Tensor, value: float) -> Tensor:
    limit = x.abs().amax(1).flatten().topk(pick([2, 5, 12, 40])).values[-1]
    return torch.where(x.abs() >= limit, value * limit, x)


def left_noise(z: Tensor, share: float) -> Tensor:
    return (1 - share) * z + share * torch.randn_like(z)


def every_other(x: Tensor, gain: float) -> Tensor:
    x, step = x.clone(), pick([2, 2, 4, 8])
    x[pick([np.s_[..., ::step, :], np.s_[..., ::step], np.s_[..., ::step, ::step]])] *= gain
    return x


HARMLESS: dict[str, Fault] = {
    "harmless.w8a8": lambda z: Arithmetic(kernel=by_channel(8), after=by_tensor(8)),
    "harmless.w8a10": lambda z: Arithmetic(kernel=by_channel(8), after=by_tensor(10)),
    "harmless.bf16": lambda z: Arithmetic(**cast(torch.bfloat16)),
    "harmless.latent": lambda z: z + between(0.03, 0.1) * torch.randn_like(z),
}

# fmt: off
FAULTS: dict[str, Fault] = {
    "scale.low": lambda z: z * between(0.2, 0.7),
    "scale.high": lambda z: z * between(1.5, 4),
    "scale.shift": lambda z: z + pick([-1, 1]) * between(0.15, 0.8),
    "scale.by-channel": lambda z: z * (between(0.3, 0.8) * torch.randn(1, 32, 1, 1)).exp(),
    "scale.normalised": lambda z: functional.instance_norm(z) * z.std(),
    "number.clamped": lambda z: z.clamp(-(top := between(0.4, 1.2)), top),
    "number.few-bits": lambda z: rounded(z, pick([2, 3, 3]), z.abs().max() * between(0.6, 1)),
    "number.wrapped": lambda z: wrapped(z, between(1.2, 2.6)),
    "number.unsigned": lambda z: pick([z.abs(), z.relu(), -z]),
    "number.other-type": lambda z: pick(
        [as_fp16(z), z.half().view(torch.int16) * z.abs().max() / 32767]),
    "channel.zero": lambda z: z * ~some_channels(z, between(0.08, 0.5)),
    "channel.swapped": swapped_channels,
    "channel.moved": lambda z: torch.where(
        some_channels(z, between(0.2, 0.6)), z.roll(pick([1, 2, 4]), pick([2, 3])), z),
    "channel.noise": lambda z: torch.where(
        some_channels(z, between(0.05, 0.4)), torch.randn_like(z), z),
    "garbage.channels": lambda z: pick([z.roll(pick([1, 4, 16]), 1), z.flip(1)]),
    "garbage.layout": lambda z: pick([
        z.permute(0, 2, 3, 1).reshape(z.shape),
        z.reshape(1, *z.shape[2:], -1).permute(0, 3, 1, 2),
        functional.pixel_unshuffle(z, 2).reshape(z.shape),
        functional.pixel_unshuffle(z, 2).permute(0, 2, 3, 1).reshape(z.shape)]),
    "garbage.nhwc": lambda z: z.permute(0, 2, 3, 1).reshape(z.shape),
    "garbage.never-denoised": lambda z: torch.randn_like(z) * pick([0.5, 1, 1, 1, 2, 14]),
    "garbage.shuffled": lambda z: z.flatten(2)[..., torch.randperm(z[0, 0].numel())].view(z.shape),
    "stride.padded": padded_rows,
    "patch.transposed": lambda z: in_patches(z, pick([2, 2, 4]), lambda p: p.transpose(2, 4)),
    "patch.flipped": lambda z: in_patches(z, 2, lambda p: p.flip(pick([[2], [4], [2, 4]]))),
    "patch.one-cell": lambda z: in_patches(z, 2, lambda p: p[:, :, :1, :, :1].expand_as(p)),
    "patch.jittered": lambda z: torch.where(
        some_cells(z, between(0.2, 0.5)), z.roll((1, pick([-1, 0, 1])), (2, 3)), z),
    "patch.interlaced": lambda z: torch.where(
        torch.arange(z.shape[2])[:, None] % 2 == 0, z.roll(pick([1, 2, 3]), 3), z),
    "noise.left": lambda z: left_noise(z, between(0.2, 0.6)),
    "noise.added": lambda z: z + between(0.35, 1.1) * torch.randn_like(z),
    "noise.coarse": lambda z: z + between(0.6, 1.6) * resized(torch.randn_like(z), 2, "nearest"),
    "noise.spikes": lambda z: z + 9 * torch.randn_like(z) * (
        torch.rand_like(z) < between(0.003, 0.04)),
    "part.zero": lambda z: z * ~a_part(z),
    "part.noise": lambda z: torch.where(a_part(z), left_noise(z, between(0.5, 1)), z),
    "part.stale": lambda z: torch.where(a_part(z), z.roll([z.shape[2] // 3] * 2, (2, 3)), z),
    "part.tokens": lambda z: torch.where(
        some_cells(z, between(0.01, 0.1), pick([1, 2])), pick([0, 1, 2]) * torch.randn_like(z), z),
    "filter.smooth": lambda z: pick([smooth(z), resized(z, 2, "bilinear")]),
    "filter.sharp": lambda z: z + between(0.8, 2) * (z - smooth(z)),
    "filter.ghost": lambda z: z.lerp(
        pick([z.flip(3), z.roll(pick([2, 3, 6]), pick([2, 3]))]), between(0.3, 0.5)),
    "quantised.activations": lambda z: Arithmetic(after=by_tensor(pick([4, 5, 5]))),
    "quantised.weights": lambda z: Arithmetic(kernel=pick([by_tensor(4), by_channel(3)])),
    "quantised.clipped": lambda z: Arithmetic(after=in_layers(
        lambda x: x.clamp(-(top := x.std() * between(0.5, 1.5)), top), pick([2, 4, 8]))),
    "quantised.wrapped": lambda z: Arithmetic(after=in_layers(
        lambda x: wrapped(x, x.abs().max() * between(0.25, 0.6)), pick([1, 2]))),
    "weights.turned": lambda z: Arithmetic(kernel=in_layers(
        pick([lambda w: w.transpose(2, 3), lambda w: w.flip(2, 3)]), pick([1, 3, 12]))),
    "weights.zero-tail": lambda z: Arithmetic(kernel=in_layers(
        lambda w: w * (torch.arange(len(w)) < between(0.3, 0.9) * len(w))[:, None, None, None])),
    "weights.noise": lambda z: Arithmetic(kernel=in_layers(
        lambda w: w + between(0.4, 1.2) * w.std() * torch.randn_like(w), pick([1, 3]))),
    "weights.no-bias": lambda z: Arithmetic(bias=in_layers(torch.zeros_like, pick([6, 18]))),
    "layer.skipped": lambda z: Arithmetic(after=in_layers(
        torch.zeros_like, pick([1, 2]), [name for name in LAYERS if name.endswith(".4")])),
    "layer.gain": lambda z: Arithmetic(after=in_layers(lambda x: x * pick([0.4, 2, 3]))),
    "layer.dead-channels": lambda z: Arithmetic(after=in_layers(
        lambda x: x * ~some_channels(x, between(0.1, 0.4)), 2)),
    "layer.moved": lambda z: Arithmetic(after=in_layers(
        lambda x: x.roll(pick([1, 2, 4]), pick([2, 3])), pick([2, 4]))),
    "layer.part": lambda z: Arithmetic(after=in_layers(
        lambda x: torch.where(a_part(x), x * pick([0, 0.4, 2]), x), 1, ENLARGING)),
    "lattice.lines": lambda z: Arithmetic(before=in_layers(
        lambda x: every_other(x, pick([0, 0.5, 1.6])), 1, ENLARGING)),
    "lattice.enlarged": lambda z: Arithmetic(before=in_layers(
        lambda x: resized(x, pick([4, 8]), "nearest"), 1, ENLARGING)),
    "overflow.nan": lambda z: Arithmetic(after=in_layers(lambda x: overflowed(x, torch.inf))),
    "overflow.large": lambda z: Arithmetic(after=in_layers(
        lambda x: overflowed(x, pick([-8, 30, 300])))),
}
# fmt: on
TILED = "tiles.no-overlap"


def spoil(model: Autoencoder, z: Tensor, name: str) -> np.ndarray:
    if name == TILED:
        count = pick([2, 2, 4])
        rows = [[model.decode(tile) for tile in row.chunk(count, 3)] for row in z.chunk(count, 2)]
        return np.vstack([np.hstack(row) for row in rows])
    fault = (FAULTS | HARMLESS)[name](z)
    if isinstance(fault, Arithmetic):
        return model.decode(z, fault, nan=pick([0, 0, 0, 0.5, 1]))
    return model.decode(fault)
