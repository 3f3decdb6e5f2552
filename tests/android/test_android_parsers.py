"""The parsers, on samples written for these tests."""

import random
import re
from dataclasses import astuple
from functools import partial

import pytest

from farm.android import health, npu
from farm.android.activity import parse_foreground
from farm.android.exits import Exit, parse_exits
from farm.android.files import RemoteFile, parse_listing
from farm.android.instrumentation import Parser, Status
from farm.android.package_info import PackageInfo, parse_package
from farm.android.props import Identity, identify, parse_getprop
from farm.android.replies import install_error, parse_launch, parse_paths, parse_pm
from farm.android.screen import is_locked
from farm.android.server import Attached, parse_devices
from farm.android.shell import HEADER, Packets
from farm.errors import AppFailure

GETPROP = """\
[empty]: []
[persist.history]: [reboot,1
shutdown,2]
[ro.board.platform]: [mt6899]
[ro.build.version.sdk]: [35]
[ro.product.cpu.abilist]: [arm64-v8a,armeabi-v7a]
[ro.vivo.market.name]: [某手机 [Pro]]
"""
PACKAGE = """\
Key Set Manager:
  [org.paint]
Packages:
  Package [org.paint] (c0ffee):
    userId=10077
    versionCode=4294967297 minSdk=31 targetSdk=34
    versionName=2.0 beta
    flags=[ DEBUGGABLE HAS_CODE ]
    privateFlags=[ ALLOW_BACKUP ]
    usesNativeLibraries:
      libneeded.so
    usesOptionalNativeLibraries:
      libmaybe.so
    firstInstallTime=2026-05-06 07:08:09
    lastUpdateTime=2026-05-07 07:08:09
    User 0: ceDataInode=0 installed=false stopped=true notLaunched=true
    User 999: ceDataInode=5 installed=true stopped=false notLaunched=false

Hidden system packages:
  Package [org.paint] (decade):
    versionCode=1 minSdk=31 targetSdk=31
    User 0: installed=true
"""
EXITS = """\
  package: org.paint
        ApplicationExitInfo #0:
          timestamp=2026-05-06 07:00:00.001 pid=10 realUid=10077 user=0
          process=org.paint reason=13 (OTHER KILLS BY SYSTEM) subreason=3 (TOO MANY) status=0
          importance=400 pss=1MB rss=2MB description=too many, pid=3 state=empty trace=null
        ApplicationExitInfo #0:
          timestamp=2026-05-06 08:00:00.002
          pid=20
          process=org.paint:npu
          reason=4 (APP CRASH(EXCEPTION))
          subreason=0 (UNKNOWN)
          status=0
          importance=100
          description=null
          state=empty
"""
INSTRUMENT = """\
a warning from the linker
INSTRUMENTATION_STATUS: event={"a": "b=c"}
INSTRUMENTATION_STATUS: trace=one
  two
INSTRUMENTATION_STATUS_CODE: 2
INSTRUMENTATION_STATUS_CODE: -1
INSTRUMENTATION_RESULT: shortMsg=Process crashed.
INSTRUMENTATION_CODE: 0
"""
BATTERY = """\
Current OPLUS Battery Service state:
  temperature: 999
Current Battery Service state:
  (UPDATES STOPPED -- use 'reset' to restart)
  USB powered: true
  Max charging voltage: 9000000
  Capacity level: 3
  level: 100
  scale: 200
  voltage: 3900
  temperature: -15
"""
THERMAL = """\
Thermal Status: 0
Cached temperatures:
\tTemperature{mValue=90.0, mType=9, mName=NPU, mStatus=4}
Current temperatures from HAL:
\tTemperature{mValue=41.0, mType=3, mName=front, mStatus=1}
\tTemperature{mValue=43.5, mType=3, mName=back, mStatus=2}
\tTemperature{mValue=NaN, mType=0, mName=CPU, mStatus=0}
"""
DF = "Filesystem 1K-blocks Used Available Use% Mounted on\n/dev/x 9 4 5000000000 44% /data/user/0\n"
ACTIVITIES = """\
      topResumedActivity=ActivityRecord{1a u0 org.other/.Half t4}
  ResumedActivity: ActivityRecord{2b u0 org.paint/.Main t5}
"""
LISTING = "5368709120 7.50000000 /a b\nc\0" + "0 0.0 /0\0"
DEVICES = "A\tdevice\nB\tunauthorized\nC\tno permissions (udev); see [help]\n"


