"""The cells, minutes and gigabytes that a run would take. It touches no phone's state."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from farm.errors import FarmFault
from farm.history.store import History
from farm.lab import Lab
from farm.matrix.schema import Matrix
from farm.pool.jobs import DOWNLOADED
from farm.pool.scheduler import estimate
from farm.run import jobs
from farm.run.build_under_test import read_subject
from farm.run.selection import Cell, Selection


def describe_plan(selection: Selection, cells: Sequence[Cell]) -> str:
    matrix = selection.matrix
    subject = read_subject(matrix, selection.apk, cells)
    reusing = jobs.reusing_chips(selection, subject)
    cells = [jobs.rule_out(cell, reusing, subject) for cell in cells]
    durations = History(matrix.state).durations(bool(matrix.virtual))
    work, costs, attached = (
        jobs.jobs_from(cells, durations),
        jobs.costs_from(durations),
        _phones(matrix),
    )
    rows: list[tuple[str, ...]] = [
        ("chip", "phones", "cells", "install", "downloads", "GB", "minutes")
    ]
    longest = busy = gigabytes = 0.0
    for chip in dict.fromkeys(job.chip for job in work):
        phones = {f"{chip}/{n}": chip for n in range(attached[chip] or 1)}
        states = dict.fromkeys(phones, DOWNLOADED) if chip in reusing else None
        own = [job for job in work if job.chip == chip]
        guess = estimate(own, phones, costs, states)
        each = subject.lock.download_bytes(matrix.chips[chip].platform) if subject.lock else 0
        size, seconds = (
            guess.downloads[chip] * each / 1024**3,
            guess.seconds + costs.install * bool(states),
        )
        longest, busy, gigabytes = (
            max(longest, seconds),
            busy + guess.phone_seconds,
            gigabytes + size,
        )
        figures = (guess.downloads[chip], f"{size:.3g}" if each else "?", f"{seconds / 60:.1f}")
        how = "in place" if states else "fresh"
        rows.append(tuple(map(str, (chip, attached[chip] or "none", len(own), how, *figures))))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    skipped = sum(bool(cell.ruled_out) for cell in cells)
    return "\n".join(
        [
            *table,
            f"{len(cells)} cells ({skipped} ruled out): about {longest / 60:.1f} minutes, "
            f"{busy / 60:.1f} phone-minutes and {gigabytes:.3g} GB to the phones.",
            *(["The mirror fetches each file from the origin once."] * selection.profile.mirror),
            _basis(sum(job.id in durations.cells for job in work), len(work)),
        ]
    )


def _basis(recorded: int, jobs: int) -> str:
    if not recorded:
        return "Times are guesses until a first run."
    if recorded == jobs:
        return "Times are from history."
    return f"Times are from history for {recorded} of {jobs} cells, and guesses for the rest."


def _phones(matrix: Matrix) -> Counter[str]:
    if matrix.virtual:
        return Counter(matrix.virtual.phones or tuple(matrix.chips))
    with suppress(FarmFault), Lab(matrix) as lab:
        return Counter(unit.chip.id for unit in lab.discover().units)
    return Counter()
