"""Vendors' switches, logs and ceilings, and the screen recording."""

import pytest
from support.pool_matrix import DEMO, PACKAGE

from farm.android import activity, app_memory, files, log_gaps, packages, settings, vendor, video
from farm.android.logcat import LogCapture
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.demo.phones.launch import VirtualFarm
from farm.tools.doctor.system import read_system

GB = 1024**3


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9400", "9500", "8300"], apps="support.probe_app:APPS") as farm:
        yield farm


def phone_with_app(farm, index):
    phone = AdbServer.parse(farm.address).phone(farm.serials[index])
    for apk in ("app-104.apk", "farm-test.apk"):
        packages.install(phone, [DEMO / apk], timeout=60, replace=True)
    return phone


def probe(action, value):
    runner = f"{PACKAGE}.test/dev.dimensityfarm.FarmInstrumentation"
    return ["am", "instrument", "-r", "-w", "-e", "do", action, "-e", "it", str(value), runner]


def eventually(condition):
    return next(found for _ in Deadline(60).polls(0.05) if (found := condition()))


@pytest.mark.parametrize(
    ("props", "named", "not_named"),
    [
        ({"ro.build.version.oplusrom": "V16.0.1"}, "system optimization", "permission monitoring"),
        ({"ro.build.version.oplusrom": "V13.1.0"}, "permission monitoring", "system optimization"),
        ({"ro.product.manufacturer": "realme"}, "(禁止权限监控) or 'Disable system", "USB 安装"),
        ({"ro.product.manufacturer": "Xiaomi"}, "USB 安装", "Disable"),
        ({"ro.product.manufacturer": "Google"}, "Verify apps over USB", "turn on"),
    ],
)
def test_advice_uses_this_versions_names(props, named, not_named):
    advice = vendor.advice(props, "install")
    assert named in advice and not_named not in advice


def test_a_switch_that_is_off_is_noted_and_one_that_is_absent_is_unknown(farm):
    vivo, oppo, _ = map(AdbServer.parse(farm.address).phone, farm.serials)
    report, notes = read_system(vivo)
    assert set(report.switches.values()) == {None} and not notes and not read_system(oppo)[1]
    farm.inject(oppo.serial, "set-property", name="persist.sys.permission.enable", value="true")
    assert "'Disable system optimization'" in read_system(oppo)[1][0].message


def test_the_log_level_is_raised_and_restored_or_the_gap_is_told(farm, tmp_path):
    phone = AdbServer.parse(farm.address).phone(farm.serials[0])
    with LogCapture(phone, tmp_path / "log") as log:
        phone.run(["log", "-p", "v", "first"])
        assert log_gaps.show_all(phone) == ()
        phone.run(["log", "-p", "v", "second"])
        assert "second" in log.since(0) and "first" not in log.since(0)
        assert log.arrived(0) == (log.since(0), log.mark())
        assert log.arrived(log.mark()) == ("", log.mark())
    settings.restore(phone)
    farm.inject(phone.serial, "refuse-grants")
    assert log_gaps.show_all(phone) == ("log.tag=I drops VERBOSE, DEBUG lines",)


def test_the_whole_log_is_in_no_file_that_a_killed_run_could_leave(farm, tmp_path):
    phone = AdbServer.parse(farm.address).phone(farm.serials[0])
    with LogCapture(phone, tmp_path / "log") as log:
        phone.run(["log", "-p", "e", "alice@example.com"])
        assert "alice" in log.since(0) and log.gaps == ()
        assert list(tmp_path.iterdir()) == []


def test_only_the_apps_own_dropped_lines_count(farm, tmp_path):
    phone = phone_with_app(farm, 1)
    with LogCapture(phone, tmp_path / "log") as log:
        phone.run(probe("chatter", 2000))
        text = log.since(0)
    assert "over its quota" in log_gaps.dropped(text, PACKAGE)[0]
    assert log_gaps.dropped(text, "dev.dimensityfarm") == ()
    nameless = "01-02 03:04:05.678   77   78 W LOG_FLOWCTRL: "
    nameless += "==LOGS OVER PROC QUOTA(300), rows(622) DROPPED=="
    assert "622" in log_gaps.dropped(nameless, PACKAGE, [77])[0]
    assert log_gaps.dropped(nameless, PACKAGE, [78]) == ()


