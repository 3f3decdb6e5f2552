"""Progress, as apps write it for people. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass

from farm.facts import Progress

_AMOUNT = r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmgt]i?b?|b)(?![a-z]))?"
_PAIR = re.compile(rf"{_AMOUNT} ?(?:/|／|of) ?{_AMOUNT}")
_PERCENT = re.compile(r"(\d{1,3}(?:\.\d{1,9})?) ?[%％]")


@dataclass(frozen=True)
class ProgressReading:
    done: float
    total: float
    in_bytes: bool = False

    def event(self, whole: int = 0) -> Progress:
        """With `whole`, a share or a count of files becomes that share of so many bytes."""
        scale = whole / self.total if whole and not self.in_bytes else 1
        return Progress(round(self.done * scale), round(self.total * scale))


def parse_progress(text: str) -> ProgressReading | None:
    """Bytes if the text has them, else a percentage, else a count."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", " ".join(text.lower().split()))
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    pairs = [pair for pair in _PAIR.findall(text) if float(pair[2])]
    for done, unit, total, total_unit in pairs:
        if total_unit:
            return ProgressReading(
                _bytes(done, unit or total_unit), _bytes(total, total_unit), True
            )
    if percent := _PERCENT.search(text):
        return ProgressReading(float(percent[1]), 100)
    return ProgressReading(float(pairs[0][0]), float(pairs[0][2])) if pairs else None


def parse_bar(text: str, last: ProgressReading | None) -> ProgressReading | None:
    """A bar's text is its position alone: a share in Compose, and by custom of 100 in Views."""
    if not re.fullmatch(r"\d{1,3}\.\d{1,20}", text):
        return parse_progress(text)
    position = float(text)
    is_share = position < 1 or (position == 1 and last is not None and last.done > 1)
    return ProgressReading(position * 100 if is_share else position, 100)


def _bytes(number: str, unit: str) -> float:
    return float(float(number) * (1024 if "i" in unit else 1000) ** "bkmgt".index(unit[0]))
