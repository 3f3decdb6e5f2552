"""The folders on a phone where runs post their claims.

The lease folder holds exactly one entry: `free`, or the holder's claim. Taking, renewing, taking
over and releasing are each one rename of that entry. A rename fails if the old name is gone, so
of all who saw the same entry only one succeeds, and a command that arrives late does nothing.
"""

from __future__ import annotations

from collections.abc import Iterable

from farm.android.phone import FARM_DIR, Phone
from farm.errors import FarmFault
from farm.pool.tickets import Moment, Ticket, parse_claim, parse_moment

FREE = "free"
LEASE = f"{FARM_DIR}/lease"
QUEUE = f"{FARM_DIR}/queue"


class Board:
    def __init__(self, phone: Phone, timeout: float | None = None) -> None:
        self.phone = phone
        self._timeout = timeout

    def now(self) -> Moment:
        argv = ["cat", "/proc/sys/kernel/random/boot_id", "/proc/uptime"]
        text = self.phone.run(argv, timeout=self._timeout).stdout
        if moment := parse_moment(text):
            return moment
        raise FarmFault(f"{self.phone.serial}: cannot read a boot id and uptime in {text!r}")

    def entry(self) -> str | None:
        """The lease folder's entry, preferring one that we wrote to anything left beside it."""
        # A listing that runs into a rename can miss the entry.
        names = self._list(LEASE) or self._list(LEASE)
        return max(names, key=lambda n: (parse_claim(n) is not None, n == FREE), default=None)

    def swap(self, old: str | None, new: str) -> bool:
        """Replace the entry, if it is still `old`."""
        if old is None:
            return self._create(new)
        return old == new or self._change("mv", f"{LEASE}/{old}", f"{LEASE}/{new}")

    def waiters(self) -> list[Ticket]:
        return sorted(claim for name in self._list(QUEUE) if (claim := parse_claim(name)))

    def post(self, claim: Ticket) -> None:
        self._make(f"{QUEUE}/{claim.name}")

    def withdraw(self, claims: Iterable[Ticket]) -> None:
        if paths := [f"{QUEUE}/{claim.name}" for claim in claims]:
            self._change("rm", "-rf", *paths)

    def _create(self, first: str) -> bool:
        """Move a whole lease folder into place, which fails if one with an entry is there."""
        draft = f"{FARM_DIR}/new-{first[:40]}"
        self._make(f"{draft}/lease/{first}")
        created = self._change("mv", f"{draft}/lease", FARM_DIR)
        self._change("rm", "-rf", draft)
        return created

    def _list(self, folder: str) -> list[str]:
        output = self.phone.run(["ls", folder], timeout=self._timeout, check=False)
        self._refuse_if_hopeless(output.stderr)
        return output.stdout.splitlines()

    def _make(self, path: str) -> None:
        if not self._change("mkdir", "-p", path):
            # Two runs that make the same parent at once can trip each other.
            self.phone.run(["mkdir", "-p", path], timeout=self._timeout)

    def _change(self, *argv: str) -> bool:
        output = self.phone.run(argv, timeout=self._timeout, check=False)
        self._refuse_if_hopeless(output.stderr)
        return output.code == 0

    def _refuse_if_hopeless(self, error: str) -> None:
        if "No space left" in error or "uota exceeded" in error:
            raise FarmFault(
                f"{self.phone.serial}: storage is too full to record a lease",
                "Free some storage on the phone.",
                cause="storage",
            )
        if "Permission denied" in error or "Read-only" in error:
            raise FarmFault(
                f"{self.phone.serial}: cannot record a lease: {error.strip()}",
                f"Let the shell user write {FARM_DIR}. If root made it, remove it as root.",
            )
