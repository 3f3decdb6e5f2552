import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.adb_cli import Adb, eventually

from farm.android.props import identify, parse_getprop
from farm.demo.phones.launch import VirtualFarm
from farm.errors import FarmFault, InputError
from farm.matrix.chips import match_chip
from farm.matrix.load import load_matrix

RUN = """
import json, sys
from farm.demo.phones.launch import VirtualFarm
with VirtualFarm(["9400"], apps="") as farm:
    try:
        facts = dict(address=farm.address, serials=farm.serials, pids=farm.pids)
        print(json.dumps(facts), flush=True)
        sys.stdin.readline()
    except KeyboardInterrupt:
        print("tidying", flush=True)
        sys.stdin.readline()
"""


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("ending", ["normal", "ctrl-c", "kill-run", "kill-phones", "kill-both"])
def test_nothing_is_left_running_or_on_disk(ending, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", RUN],
        env=os.environ | {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        farm = SimpleNamespace(**json.loads(run.stdout.readline()))
        assert [running(pid) for pid in farm.pids] == [True] * 3
        assert [path.name[:13] for path in tmp_path.iterdir()] == ["farm-virtual-"]
        if ending == "ctrl-c":
            os.killpg(run.pid, signal.SIGINT)
            assert run.stdout.readline() == "tidying\n"
            assert Adb(farm).out("echo still here") == "still here\n"
        if ending in ("kill-phones", "kill-both"):
            os.kill(farm.pids[0], signal.SIGKILL)
        if ending in ("kill-run", "kill-both"):
            run.kill()
        if not ending.startswith("kill"):
            run.communicate("\n", timeout=20)
        eventually(lambda: not any(map(running, farm.pids)))
        assert list(tmp_path.iterdir()) == []


def test_a_killed_adb_server_returns_on_its_port_even_while_a_phone_is_away():
    with VirtualFarm(["9400", "8300"], apps="") as farm:
        first = farm.pids[1]
        Adb(farm).out("mkdir /data/local/tmp/kept")
        Adb(farm).inject("away", seconds=0.7)
        os.kill(first, signal.SIGKILL)
        Adb(farm, 1).await_boot()
        Adb(farm).await_boot()
        assert farm.pids[1] != first
        assert Adb(farm).out("ls /data/local/tmp") == "kept\n"


def test_64_phones_each_answer_with_their_own_serial_number():
    with VirtualFarm(["9500", "8300"] * 32, apps="") as farm:
        numbers = [Adb(farm, n).out("getprop ro.serialno") for n in range(64)]
    assert len(set(numbers)) == 64
    assert numbers[:3] == ["VIRTUAL9500N01\n", "VIRTUAL8300N01\n", "VIRTUAL9500N02\n"]


def test_farms_that_start_at_once_see_only_their_own_phones():
    def sees_only_its_own(_):
        with VirtualFarm(["9400"], apps="") as farm:
            return Adb(farm)("devices").stdout.split()[4:] == [farm.serials[0], "device"]

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(sees_only_its_own, range(3)))


def test_an_unknown_chip_lists_the_known_ones():
    with pytest.raises(InputError, match=r"(?s)'9300'.*9500, 9400, 9400plus, 8400, 8350, 8300"):
        VirtualFarm(["9300"])


def test_an_adb_that_cannot_serve_is_reported(monkeypatch, tmp_path):
    broken = Path(tmp_path, "adb")
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setattr("farm.demo.phones.launch.find_adb", lambda: broken)
    with pytest.raises(FarmFault, match="did not start"), VirtualFarm(["9400"], apps=""):
        pass


def test_each_phone_is_the_shipped_matrix_s_chip_of_that_id():
    matrix = load_matrix(Path(__file__).parents[2] / "device_matrix.yaml")
    chips = ["9500", "9400", "9400plus", "8400", "8350", "8300"]
    with VirtualFarm(chips, apps="") as farm:
        phones = [identify(parse_getprop(Adb(farm, n).out("getprop"))) for n in range(6)]
    assert [match_chip(matrix, phone, phone.serialno).id for phone in phones] == chips
    assert all(phone.virtual for phone in phones)
