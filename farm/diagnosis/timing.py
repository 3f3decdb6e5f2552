"""Judges a series of timed images against the budgets, the app's own word and history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from farm.facts import Finding
from farm.matrix.schema import Budgets

# The host's time includes the request and the transfer of the image, which the app's does not.
_HONEST_SHARE = 0.85
_LEAST_REGRESSION = 0.10
_SPREADS = 3
_BASELINE_RUNS = 10


def judge_timing(
    host: Sequence[float], app: Sequence[float | None], budgets: Budgets, history: Sequence[float]
) -> list[Finding]:
    """`host` and `app` are seconds for each run. `history` is earlier medians, oldest first."""
    return [
        *_throttled(host, budgets),
        *_over_budget(host, budgets),
        *_understated(host, app, budgets.noise),
        *_slower(host, history[-_BASELINE_RUNS:], budgets.noise),
    ]


def spread(values: Sequence[float]) -> float:
    """The median absolute deviation, scaled to equal the standard deviation of normal noise."""
    middle = median(values)
    return 1.4826 * median(abs(value - middle) for value in values)


def _throttled(host: Sequence[float], budgets: Budgets) -> Iterator[Finding]:
    # Medians of up to three runs at each end, so that one slow run is not taken for heat.
    edge = max(1, min(3, len(host) // 3))
    start, end = median(host[:edge]), median(host[-edge:])
    if budgets.slowdown and end > start * budgets.slowdown and end - start > budgets.noise:
        yield Finding(
            "throttled",
            f"images slowed from {start:.1f} s to {end:.1f} s over {len(host)} runs, "
            f"past the budget of {budgets.slowdown:g} times",
        )


def _over_budget(host: Sequence[float], budgets: Budgets) -> Iterator[Finding]:
    if budgets.image and median(host) > budgets.image:
        yield Finding(
            "over-budget",
            f"the median image took {median(host):.1f} s (spread {spread(host):.1f} s), "
            f"over the budget of {budgets.image:g} s",
        )


def _understated(
    host: Sequence[float], app: Sequence[float | None], noise: float
) -> Iterator[Finding]:
    pairs = [(ours, theirs) for ours, theirs in zip(host, app, strict=True) if theirs is not None]
    if not pairs:
        return
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    if theirs < ours * _HONEST_SHARE and ours - theirs > noise:
        yield Finding(
            "understated-time",
            f"the app reports {theirs:.1f} s for an image that takes {ours:.1f} s",
        )


def _slower(host: Sequence[float], history: Sequence[float], noise: float) -> Iterator[Finding]:
    if not history:
        return
    now, before = median(host), median(history)
    if before and now - before > max(before * _LEAST_REGRESSION, _SPREADS * spread(history), noise):
        yield Finding(
            "slower",
            f"the median image took {now:.1f} s, {now / before - 1:.0%} more than the "
            f"{before:.1f} s of {len(history)} earlier runs",
        )
