"""Evidence, made small enough to go inside `report.html`. The files themselves stay beside it."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from farm.report.store import evidence
from farm.report.text import legal

_FORMATS = ("PNG", "JPEG", "WEBP")
_MOST_PIXELS = 50_000_000
_TAIL_BYTES = 1_000_000
_LAST_LINES = 60
_ERROR_LINES = 60
_LINE_LENGTH = 240
_ERROR = re.compile(r"^\S+ +\S+ +(?:\S+ +){2,3}[EF] ")


class Pictures:
    """Data URIs, each held once however many cells show it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.uris: dict[str, int] = {}

    def add(self, names: Iterable[str], *, side: int, budget: int) -> dict[str, int]:
        """Each name's place in `uris`. The names come most wanted first; `budget` is in bytes."""
        waiting, places = list(dict.fromkeys(names)), {}
        with ThreadPoolExecutor(4) as pool:
            for start in range(0, len(waiting), 16):
                if budget <= 0:
                    break
                batch = waiting[start : start + 16]
                for name, uri in zip(
                    batch, pool.map(lambda name: self._uri(name, side), batch), strict=True
                ):
                    if uri:
                        budget -= 0 if uri in self.uris else len(uri)
                        places[name] = self.uris.setdefault(uri, len(self.uris))
        return places

    def _uri(self, name: str, side: int) -> str | None:
        if not (path := evidence(self._folder, name)):
            return None
        try:
            kind, data = _reduced(path, side)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return None  # An app's broken output is ordinary input here.
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _reduced(path: Path, side: int) -> tuple[str, bytes]:
    with Image.open(path, formats=_FORMATS) as image:
        if image.width * image.height > _MOST_PIXELS:
            raise ValueError("too large to show")
        if max(image.size) <= side and path.stat().st_size <= side * side // 4:
            image.load()
            return str(image.format).lower(), path.read_bytes()
        image.thumbnail((side, side))
        data = io.BytesIO()
        image.convert("RGB").save(data, "JPEG", quality=82)
        return "jpeg", data.getvalue()


def is_picture(name: str) -> bool:
    return name.lower().endswith((".png", ".jpg", ".jpeg", ".webp"))


def excerpts(folder: Path, names: Iterable[str], budget: int) -> dict[str, str]:
    found = {}
    for name in dict.fromkeys(names):
        if budget > 0 and (path := evidence(folder, name)):
            try:
                found[name] = excerpt(_tail(path))
            except OSError:
                continue
            budget -= len(found[name])
    return found


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        skipped = file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return "[...]\n" * bool(skipped) + file.read(_TAIL_BYTES).decode(errors="replace")


def excerpt(text: str) -> str:
    """A log's ends, and the errors between them: a phone's chatter soon buries a crash."""
    lines = text.splitlines()
    errors = [number for number, line in enumerate(lines) if _ERROR.match(line[:_LINE_LENGTH])]
    numbers = range(len(lines))
    kept = sorted({*numbers[:20], *errors[-_ERROR_LINES:], *numbers[-_LAST_LINES:]})
    shown = []
    for before, number in zip([-1, *kept], kept, strict=False):
        if number - before > 1:
            shown.append(f"[{number - before - 1} lines left out]")
        shown.append(legal(lines[number][:_LINE_LENGTH]))
    return "\n".join(shown)
