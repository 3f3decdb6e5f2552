"""TAEF2, a small real autoencoder for FLUX.2, with places to put a fault into its arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

Change = Callable[[Tensor, str], Tensor]
"""Takes a tensor and the name of its convolution."""
ENLARGING = ("7", "12", "17")
"""The convolutions that follow a doubling of the size."""

torch.set_grad_enabled(False)


def unchanged(x: Tensor, _: str) -> Tensor:
    return x


@dataclass(frozen=True)
class Arithmetic:
    before: Change = unchanged
    kernel: Change = unchanged
    bias: Change = unchanged
    after: Change = unchanged


USUAL = Arithmetic()


class Autoencoder:
    def __init__(self, folder: Path) -> None:
        self.encoder, self.decoder = (
            {
                name: values.float()
                for name, values in torch.load(
                    folder / f"taef2_{part}.pth", map_location="cpu", weights_only=True
                ).items()
            }
            for part in ("encoder", "decoder")
        )

    def encode(self, pixels: np.ndarray) -> Tensor:
        x = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
        return self._run(self.encoder, x, USUAL).contiguous()

    def decode(self, latent: Tensor, how: Arithmetic = USUAL, nan: float = 0) -> np.ndarray:
        x = self._run(self.decoder, 3 * torch.tanh(latent / 3), how)[0]
        levels = (255 * x.nan_to_num(nan).clamp(0, 1)).round()
        return levels.byte().permute(1, 2, 0).contiguous().numpy()

    def _run(self, weights: dict[str, Tensor], x: Tensor, how: Arithmetic) -> Tensor:
        def convolve(x: Tensor, name: str, stride: int = 1) -> Tensor:
            kernel, bias = how.kernel(weights[f"{name}.weight"], name), weights.get(f"{name}.bias")
            bias = None if bias is None else how.bias(bias, name)
            x = functional.conv2d(how.before(x, name), kernel, bias, stride, kernel.shape[3] // 2)
            return how.after(x, name)

        decoding = weights is self.decoder
        x = x.contiguous(memory_format=torch.channels_last)
        for layer in sorted({name.partition(".")[0] for name in weights}, key=int):
            if f"{layer}.bias" in weights:
                x = convolve(x, layer)
                x = x.relu_() if decoding and layer == "1" else x
            elif f"{layer}.weight" in weights and decoding:
                x = convolve(functional.interpolate(x, scale_factor=2), layer)
            elif f"{layer}.weight" in weights:
                x = convolve(x, layer, stride=2)
            else:
                if f"{layer}.pool.0.weight" in weights:
                    gain, shift = (weights[f"{layer}.pool.1.{part}"] for part in ("weight", "bias"))
                    wide = convolve(x, f"{layer}.pool.0")
                    wide = functional.group_norm(wide, 4, gain, shift)
                    x = x + convolve(wide.relu_(), f"{layer}.pool.3")
                inner = convolve(x, f"{layer}.conv.0").relu_()
                inner = convolve(inner, f"{layer}.conv.2").relu_()
                x = convolve(inner, f"{layer}.conv.4").add_(x).relu_()
        return x
