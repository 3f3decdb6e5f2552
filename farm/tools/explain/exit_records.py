"""Android's records of how processes ended, in a user's dump. They cover many days."""

from __future__ import annotations

from farm.android.exits import Exit, parse_exits
from farm.diagnosis.memory import ASKED_FOR, exit_message, vendors_limit
from farm.diagnosis.scan import Scan
from farm.facts import Finding, finding

_PERCEPTIBLE = 230
"""Above this importance, a process is in the background and its user sees no kill."""
_SIGKILL, _CRASHES, _BY_SYSTEM = (2, 9), (2, 4, 5, 6), (9, 13)


def own_exits(scan: Scan, package: str) -> tuple[Exit, ...]:
    records = parse_exits("\n".join(text for _, text in sorted(scan.exit_lines.items())))
    records = [each for each in records if ":sandboxed_process" not in each.process]
    apps = {each.process.partition(":")[0] for each in records}
    # A bug report holds every app's records, and most are about other apps.
    own = {package, ""} if package or len(apps) > 1 else apps
    return tuple(e for e in records if e.process.partition(":")[0] in own and not _is_everyday(e))


def unexplained_ends(exits: tuple[Exit, ...]) -> list[Finding]:
    for record in exits:
        by_system = record.reason in _BY_SYSTEM and not ASKED_FOR.search(record.description)
        if (record.reason, record.status) == _SIGKILL or (by_system and record.importance > 0):
            return [finding("app-died", exit_message(record))]
    return []


def _is_everyday(record: Exit) -> bool:
    crashed = record.reason in _CRASHES and (record.reason, record.status) != _SIGKILL
    return record.importance > _PERCEPTIBLE and not (crashed or vendors_limit(record))
