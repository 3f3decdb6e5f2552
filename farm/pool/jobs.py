"""Jobs, the install states that they need, and what it costs to move between states."""

from __future__ import annotations

import heapq
import itertools
from dataclasses import dataclass

INSTALLED = "installed"
OPENED = "opened"
DOWNLOADED = "downloaded"
COLD = "cold"
UPGRADED = "upgraded"


@dataclass(frozen=True)
class Job:
    """One test on one chip. `leaves` is the state afterwards; "" means nothing usable."""

    id: str
    chip: str
    needs: str
    leaves: str
    seconds: float
    headline: bool = False


@dataclass(frozen=True)
class Costs:
    """Seconds. `upgrade` is the whole way from nothing to an upgraded install."""

    install: float
    download: float
    upgrade: float

    def between(self, state: str, needs: str) -> float:
        if satisfies(state, needs):
            return 0.0
        if needs == INSTALLED:
            return self.install
        if needs in (DOWNLOADED, COLD):
            return self.download + (0.0 if state in (INSTALLED, OPENED) else self.install)
        return self.upgrade


def satisfies(state: str, needs: str) -> bool:
    return state == needs or (state, needs) == (DOWNLOADED, COLD)


def downloads(state: str, job: Job) -> int:
    """How often the model is fetched when a phone in `state` runs the job."""
    if job.needs == INSTALLED:
        return int(job.leaves not in (INSTALLED, OPENED))
    return int(not satisfies(state, job.needs))


class Bucket:
    """Pending jobs that need and leave the same states: headline jobs first, then the longest."""

    def __init__(self, needs: str, leaves: str) -> None:
        self.needs = needs
        self.leaves = leaves
        self.seconds = 0.0
        self._heap: list[tuple[bool, float, str, int, Job]] = []
        self._ties = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    @property
    def first(self) -> Job:
        return self._heap[0][-1]

    def jobs(self) -> list[Job]:
        return [entry[-1] for entry in sorted(self._heap)]

    def push(self, job: Job) -> None:
        heapq.heappush(self._heap, (not job.headline, -job.seconds, job.id, next(self._ties), job))
        self.seconds += job.seconds

    def pop(self) -> Job:
        job = heapq.heappop(self._heap)[-1]
        self.seconds -= job.seconds
        return job
