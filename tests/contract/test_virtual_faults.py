"""Faults and Android behaviour that only a virtual phone can stage."""

import io
from dataclasses import replace

import pytest
from PIL import Image

from farm.android import activity, files, health, network, packages, screen, settings
from farm.android.logcat import LogCapture
from farm.clock import Deadline
from farm.errors import AppFailure, FarmFault, PhoneLost


@pytest.fixture
def bench(virtual):
    yield virtual
    virtual.phone.wait_until_booted(Deadline(30))


def test_a_drop_in_mid_pull_leaves_the_old_file(bench, folder, tmp_path):
    bench.phone.push(bytes(4 << 20), folder)
    (tmp_path / "image").write_text("old")
    bench.inject("drop", on="pull")
    with pytest.raises(PhoneLost):
        bench.phone.pull(folder, tmp_path / "image")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_drop_in_mid_push_is_a_lost_phone(bench, folder):
    bench.inject("drop", on="^push ")
    with pytest.raises(PhoneLost):
        bench.phone.push(bytes(16 << 20), folder)


def test_a_drop_in_mid_install_is_not_a_refusal(bench, apk):
    bench.inject("drop", on="^pm install-write")
    with pytest.raises(PhoneLost):
        packages.install(bench.phone, [apk], timeout=30)


def test_a_killed_server_is_a_lost_phone(bench):
    with bench.phone.stream(["sleep", "60"]) as stream:
        bench.inject("kill-server")
        with pytest.raises(PhoneLost):
            stream.readline(30)


def test_a_frozen_phone_gives_the_log_that_arrived(bench, tmp_path):
    with LogCapture(replace(bench.phone, timeout=3), tmp_path / "logcat.txt") as capture:
        mark = capture.mark()
        bench.phone.run(["log", "-t", "app", "last words"])
        capture.mark()
        with bench.frozen():
            assert "last words" in capture.since(mark)
            assert capture.breaks == 1


def test_a_reboot_is_waited_for_and_the_log_goes_on(phone, tmp_path):
    before = phone.boot_id()
    with LogCapture(phone, tmp_path / "logcat.txt") as capture:
        phone.run(["log", "-t", "app", "old boot"])
        capture.mark()
        phone.reboot()
        phone.wait_until_booted(Deadline(30))
        phone.run(["log", "-t", "app", "new boot"])
        text = capture.since(0)
    assert phone.boot_id() != before
    assert text.count("old boot") == text.count("new boot") == 1


def test_a_phone_that_stays_away_is_given_up(bench):
    bench.inject("away", seconds=60)
    with pytest.raises(PhoneLost, match="not ready after"):
        bench.phone.wait_until_booted(Deadline(0.3))
    bench.inject("thaw")


def test_a_full_phone_says_storage(bench, phone, apk):
    room = health.free_storage(phone)
    bench.inject("storage", free=100)
    with pytest.raises(FarmFault) as caught:
        packages.install(phone, [apk], timeout=30)
    bench.inject("storage", free=room)
    assert caught.value.cause == "storage"


@pytest.mark.parametrize("vendor", ["xiaomi", "vivo", "coloros"])
def test_a_vendors_refusal_names_the_setting(bench, phone, apk, vendor):
    bench.inject("refuse-install", text=vendor)
    with pytest.raises(FarmFault, match="Developer options") as caught:
        packages.install(phone, [apk], timeout=30)
    bench.inject("refuse-install", text="")
    assert caught.value.cause == "install-refused"


def test_a_downgrade_is_the_apps_failure_and_uninstalls_nothing(phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    with pytest.raises(AppFailure, match="VERSION_DOWNGRADE"):
        packages.install(phone, [apk.with_name("app-101.apk")], timeout=30, replace=True)
    assert packages.info(phone, package).version_code == 104


def test_other_users_copies_and_kept_data_count_as_present(bench, phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    bench.inject("other-user", package=package, only=True)
    assert packages.info(phone, package).users == (10,)
    phone.run(["pm", "uninstall", "-k", package])
    assert packages.info(phone, package) is None
    assert packages.present(phone, package)
    packages.uninstall(phone, package)
    assert not packages.present(phone, package)


def test_an_app_is_started_seen_and_stopped(phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    phone.run(["input", "keyevent", "KEYCODE_SLEEP"])
    assert not screen.is_open(phone)
    screen.keep_awake(phone)
    assert screen.is_open(phone)
    activity.start(phone, package, ".MainActivity")
    assert activity.foreground(phone) == package
    assert Image.open(io.BytesIO(screen.screenshot(phone))).height > 100
    (pid,) = activity.pids(phone, package)
    activity.force_stop(phone, package)
    assert activity.pids(phone, package) == []
    assert [(e.pid, e.reason) for e in activity.exit_info(phone, package)[1]] == [(pid, 10)]


def test_an_app_is_started_with_the_launchers_intent(bench, phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    activity.start(phone, package, ".MainActivity")
    *_, start = (e.text for e in bench.farm.journal(phone.serial) if e.text.startswith("am start"))
    assert "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER" in start


def test_a_secure_lock_is_the_farms_fault(bench, phone, monkeypatch):
    monkeypatch.setattr(screen, "UNLOCK_SECONDS", 0.1)
    bench.inject("lock-screen")
    with pytest.raises(FarmFault) as caught:
        screen.keep_awake(phone)
    bench.inject("lock-screen", seconds=0)
    assert caught.value.cause == "screen-locked"


def test_a_cut_off_that_lost_its_phone_is_lifted_by_the_next_run(bench, phone, package, apk):
    def firewall():
        questions = (["get-chain3-enabled"], ["get-package-networking-enabled", package])
        return [phone.run(["cmd", "connectivity", *q]).stdout.split(":")[1] for q in questions]

    packages.install(phone, [apk], timeout=30)
    with pytest.raises(PhoneLost), network.cut_off(phone, package):
        bench.inject("away", seconds=60)
    bench.inject("thaw")
    phone.wait_until_booted(Deadline(30))
    assert firewall() == ["enabled\n", "deny\n"]
    settings.restore(phone)
    assert firewall() == ["disabled\n", "allow\n"]


def test_a_cut_off_ends_even_if_the_app_is_gone(phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    with network.cut_off(phone, package):
        packages.uninstall(phone, package)
    assert files.listdir(phone, settings.JOURNAL) == []


def test_all_files_access_is_granted_as_an_app_op_and_not_by_pm(bench, apk, package):
    packages.install(bench.phone, [apk], timeout=30, replace=True)
    wanted = ["android.permission.MANAGE_EXTERNAL_STORAGE"]
    assert packages.grant(bench.phone, package, wanted) == []
    assert packages.grant(bench.phone, "not.installed", wanted) == wanted