def test_memory_is_read_and_hyperos_stops_the_app_above_its_ceiling(farm):
    phone = phone_with_app(farm, 2)
    assert app_memory.read(phone, PACKAGE) is None and app_memory.ceiling(phone) == 6 * GB
    with phone.stream(probe("hold", 11 * GB // 2)):
        used = eventually(lambda: (m := app_memory.read(phone, PACKAGE)) and m.pss > GB and m)
        assert used.dma is None and "5.6 GB" in app_memory.near_ceiling(used.largest, 6 * GB)
        assert not app_memory.near_ceiling(used.largest, 8 * GB)
        farm.inject(phone.serial, "debuggable")
        assert app_memory.read(phone, PACKAGE).dma == 11 * GB // 2
    phone.run(probe("hold", 6 * GB))
    ended = activity.exit_info(phone, PACKAGE)[1][0]
    assert ended.reason == 10 and "too many pss" in ended.description


def test_hyperos_ignores_an_instrumentations_own_activity_start(farm):
    fronts = [phone_with_app(farm, index).run(probe("open", "")).stdout for index in (1, 2)]
    assert [f"answer={PACKAGE}" in front for front in fronts] == [True, False]


def test_an_apps_processes_include_its_services_and_their_programs():
    rows = "1 0 init|5 1 a.b|6 1 a.b:npu|7 1 a.b.test|9 8 helper|8 6 libsd.so|10 1 [kworker/a.b]"
    assert app_memory.parse_processes(rows.replace("|", "\n"), "a.b") == ["5", "6", "8", "9"]


@pytest.mark.parametrize(
    ("text", "kilobytes"),
    [
        ("  TOTAL PSS:   2300055    TOTAL RSS:  2405916    TOTAL SWAP PSS:   55457", 2300055),
        ("  TOTAL:   200369       TOTAL SWAP PSS:    82168", 200369),
        ("  Unknown  25  25\n    TOTAL   174545   143852    18736", 174545),
        ("  TOTAL PSS:   0   TOTAL RSS: 0", None),
        ("No process found for: 12", None),
    ],
)
def test_pss_in_each_form(text, kilobytes):
    assert app_memory.parse_pss(text) == (kilobytes and kilobytes * 1024)


def test_a_buffer_that_is_open_twice_counts_once():
    def opened(number, inode, *more):
        return "".join(f"/proc/5/fdinfo/{number}:{line}\n" for line in (f"ino:\t{inode}", *more))

    buffer = ("size:\t4096", "exp_name:\tsystem")
    text = opened(3, 70, *buffer) + opened(4, 70, *buffer) + opened(5, 71, "size:\t9")
    assert (app_memory.parse_buffers(text), app_memory.parse_buffers("")) == (4096, None)


def test_a_recording_keeps_its_last_two_parts_and_leaves_nothing(farm, monkeypatch):
    phone = AdbServer.parse(farm.address).phone(farm.serials[1])
    monkeypatch.setattr(video, "PART_SECONDS", 1)
    monkeypatch.setattr(video, "SHORT_SECONDS", 600)
    recording = video.Recording(phone)
    recording.start()
    names = eventually(lambda: (n := files.listdir(phone, video.FOLDER)) and "-2." in n[-1] and n)
    kept = recording.keep()
    assert len(names) == 2 and list(kept) == ["video", "video before"]
    assert video.is_whole(kept["video"]) and not video.is_whole(kept["video"][:-1])
    assert files.presence(phone, video.FOLDER) == "absent" and recording.keep() == {}


def test_a_video_over_the_limit_is_left_out(farm, monkeypatch):
    monkeypatch.setattr(video, "LARGEST", 100)
    recording = video.Recording(AdbServer.parse(farm.address).phone(farm.serials[1]))
    recording.start()
    assert recording.keep() == {}
