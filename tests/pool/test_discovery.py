import pickle
import socket

import pytest
from support.pool_matrix import matrix_for

from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo.phones.launch import VirtualFarm
from farm.pool import discovery
from farm.pool.discovery import Roster, SeenPhone, discover

CHIPS = {"9400": {"models": ["MT6991"]}, "8300": {}, "9500": {}}


@pytest.fixture(scope="module")
def farms():
    with VirtualFarm(["9400", "9400", "9400plus"], apps="") as one:  # noqa: SIM117
        with VirtualFarm(["8300"], apps="") as other:
            yield one, other


def roster_of(folder, *addresses):
    return discover(matrix_for(folder, addresses, CHIPS), list(map(AdbServer.parse, addresses)))


def test_phones_of_several_servers_get_their_chips_and_ids_that_hide_the_serial(farms, tmp_path):
    roster = roster_of(tmp_path, *(farm.address for farm in farms))
    assert sorted(unit.chip.id for unit in roster.units) == ["8300", "9400", "9400"]
    assert len({unit.id for unit in roster.units}) == 3
    for unit in pickle.loads(pickle.dumps(roster.units)):
        assert unit.id.startswith(unit.identity.model) and unit.identity.serialno not in unit.id
        assert unit.open().props()["ro.serialno"] == unit.identity.serialno
    (tablet,) = roster.others
    assert tablet.identity.model in roster.why_missing(roster.units[-1].chip)
    assert "Attach one" in roster.why_missing(matrix_for(tmp_path, [], CHIPS).chips["9500"])


def test_a_phone_on_two_servers_is_one_unit_with_one_id(farms, tmp_path):
    one, other = farms
    (alone,) = roster_of(tmp_path, other.address).units
    AdbServer.parse(one.address).connect(other.serials[0])
    AdbServer.parse(one.address).phone(other.serials[0]).wait_until_booted(Deadline(10))
    units = roster_of(tmp_path, one.address, other.address).units
    assert [(u.id, u.server) for u in units if u.chip.id == "8300"] == [(alone.id, one.address)]


def test_two_phones_with_one_serial_number_stay_two(farms, tmp_path):
    with VirtualFarm(["8300"], apps="") as third:
        units = roster_of(tmp_path, farms[1].address, third.address).units
    assert units[0].identity.serialno == units[1].identity.serialno
    assert units[0].id != units[1].id


def test_a_frozen_or_offline_phone_is_explained_and_can_be_reopened(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "PROBE", 0.5)
    with VirtualFarm(["8300", "9400"], apps="") as farm:
        unit = roster_of(tmp_path, farm.address).units[0]
        farm.inject(farm.serials[0], "freeze", seconds=2)
        farm.inject(farm.serials[1], "away", seconds=60)
        server = AdbServer.parse(farm.address)
        assert any(
            {a.state for a in server.attached()} != {"device"} for _ in Deadline(5).polls(0.02)
        )
        roster = roster_of(tmp_path, farm.address)
        why = roster.why_missing(unit.chip)
        assert roster.units == [] and "'frozen'" in why and "'offline'" in why and "Replug" in why
        unit.open().wait_until_booted(Deadline(20))
        assert roster_of(tmp_path, farm.address).units == [unit]


def test_a_server_that_is_down_does_not_hide_the_others(farms, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{closed.getsockname()[1]}"
        roster = roster_of(tmp_path, down, farms[1].address)
    assert len(roster.units) == 1
    assert f"{down} did not answer" in roster.why_missing("9500")


@pytest.mark.parametrize(("state", "fix"), [("unauthorized", "prompt"), ("no permissions", "udev")])
def test_a_phone_that_needs_a_person_says_what_for_without_its_serial(state, fix):
    why = Roster([], [SeenPhone("lab:1", "SECRET", state)], {}).why_missing("9400")
    assert fix in why and "SECRET" not in why
