"""One run at a time on a phone, across processes and hosts. The lease lives on the phone."""

from __future__ import annotations

import contextlib
import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import replace

from farm.android.phone import Phone
from farm.clock import Deadline
from farm.errors import FarmFault, PhoneLost
from farm.pool.board import FREE, Board
from farm.pool.host import host_key, is_gone
from farm.pool.tickets import PRIORITIES, Moment, Priority, Ticket, parse_claim

RENEW = 5.0
"""Seconds between renewals of a lease, or of a place in the queue."""
LAPSE = 45.0
"""A lease that was not renewed for this long may be taken over."""
GRACE = 10.0
"""How long a waiter must itself see no renewal: the phone may have been out of everyone's reach."""
QUEUE_LAPSE = 20.0
"""A waiter that was silent for this long is skipped."""
POLL = 0.5
COMMAND = 5.0
"""The deadline of a command that renews or releases."""
ABSENCE = 300.0
"""How long to keep waiting for a phone that is away, since its holder may be rebooting it."""


class Lease:
    """Renews itself from a thread until it is released or found to be lost."""

    def __init__(self, phone: Phone, claim: Ticket) -> None:
        self.token = claim.token
        self._board = Board(phone, COMMAND)
        self._claim = claim
        self._released = threading.Event()
        threading.Thread(target=self._keep, name=f"lease {phone.serial}", daemon=True).start()

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def wanted_by_higher(self) -> str | None:
        """The first waiter that outranks the holder. None too if the phone does not answer."""
        with contextlib.suppress(FarmFault):
            if higher := [c for c in self._board.waiters() if c.rank < self._claim.rank]:
                now = self._board.now()
                return next((c.holder for c in higher if _is_live(c, now, QUEUE_LAPSE)), None)
        return None

    def release(self) -> None:
        """Never raises: a lease that cannot be given back lapses."""
        if not self._released.is_set():
            self._released.set()
            with contextlib.suppress(FarmFault):
                self._become(FREE)

    def _keep(self) -> None:
        pause = RENEW
        while not self._released.wait(pause):
            try:
                renewed = replace(self._claim, renewed=self._board.now())
                if not self._become(renewed.name):
                    return
                self._claim, pause = renewed, RENEW
            except FarmFault:
                pause = POLL

    def _become(self, new: str) -> bool:
        """Rename our entry. False once it is someone else's."""
        entry: str | None = self._claim.name
        for _ in range(3):
            if self._board.swap(entry, new):
                return True
            # A rename whose answer was lost leaves the entry ours, under another name.
            entry = self._board.entry()
            if not _claim_of(entry, self.token):
                return False
        raise FarmFault(f"{self._board.phone.serial}: the lease cannot be renamed")


def acquire(
    phone: Phone,
    holder: str,
    priority: Priority,
    deadline: Deadline,
    on_wait: Callable[[str], None] = lambda _: None,
    keep_waiting: Callable[[], bool] = lambda: True,
) -> Lease | None:
    """Wait for the phone's lease. None if `keep_waiting` said no.

    `on_wait` is told each time the reason for waiting changes.
    """
    waiter = _Waiter(Board(phone), holder, priority)
    told, absence = "", Deadline(0)
    try:
        for _ in deadline.polls(POLL):
            try:
                outcome = waiter.attempt()
            except PhoneLost:
                if absence.expired or deadline.expired:
                    raise
                waiter.forget_holder()
            else:
                if isinstance(outcome, Ticket):
                    return Lease(phone, outcome)
                absence = Deadline(ABSENCE)
                if outcome and outcome != told:
                    told = outcome
                    on_wait(outcome)
            if not keep_waiting():
                return None
    finally:
        waiter.leave()
    raise FarmFault(
        f"{phone.serial}: still {told or 'busy'} after {deadline.seconds:g} s",
        "Run again later, add a twin phone, or raise `deadlines.lease` in the matrix.",
        cause="phone-busy",
    )


