"""Telling what a phone does from what the app does."""

import re

import pytest
from support.runs import ONE_IMAGE, PACKAGE, phone_of

from farm.android import network, screen

IMAGE = ("-k", f"9500 and {ONE_IMAGE}")
DIALOG = "com.google.android.permissioncontroller"
DRIVER = """
import time
import farm
from farm.android import health, screen

class Mine:
    def __init__(self, context):
        self.context, self.phone = context, context.phone

    def log(self, text):
        self.phone.run(["log", "-t", "mine", text])

    def until(self, condition):
        while not condition() and not self.context.cancelled.wait(0.05):
            pass

    def set_sources(self, urls):
        pass

    def download(self):
        {download}

    def generate(self, request):
        {generate}
        raise farm.AppFailure("its own fault")
"""
QUICK_CHECKS = "\nimport farm.app.call_monitor\nfarm.app.call_monitor._SLOW_CHECK_SECONDS = 0.2\n"


def with_driver(project, download="pass", generate="pass", **deadlines):
    project.write("mine.py", DRIVER.format(download=download, generate=generate))
    project.write("conftest.py", (project.folder / "conftest.py").read_text() + QUICK_CHECKS)
    app = {"driver": "mine:Mine", "instrument": None}
    return project.edit(app=app, deadlines=deadlines, health={"retries": 0})


def test_a_test_apk_with_another_key_is_not_the_apps_failure(project):
    test_apk = project.folder / "demo/farm-test.apk"
    # The identifier of a certificate's common name, then its type, length and first letter.
    test_apk.write_bytes(re.sub(rb"(?s)(\x06\x03\x55\x04\x03..).", rb"\1#", test_apk.read_bytes()))
    (cell,) = project.run(*IMAGE).expect(75).cells
    assert "does not have a signature matching" in cell["message"] and "app's key" in cell["fix"]


def test_a_screen_that_goes_off_in_mid_test_is_woken(project):
    sleep = "self.phone.run(['input', 'keyevent', 'KEYCODE_SLEEP'])"
    wait = "self.until(lambda: screen.is_open(self.phone))"
    with_driver(project, generate=f"{sleep}; {wait}").edit(deadlines={"generate": 60})
    (cell,) = project.run(*IMAGE).expect(1).cells
    assert cell["message"] == "its own fault" and "woke it" in " ".join(cell["notes"])


def test_a_hang_behind_a_pin_is_not_the_apps(project):
    with_driver(project, generate="self.log('painting'); self.until(lambda: False)")
    with project.edit(deadlines={"generate": 20}).phones("9500") as farm:
        farm.inject(farm.serials[0], "lock-screen", on="^log -t mine painting")
        assert project.run(*IMAGE).expect(75).cells[0]["causes"] == ["screen-locked"]
        assert not screen.is_open(phone_of(farm))


@pytest.mark.parametrize(
    ("refused", "front", "cause"),
    [
        (True, DIALOG, "install-refused"),
        (True, "com.lbe.security.miui", "install-refused"),
        (True, PACKAGE, "not-on-screen"),
        (False, DIALOG, "not-on-screen"),
    ],
)
def test_a_dialog_for_a_permission_that_the_phone_refused(project, refused, front, cause):
    lost = "raise farm.AppFailure('no button', cause='not-on-screen')"
    with with_driver(project, f"self.log('asking'); {lost}").phones("9500") as farm:
        if refused:
            farm.inject(farm.serials[0], "refuse-grants")
        farm.inject(farm.serials[0], "foreground", package=front, on="^log -t mine asking")
        (cell,) = project.run(*IMAGE).expect(75 if cause == "install-refused" else 1).cells
    assert cell["causes"] == [cause]
    assert ("grant permissions" in " ".join(cell["notes"])) == (front == PACKAGE)


@pytest.mark.parametrize(("seconds", "said"), [(2, "its own fault"), (60, "the download arrived")])
def test_work_after_the_last_byte_is_not_a_stall(project, seconds, said):
    arrive = "self.context.emit(farm.Progress(99, 100))"
    with_driver(project, f"{arrive}; self.context.cancelled.wait({seconds})", stall=0.5)
    (cell,) = project.edit(deadlines={"generate": 4}).run(*IMAGE).expect(1).cells
    assert cell["message"].startswith(said)


def test_other_apps_writes_do_not_hide_a_stall(project):
    begin = "self.context.emit(farm.Progress(10**9, 8 * 10**9))"
    write = "self.phone.push(bytes(int(time.time() * 2) % 3 * 2 << 20), '/sdcard/Download/other')"
    with_driver(project, f"{begin}; self.until(lambda: {write})", stall=2)
    run = project.edit(deadlines={"download": 30, "launch": 1}).run(*IMAGE).expect(1)
    assert run.cells[0]["causes"] == ["download-stalled"]


@pytest.mark.parametrize(
    "download",
    [
        "raise farm.AppFailure('Cleartext HTTP traffic to 127.0.0.1 not permitted')",
        "self.log('CLEARTEXT communication to 127.0.0.1 not permitted by network security policy')"
        "; raise farm.AppFailure('no source works')",
    ],
    ids=["said", "logged"],
)
def test_a_release_build_that_may_not_use_the_mirror(project, download):
    with_driver(project, download).edit(profiles={"build": {"mirror": True, "origin_once": False}})
    (cell,) = project.run(*IMAGE).expect(75).cells
    assert cell["causes"] == ["mirror-failed"] and "cleartext" in cell["fix"]


def test_a_full_phone_is_blamed_after_the_app_has_tidied_up(project):
    full = "self.log('writing'); time.sleep(0.1)"
    tidy = "self.until(lambda: health.free_storage(self.phone)); raise farm.AppFailure('failed')"
    with with_driver(project, f"{full}; {tidy}", stall=6).phones("9500") as farm:
        farm.inject(farm.serials[0], "storage", free=0, seconds=4, on="^log -t mine writing")
        assert project.run(*IMAGE).expect(75).cells[0]["causes"] == ["storage"]


def test_a_compile_that_runs_out_of_storage_is_not_the_apps_failure(project):
    with_driver(project, generate="raise farm.AppFailure('ENOSPC (No space left on device)')")
    assert project.run(*IMAGE).expect(75).cells[0]["causes"] == ["storage"]


def test_a_cut_off_that_a_killed_run_left_is_lifted_before_the_download(project):
    with project.phones("9500") as farm:
        project.run(*IMAGE).expect(0)
        left_open = network.cut_off(phone_of(farm), PACKAGE)
        left_open.__enter__()
        project.run("--reuse", *IMAGE).expect(0)
        left_open.__exit__(None, None, None)