def instrument(text):
    parser = Parser()
    return list(filter(None, map(parser.feed, text.splitlines()))), parser


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r\r\n"])
def test_getprop_as_people_paste_it(ending):
    props = parse_getprop(f"\ufeff{GETPROP}$ exit\n[cut]: [off".replace("\n", ending))
    assert (len(props), props["empty"]) == (6, "")
    assert props["persist.history"] == "reboot,1\nshutdown,2"
    assert identify(props) == Identity(
        platform="mt6899", sdk=35, abis=("arm64-v8a", "armeabi-v7a"), market_name="某手机 [Pro]"
    )


def test_the_vendors_platform_stands_in_and_only_the_label_means_virtual():
    props = {"ro.vendor.mediatek.platform": "MT6993", "ro.farm.virtual": "1"}
    assert identify(props) == Identity(platform="mt6993", virtual=True)


def test_a_package_is_read_from_its_live_entry():
    assert parse_package(PACKAGE, "org.pain") is None
    assert parse_package(PACKAGE, "org.paint") == PackageInfo(
        version_code=4294967297,
        version_name="2.0 beta",
        uid=10077,
        allow_backup=False,
        debuggable=True,
        not_launched=False,
        first_install_time="2026-05-06 07:08:09",
        last_update_time="2026-05-07 07:08:09",
        native_libraries=("libneeded.so", "libmaybe.so"),
        users=(999,),
        target_sdk=34,
    )


def test_exits_come_newest_first_in_either_layout():
    newer, older = parse_exits(EXITS)
    crash = (4, "APP CRASH(EXCEPTION)", 0, 100, "")
    assert newer == Exit("2026-05-06 08:00:00.002", 20, "org.paint:npu", *crash)
    assert (older.pid, older.reason, older.description) == (10, 13, "too many, pid=3")


def test_instrumentation_values_span_lines():
    statuses, parser = instrument(INSTRUMENT)
    assert statuses == [Status(2, {"event": '{"a": "b=c"}', "trace": "one\n  two"}), Status(-1, {})]
    assert (parser.result, parser.code, parser.failed) == ({"shortMsg": "Process crashed."}, 0, "")


@pytest.mark.parametrize(
    "line",
    [
        "INSTRUMENTATION_FAILED: a/b",
        "INSTRUMENTATION_ABORTED: a/b",
        "android.util.AndroidException: INSTRUMENTATION_FAILED: a/b",
    ],
)
def test_an_instrumentation_that_did_not_run_says_so(line):
    _, parser = instrument(line)
    assert (parser.failed, parser.code) == ("a/b", None)


def test_health_figures():
    assert health.parse_battery(BATTERY) == health.Battery(50, -1.5, True, 3900, faked=True)
    assert health.parse_thermal(THERMAL) == health.Thermal(0, 43.5, 2, None, None, False)
    assert health.parse_thermal(THERMAL.replace("mStatus=2", "mStatus=3")).throttled
    assert health.parse_df(DF) == 5000000000 * 1024
    assert health.parse_battery("") is health.parse_df("") is health.parse_meminfo("") is None


def test_the_focused_activity_wins_in_split_screen():
    assert parse_foreground(ACTIVITIES) == "org.paint"
    assert parse_foreground("  mResumedActivity: ActivityRecord{3 u10 a.b/.C t1}") == "a.b"
    assert parse_foreground("  mLastPausedActivity: ActivityRecord{3 u0 a.b/.C t1}") is None


def test_only_the_keyguards_own_state_means_locked():
    policy = "  showing=true\n  KeyguardServiceDelegate\n    showing={}\n    secure=true\n"
    assert is_locked(policy.format("true"))
    assert not is_locked(policy.format("false"))


def test_lists():
    assert parse_listing(LISTING) == [RemoteFile("/0", 0, 0), RemoteFile("/a b\nc", 5 << 30, 7.05)]
    assert parse_devices(DEVICES)[1:] == [
        Attached("B", "unauthorized"),
        Attached("C", "no permissions"),
    ]
    assert npu.parse_public_libraries("# a\nliba.so 64\n\nlibb.so 32\n") == ["liba.so"]


def test_an_install_with_warnings_worked_and_a_stray_success_did_not():
    assert parse_pm("Warning: bad profile\nCompleted with warning(s)\n").ok
    assert not parse_pm("Failure [INSTALL_FAILED_INVALID_APK: Success.apk]").ok
    assert not parse_pm("").ok


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("INSTALL_FAILED_MISSING_SHARED_LIBRARY: x", "install-failed"),
        ("INSTALL_PARSE_FAILED_NO_CERTIFICATES: x", "install-failed"),
        ("INSTALL_FAILED_NO_MATCHING_ABIS: x", "install-failed"),
        ("INSTALL_FAILED_INVALID_APK: No space left on device", "storage"),
        ("INSTALL_FAILED_VERIFICATION_FAILURE", "install-refused"),
        ("-200", "install-refused"),
    ],
)
def test_only_the_apks_own_defects_are_the_apps_fault(code, cause):
    error = install_error(parse_pm(f"Failure [{code}]"), "message")
    assert (error.cause, isinstance(error, AppFailure)) == (cause, cause == "install-failed")
    assert error.fix


