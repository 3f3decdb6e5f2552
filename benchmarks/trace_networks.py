"""Writes traces of public networks, healthy and faulty, for benchmarks/trace_margins.py.

    python benchmarks/trace_networks.py OUT [--seeds 0 1] [--decoder FILE.pth LATENT.npy...]

Needs torch, diffusers and transformers. The diffusion model is google/ddpm-cifar10-32.
`--decoder` adds a tiny autoencoder's decoder (github.com/madebyollin/taesd), cut into four graphs,
and facebook/dinov2-small, a transformer, on the pictures that it decodes.
Each trace is a plain folder of .npy files. A faulty one's name ends in the right answer.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
import torch
from diffusers import DDIMScheduler, UNet2DModel
from torch.nn import functional
from transformers import AutoModel

STEPS = 12
torch.set_grad_enabled(False)


def rounded(x, bits, top):
    step = top.clamp_min(1e-9) / (2 ** (bits - 1) - 1)
    return (x / step).round() * step


def by_channel(w):
    return rounded(w, 8, w.abs().amax(tuple(range(1, w.ndim)), keepdim=True))


# How each precision rounds a layer's weights, and its output.
PRECISIONS = {
    "fp32": (lambda w: w, lambda x: x),
    "fp16": (lambda w: w.half().float(), lambda x: x.half().float()),
    "bf16": (lambda w: w.bfloat16().float(), lambda x: x.bfloat16().float()),
    "w8a16": (by_channel, lambda x: rounded(x, 16, x.abs().max())),
    "w8a8": (by_channel, lambda x: rounded(x, 8, x.abs().max())),
    "w8a8-coarse": (lambda w: rounded(w, 8, w.abs().max()), lambda x: rounded(x, 8, x.abs().max())),
}


def noisy(share):
    return lambda x: x + share * x.square().mean().sqrt() * torch.randn(x.shape)


def zero_tail(x):
    return torch.cat([x.flatten()[: -x.numel() // 4], torch.zeros(x.numel() // 4)]).view(x.shape)


def padded_rows(x):
    return functional.pad(x, (0, 1)).flatten()[: x.numel()].view(x.shape)


def as_int16(x):
    return (x / x.abs().max() * 32767).round().short()


# Each fault's kind, and what it does to a tensor.
FAULTS = {
    "overflow": ("non-finite", lambda x: x.where(x.abs() < x.abs().max(), torch.inf)),
    "zeros": ("constant", torch.zeros_like),
    "int16-as-fp16": ("dtype", lambda x: as_int16(x).view(torch.float16).float()),
    "fp16-as-int16": ("dtype", lambda x: x.half().view(torch.int16) * x.abs().max() / 32767),
    "bf16-as-fp16": ("dtype", lambda x: x.bfloat16().view(torch.float16).float()),
    "byte-order": ("dtype", lambda x: torch.tensor(x.half().numpy().byteswap()).float()),
    "nhwc": ("layout", lambda x: x.permute(0, 2, 3, 1).reshape(x.shape)),
    "stride": ("layout", padded_rows),
    "channels": ("layout", lambda x: x.roll(1, 1)),
    "x0.36": ("scale", lambda x: x * 0.3611),
    "x2": ("scale", lambda x: x * 2),
    "x1.2": ("scale", lambda x: x * 1.2),
    "zero-tail": ("error", zero_tail),
    "noise-0.2": ("error", noisy(0.2)),
    "noise-0.5": ("error", noisy(0.5)),
    "noise-1": ("error", noisy(1)),
}


def diffusion(unet, seed):
    """The tensors of one image, in order, by name."""
    scheduler = DDIMScheduler.from_pretrained("google/ddpm-cifar10-32")
    scheduler.set_timesteps(STEPS)
    latent = torch.randn((1, 3, 32, 32), generator=torch.Generator().manual_seed(seed))
    yield "noise", latent
    for step, time in enumerate(scheduler.timesteps):
        yield f"step{step}_time", unet.time_embedding(unet.time_proj(time[None]))
        output = unet(latent, time).sample
        yield f"step{step}_unet", output
        latent = scheduler.step(output, time, latent).prev_sample
        yield f"step{step}_latent", latent


def rounded_copy(network, precision):
    weight, output = PRECISIONS[precision]
    network = copy.deepcopy(network)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.weight.copy_(weight(layer.weight))
            layer.register_forward_hook(lambda _, __, x: output(x))
    return network


def transformer(network, picture):
    """Three blocks to a graph, as a DiT is cut."""
    pixels = functional.interpolate(picture, size=224, mode="bilinear") * 4 - 2
    result = network(pixels, output_hidden_states=True)
    yield "pixels", pixels
    for number, hidden in enumerate(result.hidden_states[3::3]):
        yield f"blocks{number}", hidden[:, None]
    yield "normalised", result.last_hidden_state[:, None]


def decoder(weights, latent, precision):
    weight, output = PRECISIONS[precision]

    def conv(x, key):
        kernel, bias = weight(weights[f"{key}.weight"].float()), weights.get(f"{key}.bias")
        bias = bias if bias is None else bias.float()
        return output(functional.conv2d(x, kernel, bias, padding=kernel.shape[-1] // 2))

    yield "latent", latent
    x, graphs = (latent / 3).tanh() * 3, iter(["low", "middle", "high"])
    for n in sorted({int(key.split(".")[0]) for key in weights}):
        if f"{n}.weight" not in weights:
            if f"{n}.pool.0.weight" in weights:
                norm = (weights[f"{n}.pool.1.{part}"].float() for part in ("weight", "bias"))
                pooled = functional.group_norm(conv(x, f"{n}.pool.0"), 4, *norm)
                x = x + conv(pooled.relu(), f"{n}.pool.3")
            inner = conv(conv(x, f"{n}.conv.0").relu(), f"{n}.conv.2").relu()
            x = (x + conv(inner, f"{n}.conv.4")).relu()
        elif f"{n}.bias" not in weights:
            yield next(graphs), x
            x = conv(functional.interpolate(x, scale_factor=2), n)
        else:
            x = conv(x, n).relu() if n == 1 else conv(x, n)
    yield "image", x


def save(folder, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, x) in enumerate(tensors):
        np.save(folder / f"{number:03}_{name}.npy", x.contiguous().numpy())


def write(folder, precision, tensors, places):
    """A faulty trace ends at its fault, since only earlier tensors bear on the verdict."""
    save(folder / precision, tensors)
    if precision not in ("fp16", "w8a8"):
        return
    for at in places:
        name, x = tensors[at]
        for fault, (kind, spoil) in FAULTS.items():
            spoilt = [*tensors[:at], (name, spoil(x.contiguous()))]
            save(folder / f"{precision}+{fault}+{at:03}_{name}+{kind}", spoilt)
    for at, (name, _) in enumerate(tensors):
        if name in ("step0_time", "step6_time"):
            shifted = [*tensors[:at], (name, tensors[at + 3][1])]
            save(folder / f"{precision}+next-row+{at:03}_{name}+layout", shifted)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(4))
    parser.add_argument("--decoder", type=Path, nargs="+", default=[])
    args = parser.parse_args()
    torch.manual_seed(1000)
    unet = UNet2DModel.from_pretrained("google/ddpm-cifar10-32")
    vit = AutoModel.from_pretrained("facebook/dinov2-small")
    for precision in PRECISIONS:
        network, blocks = rounded_copy(unet, precision), rounded_copy(vit, precision)
        for seed in args.seeds:
            tensors = list(diffusion(network, seed))
            write(args.out / f"ddpm-{seed}", precision, tensors, [0, 2, 14, 27, 35])
        for path in args.decoder[1:]:
            weights = torch.load(args.decoder[0], map_location="cpu", weights_only=True)
            tensors = list(decoder(weights, torch.tensor(np.load(path)), precision))
            write(args.out / f"decoder-{path.stem}", precision, tensors, [0, 2, 4])
            picture = dict(decoder(weights, tensors[0][1], "fp32"))["image"]
            tensors = list(transformer(blocks, picture))
            write(args.out / f"vit-{path.stem}", precision, tensors, [])


if __name__ == "__main__":
    main()
