"""What real phones put over an app, and what their services do to it."""

import io
import json
from types import SimpleNamespace

import pytest
from PIL import Image
from support.runs import commands, phone_of
from support.screens_app import PACKAGE, png
from support.stand_ins import APK

from farm.android import activity, files, network
from farm.android.apk import read_build
from farm.android.replies import ALLOW_SHELL
from farm.app.call_monitor import Call, CallMonitor
from farm.app.download_meter import Meter
from farm.clock import Deadline
from farm.errors import AppFailure, FarmFault
from farm.facts import Remark

FOLDER = "/sdcard/Pictures/Controls"
UI = f"""
images: {FOLDER}
download: [tap: Fetch, wait: Fetched]
generate: [tap: "{{tier}}", {{type: "{{prompt}}", into: Prompt}}, tap: Paint]
"""
RECORDER = SimpleNamespace(status=print, sample=lambda *_, **__: None, note=print)
FIRST_TAP = {"on": "^touch click"}


@pytest.fixture
def driver(open_app, monkeypatch):
    monkeypatch.setattr("farm.drivers.ui.windows._GRACE_SECONDS", 0.1)
    monkeypatch.setattr("farm.drivers.ui.windows._BLANK_SECONDS", 0.2)
    return open_app("Controls", UI)


@pytest.mark.parametrize(
    ("fault", "how", "remark"),
    [
        ("banner", {"seconds": 1.5, "on": "^look"}, ""),
        ("banner", {"seconds": None, "bottom": 60}, ""),
        ("banner", {"seconds": None, **FIRST_TAP}, "com.android.mms came to the front after a tap"),
        ("foreground", FIRST_TAP, "played the steps again"),
        ("shade", {}, "the notification shade covered"),
        ("shade", FIRST_TAP, "played the steps again"),
        ("system-dialog", {}, "'Android App Compatibility' covered"),
        ("lose-accessibility", {"on": "^look", "skip": 2}, "saw no window"),
        ("lose-accessibility", {"on": "^look", "skip": 2, "throws": True}, ""),
    ],
)
def test_the_app_gets_its_request_whatever_comes_over_it(driver, stand_ins, fault, how, remark):
    stand_ins.inject(stand_ins.serials[0], fault, **how)
    held = json.loads(Image.open(io.BytesIO(driver.generate(driver.ask()))).text["words"])
    assert (held["tier"], held["prompt"]) == ("fast", "a cat")
    remarks = " ".join(event.text for event in driver.events if isinstance(event, Remark))
    assert remark in remarks and bool(remark) == bool(remarks) and "Mum" not in remarks


@pytest.mark.parametrize(
    ("fault", "how", "cause"),
    [
        ("shade", {"stuck": True}, "backgrounded"),
        ("system-dialog", {"stuck": True}, "backgrounded"),
        ("banner", {"seconds": None}, "backgrounded"),
        ("lose-accessibility", {"for_good": True}, "farm-error"),
        ("lose-accessibility", {"for_good": True, "throws": True}, "farm-error"),
    ],
)
def test_what_cannot_be_put_right_is_the_farms_fault(
    driver, stand_ins, monkeypatch, fault, how, cause
):
    monkeypatch.setattr("farm.drivers.ui.screen._BANNER_SECONDS", 0.3)
    stand_ins.inject(stand_ins.serials[0], fault, **how)
    with pytest.raises(FarmFault) as caught:
        driver.generate(driver.ask())
    assert caught.value.cause == cause and "Mum" not in str(caught.value)


def test_the_33rd_image_of_one_name_is_saved(driver, stand_ins):
    phone = phone_of(stand_ins)
    files.remove(phone, FOLDER)
    for name in ["image", *(f"image ({n})" for n in range(1, 31))]:
        phone.push(png("someone's"), f"{FOLDER}/{name}.png")
    for _ in range(2):
        assert "fast" in Image.open(io.BytesIO(driver.generate(driver.ask()))).text["words"]
    assert len(files.list_files(phone, FOLDER)) == 31


