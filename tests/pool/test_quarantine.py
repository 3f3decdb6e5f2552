import contextlib
import random
import subprocess
import sys

import pytest

from farm.errors import FarmFault, InputError
from farm.matrix.schema import Health
from farm.pool.quarantine import Quarantine


def test_only_faults_in_a_row_count(tmp_path):
    ward = Quarantine(tmp_path, Health(quarantine_after=2))
    assert not ward.record_fault("a", "cable")
    ward.record_success("a")
    assert not ward.record_fault("a", "cable")
    assert ward.record_fault("a", "froze")
    ward.record_success("a")
    assert "froze" in Quarantine(tmp_path, Health()).status("a").reason
    assert ward.status("b") is None


def test_a_quarantine_ends_by_release_or_by_time(tmp_path, fake_clock):
    ward = Quarantine(tmp_path, Health(quarantine_after=1))
    ward.record_fault("a", "cable")
    assert [ward.release("a"), ward.release("a"), ward.status("a")] == [True, False, None]
    assert ward.record_fault("a", "cable")
    fake_clock.sleep(Health().quarantine - 60)
    assert ward.status("a")
    fake_clock.sleep(60)
    assert ward.status("a") is None


def test_no_fault_is_lost_between_processes(tmp_path):
    script = (
        "import sys, pathlib; from farm.matrix.schema import Health;"
        "from farm.pool.quarantine import Quarantine;"
        "ward = Quarantine(pathlib.Path(sys.argv[1]), Health(quarantine_after=91));"
        "sys.exit(any([ward.record_fault('a', 'x') for _ in range(30)]))"
    )
    racers = [subprocess.Popen([sys.executable, "-c", script, tmp_path]) for _ in range(3)]
    assert [racer.wait(60) for racer in racers] == [0, 0, 0]
    assert Quarantine(tmp_path, Health(quarantine_after=91)).record_fault("a", "x")


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    ward = Quarantine(tmp_path, Health())
    ward.path.write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2"):
        ward.record_fault("a", "cable")
    assert ward.path.read_text() == '{"format": 2}'


def test_a_state_folder_that_cannot_be_made_is_the_farms_fault(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FarmFault, match="cannot update"):
        Quarantine(tmp_path / "file", Health()).record_fault("a", "cable")


def test_any_damage_gives_a_value_or_our_own_error(tmp_path):
    ward = Quarantine(tmp_path, Health(quarantine_after=1))
    ward.record_fault("a", "cable")
    whole, rng, read = ward.path.read_bytes(), random.Random(0), 0
    for _ in range(300):
        at = rng.randrange(len(whole))
        ward.path.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + rng.randint(0, 3) :])
        with contextlib.suppress(InputError):
            str(ward.status("a"))
            read += 1
    assert 0 < read < 300
