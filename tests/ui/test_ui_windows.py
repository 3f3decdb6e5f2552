"""What real phones put over an app, and what their services do to it."""

import io
import json
from types import SimpleNamespace

import pytest
from PIL import Image
from support.runs import commands, phone_of
from support.screens_app import PACKAGE, png

from farm.android import activity, files, network
from farm.app.call_monitor import Call, CallMonitor
from farm.app.download_meter import Meter
from farm.errors import AppFailure, FarmFault
from farm.facts import Remark

FOLDER = "/sdcard/Pictures/Controls"
UI = f"""
images: {FOLDER}
download: [tap: Fetch, wait: Fetched]
generate: [tap: "{{tier}}", {{type: "{{prompt}}", into: Prompt}}, tap: Paint]
"""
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


def test_a_reserved_download_is_stalled_only_when_nothing_arrives(driver, stand_ins):
    phone, deadlines = phone_of(stand_ins), SimpleNamespace(stall=1.5, generate=1.5)
    build = SimpleNamespace(lock=None, build=SimpleNamespace(package=PACKAGE))
    matrix = SimpleNamespace(deadlines=deadlines)
    config = SimpleNamespace(matrix=matrix, subject=build, mirror=None)
    recorder = SimpleNamespace(status=print, sample=lambda *_, **__: None, note=print)
    meter = None

    def observe(event):
        nonlocal meter
        meter = meter or Meter(phone, config, recorder)
        if commands(stand_ins, "touch")[before:]:
            meter(event)
        else:
            meter = None

    before = len(commands(stand_ins, "touch"))
    monitor = CallMonitor(phone, PACKAGE, "", list)
    monitor.run(Call("download", driver.download, 60, "download", observe), recorder)
    with pytest.raises(AppFailure, match="stalled"):
        monitor.run(
            Call("download", driver._context.cancelled.wait, 60, "download", observe), recorder
        )
    driver._context.cancelled.set()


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


def test_an_app_without_a_server_has_no_ports(driver, stand_ins):
    driver.generate(driver.ask())  # The screen's own server listens meanwhile.
    assert network.own_ports(phone_of(stand_ins), PACKAGE) == []
