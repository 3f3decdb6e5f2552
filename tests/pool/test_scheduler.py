import itertools
import random

import pytest

from farm.pool.jobs import downloads
from farm.pool.scheduler import Costs, Job, Scheduler, estimate

COSTS = Costs(install=20, download=420, upgrade=540)
KINDS = [
    *[("installed", leaves) for leaves in ("installed", "opened", "downloaded", "")],
    *[("downloaded", leaves) for leaves in ("downloaded", "downloaded", "downloaded", "")],
    ("cold", "cold"),
    ("upgraded:1", "upgraded:1"),
    ("upgraded:2", "upgraded:2"),
]


def job(id, needs="downloaded", leaves=None, seconds=75, headline=False):
    return Job(id, "9400", needs, needs if leaves is None else leaves, seconds, headline)


def images(count):
    return [job(f"image{n}") for n in range(count)]


def farm(jobs, *phones):
    scheduler = Scheduler(jobs, COSTS)
    for phone in phones:
        scheduler.add_phone(phone, "9400")
    return scheduler


def drain(scheduler, phone):
    order = []
    while taken := scheduler.take(phone, 0):
        order.append(taken.id)
        scheduler.finish(phone, taken.leaves, 0)
    return order


def random_jobs(rng, most):
    return [
        job(str(n), *rng.choice(KINDS), rng.choice([0, 5, 75, 500, 960]), rng.random() < 0.3)
        for n in range(rng.randint(1, most))
    ]


def test_one_phone_runs_headlines_first_and_pays_for_each_state_once():
    jobs = [
        job("upgrade", "upgraded:1"),
        job("cold", "cold", seconds=960),
        job("short", seconds=10),
        job("long", seconds=700),
        job("headline", seconds=5, headline=True),
        job("notice", "installed", "opened", 10),
        job("fresh", "installed", seconds=2, headline=True),
    ]
    order = ["fresh", "notice", "headline", "long", "short", "cold", "upgrade"]
    assert drain(farm(jobs, "a"), "a") == order


def test_a_spoiler_goes_last_in_its_group_even_as_a_headline():
    jobs = [job("spoiler", leaves="", headline=True), *images(2)]
    assert drain(farm(jobs, "a"), "a")[-1] == "spoiler"


def test_a_test_that_downloads_for_itself_stands_in_for_the_download():
    jobs = [
        job("wasteful", "installed", "", 450),
        job("headline", headline=True),
        job("interrupted", "installed", "downloaded", 500),
    ]
    assert drain(farm(jobs, "a"), "a") == ["interrupted", "headline", "wasteful"]
    assert estimate(jobs, {"a": "9400"}, COSTS).downloads == {"9400": 2}


def test_one_phone_never_downloads_more_than_the_best_order_does():
    def fetched(order):
        states = ["", *(taken.leaves for taken in order)]
        return sum(map(downloads, states, order))

    rng = random.Random(1)
    for _ in range(300):
        jobs = random_jobs(rng, 5)
        least = min(map(fetched, itertools.permutations(jobs)))
        assert estimate(jobs, {"a": "9400"}, COSTS).downloads["9400"] == least, jobs


def test_a_twin_is_wanted_only_if_it_would_finish_sooner():
    few = farm([job("fresh", "installed", seconds=2), *images(1)], "a", "b")
    assert [few.wanted(phone) for phone in "ab"] == [True, False]
    many = farm(images(30), "a", "b")
    assert [many.wanted(phone) for phone in "ab"] == [True, True]
    assert estimate(images(30), {"a": "9400", "b": "9400"}, COSTS).seconds == 440 + 15 * 75


@pytest.mark.parametrize(("count", "phones", "used"), [(4, 3, 2), (4, 4, 4), (6, 5, 3), (9, 5, 5)])
def test_no_twin_downloads_unless_it_saves_a_whole_round(count, phones, used):
    twins = dict.fromkeys("abcde"[:phones], "9400")
    assert estimate(images(count), twins, COSTS).downloads == {"9400": used}


def test_a_twin_does_not_download_for_what_a_warm_phone_finishes_first():
    scheduler = farm(images(5), "bare")
    scheduler.add_phone("warm", "9400", "downloaded")
    scheduler.ready("warm", 0)
    assert not scheduler.wanted("bare")
    assert scheduler.take("bare", 0) is None
    assert len(drain(scheduler, "warm")) == 5


def test_a_blocked_phone_makes_its_twin_wanted_and_holds_nothing_back():
    scheduler = farm(images(1), "a", "b")
    scheduler.blocked("a")
    assert scheduler.wanted("a") and scheduler.wanted("b")
    assert scheduler.take("b", 0)
    assert not scheduler.wanted("a")


def test_a_phone_that_waits_for_its_lease_is_promised_nothing():
    assert len(drain(farm(images(30), "waiting", "b"), "b")) == 30


def test_a_twin_steps_in_for_a_phone_that_is_long_overdue():
    scheduler = farm(images(3), "bare")
    scheduler.add_phone("warm", "9400", "downloaded")
    scheduler.take("warm", 0)
    assert not scheduler.wanted("bare", 80)
    assert scheduler.wanted("bare", 2000)


def test_a_lost_phones_job_moves_to_its_twin():
    scheduler = farm(images(1), "a", "b")
    taken = scheduler.take("a", 0)
    assert not scheduler.wanted("b")
    scheduler.remove_phone("a")
    assert scheduler.wanted("b") and not scheduler.wanted("a")
    assert scheduler.take("b", 1) == taken


def test_dropping_a_chip_returns_its_pending_jobs():
    scheduler = farm(images(3), "a", "b")
    running = scheduler.take("a", 0)
    assert {running, *scheduler.drop("9400")} == set(images(3))
    assert (scheduler.pending("9400"), scheduler.unfinished("9400")) == ([], 1)
    assert not scheduler.wanted("b")


@pytest.mark.parametrize("block", range(4))
def test_whatever_befalls_the_phones_each_job_ends_once_and_nothing_stalls(block):
    for seed in range(block * 100, block * 100 + 100):
        rng = random.Random(seed)
        jobs, phones = random_jobs(rng, 25), "abcd"[: rng.randint(1, 4)]
        scheduler, running, done, now = farm(jobs, *phones), {}, [], 0.0
        held_elsewhere = {phone for phone in phones[1:] if rng.random() < 0.3}
        while len(done) < len(jobs):
            for _, phone in itertools.product(phones, rng.sample(phones, len(phones))):
                if phone in running or not scheduler.wanted(phone):
                    continue
                if phone in held_elsewhere:
                    scheduler.blocked(phone)
                elif taken := scheduler.take(phone, now):
                    running[phone] = taken
            assert running, f"seed {seed} stalled"
            phone = rng.choice(sorted(running))
            taken, luck, now = running.pop(phone), rng.random(), now + rng.uniform(0, 600)
            if luck < 0.1:
                scheduler.requeue(phone, "")
            elif luck < 0.2:
                scheduler.add_phone(phone, "9400")
            else:
                scheduler.finish(phone, taken.leaves if luck < 0.9 else "", now)
                done.append(taken.id)
        assert sorted(done) == sorted(taken.id for taken in jobs)
        assert not any(map(scheduler.wanted, phones))
