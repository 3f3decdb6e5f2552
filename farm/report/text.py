"""Text for reports. Messages, prompts and logs come from outside and may hold anything."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable

from farm.language import _

_ILLEGAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def legal(text: str) -> str:
    """Escape characters that XML forbids or that control a terminal. Tabs and newlines stay."""
    return _ILLEGAL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters. The middle is cut, since both ends matter."""
    text = " ".join(text.split())
    if len(text) <= limit:
        return text
    tail = (limit - 2) // 2
    return f"{text[: limit - 2 - tail]}..{text[len(text) - tail :]}"


def names(items: Iterable[str], limit: int = 8) -> str:
    """Like `words.some`, in the reader's language."""
    distinct = list(dict.fromkeys(items))
    shown, more = _(", ").join(distinct[:limit]), len(distinct) - limit
    return _("{names} and {count} more").format(names=shown, count=more) if more > 0 else shown


def listed(items: Iterable[str], limit: int = 8) -> str:
    """For a sentence: `a, b and c`."""
    distinct = list(dict.fromkeys(items))
    if not 1 < len(distinct) <= limit:
        return names(distinct, limit)
    return _("{names} and {last}").format(names=names(distinct[:-1]), last=distinct[-1])


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def moment(unix: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(unix))
