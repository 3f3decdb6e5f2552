"""The arithmetic: a prompt and a seed go through four DiT graphs and a decoder."""

from __future__ import annotations

import functools
import hashlib
import io
import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farm.demo.published import GRAPHS, DemoTier
from farm.demo.tracer import TensorWriter

Floats = NDArray[np.float32]


class Model:
    """One tier, on one chip. `read` gives a file's bytes by its path in the model."""

    def __init__(self, read: Callable[[str], bytes], tier: DemoTier, platform: str) -> None:
        self._read = read
        self._tier = tier
        self._config = json.loads(read("config.json"))
        self._words = np.load(io.BytesIO(read("text_encoder.npy")))
        self._graphs = {name: open_graph(read(tier.graph(name))) for name in GRAPHS}
        self._scale = None if tier.precision == "fp16" else float(self._config["int16_scale"])
        self.tracer = TensorWriter(None)
        # Each chip has a rounding grid of its own.
        self._grid = np.float32(1 + _digest(platform)[0] / 256)

    def encode(self, prompt: str) -> Floats:
        """A subject, a colour and a time of day. The text's hash picks any that it leaves out."""
        said = re.findall("[a-z]+", prompt.lower())
        groups: list[list[str]] = self._config["words"]
        vocabulary = [word for group in groups for word in group]
        chosen = [
            next((word for word in said if word in group), group[fate % len(group)])
            for group, fate in zip(groups, _digest(prompt), strict=False)
        ]
        text: Floats = self._words[[vocabulary.index(word) for word in chosen]].sum(0)
        return text

    def denoise(
        self, text: Floats, prompt: str, seed: int, steps: int, first_row: int = 0
    ) -> Iterator[Floats]:
        """The latent after each Euler step."""
        latent = _noise(f"{seed} {prompt}", self._config["latent"])
        position = self._table(self._tier.position_table).reshape(len(latent), -1)
        table = self._table(self._tier.step_table(steps)).reshape(steps, 4, 6, -1)
        self.tracer.add("position", 0, "dit0", "input", position, self._scale)
        self.tracer.add("text", 0, "dit0", "input", text)
        with np.errstate(invalid="ignore"):  # An NPU gives no warning of a NaN.
            more = {"dit0": {"context": self._real(position) + text}}
        for step in range(steps):
            x = latent
            self.tracer.add("latent", step, "dit0", "input", latent)
            for name, row in zip(GRAPHS[:4], table[min(step + first_row, steps - 1)], strict=True):
                self.tracer.add("step_table", step, name, "input", row, self._scale)
                x = self._run(name, x, modulation=self._real(row), **more.get(name, {}))
                self.tracer.add("hidden", step, name, "output", x)
            latent = latent + (x - latent) / np.float32(steps - step)
            yield latent

    def decode(self, latent: Floats) -> bytes:
        """A PNG."""
        width, height = self._tier.width, self._tier.height
        rgb = self._run("vae", latent, xs=_centres(width, height), ys=_centres(height, height))
        self.tracer.add("latent", None, "vae", "input", latent)
        self.tracer.add("image", None, "vae", "output", rgb)
        # As on Arm, where a NaN converts to the integer 0, on a scale that is centred on grey.
        levels = np.nan_to_num(np.rint(rgb * 255 - 128)).clip(-128, 127) + 128
        png = io.BytesIO()
        Image.fromarray(levels.astype(np.uint8).transpose(1, 2, 0)).save(png, "PNG")
        return png.getvalue()

    def _table(self, path: str) -> NDArray[Any]:
        return np.frombuffer(self._read(path), "<i2" if self._scale else "<f2")

    def _real(self, table: NDArray[Any]) -> Floats:
        return table.astype(np.float32) * np.float32(self._scale or 1)

    def _run(self, graph: str, value: Floats, **more: Floats) -> Floats:
        """Activations leave a graph with 16 bits."""
        output = self._graphs[graph].run(None, {"input": value, **more})[0] * self._grid
        rounded: Floats = output.astype(np.float16).astype(np.float32) / self._grid
        return rounded


@functools.lru_cache(maxsize=16)
def open_graph(graph: bytes) -> Any:
    """Sessions hold no state, so phones with the same bytes share one."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Higher levels fuse W8A16 weights into kernels whose results depend on the host's processor.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _digest(text: str, size: int = 8) -> bytes:
    return hashlib.shake_128(text.encode(errors="replace")).digest(size)


def _noise(key: str, shape: list[int]) -> Floats:
    """Box-Muller over a hash, since numpy does not promise the same stream in every release."""
    words = np.frombuffer(_digest(key, 8 * shape[0] * shape[1]), "<u4")
    radius, turn = ((words + 0.5) / 2**32).reshape(2, *shape)
    noise: Floats = (np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)).astype(np.float32)
    return noise


def _centres(pixels: int, height: int) -> Floats:
    return ((np.arange(pixels)[:, None] + 0.5 - pixels / 2) / (height / 2)).astype(np.float32)
