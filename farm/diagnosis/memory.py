"""What samples of memory and Android's exit records say."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from farm.diagnosis.evidence import Evidence
from farm.diagnosis.rules import Rule, all_rules, compiled
from farm.facts import Finding, finding

if TYPE_CHECKING:
    from farm.android.exits import Exit

MB = 1024**2
FLOOR = 1024 * MB
"""Less `MemAvailable` than this, or than a tenth of the phone's memory, is too little."""
FALL = 2048 * MB
"""So is a fall of this much and of a third: NPU buffers run out with gigabytes still free."""
AMPLE = 4096 * MB
"""From this much, memory is ruled out. A load has failed for memory with 3,782 MB free."""
CEILING = 5632 * MB
"""Vendors stop an app at 6 GB of PSS, and the last sample may be a little short of that."""

_SIGNALLED, _LOW_MEMORY, _BY_SYSTEM = 2, 3, (9, 10, 13)
_CAUSES = {_LOW_MEMORY: "out-of-memory", 4: "java-crash", 5: "native-crash", 6: "anr", 14: "frozen"}
_CRASH_SIGNALS, _SIGKILL = (4, 5, 6, 7, 8, 11, 31), 9
ASKED_FOR = re.compile(r"from pid|install|instr|remove task|delete|clear", re.IGNORECASE)
_FOR_MEMORY = re.compile(r"\b(?:pss|rss|oom|lmk|mem)\b|memory|mem_?leak|low_?mem", re.IGNORECASE)


def sampled_shortage(evidence: Evidence, event: str, *, crashed: bool) -> Finding | None:
    """`event` is a failed load or a death with no cause of its own, if there was one."""
    if (lowest := evidence.lowest_available) is None:
        return None
    start = evidence.start_available or 0
    lines = evidence.lines_of(next(iter(evidence.failed_graphs), None))
    # Every load takes memory, so a fall does not explain a crash that has a cause of its own.
    if event and start - lowest >= max(FALL, start / 3):
        fall = f"from {start // MB:,} to {lowest // MB:,} MB"
        return finding("out-of-memory", f"{event} after MemAvailable fell {fall}", lines)
    if (event or crashed) and lowest < max(FLOOR, (evidence.total_memory or 0) / 10):
        message = f"{event or 'the app died'} with MemAvailable down to {lowest // MB:,} MB"
        return finding("out-of-memory", message, lines)
    return None


def is_ample(evidence: Evidence) -> bool:
    return (evidence.lowest_available or 0) >= AMPLE


def was_killed(evidence: Evidence) -> bool:
    return any((each.reason, each.status) == (_SIGNALLED, _SIGKILL) for each in _own(evidence))


def recorded_ends(evidence: Evidence) -> Iterator[Finding]:
    for record in _own(evidence):
        message, cause = exit_message(record), _CAUSES.get(record.reason)
        if record.reason == _SIGNALLED and record.status in _CRASH_SIGNALS:
            cause = "native-crash"
        if ceiling := _ceiling(evidence, record, message):
            yield ceiling
        elif cause:
            yield finding(cause, message)


def exit_message(record: Exit) -> str:
    about = f" for pid {record.pid}" if record.pid else ""
    said = f" ({record.description[:160]})" if record.description else ""
    return f"Android's exit record{about}: {record.reason_name}, status {record.status}{said}"


def vendors_limit(record: Exit) -> Rule | None:
    """The rule for a limit on one app's memory, if the record's description names one."""
    rules = (rule for rule in all_rules() if rule.exit_record)
    return next((r for r in rules if compiled(r.exit_record).search(record.description)), None)


def _ceiling(evidence: Evidence, record: Exit, message: str) -> Finding | None:
    """A vendor's limit on one app's memory. Android may record that as a user's request."""
    if rule := vendors_limit(record):
        return Finding(rule.cause, message, rule.fix)
    if record.reason not in _BY_SYSTEM:
        return None
    # The package's own name is in the description, and may hold any word.
    words = f"{record.subreason_name} {record.description}".replace(record.process or "\0", "")
    if _FOR_MEMORY.search(words):
        return finding("out-of-memory", message)
    held = max(evidence.peak_pss or 0, record.pss)
    if held >= CEILING and not ASKED_FOR.search(words):
        fix = "Keep the app's PSS under 6 GB, where some vendors stop an app."
        return Finding("out-of-memory", f"the app held {held // MB:,} MB. {message}", fix)
    return None


def _own(evidence: Evidence) -> list[Exit]:
    """The package's history also lists WebView's sandboxes."""
    return [each for each in evidence.exits if ":sandboxed_process" not in each.process]
