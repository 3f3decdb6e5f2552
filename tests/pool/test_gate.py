from pathlib import Path

import pytest
from support.pool_matrix import matrix_for

from farm.android.health import parse_thermal
from farm.android.server import AdbServer
from farm.demo.phones.launch import VirtualFarm
from farm.errors import FarmFault
from farm.matrix.schema import Health
from farm.pool import gate
from farm.pool.vitals import Vitals, judge_vitals

CAPTURES = Path(__file__).parents[3] / "shared/captures"


class Bench:
    def __init__(self, farm, folder):
        self.farm, self.folder, self.told = farm, folder, []
        self.phone = AdbServer.parse(farm.address).phone(farm.serials[0], 2)

    def inject(self, fault, **args):
        self.farm.inject(self.phone.serial, fault, **args)

    def wait(self, patience=10, reboot=False, before_reboot=None, **options):
        matrix = matrix_for(
            self.folder,
            [self.farm.address],
            {"9400": {}},
            deadlines={"health": patience, "reconnect": patience},
            health={"reboot": reboot},
        )
        before_reboot = before_reboot or (lambda: self.told.append("lease checked"))
        gate.wait_until_fit(
            self.phone, matrix, on_wait=self.told.append, before_reboot=before_reboot, **options
        )

    def refusal(self, **options):
        with pytest.raises(FarmFault) as fault:
            self.wait(**options)
        assert fault.value.fix
        return fault.value.cause


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "POLL", 0.05)
    monkeypatch.setattr(gate, "SETTLE", 0.1)
    with VirtualFarm(["9400"], apps="") as farm:
        yield Bench(farm, tmp_path)


def test_a_healthy_phone_passes_in_five_commands_and_a_warm_one_only_if_not_timed(bench):
    before = len(bench.farm.journal(bench.phone.serial))
    bench.wait()
    assert len(bench.farm.journal(bench.phone.serial)) - before == 5
    bench.inject("heat", skin=38)
    bench.wait()
    assert bench.told == []
    assert bench.refusal(patience=0.2, cool=True) == "too-hot"


def test_heat_charge_and_memory_are_waited_for_with_one_message_each(bench):
    bench.inject("heat", skin=47, seconds=1)
    bench.inject("battery", level=5, seconds=1.6)
    bench.inject("memory", available=10**8, seconds=2.2)
    found = gate.problems(bench.phone, Health())
    assert [finding.cause for finding in found] == ["battery", "too-hot", "low-memory"]
    bench.wait()
    assert ["5%" in bench.told[0], "memory" in bench.told[1], len(bench.told)] == [True, True, 2]


def test_what_waiting_cannot_cure_is_not_waited_for(bench):
    bench.inject("storage", free=10**9)
    assert bench.refusal(storage=8 * 10**9) == "storage"
    bench.inject("battery", level=5, powered=False)
    assert bench.refusal() == "battery"
    assert bench.told == []


def test_low_memory_reboots_once_only_where_allowed_and_only_under_the_lease(bench):
    def lost():
        raise FarmFault("taken over", "Run again.", cause="lease-lost")

    boot = bench.phone.boot_id()
    bench.inject("memory", available=10**8)
    bench.wait(check_memory=False)
    assert bench.refusal(patience=0.3) == "low-memory"
    assert bench.refusal(reboot=True, before_reboot=lost) == "lease-lost"
    assert bench.phone.boot_id() == boot
    bench.inject("memory", available=8 * 10**9, on="^reboot")
    bench.wait(reboot=True)
    assert bench.phone.boot_id() != boot
    assert bench.told.count("lease checked") == 1


def test_a_phone_that_is_away_is_reconnected_or_given_up(bench):
    bench.inject("away", seconds=0.5)
    bench.wait()
    assert "reconnect" in bench.told[0]
    bench.inject("away", seconds=60)
    assert bench.refusal(patience=0.5) == "phone-lost"


def test_a_reading_that_is_not_offered_is_no_fault():
    vitals = Vitals(thermal=parse_thermal("Can't find service: thermalservice"))
    assert judge_vitals(vitals, Health(), 10**10, cool=True) == []


@pytest.mark.skipif(not CAPTURES.exists(), reason="the captures are not beside the repository")
def test_a_real_throttled_phone_is_too_hot_whatever_its_overall_status():
    thermal = parse_thermal((CAPTURES / "dumpsys-thermalservice-mt6985-throttled.txt").read_text())
    found = judge_vitals(Vitals(thermal=thermal), Health(skin=60))
    assert (thermal.status, [finding.cause for finding in found]) == (0, ["too-hot"])
