import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.pool_matrix import matrix_for
from support.real_adbd import RealAdbd
from support.replay import replay
from support.runs import phone_of

from farm.android import files, packages, settings
from farm.android.server import AdbServer
from farm.demo.phones.launch import VirtualFarm
from farm.errors import InputError
from farm.lab import Lab
from farm.tools.doctor import rehearsal, saved
from farm.tools.doctor.privacy import Scrubber
from farm.tools.doctor.rehearse_all import rehearse_all

TESTS = Path(__file__).parents[1]
RELEASED = TESTS / "formats/release-2/rehearsal.json"
CLAIMS = {"fresh", "steps", "request", "images"}


def results(steps):
    return {step.name: step.result for step in steps if step.result != "worked"}


def saved_results(phone):
    return {step["name"]: step["result"] for step in phone["steps"]}


def assert_replays(phone):
    """The standard run has a process of its own, so its commands are not in the record."""
    replayed, steps = replay(phone), {step["name"]: step for step in phone["steps"]}
    assert steps.keys() - {step.name for step in replayed} <= {"standard run", *CLAIMS}
    for step in replayed:
        assert step.result == steps[step.name]["result"], step
        assert step.result != "worked" or str(step.detail) == steps[step.name]["detail"]


@pytest.mark.parametrize(
    "path", sorted(TESTS.glob("formats/*/rehearsal*.json")), ids=lambda path: path.parent.name
)
def test_a_saved_rehearsal_opens_whole(path):
    assert saved.load(path) == json.loads(path.read_bytes())["phones"] != []


@pytest.mark.slow
def test_a_replay_follows_the_replies_and_not_the_saved_results():
    (phone, *_) = saved.load(RELEASED)
    heat = next(step for step in phone["steps"] if step["name"] == "heat")
    assert not {"adb", "files", "memory", "heat"} & results(replay(phone)).keys()
    heat["exchanges"][0]["reply"]["stdout"] = "a format that nobody knows"
    assert results(replay(phone))["heat"] == "limited"
    phone["steps"][1:] = []
    assert "the record has no reply to" in str(replay(phone)[1].detail)


def on(farm, folder, *command):
    env = {"ADB_SERVER_SOCKET": f"tcp:{farm.address}"}
    env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.run(
        command, cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=400
    )


def state_of(phone):
    keys = [("global", "stay_on_while_plugged_in"), ("system", "screen_off_timeout")]
    return (
        [
            file.path
            for top in ("/sdcard", "/data/local/tmp")
            for file in files.list_files(phone, top)
        ],
        [settings.get(phone, *key) for key in keys],
        phone.props(),
        phone.run(["dumpsys", "package", rehearsal.PACKAGE]).stdout,
    )


def test_the_command_on_a_limited_phone_and_one_that_refuses(tmp_path):
    with VirtualFarm(["8300", "9500"], apps="") as farm:
        limited, refusing = farm.serials
        farm.inject(limited, "lack", commands=["screenrecord", "firewall"])
        farm.inject(limited, "refuse-grants")
        farm.inject(limited, "set-property", name="log.tag", value="I")
        farm.inject(refusing, "refuse-install", text="coloros")
        farm.inject(refusing, "foreground", package="com.tencent.mm")
        phones = [AdbServer.parse(farm.address).phone(serial) for serial in farm.serials]
        before = list(map(state_of, phones))
        done = on(farm, tmp_path, "farm", "doctor", "--rehearse", "--save", "saved.json")
        assert list(map(state_of, phones)) == before
    assert done.returncode == 75 and "A run would stop on PLG110-" in done.stdout, done
    for fix in ("'Disable system optimization'", "Google Play system update", "Security settings"):
        assert fix in done.stdout
    text = (tmp_path / "saved.json").read_text()
    for private in ("VIRTUAL9", "VIRTUAL8", "127.0.0.1", "tencent", "launcher3"):
        assert private not in text
    xiaomi, oppo = saved.load(tmp_path / "saved.json")
    limits = ("grant", "log level", "log", "app storage", "cut-off", "video")
    assert results(replay(xiaomi)) == dict.fromkeys(limits, "limited")
    assert results(replay(oppo))["install"] == "failed"


def test_the_workflows_script_proves_every_claim_on_an_emulator(tmp_path):
    emulator = {"ro.boot.qemu": "1", "ro.hardware": "ranchu", "ro.soc.model": "ranchu"}
    emulator |= dict.fromkeys(["ro.board.platform", "ro.vendor.mediatek.platform"], "")
    emulator |= {"ro.farm.virtual": "", "ro.product.cpu.abilist": "x86_64"}
    with VirtualFarm(["9400"], apps="") as farm:
        for name, value in emulator.items():
            farm.inject(farm.serials[0], "set-property", name=name, value=value)
        farm.inject(farm.serials[0], "memory", available=500 << 20)
        done = on(farm, tmp_path, TESTS.parent / "ci/rehearse", "out")
    assert done.returncode == 0, done.stdout + done.stderr
    (phone,) = saved.load(tmp_path / "out/saved.json")
    assert set(saved_results(phone).values()) == {"worked"}
    assert_replays(phone)


