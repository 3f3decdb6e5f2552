"""Which job a phone should run next, given what its twins are doing. Pure.

Until the last jobs it reads only the sum and the first job of each bucket, so a choice costs the
same however many jobs wait. Times are seconds from now.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from farm.pool.jobs import COLD, DOWNLOADED, INSTALLED, OPENED, Bucket, Costs, satisfies

WORTH = 0.1
"""Use a second phone only if it saves at least this share of its own set-up time."""
ENDGAME = 64
"""The last jobs of a chip, up to this many, are simulated one by one."""


@dataclass(frozen=True)
class Twin:
    """Another phone of the chip: when it will be free, and in which state."""

    free: float
    state: str


@dataclass(frozen=True)
class Choice:
    """Run the bucket's first job. `aim` is the state that the phone is on its way to, if any."""

    bucket: Bucket
    aim: str = ""


def choose(
    state: str, buckets: Sequence[Bucket], twins: Sequence[Twin], spare: int, costs: Costs
) -> Choice | None:
    """None when the twins would finish as soon without this phone. Never None without twins.

    `spare` is how many more idle phones could join after this one.
    """
    return _Position(state, buckets, twins, spare, costs).choose() if buckets else None


def set_up_for(state: str, buckets: Iterable[Bucket]) -> list[Bucket]:
    """The buckets whose download the phone holds. While there is one, it always gets a job."""
    return [b for b in buckets if b.needs != INSTALLED and satisfies(state, b.needs)]


def _group(state: str) -> str:
    """Jobs of one group share one set-up."""
    return DOWNLOADED if state == COLD else state


def _level(starts: Iterable[float], work: float) -> float:
    """When phones that start at these times finish work that can be cut anywhere."""
    finish, total = float("inf"), work
    for count, start in enumerate(sorted(starts), 1):
        if start >= finish:
            break
        total += start
        finish = total / count
    return finish


def _play(starts: Iterable[float], lengths: Iterable[float], again: float) -> float:
    """When the last job ends, if each goes to the first free phone, which then needs `again` s."""
    free, finish = sorted(starts), 0.0
    for length in lengths:
        finish = max(finish, free[0] + length)
        heapq.heapreplace(free, free[0] + length + again)
    return finish


def _urgency(bucket: Bucket) -> tuple[bool, float]:
    return bucket.first.headline, bucket.first.seconds


