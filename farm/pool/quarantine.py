"""Keeps phones that fail again and again out of runs for a while."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel

from farm import clock
from farm.errors import FarmFault, InputError
from farm.matrix.schema import Health
from farm.storage import read_versioned, write_atomic

LOCK_SECONDS = 10


def _now() -> datetime:
    return datetime.fromtimestamp(clock.wall_time(), UTC)


@dataclass(frozen=True)
class QuarantineRecord:
    reason: str
    until: datetime

    def __str__(self) -> str:
        return f"in quarantine until {self.until.astimezone():%Y-%m-%d %H:%M %Z}: {self.reason}"


class _Record(BaseModel):
    faults: int = 0
    reason: str = ""
    until: AwareDatetime | None = None

    @property
    def entry(self) -> QuarantineRecord | None:
        if self.until and self.until > _now():
            return QuarantineRecord(self.reason, self.until)
        return None


class _File(BaseModel):
    format: Literal[1] = 1
    phones: dict[str, _Record]


class Quarantine:
    def __init__(self, state_dir: Path, health: Health) -> None:
        self.path = state_dir / "quarantine.json"
        self._health = health

    def record_fault(self, unit_id: str, reason: str) -> bool:
        """Count one of the farm's faults against the phone. True if it is now in quarantine."""
        with self._editing() as phones:
            record = phones.setdefault(unit_id, _Record())
            if record.entry:
                return True
            record.faults += 1
            if record.faults < self._health.quarantine_after:
                return False
            phones[unit_id] = _Record(
                reason=f"{record.faults} faults in a row, the last: {reason}",
                until=_now() + timedelta(seconds=self._health.quarantine),
            )
            return True

    def record_success(self, unit_id: str) -> None:
        """End the phone's run of faults. A quarantine that has begun stays."""
        if unit_id in self._read():
            with self._editing() as phones:
                if unit_id in phones and not phones[unit_id].entry:
                    del phones[unit_id]

    def status(self, unit_id: str) -> QuarantineRecord | None:
        return self._read().get(unit_id, _Record()).entry

    def release(self, unit_id: str) -> bool:
        """False if the phone was not in quarantine."""
        if self.status(unit_id) is None:
            return False
        with self._editing() as phones:
            phones.pop(unit_id, None)
        return True

    def _read(self) -> dict[str, _Record]:
        if self.path.parent.is_file():
            fix = "Set the matrix's `state` to a folder."
            raise InputError(f"{self.path.parent} is not a folder", fix)
        if not self.path.exists():
            return {}
        fix = "Delete the file, which releases every phone."
        return read_versioned(self.path, _File, what="a quarantine list", fix=fix).phones

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, _Record]]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock"), timeout=LOCK_SECONDS):
                phones = self._read()
                yield phones
                stored = _File(phones=phones)
                write_atomic(self.path, stored.model_dump_json(indent=2) + "\n")
        except OSError as error:
            raise FarmFault(
                f"cannot update {self.path}: {error}",
                "Check that the state folder can be written, and that its disk has room.",
            ) from error
