"""What a virtual phone cannot show: a real shell, real files, and vendors' misbehaviour."""

import shlex
from dataclasses import replace

import pytest

from farm.android import activity, backup, files, network, packages, screen, settings
from farm.android.link import Overdue
from farm.android.logcat import LogCapture
from farm.clock import Deadline
from farm.errors import AppFailure, FarmFault, PhoneLost, Unsupported

DENIAL = "echo 'java.lang.SecurityException: Permission denial' >&2; exit 255"


@pytest.fixture
def bench(real):
    return real


def history(real):
    return (real.rig.root / "data/system/history").read_text().splitlines()


@pytest.mark.parametrize(("script", "code"), [("exit 3", 3), ("# c", 0), ("kill -11 $$", 139)])
def test_a_scripts_exit_code_is_exact(phone, script, code):
    assert phone.run(["sh", "-c", script], check=False).code == code


def test_a_chatty_command_misses_its_deadline_too(phone):
    with pytest.raises(Overdue):
        phone.run(["sh", "-c", "while :; do echo x; sleep 0.01; done"], timeout=0.3)


def test_closing_a_stream_ends_the_command(phone):
    with phone.stream(["env", "A=b", "tail", "-f", "/system/build.prop"]) as stream:
        assert stream.readline(10)
        running = set(activity.pids(phone, "tail"))
    assert running
    assert any(running - set(activity.pids(phone, "tail")) for _ in Deadline(5).polls(0.02))


def test_half_a_line_of_stdout_is_not_mixed_with_stderr(phone):
    script = "printf half; sleep 0.1; echo oops >&2; sleep 0.1; echo ' a line'"
    with phone.stream(["sh", "-c", script]) as stream:
        assert [stream.readline(10), stream.readline(10)] == ["oops", "half a line"]


def test_a_pushed_program_runs(phone, folder):
    phone.push(b"#!/system/bin/sh\necho $A", f"{folder}/program", mode=0o755)
    assert phone.run(["env", "A=b c", f"{folder}/program"]).stdout == "b c\n"


def test_sizes_past_4_gib_and_old_dates_are_exact(phone, folder):
    files.mkdir(phone, folder)
    phone.run(["truncate", "-s", "5G", f"{folder}/model"])
    phone.run(["touch", "-d", "@0.05", f"{folder}/model"])
    assert files.list_files(phone, folder) == [files.RemoteFile(f"{folder}/model", 5 << 30, 0.05)]
    with pytest.raises(FarmFault, match="still hashing") as caught:
        files.sha256(phone, [f"{folder}/model"], 0.2)
    assert not isinstance(caught.value, PhoneLost)
    files.remove(phone, folder)


def test_a_slow_pull_that_keeps_moving_outlasts_the_timeout(phone, folder):
    phone.run(["mkfifo", folder])
    drip = f"for n in $(seq 12); do head -c 65536 /dev/zero; sleep 0.25; done > {folder}"
    with phone.stream(["sh", "-c", drip]):
        assert len(replace(phone, timeout=2.5).read(folder)) == 12 * 65536


def test_a_linked_folder_is_listed_but_removing_it_spares_the_target(phone, folder):
    phone.push(b"x", f"{folder}/target/file")
    phone.run(["ln", "-s", "target", f"{folder}/link"])
    assert files.listdir(phone, f"{folder}/link") == ["file"]
    files.remove(phone, f"{folder}/link/")
    assert [file.path for file in files.list_files(phone, folder)] == [f"{folder}/target/file"]


def test_splits_reach_one_session_whole(real, phone, tmp_path):
    apks = [tmp_path / "base's.apk", tmp_path / "split 一.apk"]
    for apk in apks:
        apk.write_text(apk.name * 1000)
    packages.install(phone, apks, timeout=30)
    received = sorted((real.rig.root / "data/system/app").glob("*.apk"))
    assert [file.read_bytes() for file in received] == [apk.read_bytes() for apk in apks]


def test_an_install_that_waits_on_a_prompt_is_refused_and_abandoned(real, phone, apk):
    prompt = real.override("pm", "[[ $1 = install-commit ]] && sleep 60")
    with prompt, pytest.raises(FarmFault, match="prompt") as caught:
        packages.install(phone, [apk], timeout=4)
    assert caught.value.cause == "install-refused"
    assert history(real)[-1] == "pm install-abandon 7"
    assert files.presence(phone, packages.STAGING) == "absent"


def test_a_package_manager_that_is_down_proves_no_absence(real, phone, package):
    down = real.override("dumpsys", 'echo "Can\'t find service: package" >&2; exit 0')
    with down, pytest.raises(FarmFault) as caught:
        packages.uninstall(phone, package)
    assert caught.value.cause == "booting"


def test_an_uninstall_that_only_says_success_is_a_leftover(real, phone, package, apk):
    packages.install(phone, [apk], timeout=30)
    with real.override("pm", "echo Success; exit"), pytest.raises(FarmFault) as caught:
        packages.uninstall(phone, package)
    assert caught.value.cause == "leftover"


def test_refused_permissions_are_returned(real, phone, package):
    script = f"[[ $3 = INTERNET ]] && echo 'is not a changeable permission type'; {DENIAL}"
    with real.override("pm", script):
        assert packages.grant(phone, package, ["INTERNET", "CAMERA"]) == ["CAMERA"]


def test_a_missing_activity_fails_although_android_12_exits_0(real, phone, package):
    text = shlex.quote("Error type 3\nError: Activity class {a/b} does not exist.")
    with real.override("am", f"echo {text}; exit 0"), pytest.raises(AppFailure):
        activity.start(phone, package, ".Gone")


def test_where_adb_may_not_change_settings_the_owner_must(real, phone):
    with real.override("settings", f"[[ $1 = get ]] || {{ {DENIAL}; }}"):
        with pytest.raises(FarmFault, match="Stay awake"):
            screen.keep_awake(phone)
        (real.rig.root / "data/system/global.stay_on_while_plugged_in").write_text("15\n")
        screen.keep_awake(phone)
        assert files.listdir(phone, settings.JOURNAL) == []


def test_a_phone_without_backup_needs_no_change_but_a_refusal_stops_the_install(real, phone):
    idle = "echo 'Error: Backup Manager is not activated for user 0' >&2; exit 0"
    with real.override("bmgr", idle), backup.no_restore(phone):
        assert files.listdir(phone, settings.JOURNAL) == []
    with real.override("bmgr", DENIAL), pytest.raises(FarmFault, match="Automatic restore"):
        backup.no_restore(phone).__enter__()


def test_a_phone_without_the_firewall_chain_is_unsupported(phone, package):
    with pytest.raises(Unsupported, match="Android 13"):
        network.cut_off(phone, package).__enter__()
    assert files.listdir(phone, settings.JOURNAL) == []


def test_the_log_is_synced_where_the_shells_own_lines_are_dropped(real, phone, tmp_path):
    filtered = real.override("log", "[[ $4 = dimensity-farm ]] && exit 0")
    with filtered, LogCapture(phone, tmp_path / "logcat.txt") as capture:
        for word in ("first", "second", "third"):
            mark = capture.mark()
            phone.run(["log", "-p", "i", "-t", "app", word])
            assert capture.since(mark).endswith(f"app: {word}\n")
    assert sum("-t dimensity-farm" in line for line in history(real)) == 1