class _Position:
    def __init__(
        self, state: str, buckets: Sequence[Bucket], twins: Sequence[Twin], spare: int, costs: Costs
    ) -> None:
        self.state, self.buckets, self.twins, self.costs = state, buckets, twins, costs
        self.spare = spare
        self.groups: dict[str, list[Bucket]] = {}
        for bucket in buckets:
            self.groups.setdefault(_group(bucket.needs), []).append(bucket)

    def choose(self) -> Choice | None:
        if ready := set_up_for(self.state, self.buckets):
            return Choice(self._next_in(ready))
        for group in sorted(self.groups, key=self._need_of_help, reverse=True):
            if self._helps(bucket := self._next_in(self.groups[group])):
                return self._way_to(bucket)
        return None

    def _next_in(self, group: Sequence[Bucket]) -> Bucket:
        """Jobs that keep the state, then those that half keep it, then those that spoil it."""
        keepers = [b for b in group if satisfies(b.leaves, _group(b.needs))]
        leavers = [b for b in group if b not in keepers]
        if not leavers:
            return self._next_keeper(keepers)
        leaver = max(leavers, key=lambda b: (b.leaves == COLD, b.needs != COLD, _urgency(b)))
        if not keepers or self._can_leave(keepers, leaver):
            return leaver
        return self._next_keeper(keepers)

    def _next_keeper(self, keepers: Sequence[Bucket]) -> Bucket:
        if self.twins:
            return max(keepers, key=_urgency)
        return max(keepers, key=lambda b: (b.first.headline, b.needs != COLD, b.first.seconds))

    def _can_leave(self, keepers: Sequence[Bucket], leaver: Bucket) -> bool:
        """Whether twins that hold the state can do the rest, so a long job need not start last."""
        if any(bucket.first.headline for bucket in keepers):
            return False
        rest = _level(self._holders(_group(leaver.needs)), self._work(keepers))
        everyone = [0.0, *(twin.free for twin in self.twins)]
        return rest <= max(_level(everyone, self._all_work()), leaver.first.seconds)

    def _way_to(self, target: Bucket) -> Choice:
        """A download begins with an install, so jobs that need only that run on the way."""
        if _group(target.needs) != DOWNLOADED:
            return Choice(target)
        for leaves in (INSTALLED, OPENED, DOWNLOADED):
            for bucket in self.groups.get(INSTALLED, ()):
                cheap = bucket.first.headline or bucket.first.seconds < self.costs.download
                if bucket.leaves == leaves and (cheap or leaves == DOWNLOADED):
                    return Choice(bucket, aim=DOWNLOADED)
        return Choice(target)

    def _need_of_help(self, group: str) -> tuple[bool, bool, float]:
        """Groups that nobody holds come first, since some phone must set them up anyway."""
        buckets = self.groups[group]
        if group == INSTALLED:
            headline, seconds = max(map(_urgency, buckets))
            passed_on_the_way = DOWNLOADED in self.groups and not self._holders(DOWNLOADED)
            return not passed_on_the_way or headline, headline and not passed_on_the_way, seconds
        if holders := self._holders(group):
            return False, False, _level(holders, self._work(buckets))
        headline = any(bucket.first.headline for bucket in buckets)
        return True, headline, self.costs.between("", group) + self._work(buckets)

    def _helps(self, bucket: Bucket) -> bool:
        if not self.twins:
            return True
        set_up = self.costs.between(self.state, bucket.needs)
        if len(self.buckets) == 1 and len(bucket) <= ENDGAME:
            return self._shortens_last_jobs(bucket, set_up)
        busy = max(twin.free for twin in self.twins)
        return max(set_up + bucket.first.seconds, busy) + WORTH * set_up < self._finish_without_me()

    def _shortens_last_jobs(self, bucket: Bucket, set_up: float) -> bool:
        """Jobs are whole: four equal ones end no sooner on three phones than on two."""
        busy = max(twin.free for twin in self.twins)
        again = self.costs.between(bucket.leaves, bucket.needs)
        lengths = [job.seconds for job in bucket.jobs()]
        starts = [t.free + self.costs.between(t.state, bucket.needs) for t in self.twins]
        helped = _play([*starts, *[set_up] * (1 + self.spare)], lengths, again)
        return max(helped, busy) + WORTH * set_up < _play(starts, lengths, again)

    def _finish_without_me(self) -> float:
        finishes = [_level((twin.free for twin in self.twins), self._all_work())]
        for bucket in self.buckets:
            starts = [t.free + self.costs.between(t.state, bucket.needs) for t in self.twins]
            finishes += [min(starts) + bucket.first.seconds, _level(starts, bucket.seconds)]
        return max(finishes)

    def _holders(self, state: str) -> list[float]:
        return [twin.free for twin in self.twins if twin.state == state]

    def _work(self, buckets: Sequence[Bucket]) -> float:
        """The jobs' own time, and a new set-up after each but the last that spoils the state."""
        again = [(self.costs.between(b.leaves, b.needs), len(b)) for b in buckets]
        repeated = sum(set_up * count for set_up, count in again) - max(again)[0]
        return sum(bucket.seconds for bucket in buckets) + repeated

    def _all_work(self) -> float:
        held = {_group(twin.state) for twin in self.twins} | {_group(self.state)}
        if any(b.leaves == DOWNLOADED for b in self.groups.get(INSTALLED, ())):
            held.add(DOWNLOADED)
        not_set_up = sum(
            self.costs.between("", group) for group in self.groups if group not in held
        )
        return not_set_up + sum(map(self._work, self.groups.values()))
