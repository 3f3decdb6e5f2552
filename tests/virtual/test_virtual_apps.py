import http.server
import re
import socket
import threading
import zipfile
from pathlib import Path

import pytest
from support.adb_cli import Adb, eventually
from support.probe_app import PACKAGE

from farm.demo.phones.apks import read_apk
from farm.demo.phones.launch import VirtualFarm

DEMO = Path(__file__).parents[2] / "demo"
APP, OLD, TEST = (DEMO / name for name in ("app-104.apk", "app-101.apk", "farm-test.apk"))
EXTERNAL = f"/sdcard/Android/data/{PACKAGE}/files"


@pytest.fixture(scope="module")
def farm():
    with VirtualFarm(["9500", "8300"], apps="support.probe_app:APPS") as farm:
        yield farm


def fresh(adb):
    adb.run("pm", "uninstall", PACKAGE)
    for apk in (APP, TEST):
        assert adb("install", "-t", apk).returncode == 0
    return adb


@pytest.fixture
def adb(farm):
    return fresh(Adb(farm))


def probe(do, it="none"):
    test = read_apk(TEST.read_bytes())
    runner = next(iter(test.instrumentations))
    return f"am instrument -r -w -e do {do} -e it {it} {test.package}/{runner}"


def answer(adb, *args):
    return re.search("answer=(.*)\nINSTRUMENTATION_CODE: -1\n", adb.out(probe(*args)))[1]


def test_uninstalling_leaves_only_shared_files_and_a_backup(adb):
    adb.out("bmgr autorestore true")
    answer(adb, "save")
    assert "FORCE STOP" in adb.out(f"dumpsys activity exit-info {PACKAGE}")
    fresh(adb)
    assert adb.out("find -H /sdcard -type f") == "/sdcard/Download/a\n"
    assert PACKAGE not in adb.out(f"dumpsys activity exit-info {PACKAGE}")
    assert answer(adb, "save") == "True"
    adb.out("bmgr autorestore false")
    assert answer(fresh(adb), "save") == "False"
    assert adb("install", APP).returncode == 0
    assert answer(adb, "save") == "True"
    adb.out(f"pm clear {PACKAGE}")
    assert answer(adb, "save") == "False"


def test_installs_are_refused_as_on_a_phone(adb, tmp_path):
    assert "101 is older than current 104" in adb("install", OLD).stderr
    assert "defined multiple times" in adb("install-multiple", APP, OLD).stderr
    adb.inject("refuse-install", text="coloros")
    assert "Failure [-99]" in adb("install", APP).stderr
    adb.inject("refuse-install", text="")
    (tmp_path / "junk.apk").write_text("junk")
    assert "INSTALL_PARSE_FAILED_NOT_APK" in adb("install", tmp_path / "junk.apk").stderr
    with zipfile.ZipFile(tmp_path / "x86.apk", "w") as x86, zipfile.ZipFile(APP) as app:
        x86.writestr("AndroidManifest.xml", app.read("AndroidManifest.xml"))
        x86.writestr("lib/x86/libapp.so", "")
    assert "NO_MATCHING_ABIS" in adb("install", tmp_path / "x86.apk").stderr


def test_another_certificate_cannot_update_or_instrument_the_app(adb, tmp_path):
    data = APP.read_bytes()
    # The identifier of a certificate's common name, then its type, length and first letter.
    stranger = tmp_path / "stranger.apk"
    stranger.write_bytes(re.sub(rb"(?s)(\x06\x03\x55\x04\x03..).", rb"\1#", data))
    assert "UPDATE_INCOMPATIBLE" in adb("install", stranger).stderr
    adb.out(f"pm uninstall {PACKAGE}")
    assert adb("install", stranger).returncode == 0
    assert "does not have a signature matching" in adb("shell", probe("save")).stdout


def test_another_user_s_copy_outlives_an_uninstall_for_user_0(adb):
    adb.inject("other-user", package=PACKAGE)
    adb.out(f"pm uninstall --user 0 {PACKAGE}")
    assert re.search("User 10: .*installed=true", adb.out(f"dumpsys package {PACKAGE}"))
    adb.out(f"pm uninstall {PACKAGE}")
    assert adb.out(f"dumpsys package {PACKAGE}") == f"Unable to find package: {PACKAGE}\n"


