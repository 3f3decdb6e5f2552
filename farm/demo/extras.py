"""What a request may ask beyond a prompt: guidance, a LoRA, and inpainting."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageOps

from farm.demo.task import AppError

OPTIONS = ("guidance", "lora")
INPUTS = ("image", "mask")
# A colour filter stands in for each LoRA: its dark and its light.
_LORAS = {"sepia": ("#2b1a08", "#ffeccb"), "blueprint": ("#06225c", "#e6f0ff")}


@dataclass(frozen=True)
class Extras:
    guidance: float
    """Scales the text's embedding."""
    lora: str
    image: Image.Image | None
    mask: Image.Image | None
    """White where `image` is painted over."""

    @classmethod
    def read(cls, options: Mapping[str, Any], inputs: Mapping[str, bytes]) -> Extras:
        lora = str(options.get("lora") or "")
        if lora and lora not in _LORAS:
            raise AppError(f"There is no LoRA {lora}.")
        if ("image" in inputs) != ("mask" in inputs):
            raise AppError("Inpainting needs both an image and a mask.")
        try:
            image, mask = (Image.open(io.BytesIO(inputs[n])) if inputs else None for n in INPUTS)
            return cls(float(options.get("guidance", 1)), lora, image, mask)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise AppError(f"An option or an input cannot be read: {error}") from error

    def apply(self, png: bytes) -> bytes:
        if not (self.lora or self.image):
            return png
        picture = Image.open(io.BytesIO(png)).convert("RGB")
        if self.lora:
            picture = ImageOps.colorize(picture.convert("L"), *_LORAS[self.lora])
        if self.image and self.mask:
            source = self.image.convert("RGB").resize(picture.size)
            picture = Image.composite(picture, source, self.mask.convert("L").resize(picture.size))
        picture.save(saved := io.BytesIO(), "PNG")
        return saved.getvalue()
