import socket
import traceback

import pytest
from support.pool_matrix import matrix_for
from support.stf import TOKEN, empty_server, stf_over

from farm.clock import Deadline
from farm.demo.phones.launch import VirtualFarm
from farm.errors import FarmFault, InputError
from farm.lab import Lab
from farm.tools.stf import source as bookings
from farm.tools.stf.api import GONE, TAKEN, Stf, StfError

TABLET, PHONE = "VIRTUAL9400PLUSN01", "VIRTUAL9400N01"
# STF lists neither phone's part number, so only connecting tells them apart.
CHIPS = {"9400": {"models": ["MT6991"]}, "9400+": {"models": ["MT8799"]}}


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9400plus", "9400"], apps="") as farm:
        yield farm


@pytest.fixture(scope="module")
def shared_stf(farm, tmp_path_factory):
    with stf_over(farm, tmp_path_factory.mktemp("home")) as stf:
        yield stf


@pytest.fixture
def stf(shared_stf, monkeypatch):
    for name, value in shared_stf.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(bookings, "POLL", 0.1)
    shared_stf.events(clear=True)
    shared_stf.control("set", serial=PHONE, owner=None)
    return shared_stf


@pytest.fixture
def lab_for(stf, tmp_path):
    def make(chips=CHIPS, needed=("9400",), **settings):
        matrix = matrix_for(tmp_path, [stf.server.address], chips, stf={"url": stf.url, **settings})
        return Lab(matrix, chips=needed)

    return make


def book(lab, seconds=120, **options):
    (slot,) = lab.discover().units
    return lab.book(slot, Deadline(seconds), **options)


def test_a_phone_is_booked_only_when_asked_for_and_a_sibling_chip_is_given_back(stf, lab_for):
    with lab_for() as lab:
        assert "(9400)" in lab.discover().mirror_notice and not stf.events()
        booking = book(lab)
        assert stf.events() == [f"book {TABLET}", f"release {TABLET}", f"book {PHONE}"]
        assert booking.unit.bridged and booking.unit.identity.serialno == PHONE
        assert booking.unit.open().run(["false"], check=False).code == 1
        with lab_for() as another_run:
            assert [unit.slot for unit in another_run.discover().units] == [True]
        booking.release()
        booking.release()
        assert stf.events(clear=True)[3:] == [f"release {PHONE}"]
        assert not stf.server.attached()
        assert lab.borrow(booking.unit.id).identity.serialno == PHONE and not lab.borrow("other")
    assert stf.events() == [f"book {PHONE}", f"release {PHONE}"]


def test_an_unused_booking_is_renewed_within_stfs_idle_limit(stf, lab_for):
    with lab_for({"9400": {"models": ["V2405A"]}}, idle="8s") as lab:
        book(lab)
        assert stf.control("get", serial=PHONE, name="timeout") == 8000
        stf.control("set", serial=PHONE, activity=0)
        polls = Deadline(8).polls(0.1)
        assert any(stf.control("get", serial=PHONE, name="activity") for _ in polls)


def test_a_phone_in_use_is_waited_for(stf, lab_for):
    def free_it(reason):
        assert "free phone of chip 9400" in reason
        stf.control("set", serial=PHONE, owner=None)

    stf.control("set", serial=PHONE, owner={"email": "li@example.com", "name": "li"})
    with lab_for({"9400": {"serials": [PHONE]}}) as lab:
        with pytest.raises(FarmFault) as busy:
            book(lab, seconds=0.3)
        assert busy.value.cause == "phone-busy"
        assert book(lab, keep_waiting=lambda: False) is None and not stf.events()
        assert book(lab, on_wait=free_it).unit.identity.serialno == PHONE