def test_a_stopped_app_writes_nothing_more_and_holds_no_memory(adb):
    at_rest = adb.out("cat /proc/meminfo")
    with adb.start(probe("scribble")) as session:
        eventually(lambda: adb.run("ls", EXTERNAL).stdout)
        assert adb.out("cat /proc/meminfo") != at_rest
        adb.out(f"am force-stop {PACKAGE}")
        adb.out(f"rm -r {EXTERNAL}")
        assert session.stdout.read().endswith("Process crashed.\nINSTRUMENTATION_CODE: 0\n")
    assert adb.out("cat /proc/meminfo") == at_rest
    assert adb.run("ls", EXTERNAL).returncode == adb.run("pidof", PACKAGE).returncode == 1
    assert "Killing" in adb.out("logcat -t 1")


@pytest.mark.parametrize(
    ("death", "line", "reason"),
    [
        ("segfault", f">>> {PACKAGE} <<<", "reason=5"),
        ("starve", f"lowmemorykiller: Kill '{PACKAGE}'", "reason=3"),
        ("throw", "AndroidRuntime: RuntimeError: on purpose", "reason=4"),
    ],
)
def test_a_death_leaves_its_evidence(adb, death, line, reason):
    assert "shortMsg=Process crashed." in adb.out(probe(death))
    assert line in adb.out("logcat -d")
    assert reason in adb.out(f"dumpsys activity exit-info {PACKAGE}")


def test_a_kernel_panic_reboots_and_keeps_storage(adb):
    boot = adb.out("cat /proc/sys/kernel/random/boot_id")
    assert "INSTRUMENTATION_CODE" not in adb("shell", probe("panic")).stdout
    adb.await_boot()
    assert adb.out("cat /proc/sys/kernel/random/boot_id") != boot
    assert adb.out("getprop sys.boot.reason") == "kernel_panic\n"
    assert float(adb.out("cat /proc/uptime").split()[0]) < 60
    assert adb.out(f"pm path {PACKAGE}").startswith("package:")


def test_the_linker_opens_only_what_is_there_and_declared(adb):
    assert answer(adb, "dlopen", "libneuronusdk_adapter.mtk.so") == "('8.2.26', 0)"
    assert answer(adb, "dlopen", "libneuronusdk_adapter.9.mtk.so") == "('9.2.0', 2)"
    assert "not accessible for the namespace" in answer(adb, "dlopen", "libtflite_mtk.mtk.so")
    assert "not found" in answer(adb, "dlopen", "libother.so")


def test_two_phones_listen_on_one_port(farm):
    def greeting(adb):
        port = int(adb("forward", "tcp:0", "tcp:8081").stdout)
        with socket.create_connection(("127.0.0.1", port), 10) as link:
            return link.recv(99)

    one, two = fresh(Adb(farm)), fresh(Adb(farm, 1))
    with one.start(probe("greet", "tcp:8081")), two.start(probe("greet", "tcp:8081")):
        eventually(lambda: greeting(one) == b"VIRTUAL9500N01")
        eventually(lambda: greeting(two) == b"VIRTUAL8300N01")


def test_downloads_go_direct_or_through_a_reverse_unless_the_network_is_cut(adb):
    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello")

    with http.server.HTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        direct = f"http://127.0.0.1:{server.server_port}/"
        port = int(adb("reverse", "tcp:0", f"tcp:{server.server_port}").stdout)
        assert answer(adb, "fetch", direct) == "hello"
        assert answer(adb, "fetch", f"http://127.0.0.1:{port}/") == "hello"
        # Also loopback, so nothing leaves the machine if the rule breaks.
        assert "unreachable" in answer(adb, "fetch", direct.replace("127.0.0.1", "127.1"))
        adb.out("cmd connectivity set-chain3-enabled true")
        adb.out(f"cmd connectivity set-package-networking-enabled false {PACKAGE}")
        assert "unreachable" in answer(adb, "fetch", direct)
        server.shutdown()


def test_an_activity_comes_to_the_front_until_another_does(adb):
    adb.out("wm dismiss-keyguard")
    assert "Error type 3" in adb.run("am", "start", "-n", f"{PACKAGE}/.Nope").stderr
    assert "COLD" in adb.out(f"am start -W -n {PACKAGE}/{read_apk(APP.read_bytes()).launcher}")
    assert PACKAGE in adb.out("dumpsys activity activities")
    adb.inject("foreground")
    assert PACKAGE not in adb.out("dumpsys activity activities")