def test_a_failure_of_our_app_reads_as_ours_and_blocks_nothing(tmp_path):
    with VirtualFarm(["9500", "9400"], apps="faulty_rehearsal:APPS") as farm:
        done = on(farm, tmp_path, "farm", "doctor", "--rehearse", "--save", "saved.json")
        assert not any(packages.present(phone_of(farm, n), rehearsal.PACKAGE) for n in (0, 1))
    assert done.returncode == 0 and "FAILED" not in done.stdout, done
    for words in ("That is our bug", "issue tracker", "not complete", "java-crash"):
        assert words in done.stdout
    at_launch, in_the_run = map(saved_results, saved.load(tmp_path / "saved.json"))
    assert (at_launch["launch"], at_launch["standard run"]) == ("our bug", "not tried")
    assert (in_the_run["tap"], in_the_run["standard run"]) == ("worked", "our bug")


def test_on_real_adbd(tmp_path):
    with RealAdbd(tmp_path, rehearsal.PACKAGE) as rig:
        before = state_of(rig.phone())
        matrix = matrix_for(tmp_path, [rig.address], {"9500": {}})
        with Lab(matrix) as lab:
            (done,) = rehearse_all(matrix, lab, "9500")
        assert state_of(rig.phone()) == before
    # adbd and toybox are real here, but there is no Android to run an app or to draw a screen.
    assert results(done.steps) == {
        "launch": "our bug",
        "app storage": "limited",
        "screenshot": "failed",
        "cut-off": "limited",
        "gallery": "limited",
        **dict.fromkeys(["screen dump", "tap", "app memory", "video", "standard run"], "not tried"),
    }
    saved.save(tmp_path / "saved.json", [done.record])
    assert_replays(*saved.load(tmp_path / "saved.json"))


PRIVATE = [
    "AB12CD34EF",
    "861234567890123",
    "li.wei",
    "10.2.3.4",
    "a4:50:46",
    "tencent",
    "微信",
    "HomeNet",
]
SCREEN = (
    '<hierarchy><node package="com.oplus.appdetail" text="继续安装" bounds="[0,0][9,9]"/>'
    '<node package="com.oplus.appdetail" text="微信" content-desc="li.wei"/>'
    '<node package="com.tencent.mm" resource-id="com.tencent.mm:id/a" text="861234567890123"/>'
    "</hierarchy>"
)


@pytest.mark.parametrize(
    ("request_", "key", "text", "kept"),
    [
        ("run getprop", "stdout", "[ro.soc.model]: [MT6991]\n[net.name]: [li.wei]\n", "MT6991"),
        ("run logcat -d", "stdout", "01-02 03:04:05.678  1  1 I Wifi: HomeNet 微信\n", "05.678"),
        ("run ps -A", "stdout", "PID PPID NAME\n7 1 com.tencent.mm:push\n", "PPID"),
        ("run dumpsys connectivity", "stdout", "Active default network: 1\nHomeNet\n", "k: 1"),
        ("run dumpsys package x", "stdout", "appId=7\n com.tencent.mm:\n li.wei@qq.com", "appId=7"),
        ("run dumpsys battery", "stdout", "level: 5\nSN: x9\nab12cd34ef a4:50:46:1:2:3", "level"),
        ("run dumpsys activity activities", "stdout",
         "label=微信\n ResumedActivity: ActivityRecord{1 u0 com.tencent.mm/.A t2}", "u0 other"),
        ("run pm grant", "stderr", "java.lang.SecurityException from 10.2.3.4:5", "SecurityExc"),
        ("run bmgr autorestore", "stdout", "Auto restore is now disabled", "disabled"),
        ("run new-command", "stdout", "ok 861234567890123 https://x.cn/li.wei", "ok"),
        ("http tcp:9018 /jsonrpc/0", "body", json.dumps({"result": SCREEN}), "继续安装"),
    ],
)  # fmt: skip
def test_nothing_private_is_saved(request_, key, text, kept):
    props = {"ro.serialno": "AB12CD34EF", "ril.imei": "861234567890123", "sys.mac": "disabled"}
    scrubber = Scrubber(props | {"ro.product.manufacturer": "OPPO"}, [], [])
    clean = scrubber.exchange({"request": request_.split(), "reply": {key: text}})["reply"][key]
    assert kept in clean and not [word for word in PRIVATE if word.lower() in clean.lower()]


def test_other_files_are_neither_overwritten_nor_replayed(tmp_path):
    path = tmp_path / "notes.json"
    path.write_text("[1]")
    for use in (saved.check_target, saved.load):
        with pytest.raises(InputError, match="not a saved rehearsal"):
            use(path)
    path.write_text(json.dumps({"kind": "dimensity-farm rehearsal", "format": 2, "phones": []}))
    with pytest.raises(InputError, match="format 2"):
        saved.load(path)
