"""The cells, minutes and gigabytes that a run would take. It touches no phone's state."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from farm.app.config import BuildUnderTest
from farm.errors import FarmFault
from farm.history.store import History
from farm.lab import Lab
from farm.matrix.schema import Matrix
from farm.pool.jobs import DOWNLOADED, Job
from farm.pool.scheduler import estimate
from farm.run.jobs import Workload, rule_out
from farm.run.selection import Cell, Selection

_HEADINGS = ("chip", "phones", "cells", "install", "downloads", "GB", "compiles", "minutes")


@dataclass(frozen=True)
class _ChipPlan:
    row: tuple[object, ...]
    seconds: float
    phone_seconds: float
    gigabytes: float


def describe_plan(selection: Selection, subject: BuildUnderTest, cells: Sequence[Cell]) -> str:
    matrix, reusing = selection.matrix, selection.reusing_chips(subject.build.version_code)
    cells = [rule_out(cell, reusing, subject) for cell in cells]
    work = Workload(
        selection, subject, cells, History(matrix.state).durations(bool(matrix.virtual))
    )
    jobs, attached = work.jobs(), _phones(matrix)

    def plan_of(chip: str) -> _ChipPlan:
        phones = {f"{chip}/{number}": chip for number in range(attached[chip] or 1)}
        states = dict.fromkeys(phones, DOWNLOADED) if chip in reusing else None
        own = [job for job in jobs if job.chip == chip]
        guess = estimate(own, phones, work.costs, states)
        each = subject.lock.download_bytes(matrix.chips[chip].platform) if subject.lock else 0
        size = guess.downloads[chip] * each / 1024**3
        seconds = guess.seconds + (work.costs.install if states else 0)
        row = (
            *(chip, attached[chip] or "none", len(own), "in place" if states else "fresh"),
            *(guess.downloads[chip], f"{size:.3g}" if each else "?"),
            *(sum(job.id in work.compiling for job in own), f"{seconds / 60:.1f}"),
        )
        return _ChipPlan(row, seconds, guess.phone_seconds, size)

    plans = [plan_of(chip) for chip in dict.fromkeys(job.chip for job in jobs)]
    longest = max((plan.seconds for plan in plans), default=0)
    total = (
        f"{len(cells)} cells ({sum(bool(cell.ruled_out) for cell in cells)} ruled out): "
        f"about {longest / 60:.1f} minutes, "
        f"{sum(plan.phone_seconds for plan in plans) / 60:.1f} phone-minutes and "
        f"{sum(plan.gigabytes for plan in plans):.3g} GB to the phones."
    )
    table = _table([_HEADINGS, *(plan.row for plan in plans)])
    return "\n".join(
        [*table, total, *_advice(selection, work, cells, jobs), _basis(matrix, work, jobs)]
    )


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    texts = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in texts]


def _advice(
    selection: Selection, work: Workload, cells: Sequence[Cell], jobs: Sequence[Job]
) -> Iterator[str]:
    if selection.profile.mirror:
        yield "The mirror fetches each file from the origin once."
    if drawing := {cell.test: cell for cell in cells if work.counts_to_draw(cell)}:
        count = sum(len(work.counts_to_draw(cell)) for cell in drawing.values())
        minutes = sum(job.seconds for job in jobs if job.id in drawing) / 60
        first = next(iter(drawing.values()))
        tier = selection.matrix.model.tiers[first.tier or ""]
        cheaper = work.forecast.why_drawn(tier, work.counts_to_draw(first)[0])
        yield (
            f"Drawing {count} step counts takes {minutes:.1f} of these phone-minutes. "
            f"To prove them by their files instead, {cheaper}."
        )
    if any(cell.test in work.compiling and cell.needs == DOWNLOADED for cell in cells):
        yield "Each tier is taken to compile on a fresh install, unless `model.compiled` is set."


def _basis(matrix: Matrix, work: Workload, jobs: Sequence[Job]) -> str:
    recorded = sum(job.id in work.recorded for job in jobs)
    if not recorded and matrix.times.model_fields_set:
        return "Times are from the matrix's `times`, and guesses for the rest."
    if not recorded:
        return "Times are guesses until a first run. Give your own under `times`."
    if recorded == len(jobs):
        return "Times are from history."
    return f"Times are from history for {recorded} of {len(jobs)} cells, and guesses for the rest."


def _phones(matrix: Matrix) -> Counter[str]:
    if matrix.virtual:
        return Counter(matrix.virtual.phones or tuple(matrix.chips))
    with suppress(FarmFault), Lab(matrix) as lab:
        return Counter(unit.chip.id for unit in lab.discover().units)
    return Counter()
