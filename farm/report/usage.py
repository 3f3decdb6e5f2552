"""Where each chip's time went, and the most memory that the app used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from farm.results.summary import CellRecord, Summary

ACTIVITIES = ("install", "download", "generate", "check", "retried", "other")
_BY_FIRST_WORD = {
    "install": "install",
    "use": "install",
    "download": "download",
    "update": "download",
    "generate": "generate",
    "self-check": "generate",
    "trace": "check",
    "copy": "check",
    "compare": "check",
    "check": "check",
    "list": "check",
    "read": "check",
}


@dataclass(frozen=True)
class Usage:
    chip: str
    seconds: dict[str, float]
    """By activity, added up over the chip's phones."""
    peak_pss_mb: int | None
    peak_dma_mb: int | None
    lowest_free_mb: int | None


def usage(summary: Summary, chips: Iterable[str]) -> list[Usage]:
    used = {chip: [c for c in summary.cells if c.chip == chip and c.phone] for chip in chips}
    return [_of_chip(chip, cells) for chip, cells in used.items() if cells]


def _of_chip(chip: str, cells: list[CellRecord]) -> Usage:
    seconds: dict[str, float] = defaultdict(float)
    for cell in cells:
        steps, named = list(cell.steps), 0.0
        while steps:
            step = steps.pop()
            activity = _BY_FIRST_WORD.get(step.name.partition(" ")[0])
            if step.steps and activity in (None, "install"):
                steps += step.steps  # An older build's set-up, or a step of the user's own.
            elif activity:
                seconds[activity] += step.seconds
                named += step.seconds
        seconds["other"] += max(0.0, cell.seconds - named)
        seconds["retried"] += sum(attempt.seconds for attempt in cell.attempts)
    free = (s.available_mb for cell in cells for s in cell.samples if s.available_mb is not None)
    return Usage(
        chip,
        {name: round(seconds[name], 3) for name in ACTIVITIES if seconds[name]},
        max(filter(None, (cell.peak_pss_mb for cell in cells)), default=None),
        max(filter(None, (cell.peak_dma_mb for cell in cells)), default=None),
        min(free, default=None),
    )
