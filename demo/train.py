"""Trains the demo's model. Needs torch, onnx and pillow; takes minutes on one core.

    python demo/train.py CHECKPOINTS        then: python demo/export.py CHECKPOINTS

The latent has one token for each layer of a scene. The DiT learns to denoise those tokens, and
the decoder learns, from pixels, what each kind of layer looks like.
"""

import random
import sys
from pathlib import Path

import numpy as np
import scenes
import torch
from torch import nn
from torch.nn import functional as F

DIM, HEADS, BLOCKS, SPRITE = 64, 4, 4, 96
WORDS = [*scenes.SUBJECTS, *scenes.COLOURS, *scenes.TIMES]


def waves(values, count, fastest):
    angles = values[..., None] * fastest * 0.02 ** torch.linspace(0, 1, count // 2)
    return torch.cat([angles.sin(), angles.cos()], -1)


def position_table(width):
    index = torch.arange(scenes.LAYERS).float()
    return torch.cat([waves(index, 48, 3), waves(index * width / scenes.HEIGHT, 16, 3)], -1)


def pixel_centres(count):
    return (torch.arange(count) + 0.5 - count / 2) / (scenes.HEIGHT / 2)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.mix = nn.Linear(DIM, 3 * DIM), nn.Linear(DIM, DIM)
        self.up, self.down = nn.Linear(DIM, 4 * DIM), nn.Linear(4 * DIM, DIM)

    def forward(self, x, modulation):
        shift, scale, gate, shift2, scale2, gate2 = modulation[:, :, None].unbind(1)
        h = self.qkv(F.layer_norm(x, (DIM,)) * scale + shift)
        q, k, v = h.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        h = (q @ k.mT / (DIM // HEADS) ** 0.5).softmax(-1) @ v
        x = x + gate * self.mix(h.transpose(1, 2).flatten(2))
        return x + gate2 * self.down(F.silu(self.up(F.layer_norm(x, (DIM,)) * scale2 + shift2)))


class DiT(nn.Module):
    """Predicts the clean latent, in units of `spread` about `mean`."""

    def __init__(self):
        super().__init__()
        self.words = nn.Parameter(torch.randn(len(WORDS), DIM) * 0.3)
        self.time = nn.Sequential(nn.Linear(32, DIM), nn.SiLU(), nn.Linear(DIM, BLOCKS * 6 * DIM))
        self.enter, self.leave = nn.Linear(scenes.FEATURES, DIM), nn.Linear(DIM, scenes.FEATURES)
        self.blocks = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.register_buffer("mean", torch.zeros(scenes.LAYERS, scenes.FEATURES))
        self.register_buffer("spread", torch.ones(scenes.LAYERS, scenes.FEATURES))

    def modulation(self, noise_level):
        rest = torch.tensor([0, 1, 0.3, 0, 1, 0.3])[:, None]
        return self.time(waves(noise_level, 32, 12)).unflatten(-1, (BLOCKS, 6, DIM)) * 0.5 + rest

    def forward(self, noisy, noise_level, words, positions):
        x = self.enter(noisy) + positions + self.words[words].sum(1, keepdim=True)
        for block, modulation in zip(
            self.blocks, self.modulation(noise_level).unbind(1), strict=True
        ):
            x = block(x, modulation)
        return self.leave(x)


class Decoder(nn.Module):
    """Lays a learned sprite (colour, tint mask, opacity) for each token, back to front."""

    def __init__(self):
        super().__init__()
        start = torch.tensor([0, 0, 0, 1, -0.15])[:, None, None]
        self.atlas = nn.Parameter(start.repeat(len(scenes.KINDS), 1, SPRITE, SPRITE))

    def forward(self, latent, width):
        def resample(pixels, centre, log_size):
            at = ((pixel_centres(pixels) - centre) / log_size.exp()).clamp(-1, 1)
            return (1 - ((at[:, None] + 1) * (SPRITE - 1) / 2 - torch.arange(SPRITE)).abs()).relu()

        image, sprites = None, self.atlas.unbind()
        for token in latent:
            rows = resample(scenes.HEIGHT, token[1], token[3])
            placed = rows @ sprites[token[10:].argmax()] @ resample(width, token[0], token[2]).T
            colour, mask, opacity = placed.split([3, 1, 1])
            colour = (colour + mask * token[4:7, None, None]) * token[7:10, None, None]
            image = colour if image is None else image.lerp(colour, (8 * opacity).sigmoid())
        return image


def example(rng):
    words = [rng.choice(list(group)) for group in (scenes.SUBJECTS, scenes.COLOURS, scenes.TIMES)]
    width = rng.choice(scenes.WIDTHS)
    return scenes.compose(rng, *words, width), [WORDS.index(word) for word in words], width


def fit(model, loss, steps, rate, path):
    optimiser = torch.optim.Adam(model.parameters(), rate, betas=(0.9, 0.99), eps=1e-10, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1 - step / steps)
        optimiser.zero_grad()
        value = loss()
        value.backward()
        optimiser.step()
        if step % 250 == 249:
            print(path.stem, step + 1, f"{value.item():.5f}", flush=True)
            torch.save(model.state_dict(), path)


def train_dit(rng, path, steps=5000, batch=48):
    layers, words, widths = zip(*(example(rng) for _ in range(20000)), strict=True)
    data, words = (
        torch.tensor(np.stack([scenes.latent(one) for one in layers])),
        torch.tensor(words),
    )
    tables = torch.stack([position_table(width) for width in scenes.WIDTHS])
    sizes = torch.tensor([scenes.WIDTHS.index(width) for width in widths])
    model = DiT()
    model.mean, model.spread = data.mean(0), data.std(0)
    data = (data - model.mean) / model.spread.clamp(min=1e-3)
    weight = torch.tensor([3] * 4 + [1.5] * 6 + [0.3] * len(scenes.KINDS)) * (model.spread > 1e-3)

    def loss():
        pick, level = torch.randint(len(data), (batch,)), torch.rand(batch) * 0.95 + 0.05
        noisy = data[pick].lerp(torch.randn_like(data[pick]), level[:, None, None])
        error = model(noisy, level, words[pick], tables[sizes[pick]]) - data[pick]
        return (error**2 * weight / (level[:, None, None] + 0.2)).mean()

    fit(model, loss, steps, 4e-3, path)


def train_decoder(rng, path, steps=4000):
    model = Decoder()

    def loss():
        layers, _, width = example(rng)
        # Random tints and gaps show the decoder where each layer ends, and what it hides.
        layers = [vary(layer, index) for index, layer in enumerate(layers)]
        target = torch.tensor(scenes.draw(layers, width)).permute(2, 0, 1)
        image = model(torch.tensor(scenes.latent(layers)), width)
        return F.smooth_l1_loss(image, target, beta=0.05)

    def vary(layer, index):
        kind = "none" if 1 < index < scenes.LAYERS - 1 and rng.random() < 0.3 else layer.kind
        tint = (rng.random(), rng.random(), rng.random())
        return scenes.Layer(kind, layer.x, layer.y, layer.width, layer.height, tint, layer.light)

    fit(model, loss, steps, 0.03, path)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    train_dit(random.Random(0), folder / "dit.pt")
    train_decoder(random.Random(1), folder / "decoder.pt")
