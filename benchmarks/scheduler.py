"""The scheduler against a lower bound, xdist's `loadgroup` by chip, and a serial run.

Simulated time, so the figures are the same on any machine: `python benchmarks/scheduler.py`.
The scheduler sees recorded durations; each job and each state really takes that times a random
factor. `workload` gives the same jobs to benchmarks that replay them through real workers.
"""

from __future__ import annotations

import itertools
import random
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass

from farm.pool.jobs import downloads
from farm.pool.scheduler import Costs, Job, Scheduler, estimate

TARGET = 1.10
SEEDS = 30
NOISE = 0.15
IMAGE, COLD_COMPILE = 75.0, 960.0
COSTS = Costs(install=20, download=420, upgrade=20 + 420 + IMAGE + 20)
TIERS = ("square-fp16", "square-w8a16", "tall-w8a16")
FARMS = {
    "even": {"9500": 3, "9400": 3, "9400plus": 3, "8400": 3, "8350": 2, "8300": 2},
    "sized to speed": {"9500": 2, "9400": 2, "9400plus": 2, "8400": 3, "8350": 3, "8300": 4},
    "lopsided": {"9500": 4, "9400": 5, "9400plus": 1, "8400": 2, "8350": 2, "8300": 2},
}
SLOWNESS = {"9500": 0.85, "9400": 1, "9400plus": 1, "8400": 1.3, "8350": 1.5, "8300": 1.6}


@dataclass(frozen=True)
class Workload:
    jobs: list[Job]
    """With the recorded durations, in the order of collection."""
    phones: dict[str, str]
    actual: dict[str, float]
    """What each job really takes, less its set-up."""
    costs: dict[str, Costs]
    """What states really cost on each chip."""


def chip_jobs(profile: str, chip: str) -> list[Job]:
    image, cold = IMAGE * SLOWNESS[chip], COLD_COMPILE * SLOWNESS[chip]
    rows = [("fresh", "installed", "installed", 5.0, True)]
    rows += [(name, "downloaded", "downloaded", 30, True) for name in ("assets", "steps")]
    rows += [(name, "downloaded", "downloaded", image, True) for name in (*TIERS, "lowest", "npu")]
    if profile == "nightly":
        rows += [("notice", "installed", "opened", 15, False)]
        rows += [("interrupted", "installed", "downloaded", 480 + image, False)]
        rows += [("fallback", "installed", "", 450, False)]
        for tier, steps, prompt in itertools.product(TIERS, range(6, 13), range(2)):
            seconds = image * (0.4 + steps / 15)
            rows += [(f"{tier}-{steps}-{prompt}", "downloaded", "downloaded", seconds, False)]
        rows += [("timing", "downloaded", "downloaded", 10 * image, False)]
        rows += [(f"cold-{tier}", "cold", "cold", cold + image, False) for tier in TIERS]
        for old, (name, seconds) in itertools.product((101, 103), (("steps", 30), ("run", image))):
            rows += [(f"upgrade-{old}-{name}", *[f"upgraded:{old}"] * 2, seconds, False)]
    return [Job(f"{chip}-{name}", chip, *rest) for name, *rest in rows]


def workload(profile: str, farm: str = "even", seed: int = 0) -> Workload:
    rng = random.Random(seed)

    def really(seconds: float) -> float:
        return seconds * rng.uniform(1 - NOISE, 1 + NOISE)

    jobs = [job for chip in FARMS[farm] for job in chip_jobs(profile, chip)]
    phones = {f"{chip}-{n}": chip for chip, count in FARMS[farm].items() for n in range(count)}
    costs = {c: Costs(*map(really, vars(COSTS).values())) for c in FARMS[farm]}
    return Workload(jobs, phones, {job.id: really(job.seconds) for job in jobs}, costs)