@pytest.mark.parametrize(
    ("text", "code", "problem", "cause"),
    [
        ("Failure [-99]", "-99", None, "install-refused"),
        ("Failure [INSTALL_FAILED_ABORTED: no]", "INSTALL_FAILED_ABORTED", None, "install-refused"),
        ("java.io.IOException: there is not enough space\n\tat a.B", None, "storage", "storage"),
        ("Error: device is still booting.", None, "booting", "booting"),
        ("Failure [not installed for 10]", None, "absent", "install-refused"),
        ("java.lang.SecurityException: forbidden", None, "denied", "install-refused"),
        ("Error: Unable to open file: /sdcard/a.apk", None, "apk-unreadable", "install-refused"),
        (
            "Failure [INSTALL_FAILED_ALREADY_EXISTS]",
            "INSTALL_FAILED_ALREADY_EXISTS",
            None,
            "leftover",
        ),
    ],
)
def test_each_kind_of_refusal_by_pm(text, code, problem, cause):
    reply = parse_pm(text)
    assert (reply.ok, reply.code, reply.problem) == (False, code, problem)
    assert install_error(reply, "").cause == cause


def test_an_install_session_and_an_absent_package():
    assert parse_pm("Success: created install session [31]").session == 31
    assert parse_package("Unable to find package: org.paint\n", "org.paint") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Starting: Intent { }\nStatus: ok\nLaunchState: COLD\nComplete", (True, "ok", False)),
        ("Starting: Intent { }\nStatus: timeout\nComplete", (True, "timeout", False)),
        ("Error type 3\nError: Activity class {a/a.B} does not exist.", (False, "", True)),
    ],
)
def test_a_slow_start_is_a_start(text, expected):
    assert astuple(parse_launch(text)) == expected


def test_adapters_are_told_by_their_file_names():
    names = ("libneuronusdk_adapter.9.mtk.so", "libneuron_runtime.9.so", "libneuron_runtime.8.so")
    paths = tuple(f"{folder}/{name}" for folder in ("/a", "/b") for name in names)
    assert all(map(npu.LIBRARY.fullmatch, names)) and not npu.LIBRARY.fullmatch("libneural.so")
    assert npu.adapters_among(paths) == names[:1]


def test_shell_packets_survive_any_cutting():
    rng = random.Random(3)
    sent = [(rng.randrange(5), rng.randbytes(rng.randrange(40))) for _ in range(300)]
    data = b"".join(HEADER.pack(kind, len(body)) + body for kind, body in sent)
    cuts = [0, *sorted(rng.sample(range(len(data)), 900)), len(data)]
    packets = Packets()
    assert [
        p for n, at in enumerate(cuts[:-1]) for p in packets.feed(data[at : cuts[n + 1]])
    ] == sent


@pytest.mark.parametrize(
    ("parse", "sample"),
    [
        (lambda text: identify(parse_getprop(text)), GETPROP),
        (partial(parse_package, package="org.paint"), PACKAGE),
        (parse_exits, EXITS),
        (lambda text: instrument(text)[0], INSTRUMENT),
        (health.parse_battery, BATTERY),
        (health.parse_thermal, THERMAL),
        (health.parse_df, DF),
        (health.parse_meminfo, "MemTotal: 12 kB\nMemAvailable: 3 kB\n"),
        (parse_foreground, ACTIVITIES),
        (parse_listing, LISTING),
        (parse_devices, DEVICES),
        (parse_pm, "Success: created install session [12]\nFailure [-99]"),
        (parse_paths, "package:/a.apk\n"),
        (parse_launch, "Status: ok\nError type 3"),
        (npu.parse_public_libraries, "liba.so 64 # b\n"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_damaged_output_gives_a_value_or_none(parse, sample):
    rng = random.Random(4)
    junk = ["", "0", "-", "²", "9" * 5000, "\n", "\0", "[", "]", "(", "=", "NaN", "\udc80", " "]
    kind = type(parse(sample))
    for _ in range(200):
        words = re.findall(r"\w+|\W", sample)
        for _ in range(rng.randrange(1, 6)):
            words[rng.randrange(len(words))] = rng.choice(junk)
        text = "".join(words[: rng.choice([None, rng.randrange(len(words))])])
        assert isinstance(parse(text), kind | None)
