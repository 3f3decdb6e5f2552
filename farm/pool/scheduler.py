"""Hands jobs to phones, one at a time. Pure: the caller supplies the time, and the lock.

No job is promised to a phone before `take`, and only phones that are `ready` are counted on, so
a phone that waits for its lease never holds work back.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from farm.pool.jobs import Bucket, Costs, Job, downloads
from farm.pool.policy import Choice, Twin, choose, set_up_for

__all__ = ["Costs", "Estimate", "Job", "Scheduler", "estimate"]


@dataclass(eq=False)
class _Phone:
    id: str
    chip: _Chip
    state: str
    ready: bool = False
    blocked: bool = False
    job: Job | None = None
    until: float = 0.0
    heading: Twin = field(default_factory=lambda: Twin(0.0, ""))
    """The state after the job, and how much later the phone reaches it."""

    def as_twin(self, now: float) -> Twin:
        if self.job is None:
            return Twin(0.0, self.state)
        # A late job is expected to be as late again, so twins step in for a phone that hangs.
        return Twin(abs(self.until - now) + self.heading.free, self.heading.state)


class _Chip:
    def __init__(self, costs: Costs) -> None:
        self.costs = costs
        self.phones: list[_Phone] = []
        self.buckets: dict[tuple[str, str], Bucket] = {}
        self._wanted: tuple[float, set[str]] | None = None

    def changed(self) -> None:
        self._wanted = None

    def push(self, job: Job) -> None:
        key = job.needs, job.leaves
        self.buckets.setdefault(key, Bucket(*key)).push(job)

    def choose(self, phone: _Phone, twins: list[Twin], spare: int) -> Choice | None:
        buckets = [bucket for bucket in self.buckets.values() if bucket]
        return choose(phone.state, buckets, twins, spare, self.costs)

    def choose_for(self, phone: _Phone, now: float) -> Choice | None:
        """Count on the busy twins, and on idle ones that can start a job without a set-up."""
        others = [p for p in self.phones if p is not phone and not p.blocked]
        twins = [p.as_twin(now) for p in others if p.job or (p.ready and self._is_set_up(p))]
        return self.choose(phone, twins, len(others) - len(twins))

    def _is_set_up(self, phone: _Phone) -> bool:
        return bool(set_up_for(phone.state, filter(None, self.buckets.values())))

    def start(self, phone: _Phone, choice: Choice) -> tuple[Job, float, Twin]:
        """Remove the chosen job. Returns it, its time with set-up, and where it leads."""
        job = choice.bucket.pop()
        after = choice.aim or job.leaves
        heading = Twin(self.costs.between(job.leaves, after), after)
        return job, self.costs.between(phone.state, job.needs) + job.seconds, heading

    def wanted(self, now: float) -> set[str]:
        if self._wanted is None or self._wanted[0] != now:
            self._wanted = now, self._dry_run(now)
        return self._wanted[1]

    def _dry_run(self, now: float) -> set[str]:
        """The idle phones that would get a job if each asked now, the most promising first."""
        idle = [phone for phone in self.phones if phone.job is None]
        idle.sort(key=lambda p: (not p.ready, not p.blocked, not self._is_set_up(p)))
        twins = [phone.as_twin(now) for phone in self.phones if phone.job]
        wanted, borrowed = set(), []
        spare = sum(not phone.blocked for phone in idle)
        for phone in idle:
            spare -= not phone.blocked
            if choice := self.choose(phone, twins, spare):
                wanted.add(phone.id)
                if not phone.blocked:
                    job, seconds, heading = self.start(phone, choice)
                    borrowed.append(job)
                    twins.append(Twin(seconds + heading.free, heading.state))
        for job in borrowed:
            self.push(job)
        return wanted


class Scheduler:
    def __init__(self, jobs: Iterable[Job], costs: Costs) -> None:
        self._chips: dict[str, _Chip] = defaultdict(lambda: _Chip(costs))
        self._phones: dict[str, _Phone] = {}
        self._now = 0.0
        for job in jobs:
            self._chips[job.chip].push(job)

    def add_phone(self, id: str, chip: str, state: str = "") -> None:
        """Add a candidate that is not leased yet. Call it again when a lease is given back."""
        self.remove_phone(id)
        phone = self._phones[id] = _Phone(id, self._chips[chip], state)
        phone.chip.phones.append(phone)
        phone.chip.changed()

    def remove_phone(self, id: str) -> None:
        """A job that the phone was running becomes pending again."""
        if id in self._phones:
            self.requeue(id, "")
            phone = self._phones.pop(id)
            phone.chip.phones.remove(phone)

    def ready(self, id: str, now: float) -> None:
        """The phone is leased, and will ask for work."""
        phone = self._touch(id, now)
        phone.ready, phone.blocked = True, False

    def blocked(self, id: str) -> None:
        """Someone else holds the phone. It stays wanted if it would help, but is not counted on."""
        phone = self._touch(id)
        phone.ready, phone.blocked = False, True

    def wanted(self, id: str, now: float | None = None) -> bool:
        """Whether the phone is worth leasing, or keeping. With `now`, late twins are noticed."""
        if now is not None:
            self._now = now
        phone = self._phones.get(id)
        return phone is not None and (phone.job is not None or id in phone.chip.wanted(self._now))

    def take(self, id: str, now: float) -> Job | None:
        """The phone's next job, or None if it cannot help at present."""
        self.ready(id, now)
        phone = self._phones[id]
        if phone.job:
            raise ValueError(f"{id} asked for a job while running {phone.job.id}")
        if choice := phone.chip.choose_for(phone, now):
            phone.job, seconds, phone.heading = phone.chip.start(phone, choice)
            phone.until = now + seconds
        return phone.job

    def finish(self, id: str, state: str, now: float) -> None:
        """The job is over, and really left the phone in `state`."""
        phone = self._touch(id, now)
        phone.job, phone.state = None, state

    def requeue(self, id: str, state: str) -> None:
        """The job was cut short, and is pending again for any phone of its chip."""
        phone = self._touch(id)
        if phone.job:
            phone.chip.push(phone.job)
        phone.job, phone.state = None, state

    def pending(self, chip: str) -> list[Job]:
        return [job for bucket in self._chips[chip].buckets.values() for job in bucket.jobs()]

    def unfinished(self, chip: str) -> int:
        """How many jobs are pending or running. Cheap, where `pending` builds a list."""
        found = self._chips[chip]
        return sum(map(len, found.buckets.values())) + sum(p.job is not None for p in found.phones)

    def drop(self, chip: str) -> list[Job]:
        """Give up the chip's pending jobs, and return them."""
        jobs = self.pending(chip)
        self._chips[chip].buckets.clear()
        self._chips[chip].changed()
        return jobs

    def _touch(self, id: str, now: float | None = None) -> _Phone:
        if now is not None:
            self._now = now
        phone = self._phones[id]
        phone.chip.changed()
        return phone


@dataclass(frozen=True)
class Estimate:
    seconds: float
    """From the first job's start to the last job's end."""
    phone_seconds: float
    downloads: Mapping[str, int]
    """For each chip that has a phone, how often the model is fetched."""


def estimate(
    jobs: Iterable[Job],
    phones: Mapping[str, str],
    costs: Costs,
    states: Mapping[str, str] | None = None,
) -> Estimate:
    """Play the run with every phone free. `states` is what each phone holds at the start."""
    scheduler = Scheduler(jobs, costs)
    held = {id: (states or {}).get(id, "") for id in phones}
    for id, chip in phones.items():
        scheduler.add_phone(id, chip, held[id])
    fetched = dict.fromkeys(phones.values(), 0)
    free = sorted((0.0, id) for id in phones if scheduler.wanted(id))
    now = busy = 0.0
    while free:
        now, id = heapq.heappop(free)
        scheduler.finish(id, held[id], now)
        if job := scheduler.take(id, now):
            seconds = costs.between(held[id], job.needs) + job.seconds
            fetched[job.chip] += downloads(held[id], job)
            busy += seconds
            held[id] = job.leaves
            heapq.heappush(free, (now + seconds, id))
    return Estimate(now, busy, fetched)