def scheduled(load: Workload) -> tuple[float, int]:
    """The run's length and downloads, with the scheduler driven as the controller drives it."""
    scheduler = Scheduler(load.jobs, COSTS)
    for id, chip in load.phones.items():
        scheduler.add_phone(id, chip)
    states = dict.fromkeys(load.phones, "")
    ends: dict[str, float] = {}
    now, fetched = 0.0, 0
    while True:
        for id, chip in load.phones.items():
            if id not in ends and scheduler.wanted(id, now) and (job := scheduler.take(id, now)):
                setup = load.costs[chip].between(states[id], job.needs)
                fetched += downloads(states[id], job)
                ends[id], states[id] = now + setup + load.actual[job.id], job.leaves
        if not ends:
            assert not any(map(scheduler.unfinished, load.phones.values()))
            return now, fetched
        id = min(ends, key=ends.__getitem__)
        now = ends.pop(id)
        scheduler.finish(id, states[id], now)


def one_phone(load: Workload, chip: str) -> float:
    """A chip's tests on one phone, well ordered: what `loadgroup` by chip can do at best."""
    jobs = [job for job in load.jobs if job.chip == chip]
    return scheduled(Workload(jobs, {chip: chip}, load.actual, load.costs))[0]


def lower_bound(load: Workload) -> float:
    """No schedule, even one that knows the actual durations, ends sooner than its slowest chip."""
    return max(chip_bound(load, chip, n) for chip, n in Counter(load.phones.values()).items())


def chip_bound(load: Workload, chip: str, phones: int) -> float:
    """The least, over how many phones hold the model, of the largest of three bounds.

    Those are: all work and unavoidable set-up, spread evenly over the phones; the work that needs
    the model, spread evenly over its holders; and the longest job after its set-up.
    """
    costs, jobs = load.costs[chip], [job for job in load.jobs if job.chip == chip]
    on_model = sum(load.actual[j.id] for j in jobs if j.needs in ("downloaded", "cold"))
    providers = [
        load.actual[j.id] for j in jobs if (j.needs, j.leaves) == ("installed", "downloaded")
    ]
    upgrades = {job.needs for job in jobs if job.needs.startswith("upgraded")}
    fixed = sum(load.actual[job.id] for job in jobs) + len(upgrades) * costs.upgrade
    price = costs.install + min([costs.download, *providers])
    longest = max(min(price, costs.between("", j.needs)) + load.actual[j.id] for j in jobs)

    def with_holders(holders: int) -> float:
        paid = holders * costs.install + max(0, holders - len(providers)) * costs.download
        return max((fixed + paid) / phones, price + on_model / holders, longest)

    return min(map(with_holders, range(1, phones + 1)))


def seconds_per_job(jobs: int, phones: int, chips: int) -> float:
    names = list(SLOWNESS)[:chips]
    nightly = itertools.cycle([job for chip in names for job in chip_jobs("nightly", chip)])
    many = [
        Job(**{**vars(job), "id": str(n)}) for n, job in zip(range(jobs), nightly, strict=False)
    ]
    began = time.process_time()
    estimate(many, {str(n): names[n % chips] for n in range(phones)}, COSTS)
    return (time.process_time() - began) / jobs


def main() -> int:
    print(f"16 phones, 6 chips, {SEEDS} seeds, noise ±{NOISE:.0%}. Times are over the lower bound.")
    print("profile  farm            bound min  mean  worst  downloads  loadgroup  serial")
    worst = 0.0
    for profile, farm in itertools.product(("build", "nightly"), FARMS):
        rows = []
        for seed in range(SEEDS):
            load = workload(profile, farm, seed)
            bound, (took, fetched) = lower_bound(load), scheduled(load)
            alone = [one_phone(load, chip) / bound for chip in FARMS[farm]]
            rows.append((bound / 60, took / bound, fetched, max(alone), sum(alone)))
        bound, mean, fetched, grouped, serial = map(statistics.mean, zip(*rows, strict=True))
        highest = max(row[1] for row in rows)
        worst = max(worst, highest)
        print(
            f"{profile:8} {farm:15} {bound:9.1f} {mean:5.3f} {highest:6.3f} {fetched:10.1f}"
            f" {grouped:10.2f} {serial:7.2f}"
        )
    for chips in (6, 1):
        small, large = (seconds_per_job(jobs, 64, chips) for jobs in (500, 5000))
        print(
            f"64 phones, {chips} chip(s): {large * 1e6:.0f} µs a job at 5,000 jobs,"
            f" {large / small:.2f} times the cost at 500"
        )
    print(f"worst run {worst:.3f}, target {TARGET:.2f}")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
