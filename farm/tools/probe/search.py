"""The search for the smallest window of ops that fails, and the checks that an op is to blame."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from farm.diagnosis.memory import AMPLE
from farm.tools.probe.trials import ProbeTrial, Window

Blame = Literal["none", "op", "memory", "order", "size", "runtime", "load"]
RunTrial = Callable[[Window], ProbeTrial]

_FIRST_SIZE = 16
_CHECKS = 3
_LITTLE_MB = 1024
_GAP_MB = 256
"""Free memory moves by less than this between two trials of an idle phone."""
_NO_OP = "No op is to blame"


@dataclass(frozen=True)
class Conclusion:
    blame: Blame
    message: str
    cause: str = ""
    window: Window | None = None
    """The ops to blame, if any are."""


def expected_trials(ops: Mapping[str, int]) -> int:
    """The most that it takes to find one bad op. A fault that needs several ops takes more."""
    doublings = max(0, math.ceil(math.log2(max(ops.values()) / _FIRST_SIZE)))
    halvings = math.ceil(math.log2(max(_FIRST_SIZE, max(ops.values()) / 2)))
    return len(ops) + doublings + halvings + _CHECKS


def search(
    ops: Mapping[str, int], run: RunTrial, load: Callable[[], ProbeTrial] | None
) -> Conclusion:
    """`ops` has each graph's op count. `load` compiles every graph in one process."""
    alone = [run(Window(graph=graph, first=0, last=count - 1)) for graph, count in ops.items()]
    failed = [trial for trial in alone if not trial.passed]
    if not failed:
        return _together(alone, run, load)
    found = _Narrowing(failed[0], run).conclude()
    if len(failed) == 1 or found.blame == "runtime":
        return found
    others = ", ".join(trial.window.graph for trial in failed[1:] if trial.window)
    message = f"{found.message} These fail alone too: {others}. Probe each with --graph."
    return Conclusion(found.blame, message, found.cause, found.window)


def _together(
    alone: Sequence[ProbeTrial], run: RunTrial, load: Callable[[], ProbeTrial] | None
) -> Conclusion:
    tried = [trial.window.graph for trial in alone if trial.window]
    each = f"Each graph that was probed ({', '.join(tried)}) compiles alone"
    if load is None:
        return Conclusion("none", f"{each}. They were not tried together.")
    whole = load()
    if whole.passed:
        return Conclusion("none", f"{each}, and a cold load of every graph works.")
    if whole.graph and whole.graph not in tried:
        message = (
            f"A cold load fails at {whole.graph}, which was not probed: {whole.said}. Add it to"
            " model.graphs, and to probe.ops if you use a command."
        )
        return Conclusion("load", message, whole.cause or "unknown")
    first = next((t for t in alone if t.window and t.window.graph == whole.graph), alone[-1])
    assert first.window is not None
    graph = first.window.graph
    if not (again := run(first.window)).passed:
        return _unsteady([first], [again], f"{graph} compiled alone at first, and later did not")
    where = f"fails at {whole.graph}" if whole.graph else "fails"
    message = f"{graph} compiles alone with {again.free_mb:,} MB free, but a cold load {where}"
    if whole.cause == "out-of-memory":
        message += (
            f" with {whole.lowest_mb:,} MB left. Free each graph's workspace before the next."
        )
        return Conclusion("memory", f"{_NO_OP}: memory is. {message}", "out-of-memory")
    return Conclusion("load", f"{_NO_OP}. {message}: {whole.said}", whole.cause or "unknown")


