import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from support.pool_matrix import DEMO, matrix_for

from farm.android import npu, packages
from farm.android.apk import read_build
from farm.android.props import identify
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo.builds import make_build
from farm.demo.phones.launch import VirtualFarm
from farm.pool import leases
from farm.pool.quarantine import Quarantine
from farm.tools.doctor.fit import judge_fit

ADAPTER = "libneuronusdk_adapter.9.mtk.so"


@pytest.fixture
def farm():
    with VirtualFarm(["9500", "8300"], apps="") as farm:
        yield farm


@pytest.fixture
def cli(farm, tmp_path):
    def run(*args):
        return subprocess.run(
            [sys.executable, "-m", "farm", *map(str, args)],
            cwd=tmp_path,
            env=os.environ | {"ADB_SERVER_SOCKET": f"tcp:{farm.address}"},
            capture_output=True,
            text=True,
            timeout=100,
        )

    return run


def doctor(cli, matrix, *args):
    done = cli("doctor", "--json", "--matrix", matrix.path, *args)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ready"] else 75)
    return report, {phone["chip"]: phone for phone in report["phones"]}


def causes(report):
    return [problem["cause"] for problem in report["problems"]]


def test_without_a_matrix_it_shows_every_phone(farm, cli):
    farm.inject(farm.serials[1], "away", seconds=60)
    phone = AdbServer.parse(farm.address).phone(farm.serials[0])
    with leases.acquire(phone, "the nightly run", "nightly", Deadline(10)):
        done = cli("doctor")
    assert done.returncode == 0, done.stderr
    shown = ["Dimensity 9500", ADAPTER, "/dev/apusys present", "held by the nightly run", "°C"]
    shown += ["GB free of", "plugged in", "offline", "Replug", "no matrix"]
    assert [text for text in shown if text not in done.stdout] == []


def test_it_names_the_claims_that_the_matrix_cannot_prove(farm, cli, tmp_path):
    steps = [{"type": "{prompt}", "into": "Prompt"}, {"tap": "Generate"}]
    ui = {"images": "/sdcard/Pictures/A", "generate": steps}
    app = {"apk": str(DEMO / "app-104.apk"), "driver": "ui", "ui": ui}
    matrix = matrix_for(tmp_path, [farm.address], {"9500": {}}, app=app, language="zh-CN")
    report, _ = doctor(cli, matrix)
    said = "\n".join(report["unproved"])
    assert not report["ready"] and not report["problems"]
    assert "`request` cannot be proved" in said and "{seed}" in said
    assert "`npu` may stay unproved" in said

    shown = cli("doctor", "--matrix", matrix.path).stdout
    assert "{seed}" in shown and "内存" in shown and "cannot be proved" not in shown

    waive = {"request": "no seed", "steps": "no slider"}
    matrix = matrix_for(tmp_path, [farm.address], {"9500": {}}, app=app, waive=waive)
    report, _ = doctor(cli, matrix)
    assert report["ready"] and "`request`" not in "\n".join(report["unproved"])


def test_it_names_what_would_stop_a_run_and_each_fix_works(farm, cli, tmp_path):
    chips = {"9500": {}, "8300": {}, "8400": {"status": "optional"}}
    matrix = matrix_for(tmp_path, [farm.address], chips, health={"quarantine_after": 1})
    report, phones = doctor(cli, matrix)
    assert report["ready"] and "chip 8400" in report["notes"][0]["message"]

    Quarantine(matrix.state, matrix.health).record_fault(phones["8300"]["id"], "cable")
    owned = AdbServer.parse(farm.address).phone(farm.serials[0])
    packages.install(owned, [DEMO / "app-104.apk"], timeout=30)
    report, phones = doctor(cli, matrix)
    assert causes(report) == ["no-phone", "no-phone"]
    assert (causes(phones["9500"]), causes(phones["8300"])) == (["wipe-refused"], ["quarantined"])

    assert cli("enrol", phones["9500"]["id"]).returncode == 0
    assert doctor(cli, matrix, "--release", phones["8300"]["id"])[0]["ready"]
    assert cli("enrol", owned.serial, "--undo").returncode == 0
    assert doctor(cli, matrix)[1]["9500"]["may_wipe"] is False


def test_a_pin_stops_a_run_and_a_sleeping_screen_does_not(farm, cli, tmp_path):
    matrix = matrix_for(tmp_path, [farm.address], {"9500": {}, "8300": {}})
    farm.inject(farm.serials[0], "lock-screen")
    AdbServer.parse(farm.address).phone(farm.serials[1]).run(["input", "keyevent", "SLEEP"])
    _, phones = doctor(cli, matrix)
    assert (causes(phones["9500"]), causes(phones["8300"])) == (["screen-locked"], [])


def test_it_finds_an_undeclared_adapter_an_absent_one_and_a_full_phone(farm, cli, tmp_path):
    apk = tmp_path / "flawed.apk"
    make_build(apk, 105, ["undeclared-adapter"])
    app = {"apk": str(apk), "instrument": {"test_apk": str(DEMO / "farm-test.apk")}}
    chips = {"9500": {"adapter": ADAPTER}, "8300": {"adapter": ADAPTER}}
    farm.inject(farm.serials[1], "storage", free=1000)
    _, phones = doctor(cli, matrix_for(tmp_path, [farm.address], chips, app=app))
    assert causes(phones["9500"]) == ["undeclared-library"]
    assert f'android:name="{ADAPTER}"' in phones["9500"]["problems"][0]["fix"]
    assert causes(phones["8300"]) == ["storage", "wrong-adapter"]


def test_a_phone_that_fits_two_entries_is_still_shown(farm, cli, tmp_path):
    chips = {"8300": {"models": ["MT6897"]}, "8350": {"serials": [farm.serials[1]]}}
    report, _ = doctor(cli, matrix_for(tmp_path, [farm.address], chips))
    assert len(report["phones"]) == 2 and "Narrow" in report["problems"][0]["fix"]


def test_a_wrong_name_is_refused_with_the_right_ones(farm, cli):
    done = cli("enrol", "nothing")
    assert done.returncode == 4 and farm.serials[0] in done.stderr
    done = cli("doctor", "--release", "nothing")
    assert done.returncode == 4 and "--matrix" in done.stderr


def test_a_required_library_that_the_phone_lacks_is_noted(farm, tmp_path):
    chip = matrix_for(tmp_path, [farm.address], {"9500": {}}).chips["9500"]
    build = replace(read_build([DEMO / "app-104.apk"]), required_libraries=(ADAPTER,))
    noted = []
    for serial in farm.serials:
        phone = AdbServer.parse(farm.address).phone(serial)
        _, notes = judge_fit(build, chip, identify(phone.props()), npu.survey(phone))
        noted.append([note.cause for note in notes])
    assert noted == [[], ["install-failed"]]
