"""A claim on a phone, as holder or as waiter, written out as one file name. Pure."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass
from typing import Literal

from farm.printable import printable

Priority = Literal["person", "build", "nightly"]
PRIORITIES: tuple[Priority, ...] = ("person", "build", "nightly")

_HOLDER_BYTES = 105  # keeps the name under the file system's 255
_NAME = re.compile(
    r"1\.([0-2])\.([0-9]{1,9})\.([0-9a-f]{16})\.([0-9a-f]{0,12})\.([0-9]{1,9})"
    r"\.([0-9a-f]{1,8})\.([0-9]{1,12})\.([A-Za-z0-9_-]*)"
)


@dataclass(frozen=True, order=True)
class Moment:
    """A time on the phone's own clock, which all hosts share and nobody can set."""

    boot: str
    uptime: float

    def since(self, earlier: Moment) -> float:
        """Across a reboot, only the time since the boot is known to have passed."""
        return self.uptime - earlier.uptime if self.boot == earlier.boot else self.uptime


@dataclass(frozen=True, order=True)
class Ticket:
    """Claims sort in the order in which they are served."""

    rank: int
    place: int
    token: str
    host: str
    pid: int
    renewed: Moment
    holder: str

    @property
    def name(self) -> str:
        holder = self.holder.encode(errors="replace")[:_HOLDER_BYTES]
        return (
            f"1.{self.rank}.{self.place}.{self.token}.{self.host}.{self.pid}"
            f".{self.renewed.boot}.{round(self.renewed.uptime * 100)}"
            f".{base64.urlsafe_b64encode(holder).decode().rstrip('=')}"
        )


def parse_claim(name: str) -> Ticket | None:
    match = _NAME.fullmatch(name)
    if match is None or len(match[8]) % 4 == 1:
        return None
    rank, place, token, host, pid, boot, uptime, encoded = match.groups()
    text = base64.urlsafe_b64decode(encoded + "==").decode(errors="ignore")
    holder = printable(text) or "an unnamed run"
    renewed = Moment(boot, int(uptime) / 100)
    return Ticket(int(rank), int(place), token, host, int(pid), renewed, holder)


def parse_moment(text: str) -> Moment | None:
    """Reads the boot id followed by /proc/uptime."""
    match = re.match(r"\s*([0-9a-f]{8})\S*\s+([0-9]{1,10}(?:\.[0-9]+)?)", text)
    return Moment(match[1], float(match[2])) if match else None
