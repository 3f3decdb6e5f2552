from dataclasses import replace

import pytest
from support.pool_matrix import DEMO, PACKAGE, matrix_for

from farm.android import packages
from farm.android.phone import FARM_DIR
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo.phones.launch import VirtualFarm
from farm.pool import consent
from farm.pool.discovery import discover


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    with VirtualFarm(["9400"], apps="") as farm:
        matrix = matrix_for(tmp_path_factory.mktemp("consent"), [farm.address], {"9400": {}})
        yield discover(matrix, [AdbServer.parse(farm.address)]).units[0]


@pytest.fixture
def phone(unit):
    phone = unit.open()
    packages.uninstall(phone, PACKAGE)
    phone.run(["rm", "-rf", FARM_DIR])
    return phone


def install(phone, replace=False):
    packages.install(phone, [DEMO / "app-104.apk"], timeout=30, replace=replace)


def await_the_next_second(phone):
    """Android records install times to the second, on the phone's own clock."""
    before = phone.run(["date", "+%S"]).stdout
    assert any(phone.run(["date", "+%S"]).stdout != before for _ in Deadline(30).polls(0.05))


def test_a_persons_copy_is_wiped_only_on_a_listed_or_enrolled_phone(phone, unit):
    assert consent.may_wipe(phone, unit, PACKAGE)
    install(phone)
    assert not consent.may_wipe(phone, unit, PACKAGE)
    for serial in (unit.serial, unit.identity.serialno):
        listed = replace(unit, chip=unit.chip.model_copy(update={"serials": (serial,)}))
        assert consent.may_wipe(phone, listed, PACKAGE)
    consent.enrol(phone)
    assert consent.may_wipe(phone, unit, PACKAGE)
    consent.unenrol(phone)
    assert not consent.may_wipe(phone, unit, PACKAGE)


@pytest.mark.parametrize("in_place", [False, True])
def test_the_mark_covers_our_install_and_not_a_persons_later_one(phone, unit, in_place):
    consent.mark_installing(phone, PACKAGE)
    install(phone)
    consent.mark_installed(phone, PACKAGE)
    assert consent.may_wipe(phone, unit, PACKAGE)
    await_the_next_second(phone)
    if not in_place:
        packages.uninstall(phone, PACKAGE)
    install(phone, in_place)
    assert not consent.may_wipe(phone, unit, PACKAGE)


def test_a_run_killed_before_its_mark_still_owns_its_install(phone, unit):
    consent.mark_installing(phone, PACKAGE)
    install(phone)
    assert consent.may_wipe(phone, unit, PACKAGE)


def test_an_announced_install_that_never_came_covers_no_other(phone, unit):
    consent.mark_installing(phone, PACKAGE, seconds=0)
    await_the_next_second(phone)
    install(phone)
    await_the_next_second(phone)
    consent.mark_installing(phone, PACKAGE)
    assert not consent.may_wipe(phone, unit, PACKAGE)


def test_data_that_a_person_kept_is_not_wiped(phone, unit):
    install(phone)
    phone.run(["pm", "uninstall", "-k", PACKAGE])
    assert not consent.may_wipe(phone, unit, PACKAGE)
