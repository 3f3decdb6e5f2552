"""Where each chip's time went, and the most memory that the app used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from farm.language import later
from farm.results.summary import CellRecord, StepRecord, Summary

ACTIVITIES = {
    "install": later("installing"),
    "download": later("downloading"),
    "launch": later("starting the app"),
    "generate": later("generating"),
    "check": later("checking"),
    "wait": later("waiting"),
    "evidence": later("saving evidence"),
    "retried": later("attempts that were retried"),
    "other": later("other"),
}


@dataclass(frozen=True)
class Usage:
    chip: str
    seconds: dict[str, float]
    """By activity, added up over the chip's phones."""
    slowest: tuple[float, str] | None
    """The longest single step: its seconds and its name."""
    peak_pss_mb: int | None
    peak_dma_mb: int | None
    lowest_free_mb: int | None


def usage(summary: Summary, chips: Iterable[str]) -> list[Usage]:
    used = {chip: [c for c in summary.cells if c.chip == chip and c.phone] for chip in chips}
    return [_of_chip(chip, cells) for chip, cells in used.items() if cells]


def _of_chip(chip: str, cells: list[CellRecord]) -> Usage:
    seconds: dict[str, float] = defaultdict(float)
    steps = [step for cell in cells for step in _own_times(cell.steps, "other")]
    for own, _name, activity in steps:
        seconds[activity] += own
    for cell in cells:
        seconds["other"] += max(0.0, cell.seconds - sum(step.seconds for step in cell.steps))
        seconds["retried"] += sum(attempt.seconds for attempt in cell.attempts)
    free = (s.available_mb for cell in cells for s in cell.samples if s.available_mb is not None)
    return Usage(
        chip,
        {name: round(seconds[name], 3) for name in ACTIVITIES if seconds[name]},
        max(steps)[:2] if steps else None,
        max(filter(None, (cell.peak_pss_mb for cell in cells)), default=None),
        max(filter(None, (cell.peak_dma_mb for cell in cells)), default=None),
        min(free, default=None),
    )


def _own_times(steps: list[StepRecord], around: str) -> Iterator[tuple[float, str, str]]:
    """Each step's seconds without those of the steps inside it, its name and its activity."""
    for step in steps:
        activity = step.kind or around
        yield max(0.0, step.seconds - sum(it.seconds for it in step.steps)), step.name, activity
        yield from _own_times(step.steps, activity)
