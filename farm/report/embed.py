"""Evidence, made small enough to go inside `report.html`. The files themselves stay beside it."""

from __future__ import annotations

import base64
import hashlib
import io
import re
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from farm.images import heatmap
from farm.report.text import legal
from farm.results.store import evidence

_FORMATS = ("PNG", "JPEG", "WEBP")
_MOST_PIXELS = 50_000_000
_LARGEST_FILE = 64 << 20
_HEAT_MAP_SIDE = 512
_BROKEN = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_TAIL_BYTES = 1 << 20
_LAST_LINES = 60
_ERROR_LINES = 60
_LINE_LENGTH = 240
_ERROR = re.compile(r"^\S+ +\S+ +(?:\S+ +){2,3}[EF] ")


class Pictures:
    """Data URIs, each held once however many files have its bytes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._made: dict[tuple[bytes, int], str | None] = {}
        self.uris: dict[str, int] = {}
        self.places: dict[str, int] = {}
        """For each file's name, its place in `uris`."""

    def add(self, names: Iterable[str], *, side: int, budget: int) -> None:
        """The names come most wanted first. `budget` is in bytes."""
        waiting = [name for name in dict.fromkeys(names) if name not in self.places]
        with ThreadPoolExecutor(4) as pool:
            for start in range(0, len(waiting), 16):
                if budget <= 0:
                    break
                batch = waiting[start : start + 16]
                uris = pool.map(lambda name: self._uri(self._read(name), side), batch)
                budget -= sum(map(self._keep, batch, uris))

    def add_heat_map(self, name: str, golden: str, actual: str) -> None:
        """For an image that passed, since a run saves heat maps only of failures."""
        with suppress(*_BROKEN):
            pair = [np.asarray(_open(self._read(each)).convert("RGB")) for each in (golden, actual)]
            self._keep(name, self._uri(heatmap.render(*pair), _HEAT_MAP_SIDE))

    def is_blank(self, name: str) -> bool:
        """One flat colour, as a screen that is off or protected gives."""
        try:
            pixels = np.asarray(_open(self._read(name)).convert("RGB"))[::4, ::4]
        except _BROKEN:
            return False
        return bool(np.ptp(pixels, axis=(0, 1)).max() <= 2)

    def _keep(self, name: str, uri: str | None) -> int:
        """Returns how many bytes it adds to the page."""
        if not uri:
            return 0
        size = 0 if uri in self.uris else len(uri)
        self.places[name] = self.uris.setdefault(uri, len(self.uris))
        return size

    def _read(self, name: str) -> bytes:
        with suppress(OSError):
            if (path := evidence(self._folder, name)) and path.stat().st_size <= _LARGEST_FILE:
                return path.read_bytes()
        return b""

    def _uri(self, data: bytes, side: int) -> str | None:
        key = hashlib.sha256(data).digest(), side
        if key not in self._made:
            try:
                kind, small = _reduced(data, side)
                self._made[key] = f"data:image/{kind};base64,{base64.b64encode(small).decode()}"
            except _BROKEN:
                self._made[key] = None  # An app may well hand over a broken file.
        return self._made[key]


def _open(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > _MOST_PIXELS:
        raise ValueError("too large to show")
    return image


def _reduced(data: bytes, side: int) -> tuple[str, bytes]:
    image = _open(data)
    if max(image.size) <= side and len(data) <= side * side // 4:
        image.load()
        return str(image.format).lower(), data
    image.thumbnail((side, side))
    small = io.BytesIO()
    image.convert("RGB").save(small, "JPEG", quality=82)
    return "jpeg", small.getvalue()


def is_picture(name: str) -> bool:
    return name.lower().endswith((".png", ".jpg", ".jpeg", ".webp"))


def excerpts(folder: Path, wanted: Mapping[str, Collection[str]], budget: int) -> dict[str, str]:
    """`wanted` has each text file's name, and the lines that its excerpt must keep."""
    found = {}
    for name, deciding in wanted.items():
        if budget > 0 and (path := evidence(folder, name)):
            with suppress(OSError):
                if "\0" not in (text := tail(path))[:512]:
                    found[name] = excerpt(text, deciding)
                    budget -= len(found[name])
    return found


def tail(path: Path) -> str:
    with path.open("rb") as file:
        skipped = file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return ("[...]\n" if skipped else "") + file.read(_TAIL_BYTES).decode(
            "utf-8-sig", "replace"
        )


def excerpt(text: str, deciding: Collection[str] = ()) -> str:
    """A log's ends, its errors, and the deciding lines with their neighbours."""
    lines, marks = text.splitlines(), [line.strip() for line in deciding if line.strip()]
    errors = [number for number, line in enumerate(lines) if _ERROR.match(line[:_LINE_LENGTH])]
    marked = [n for n, line in enumerate(lines) if any(mark in line for mark in marks)][
        :_ERROR_LINES
    ]
    numbers = range(len(lines))
    near = (n for number in marked for n in numbers[max(0, number - 3) : number + 4])
    kept = sorted({*numbers[:20], *errors[-_ERROR_LINES:], *near, *numbers[-_LAST_LINES:]})
    shown = []
    for before, number in zip([-1, *kept], kept, strict=False):
        if number - before > 1:
            shown.append(f"[{number - before - 1} lines left out]")
        shown.append(legal(lines[number][: _LINE_LENGTH * (8 if number in marked else 1)]))
    return "\n".join(shown)
