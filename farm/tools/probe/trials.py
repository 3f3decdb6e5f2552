"""Trials, and the file that lets a probe resume."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from farm.errors import InputError
from farm.storage import read_versioned, write_atomic, writing

STATE_FIX = "Set the matrix's `state` to a folder that you can write to."


class Window(BaseModel, frozen=True):
    """Ops `first` to `last` of a graph, counted from 0."""

    graph: str
    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def __str__(self) -> str:
        ops = f"op {self.first}" if self.size == 1 else f"ops {self.first} to {self.last}"
        return f"{ops} of {self.graph}"


class ProbeTrial(BaseModel, frozen=True):
    window: Window | None
    """None for a cold load of every graph, as a user's first image does."""
    passed: bool
    said: str = ""
    """The result code, or how the trial ended."""
    cause: str = ""
    """What the farm diagnosed, if the trial gave no result code."""
    graph: str = ""
    """The graph at which a load failed."""
    free_mb: int
    """`MemAvailable` before the trial."""
    lowest_mb: int


class _Saved(BaseModel):
    format: Literal[1] = 1
    subject: dict[str, str]
    trials: list[ProbeTrial]


class TrialLog:
    """The search always asks in the same order, so saved trials answer until they run out."""

    def __init__(self, path: Path, subject: Mapping[str, str], resume: bool) -> None:
        self._path, self._subject = path, dict(subject)
        self._saved = self._read() if resume and path.exists() else []
        self.trials: list[ProbeTrial] = []

    def answer(
        self, window: Window | None, run: Callable[[], ProbeTrial]
    ) -> tuple[ProbeTrial, bool]:
        """The trial, and whether it came from the file."""
        if self._saved and self._saved[0].window == window:
            self.trials.append(self._saved.pop(0))
            return self.trials[-1], True
        self._saved = []
        self.trials.append(run())
        saved = _Saved(subject=self._subject, trials=self.trials)
        with writing(self._path, STATE_FIX):
            write_atomic(self._path, saved.model_dump_json(indent=1))
        return self.trials[-1], False

    def _read(self) -> list[ProbeTrial]:
        fix = "Leave out --resume to start again."
        saved = read_versioned(self._path, _Saved, what="a probe's trials", fix=fix)
        if changed := [
            key for key in self._subject if saved.subject.get(key) != self._subject[key]
        ]:
            raise InputError(f"The saved trials had another {' and '.join(changed)}.", fix)
        return saved.trials
