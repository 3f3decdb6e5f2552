"""What is kept of a screen, and who may call the screen's server, on a virtual phone."""

from dataclasses import replace
from http.client import HTTPException

import pytest
from support.runs import commands, phone_of

from farm import redaction
from farm.android import files, private_screen, screen, settings, video
from farm.android.automator_server import DEX, JAR, MAIN_CLASS, AutomatorServer, Listener
from farm.demo.phones.launch import VirtualFarm
from farm.errors import FarmFault

BANNERS = ("global", "heads_up_notifications_enabled")
BANNER = '<node resource-id="com.android.systemui:id/expandableNotificationRow" text="481516"/>'
START = ["env", f"CLASSPATH={DEX}:{JAR}", "app_process", "/", MAIN_CLASS]


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9400", "9500", "8300"], apps="") as farm:
        yield farm


def test_banners_are_off_until_the_phone_is_restored(farm):
    phone = phone_of(farm)
    assert private_screen.silence(phone) and settings.get(phone, *BANNERS) == "0"
    settings.restore(phone)
    assert settings.get(phone, *BANNERS) is None


def test_the_status_bar_is_asked_where_no_setting_can_be_written(farm):
    phone = phone_of(farm, 1)
    farm.inject(phone.serial, "refuse-settings")
    assert private_screen.silence(phone)
    settings.restore(phone)
    flags = [each.text.split()[-1] for each in commands(farm, "cmd statusbar", 1)]
    assert flags == ["notification-alerts", "none"]
    with pytest.raises(FarmFault, match="keep its screen on") as caught:
        screen.keep_awake(phone)
    assert caught.value.cause == "screen-not-kept-on"


@pytest.mark.parametrize(
    ("dump", "words"), [(BANNER, "notifications"), ('<node text="k=a&amp;b-12345"/>', "a secret")]
)
def test_no_picture_is_kept_of_a_screen_that_shows_something_private(
    farm, monkeypatch, dump, words
):
    monkeypatch.setattr(redaction, "_known", (redaction.Secret("a&b-12345"),))
    phone = phone_of(farm)
    recording = video.Recording(phone)
    recording.start()
    private_screen.notice(phone, dump)
    with pytest.raises(FarmFault, match=words):
        private_screen.screenshot(phone)
    private_screen.notice(phone, '<node text="••••"/>')
    assert private_screen.screenshot(phone).startswith(screen.PNG_START)
    assert recording.keep() == {} and words in recording.private
    assert files.presence(phone, video.FOLDER) == "absent"
    recording = video.Recording(phone)
    recording.start()
    recording.keep()
    assert not recording.private


def test_the_lock_screen_is_not_captured(farm):
    farm.inject(farm.serials[2], "lock-screen")
    with pytest.raises(FarmFault, match="notifications"):
        private_screen.screenshot(phone_of(farm, 2))


def test_a_server_left_by_a_killed_run_wants_its_own_secret_and_is_replaced(farm):
    phone = phone_of(farm)
    server = AutomatorServer(phone)
    server.call("getLastToast")
    server.stop()
    while True:  # The phone may not have ended the first one yet.
        left = phone.stream(START)
        if listener := Listener.announced_in(left.readline(30)):
            break
    with left:
        with pytest.raises(HTTPException, match="403"):
            replace(listener, secret="guess").post(phone.connect(f"tcp:{listener.port}"), "click")
        assert "<hierarchy" in server.call("dumpWindowHierarchy", False, 9)
        with pytest.raises(ConnectionRefusedError):
            phone.connect(f"tcp:{listener.port}")
    server.close()


def test_where_our_server_cannot_start_no_other_is_tried(farm):
    farm.inject(farm.serials[2], "lack", commands=["app_process"])
    with pytest.raises(FarmFault, match="did not start"):
        AutomatorServer(phone_of(farm, 2)).call("getLastToast")
    assert [each.text.split()[-1] for each in commands(farm, "env ", 2)] == [MAIN_CLASS]