class _Narrowing:
    def __init__(self, whole: ProbeTrial, run: RunTrial) -> None:
        assert whole.window is not None
        self._graph, self._count, self._run = whole.window.graph, whole.window.size, run
        self._trials = [whole]

    def conclude(self) -> Conclusion:
        last = _least(lambda size: self._fails(0, size - 1), self._count, _FIRST_SIZE) - 1
        size = _least(lambda size: self._fails(last - size + 1, last), last + 1, 1)
        window = Window(graph=self._graph, first=last - size + 1, last=last)
        bad = next(trial for trial in self._trials if trial.window == window)
        good = self._control(window)
        if good is None or not good.passed:
            return self._without_control(bad, good)
        # The other order: the later of the two goes first.
        pair = sorted((good, bad), key=lambda trial: -self._place(trial))
        again = {trial.passed: self._run(trial.window) for trial in pair if trial.window}
        passes, failures = [good, again[True]], [bad, again[False]]
        if not again[True].passed or again[False].passed:
            both = passes + failures
            changed = good.window if not again[True].passed else window
            return _unsteady(
                [trial for trial in both if trial.passed],
                [trial for trial in both if not trial.passed],
                f"the result for {changed} changed when the trials ran in the other order",
            )
        if short := _short_of_memory(passes, failures):
            return short
        free = max(trial.free_mb for trial in failures)
        what = "does not compile" if size == 1 else "do not compile together"
        message = (
            f"{_capital(str(window))} {what} ({bad.said}) with {free:,} MB"
            f" free. The trial of {good.window} passes. Both results hold in the other order."
        )
        return Conclusion("op", message, "compile-failed", window)

    def _place(self, trial: ProbeTrial) -> int:
        return next(number for number, each in enumerate(self._trials) if each is trial)

    def _fails(self, first: int, last: int) -> bool:
        return not self._try(first, last).passed

    def _try(self, first: int, last: int) -> ProbeTrial:
        self._trials.append(self._run(Window(graph=self._graph, first=first, last=last)))
        return self._trials[-1]

    def _control(self, window: Window) -> ProbeTrial | None:
        """A trial that is as large but lacks one of these ops. It passes if they are to blame."""
        passed = [(t.window.size, t) for t in self._trials if t.passed and t.window]
        size, largest = max(passed, key=lambda each: each[0], default=(0, None))
        wanted = window.size + window.size // 4
        if size >= wanted:
            return largest
        if self._count - window.first - 1 < window.size:
            return largest if size >= window.size else None
        # From the far end, since a bad op often repeats close to itself.
        first = (
            max(window.first + 1, self._count - wanted) if window.size == 1 else window.first + 1
        )
        return self._try(first, min(self._count, first + wanted) - 1)

    def _without_control(self, bad: ProbeTrial, other: ProbeTrial | None) -> Conclusion:
        assert bad.window is not None
        passes = [trial for trial in self._trials if trial.passed]
        if short := _short_of_memory(passes, [bad]):
            return short
        if not passes and other:
            message = (
                f"{_NO_OP}: nothing compiles, not {bad.window} and not {other.window} ({bad.said})."
                " Check the adapter with `farm doctor`, and that the cut leaves no dangling output."
            )
            return Conclusion("runtime", message, "unknown")
        also = f", and so does the trial of {other.window}" if other else ""
        message = (
            f"No single op is to blame: the smallest window that fails is {bad.window} ({bad.said})"
            f"{also}. The result follows the size, with {bad.lowest_mb:,} MB still free."
            " Split the graph."
        )
        return Conclusion(
            "size", message, "compile-failed" if bad.lowest_mb >= AMPLE >> 20 else "unknown"
        )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _least(fails: Callable[[int], bool], most: int, start: int) -> int:
    """The least size that fails, if `most` does. Small trials are quick, and go first."""
    good, bad = 0, start
    while bad < most and not fails(bad):
        good, bad = bad, bad * 2
    bad = min(bad, most)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if fails(middle) else (middle, bad)
    return bad


def _short_of_memory(
    passes: Sequence[ProbeTrial], failures: Sequence[ProbeTrial]
) -> Conclusion | None:
    lowest, free = max(t.lowest_mb for t in failures), max(t.free_mb for t in failures)
    if lowest < _LITTLE_MB or all(trial.cause == "out-of-memory" for trial in failures):
        why = f"The trial of {failures[0].window} ran out of it, with {lowest:,} MB left"
    elif passes and (enough := min(trial.free_mb for trial in passes)) > free + _GAP_MB:
        why = f"Trials passed with {enough:,} MB free or more, and failed with {free:,} MB or less"
    else:
        return None
    message = f"{_NO_OP}: memory is. {why}. Restart the phone before you probe again."
    return Conclusion("memory", message, "out-of-memory")


def _unsteady(
    passes: Sequence[ProbeTrial], failures: Sequence[ProbeTrial], what: str
) -> Conclusion:
    most, least = max(t.free_mb for t in failures), min(t.free_mb for t in passes or failures)
    if most < least:
        message = f"{_NO_OP}: memory is. Trials passed with {least:,} MB free or more, and failed"
        return Conclusion("memory", f"{message} with {most:,} MB or less; {what}.", "out-of-memory")
    message = f"{_NO_OP}: {what}. Restart the phone before you probe again."
    return Conclusion("order", message, "unknown")
