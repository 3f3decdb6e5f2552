"""What a virtual phone runs for the rehearsal's app. The real one is in tools/doctor/app."""

from __future__ import annotations

import io
import time
import zlib
from collections.abc import Mapping
from itertools import product
from typing import Any

from farm.demo.phones.apps import Process, VirtualApp
from farm.demo.phones.views import Row, Views

_ROWS: list[Row] = [
    {"field": "request", "hint": "Request"},
    {"text": "Steps: {steps}"},
    {"slider": "steps", "stops": "stops"},
    {"button": "{button}", "do": "work"},
    {"text": "{status}"},
]
_SIDE = 128
_COLOURS = [(150, 185, 220), (105, 125, 150), (85, 125, 80), (70, 75, 45)]


class RehearsalApp(VirtualApp):
    def activity(self, process: Process, name: str, extras: Mapping[str, str]) -> None:
        table = f"{process.external}/model/table.bin"
        values: dict[str, Any] = {"screen": "main", "request": "", "steps": 3, "stops": [3, 4, 5]}

        def work() -> str:
            if not values["request"]:
                return "Fill in the field first"
            if not process.files.exists(table):
                url = f"{values['request'].removesuffix('/')}/table.bin"
                process.files.write(table, process.http(url).read())
                return "Downloaded"
            png = draw(process.files.read(table), values["request"], values["steps"])
            folder = f"{process.shared}/Pictures/dimensity-farm-rehearsal"
            process.files.write(f"{folder}/{time.time_ns()}.png", png)
            return "Saved"

        def show(status: str) -> None:
            ready = process.files.exists(table)
            values.update(status=status, button="Generate" if ready else "Download")

        def act(action: str) -> None:
            if action == "work":
                show(work())

        if "views" not in process.state:
            show("Ready")
            Views(process, {"main": _ROWS}, values, act).show()
            process.log("V", "dimensity-farm", "rehearsal: the app started")


def draw(table: bytes, request: str, steps: int) -> bytes:
    """As a PNG, the pixels that Painter.java draws."""
    import numpy as np  # Most virtual phones never need it.
    from PIL import Image

    entries, key = np.frombuffer(table, np.int8).astype(int), zlib.crc32(request.encode())

    def entry(kind: Any, x: Any, y: Any) -> Any:
        return entries[(key + 997 * kind + x + 61 * y) % len(entries)]

    def noise(kind: Any, side: int, x: Any, y: Any) -> Any:
        total = 0
        for right, down in product((0, 1), repeat=2):
            across = x % side if right else side - x % side
            along = y % side if down else side - y % side
            total += across * along * entry(kind, x // side + right, y // side + down)
        return total // side**2

    y, x = np.indices((_SIDE, _SIDE))
    layer, light = np.zeros_like(x), np.zeros_like(x)
    for hill in range(1, len(_COLOURS)):
        top = 10 + 27 * hill + (noise(hill, 48, x, 0) >> 2) + (noise(hill, 12, x, 0) >> 4)
        layer[y > top] = hill
    for step in range(steps):
        light += noise(8 * layer + step, 48 >> step, x + y // 3, 2 * y) >> (2 + step * 3 // 4)
    tint = entry(layer[..., None], np.arange(3), 99) >> 2
    pixels = (np.array(_COLOURS)[layer] + tint + light[..., None]).clip(0, 255)
    png = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(png, "PNG")
    return png.getvalue()


BUILT_IN = {"dev.dimensityfarm.rehearsal": RehearsalApp()}
