"""Android's own commands are stand-ins on the real adbd: there, these check only our side."""

import pytest

from farm.android import backup, files, health, npu, packages, screen, settings
from farm.android.logcat import LogCapture
from farm.clock import Deadline
from farm.errors import FarmFault

STAY_ON = ("global", "stay_on_while_plugged_in")
TIMEOUT = ("system", "screen_off_timeout")


def log(phone, *messages):
    for message in messages:
        phone.run(["log", "-p", "i", "-t", "contract", message])


def messages(text):
    return [line.split(": ", 1)[1] for line in text.splitlines() if " contract" in line]


def test_an_app_is_installed_and_removed(phone, package, apk):
    assert packages.info(phone, package) is None
    packages.install(phone, [apk], timeout=30)
    found = packages.info(phone, package)
    assert (found.version_code, found.users, found.not_launched) == (104, (0,), True)
    assert not packages.present(phone, package[:-1])
    assert files.presence(phone, packages.STAGING) == "absent"
    packages.clear(phone, package)
    packages.uninstall(phone, package)
    assert not packages.present(phone, package)
    with pytest.raises(FarmFault, match="cannot clear"):
        packages.clear(phone, package)


def test_only_replace_installs_over_an_app(phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    with pytest.raises(FarmFault, match="ALREADY_EXISTS"):
        packages.install(phone, [apk], timeout=30)
    assert packages.present(phone, package)
    packages.install(phone, [apk], timeout=30, replace=True)


def test_a_healthy_phone_reads_as_healthy(phone):
    memory = health.memory(phone)
    assert 2 << 30 < memory.available < memory.total
    assert health.free_storage(phone) > 1 << 20
    assert health.battery(phone).powered
    thermal = health.thermal(phone)
    assert thermal.skin < thermal.npu
    assert not thermal.throttled


def test_the_npu_stack_is_found(phone):
    stack = npu.survey(phone)
    assert "libneuronusdk_adapter.9.mtk.so" in set(stack.adapters) & set(stack.public)
    assert list(stack.nodes) == ["/dev/apusys"]


def test_a_later_run_restores_the_owners_settings(phone):
    phone.run(["settings", "put", *TIMEOUT, "15000"])
    phone.run(["settings", "delete", *STAY_ON])
    screen.keep_awake(phone)
    assert settings.get(phone, *STAY_ON) == "7"
    settings.put(phone, *TIMEOUT, "1")  # A second change must not forget the first value.
    settings.restore(phone.server.phone(phone.serial))
    assert (settings.get(phone, *STAY_ON), settings.get(phone, *TIMEOUT)) == (None, "15000")
    assert files.listdir(phone, settings.JOURNAL) == []


@pytest.mark.parametrize(("entry", "word"), [(b'{"format": 2}', "format 2"), (b"{", "not JSON")])
def test_an_unreadable_journal_entry_stays_and_the_rest_are_undone(phone, entry, word):
    before = settings.get(phone, *TIMEOUT)
    settings.put(phone, *TIMEOUT, "1")
    phone.push(entry, f"{settings.JOURNAL}/a.json")
    with pytest.raises(FarmFault, match=word):
        settings.restore(phone)
    assert settings.get(phone, *TIMEOUT) == before
    assert files.listdir(phone, settings.JOURNAL) == ["a.json"]
    settings.forget(phone, "a")


@pytest.mark.parametrize(("before", "after"), [("true", "1"), ("false", "0")])
def test_auto_restore_is_off_for_the_install_only(phone, before, after):
    phone.run(["bmgr", "autorestore", before])
    with pytest.raises(KeyError), backup.no_restore(phone):
        assert settings.get(phone, *backup.SETTING) == "0"
        raise KeyError
    assert settings.get(phone, *backup.SETTING) == after


def test_a_window_of_the_log_holds_its_own_lines_only(phone, tmp_path):
    with LogCapture(phone, tmp_path / "logs/logcat.txt") as capture:
        log(phone, "before")
        mark = capture.mark()
        log(phone, "one", "🦊")
        window = capture.since(mark)
    assert messages(window) == ["one", "🦊"]
    assert "dimensity-farm" not in window
    assert capture.since(mark) == window
    assert capture.breaks == 0


def test_no_line_is_lost_or_doubled_across_reconnects(bench, phone, tmp_path):
    expected = []
    with LogCapture(phone, tmp_path / "logcat.txt") as capture:
        mark = capture.mark()
        for turn in range(3):
            log(phone, "same", "same", f"before {turn}")
            capture.mark()
            bench.drop()
            phone.wait_until_booted(Deadline(20))
            log(phone, f"after {turn}")
            expected += ["same", "same", f"before {turn}", f"after {turn}"]
        assert messages(capture.since(mark)) == expected
        assert capture.breaks >= 3