@pytest.mark.parametrize("doubt", ["a lost race", "a lost reply"])
def test_a_booking_in_doubt_is_not_released(stf, lab_for, doubt):
    """The phone may be another job's on the same account, which STF would let us release."""
    if doubt == "a lost race":
        stf.control("set", serial=PHONE, rival=True)
    else:
        stf.control("lose", requests=["POST /api/v1/user/devices"])
    waits = []
    with lab_for({"9400": {"serials": [PHONE]}}) as lab:
        assert book(lab, on_wait=waits.append, keep_waiting=lambda: not waits) is None
    assert stf.control("get", serial=PHONE, name="owner") and f"release {PHONE}" not in stf.events()


def test_a_lapsed_booking_is_not_released(stf, lab_for, fake_clock):
    with lab_for({"9400": {"serials": [PHONE]}}) as lab:
        booking = book(lab)
        fake_clock.sleep(lab.matrix.stf.idle)  # The host slept, and another job may have it now.
    stf.server.disconnect(booking.unit.serial)
    assert stf.events() == [f"book {PHONE}"]


def test_stf_knows_no_such_phone_and_will_not_lend_anothers(stf, lab_for):
    stf.control("set", serial=PHONE, owner={"email": "li@example.com", "name": "li"})
    with lab_for() as lab:
        api = Stf(lab.matrix.stf)
        for call in (api.book, api.address, api.close_bridge, api.release):
            for serial, status in ((PHONE, TAKEN), ("phone.example:5555", GONE)):
                with pytest.raises(StfError) as error:
                    call(serial)
                assert error.value.status == status


@pytest.mark.parametrize(
    ("chip", "avoid", "cause"),
    [({"bins": ["MT0000"]}, False, "no-phone"), ({"serials": [PHONE]}, True, "quarantined")],
)
def test_with_no_usable_phone_it_says_so_at_once_and_holds_none(stf, lab_for, chip, avoid, cause):
    with lab_for({"9400": chip}) as lab:
        with pytest.raises(FarmFault) as fault:
            book(lab, seconds=3600, avoid=lambda _: avoid)
        assert fault.value.cause == cause
        words = [event.split()[0] for event in stf.events()]
        assert words and words.count("book") == words.count("release")


def test_a_chip_that_stf_lacks_is_explained(lab_for):
    with lab_for({"9500": {}}, needed=["9500"]) as lab:
        assert "STF has only these platforms: mt6991" in lab.discover().why_missing("9500")


@pytest.mark.parametrize(
    ("token", "said"),
    [("", "STF_TOKEN is not set"), (f"{TOKEN}0", "HTTP 401"), (f"{TOKEN}\nx", "no token has")],
)
def test_a_bad_token_is_named_but_never_shown(lab_for, monkeypatch, token, said):
    monkeypatch.setenv("STF_TOKEN", token)
    with lab_for() as lab:
        assert said in lab.discover().why_missing("9400")
        with pytest.raises(FarmFault) as fault:
            Stf(lab.matrix.stf).phones()
    assert TOKEN not in "".join(traceback.format_exception(fault.value))


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "http://127.0.0.1:1", "token_variable": TOKEN},
        {"url": "http://127.0.0.1:1", "token": TOKEN},
        {"url": f"http://me:{TOKEN}@127.0.0.1:1"},
        {"url": f"http://127.0.0.1:1/?jwt={TOKEN}"},
    ],
)
def test_a_token_in_the_matrix_is_refused_and_not_repeated(tmp_path, settings):
    with pytest.raises(InputError) as error:
        matrix_for(tmp_path, [], CHIPS, stf=settings)
    assert TOKEN not in str(error.value)


def test_addresses_are_connected_and_a_dead_one_is_explained(farm, tmp_path):
    with empty_server(tmp_path) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{closed.getsockname()[1]}"
        addresses = [f"adb connect {farm.serials[1]}", dead]
        with Lab(matrix_for(tmp_path, [server.address], CHIPS, adb_connect=addresses)) as lab:
            roster = lab.discover()
            (unit,) = roster.units
            assert lab.book(unit, Deadline(0)).unit.open().alive()
    assert (unit.chip.id, unit.bridged) == ("9400", True) and roster.mirror_notice
    assert f"failed to connect to '{dead}'" in roster.why_missing("9400plus")
