"""Lists in messages."""

from __future__ import annotations

from collections.abc import Iterable


def some(items: Iterable[str], limit: int = 8, separator: str = ", ") -> str:
    """The first few distinct items, and how many more there are."""
    distinct = list(dict.fromkeys(items))
    more = f" and {len(distinct) - limit} more" if len(distinct) > limit else ""
    return separator.join(distinct[:limit]) + more


def listed(items: Iterable[str], limit: int = 8) -> str:
    """Like `some`, for a sentence: `a, b and c`."""
    distinct = list(dict.fromkeys(items))
    if not 1 < len(distinct) <= limit:
        return some(distinct, limit)
    return f"{', '.join(distinct[:-1])} and {distinct[-1]}"
