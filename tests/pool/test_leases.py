import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.leasing import QUICK, hold, race

from farm.android.phone import FARM_DIR
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo.phones.launch import VirtualFarm
from farm.errors import FarmFault, PhoneLost
from farm.pool import leases
from farm.pool.board import LEASE, QUEUE, Board


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9400"], apps="") as farm:
        yield farm


@pytest.fixture
def phone(farm, monkeypatch):
    for name, seconds in QUICK.items():
        monkeypatch.setattr(leases, name, seconds)
    phone = AdbServer.parse(farm.address).phone(farm.serials[0], 2)
    phone.wait_until_booted(Deadline(20))
    phone.run(["rm", "-rf", FARM_DIR])
    return phone


def take(phone, holder="me", priority="build", seconds=15, **more):
    return leases.acquire(phone, holder, priority, Deadline(seconds), **more)


def until(condition):
    assert any(condition() for _ in Deadline(10).polls(0.02))


def await_renewals(phone, count):
    """A lease ages by the phone's clock, which a test cannot replace."""
    entries = set()
    until(lambda: entries.add(Board(phone).entry()) or len(entries) > count)


def queued(phone):
    return phone.run(["ls", QUEUE], check=False).stdout.split()


def test_a_busy_phone_names_its_holder_and_is_waited_for_up_to_a_limit(phone):
    told = []
    with take(phone, "小明's build $(12)") as lease:
        leases.check(phone, lease.token)
        assert leases.holder(phone) == "小明's build $(12)"
        with pytest.raises(FarmFault, match="still held by 小明") as busy:
            take(phone, seconds=leases.LAPSE * 1.3, on_wait=told.append)
        assert take(phone, keep_waiting=lambda: False) is None
    assert (busy.value.cause, told) == ("phone-busy", ["held by 小明's build $(12)"])
    assert (leases.holder(phone), queued(phone)) == (None, [])
    with pytest.raises(FarmFault, match="nobody holds it"):
        leases.check(phone, lease.token)


def test_an_uncontended_lease_costs_five_commands(farm, phone, monkeypatch):
    monkeypatch.setattr(leases, "RENEW", 60)
    take(phone).release()
    before = len(farm.journal(phone.serial))
    take(phone).release()
    assert len(farm.journal(phone.serial)) - before == 5


def test_the_queue_serves_a_person_then_builds_as_they_came_then_the_nightly(phone):
    served = []

    def wait(name):
        with take(phone, name, name.split()[0]):
            served.append(name)

    with ThreadPoolExecutor(4) as pool, take(phone, "first", "nightly") as lease:
        for name in ("nightly", "build z", "build a", "person"):
            assert name != "build z" or lease.wanted_by_higher() is None
            pool.submit(wait, name)
            until(lambda name=name: name in [c.holder for c in Board(phone).waiters()])
        until(lambda: lease.wanted_by_higher() == "person")
    assert served == ["person", "build z", "build a", "nightly"]


def test_racing_processes_never_overlap(phone, tmp_path):
    assert race(phone, tmp_path, racers=6, turns=3) == 18


def test_of_many_who_find_a_lapsed_lease_one_at_a_time_takes_it(phone, tmp_path):
    with hold(phone, elsewhere=True) as holder:
        holder.kill()
    assert race(phone, tmp_path, racers=5, turns=1) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose process ids these are")
def test_a_killed_holder_on_this_host_is_replaced_at_once(phone, monkeypatch):
    monkeypatch.setattr(leases, "LAPSE", 600)
    with hold(phone) as holder:
        assert take(phone, keep_waiting=lambda: False) is None
        holder.kill()
    with take(phone, seconds=0):
        assert leases.holder(phone) == "me"


def test_a_killed_holder_on_another_host_lapses(phone):
    told = []
    with hold(phone, elsewhere=True) as holder:
        holder.kill()
    with take(phone, on_wait=told.append):
        assert told == ["held by the other run"]


def test_a_stalled_holder_finds_out_and_cannot_free_its_successors_lease(phone):
    with hold(phone) as holder:
        holder.send_signal(signal.SIGSTOP)
        with take(phone, "successor") as lease:
            holder.send_signal(signal.SIGCONT)
            said, _ = holder.communicate("\n", timeout=20)
            assert "lease-lost" in said and "passed to successor" in said
            leases.check(phone, lease.token)


def test_a_lease_that_is_no_longer_renewed_fails_its_check(phone):
    with hold(phone, elsewhere=True) as holder:
        holder.kill()
    token = Board(phone).entry().split(".")[3]
    until(lambda: leases.holder(phone) is None)
    with pytest.raises(FarmFault, match="no longer being renewed"):
        leases.check(phone, token)


def test_a_dead_waiter_is_passed_over(phone):
    with take(phone) as lease, hold(phone, elsewhere=True, wait=False) as waiter:
        until(lease.wanted_by_higher)
        waiter.kill()
        until(lambda: lease.wanted_by_higher() is None)
    with take(phone):
        assert queued(phone) == []


@pytest.mark.parametrize(("fault", "args"), [("reboot", {}), ("away", {"seconds": 2})])
def test_a_lease_outlives_its_phones_absence_while_another_run_waits(farm, phone, fault, args):
    with ThreadPoolExecutor(1) as pool:
        with take(phone) as lease:
            rival = pool.submit(take, phone, "rival", "person", 30)
            until(lease.wanted_by_higher)
            farm.inject(phone.serial, fault, **args)
            until(lambda: not phone.alive())
            phone.wait_until_booted(Deadline(20))
            await_renewals(phone, round(leases.GRACE * 1.5 / leases.RENEW))
            leases.check(phone, lease.token)
            assert not rival.done()
        rival.result().release()


def test_a_renewal_whose_answer_is_lost_keeps_the_lease(farm, phone):
    with take(phone) as lease:
        until(lambda: Board(phone).swap(entry := Board(phone).entry(), entry + "AAAA"))
        await_renewals(phone, 2)
        assert leases.holder(phone) == "me"
        leases.check(phone, lease.token)
    assert leases.holder(phone) is None


def test_release_on_a_frozen_phone_is_quiet_and_the_lease_lapses(farm, phone):
    lease = take(phone)
    farm.inject(phone.serial, "freeze", seconds=leases.COMMAND * 1.5)
    lease.release()
    phone.wait_until_booted(Deadline(20))
    with take(phone, "next"):
        assert leases.holder(phone) == "next"


def test_a_phone_that_is_not_there_is_not_waited_for(phone):
    with pytest.raises(PhoneLost):
        take(phone.server.phone("absent"), seconds=600)


def test_a_full_phone_says_so(farm, phone):
    farm.inject(phone.serial, "storage", free=0)
    try:
        with pytest.raises(FarmFault) as full:
            take(phone)
    finally:
        farm.inject(phone.serial, "storage", free=10**10)
    assert full.value.cause == "storage"


def test_an_entry_from_another_version_is_respected_until_it_stands_still(phone):
    told = []
    phone.run(["mkdir", "-p", f"{LEASE}/2.something"])
    with take(phone, on_wait=told.append):
        assert told == ["held by another version of the farm"]