def check(phone: Phone, token: str) -> None:
    """Raise `lease-lost` unless the token holds the phone, with time left to act on it."""
    board = Board(phone)
    # After a reconnect the lease looks old until its holder's next renewal.
    for _ in Deadline(GRACE).polls(POLL):
        entry = board.entry()
        claim = _claim_of(entry, token)
        if claim is None:
            other = parse_claim(entry or "")
            reason = f"it has passed to {other.holder}" if other else "nobody holds it now"
            break
        if board.now().since(claim.renewed) < LAPSE - GRACE and not is_gone(claim.host, claim.pid):
            return
        reason = "it is no longer being renewed"
    raise FarmFault(
        f"{phone.serial}: this run's lease is lost: {reason}",
        "Run again. A lease lapses when its host sleeps or cannot reach the phone.",
        cause="lease-lost",
    )


def holder(phone: Phone) -> str | None:
    board = Board(phone)
    claim = parse_claim(board.entry() or "")
    return claim.holder if claim and _is_live(claim, board.now(), LAPSE) else None


def _claim_of(entry: str | None, token: str) -> Ticket | None:
    claim = parse_claim(entry or "")
    return claim if claim and claim.token == token else None


def _is_live(claim: Ticket, now: Moment, lapse: float) -> bool:
    return now.since(claim.renewed) < lapse and not is_gone(claim.host, claim.pid)


class _Waiter:
    def __init__(self, board: Board, holder: str, priority: Priority) -> None:
        self._board = board
        rank, token = PRIORITIES.index(priority), secrets.token_hex(8)
        self._claim = Ticket(rank, 0, token, host_key(), os.getpid(), Moment("0", 0), holder)
        self._to_withdraw: list[Ticket] = []
        self._watched: tuple[str, Moment] | None = None

    def attempt(self) -> Ticket | str:
        """The claim that now holds the lease, or the reason to wait ("" after a lost race)."""
        waiters = self._board.waiters()
        entry, now = self._board.entry(), self._board.now()
        place = self._claim.place or 1 + max((c.place for c in waiters), default=0)
        mine = self._claim = replace(self._claim, place=place, renewed=now)
        others = [c for c in waiters if c.token != mine.token]
        live = [c for c in others if _is_live(c, now, QUEUE_LAPSE)]
        ahead = [c for c in live if c < mine]
        posted = [c for c in waiters if c.token == mine.token]
        self._to_withdraw = posted + [c for c in others if c not in live]
        held_by = self._held_by(entry, now)
        if not held_by and not ahead and self._board.swap(entry, mine.name):
            return mine
        self._stay_in_queue(posted, now)
        if held_by:
            return f"held by {held_by}" + (f", with {len(ahead)} more ahead" if ahead else "")
        return f"promised to {ahead[0].holder}" if ahead else ""

    def forget_holder(self) -> None:
        self._watched = None

    def leave(self) -> None:
        with contextlib.suppress(FarmFault):
            Board(self._board.phone, COMMAND).withdraw(self._to_withdraw)

    def _stay_in_queue(self, posted: list[Ticket], now: Moment) -> None:
        if not any(c.renewed.boot == now.boot and _is_live(c, now, RENEW) for c in posted):
            self._to_withdraw.append(self._claim)
            self._board.post(self._claim)
            self._board.withdraw(posted)

    def _held_by(self, entry: str | None, now: Moment) -> str | None:
        if entry is None or entry == FREE:
            return None
        if not self._watched or (self._watched[0], self._watched[1].boot) != (entry, now.boot):
            self._watched = entry, now
        unchanged = now.since(self._watched[1])
        claim = parse_claim(entry)
        if claim is None:
            return "another version of the farm" if unchanged < LAPSE else None
        if claim.token == self._claim.token or is_gone(claim.host, claim.pid):
            return None
        return claim.holder if unchanged < GRACE or _is_live(claim, now, LAPSE) else None
