"""A published support list against the one that we would publish now."""

from __future__ import annotations

import datetime
import difflib
import json
from collections.abc import Callable
from contextlib import suppress

from farm.tools.support.listing import SupportList

Render = Callable[[SupportList], str]
_MOST_DAYS = 366


def differences(published: str, listed: SupportList, render: Render | None) -> list[str]:
    """The lines of a diff. Empty if the published list is still right."""
    if render is None:
        return _diff(_statuses(published), _statuses(listed.model_dump_json()))
    theirs = _lines(published)
    # A list is not out of date only because it says on which day it was written.
    for days in range(_MOST_DAYS):
        day = listed.date - datetime.timedelta(days)
        if _lines(render(listed.model_copy(update={"date": day}))) == theirs:
            return []
    return _diff(theirs, _lines(render(listed)))


def _statuses(text: str) -> list[str]:
    """Of a list in our own format, whose builds and dates change with every run."""
    lines = []
    try:
        for chip, entry in sorted(json.loads(text)["chips"].items()):
            lines.append(f"{chip}: {entry['status']}")
            for name, tier in sorted(entry["tiers"].items()):
                lines.append(f"{chip}, {name}: {tier['status']}")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return _lines(text)
    return lines


def _lines(text: str) -> list[str]:
    """Without what a host or an editor may change: JSON's layout, and spaces at a line's end."""
    with suppress(ValueError, RecursionError):
        text = json.dumps(json.loads(text), indent=1, ensure_ascii=False, sort_keys=True)
    return [line.rstrip() for line in text.strip().splitlines()]


def _diff(published: list[str], now: list[str]) -> list[str]:
    return list(difflib.unified_diff(published, now, "published", "now", lineterm=""))