def test_a_phone_that_refuses_taps_is_the_farms_fault(driver, stand_ins):
    stand_ins.inject(stand_ins.serials[0], "lack", commands=["input"])
    try:
        with pytest.raises(FarmFault, match="INJECT_EVENTS") as caught:
            driver.generate(driver.ask())
    finally:
        stand_ins.inject(stand_ins.serials[0], "lack", commands=[])
    assert caught.value.fix == ALLOW_SHELL


def test_a_xiaomis_complaint_about_its_theme_does_not_stop_the_server(driver, stand_ins):
    stand_ins.inject(stand_ins.serials[0], "set-property", name="ro.mi.os.version.name", value="2")
    assert driver.generate(driver.ask())


def test_a_reserved_download_is_stalled_only_when_nothing_arrives(open_app, stand_ins):
    open_app("Controls", "download: [tap: Fetch]").download()
    build = SimpleNamespace(lock=None, build=SimpleNamespace(package=PACKAGE))
    matrix = SimpleNamespace(deadlines=SimpleNamespace(stall=1.2, generate=1.2))
    config = SimpleNamespace(matrix=matrix, subject=build, mirror=None)
    phone = phone_of(stand_ins)
    meter, received = Meter(phone, config, RECORDER), network.received_bytes(phone)
    with pytest.raises(AppFailure, match="stalled"):
        for _ in Deadline(60).polls(0.1):
            meter(None)
    assert received < network.received_bytes(phone) == 12 << 20


def test_the_monitor_leaves_a_picker_that_the_steps_opened(open_app, stand_ins, monkeypatch):
    monkeypatch.setattr("farm.app.call_monitor._SLOW_CHECK_SECONDS", 0.05)
    steps = "[tap: Pick, {tap: Absent, optional: true, timeout: 1}, {tap: photo.png, timeout: 1}]"
    driver, before = (
        open_app("Controls", f"download: {steps}"),
        len(commands(stand_ins, "am start")),
    )
    monitor = CallMonitor(phone_of(stand_ins), PACKAGE, read_build([APK]).activity, list)
    monitor.run(Call("download", driver.download, 60, "download"), RECORDER)
    assert len(commands(stand_ins, "am start")) == before + 1


def test_a_picker_in_the_apps_task_is_the_apps_own():
    def front(record, *more):
        lines = [f"    * Hist  #1: ActivityRecord{{a1 u0 {record}}}", *more]
        lines += ["    * Hist  #0: ActivityRecord{b2 u0 com.paint/.Main t7}"]
        text = "\n".join([*lines, f"  ResumedActivity: ActivityRecord{{a1 u0 {record}}}"])
        return activity.parse_front_of(text, "com.paint")

    opened = ("      packageName=com.files", "      launchedFromPackage=com.paint userId=0")
    assert front("com.files/.Pick t7") == front("com.files/.Pick} t7") == ("com.files", True)
    assert front("com.files/.Pick t8", *opened).opened_by_app
    assert not front("com.files/.Pick t71").opened_by_app
    assert not front("com.paint.other/.Main t8").opened_by_app


def test_only_the_apps_own_server_counts_as_its_port(open_app, stand_ins):
    driver = open_app("Controls", "{download: [wait: Prompt], clear_cache: [tap: Serve]}")
    driver.download()  # The screen's own server listens from here on.
    assert network.own_ports(phone_of(stand_ins), PACKAGE) == []
    driver.clear_cache()
    assert network.own_ports(phone_of(stand_ins), PACKAGE) == [8081]


def test_a_password_is_confirmed_by_its_length(open_app):
    ui = f"{{images: {FOLDER}, generate: [{{type: '{{seed}}', into: Token}}, tap: Paint]}}"
    driver = open_app("Controls", ui)
    assert '"123"' in Image.open(io.BytesIO(driver.generate(driver.ask(seed=123)))).text["words"]
