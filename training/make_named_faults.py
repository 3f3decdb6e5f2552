"""Decode five pictures with the faults that data/cases.tsv names as PICTURE--FAULT. Needs torch.

python training/make_named_faults.py DATA
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from decoder import Arithmetic, Autoencoder, Change
from faults import by_channel, by_tensor, cast
from lists import DECODED
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

SIDE = 256


def overflow(layer: str, share: float) -> Change:
    """That share of the layer's values passes fp16's largest number."""

    def after(x: Tensor, name: str) -> Tensor:
        if name != layer:
            return x
        gain = 65520 / x.abs().flatten().topk(max(2, int(share * x.numel()))).values[-1]
        return (x * gain).half().float() / gain

    return after


def ways(model: Autoencoder, z: Tensor) -> dict[str, Callable[[], np.ndarray]]:
    def decode(latent: Tensor, **changes: Change) -> np.ndarray:
        return model.decode(latent, Arithmetic(**changes))

    def tiled() -> np.ndarray:
        rows = [[decode(tile) for tile in row.chunk(2, 3)] for row in z.chunk(2, 2)]
        return np.vstack([np.hstack(row) for row in rows])

    _, channels, height, width = z.shape
    noise, step = torch.randn_like(z), z.abs().max() / 32767
    as_fp16 = (z / step).round().short().view(torch.float16).float()
    padded = functional.pad(z, (0, 1)).flatten(2)[..., : height * width].reshape(z.shape)
    patches = z.reshape(1, channels, height // 2, 2, width // 2, 2).transpose(3, 5)
    return {
        "golden": lambda: decode(z),
        "fp16": lambda: decode(z, **cast(torch.float16)),
        "bf16": lambda: decode(z, **cast(torch.bfloat16)),
        "w8a16": lambda: decode(z, kernel=by_channel(8), after=by_tensor(16)),
        "w8a8": lambda: decode(z, kernel=by_channel(8), after=by_tensor(8)),
        "int16-as-fp16": lambda: decode(as_fp16),
        "int16-as-fp16-no-nan": lambda: decode(as_fp16.nan_to_num(0)),
        "fp16-as-int16": lambda: decode(z.half().view(torch.int16).float() * step),
        "overflow-early": lambda: decode(z, after=overflow("7", 1e-5)),
        "overflow-late": lambda: decode(z, after=overflow("17", 2e-6)),
        "scale-x0.36": lambda: decode(z * 0.3611),
        "scale-x2.8": lambda: decode(z / 0.3611),
        "channels-rolled": lambda: decode(z.roll(1, 1)),
        "nhwc-as-nchw": lambda: decode(z.permute(0, 2, 3, 1).reshape(z.shape)),
        "latent-stride": lambda: decode(padded),
        "patches-transposed": lambda: decode(patches.reshape(z.shape)),
        "left-noise-0.3": lambda: decode(0.7 * z + 0.3 * noise),
        "left-noise-0.5": lambda: decode(0.5 * z + 0.5 * noise),
        "never-denoised": lambda: decode(noise),
        "tiles-no-overlap": tiled,
    }


def main(data: Path) -> None:
    torch.manual_seed(0)
    model, pictures = Autoencoder(data), data / "pictures"
    for name, source in DECODED.items():
        picture = ImageOps.fit(Image.open(pictures / f"{source}.png"), (SIDE, SIDE), Image.LANCZOS)
        for kind, decode in ways(model, model.encode(np.asarray(picture))).items():
            Image.fromarray(decode()).save(pictures / f"{name}--{kind}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
