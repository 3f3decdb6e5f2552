import pickle
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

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


@contextmanager
def server_with_one_serial(farm, ports):
    """A real server's first two phones, listed as two that a maker gave one serial."""
    real, serial = AdbServer.parse(farm.address), "0123456789ABCDEF"
    listings = {
        "host:devices": f"{serial}\tdevice\n" * 2,
        "host:devices-l": "".join(
            f"{serial:22} device {port} model:A transport_id:1\n" for port in ports
        ),
    }
    routes = {
        f"host:transport:{port}": f"host:transport:{to}"
        for port, to in zip(ports, farm.serials, strict=False)
    }

    def framed(text):
        return b"%04x%b" % (len(text), text.encode())

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            link = self.request
            request = link.recv(
                int(link.recv(4, socket.MSG_WAITALL), 16), socket.MSG_WAITALL
            ).decode()
            if request in listings:
                link.sendall(b"OKAY" + framed(listings[request]))
            elif request not in routes:
                link.sendall(b"FAIL" + framed("more than one device"))
            else:
                with socket.create_connection((real.host, real.port)) as onward:
                    onward.sendall(framed(routes[request]))
                    threading.Thread(target=copy, args=(link, onward), daemon=True).start()
                    copy(onward, link)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("ports", [["usb:1-1", "usb:1-2.4"], ["1-1", "2-1.3"]])
def test_two_phones_that_adb_lists_under_one_serial_are_both_used(farms, tmp_path, ports):
    with server_with_one_serial(farms[0], ports) as address:
        units = roster_of(tmp_path, address).units
        assert sorted(unit.serial for unit in units) == ports
        assert len({unit.open().boot_id() for unit in units}) == len({u.id for u in units}) == 2


def test_a_shared_serial_is_named_where_nothing_tells_the_phones_apart(farms, tmp_path):
    with server_with_one_serial(farms[0], []) as address:
        why = roster_of(tmp_path, address).why_missing("9400")
    assert "2 phones are 'shared serial'" in why and "another adb server" in why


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
