"""`dumpsys activity exit-info`: one field a line on Android 12, several from 13."""

from __future__ import annotations

import re
from dataclasses import dataclass

INTEGER = r"(-?[0-9]{1,10})"


@dataclass(frozen=True)
class Exit:
    timestamp: str  # The phone's local time, as "2026-01-02 03:04:05.678".
    pid: int
    process: str
    reason: int
    reason_name: str
    status: int
    importance: int
    description: str
    subreason_name: str = ""  # Empty if unknown.
    pss: int = 0  # Bytes, when Android last sampled the process. 0 if it never did.


def parse_exits(text: str) -> list[Exit]:
    """Newest first, across users too. A record may be as an app prints it, or have no header."""
    records = map(_parse_record, re.split(r"ApplicationExitInfo(?: #[0-9]+:|\()", text))
    return sorted(filter(None, records), key=lambda record: record.timestamp, reverse=True)


def _parse_record(text: str) -> Exit | None:
    def field(pattern: str) -> str:
        found = re.search(rf"(?<!\S){pattern}", text, re.DOTALL)
        return found[1] if found else ""

    pid, reason = field(f"pid={INTEGER}"), field(f"reason={INTEGER}")
    if not reason:
        return None
    description = field(r"description=(.*?)(?:\sstate=|\n|\Z)").strip()
    size = re.search(r"\bpss=([0-9]{1,12}(?:\.[0-9]+)?)([KMG]?)", text)
    return Exit(
        timestamp=field(r"timestamp=(\S+ [0-9:.]+)"),
        pid=int(pid or 0),
        process=field(r"process=(\S+)"),
        reason=int(reason),
        reason_name=field(r"reason=\S+ \(((?:[^()]|\([^()]*\))*)\)"),
        status=int(field(f"status={INTEGER}") or 0),
        importance=int(field(f"importance={INTEGER}") or 0),
        description="" if description == "null" else description,
        subreason_name=field(r"subreason=[1-9]\S* \(([^()]*)\)"),
        pss=int(float(size[1]) * 1024 ** " KMG".index(size[2] or " ")) if size else 0,
    )
