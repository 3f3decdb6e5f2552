"""Real phones' output against the answers in the shared captures' index."""

import csv
import json
from fnmatch import fnmatch
from pathlib import Path

import pytest

from farm.android import health, npu
from farm.android.exits import parse_exits
from farm.android.instrumentation import Parser
from farm.android.package_info import parse_package
from farm.android.props import identify, parse_getprop
from farm.android.replies import install_error, parse_launch, parse_paths, parse_pm
from farm.errors import AppFailure

CAPTURES = Path(__file__).parents[3] / "shared/captures"
if not CAPTURES.is_dir():
    pytest.skip("the shared captures are not beside this repository", allow_module_level=True)
with (CAPTURES / "INDEX.tsv").open(encoding="utf-8") as index:
    ROWS = csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE)
    ANSWERS = {row["file"]: row["expected_json"] for row in ROWS}


def getprop(text):
    props = parse_getprop(text)
    identity = {key: value or None for key, value in vars(identify(props)).items()}
    return props | identity | {"property_count": len(props)}


def pm(text):
    reply = parse_pm(text)
    return vars(reply) | {"cause": reply.problem}


def package(text):
    name = text.partition("Package [")[2].partition("]")[0]
    info = parse_package(text, name or text.split()[-1])
    if info is None:
        return {"installed": False}
    return {
        "versionCode": info.version_code,
        "versionName": info.version_name,
        "uid": info.uid,
        "firstInstallTime": info.first_install_time,
        "debuggable": info.debuggable,
        "allowBackup": info.allow_backup,
        "notLaunched": info.not_launched,
        "optionalNativeLibraries": list(info.native_libraries),
    }


def am_start(text):
    launch = parse_launch(text)
    return vars(launch) | {"cause": "no-such-activity" if launch.missing else None}


def am_instrument(text):
    parser = Parser()
    statuses = list(filter(None, map(parser.feed, text.splitlines())))
    codes = [status.code for status in statuses]
    return {
        "passed": codes.count(0),
        "failed": codes.count(-2),
        "code": parser.code,
        "complete": parser.code is not None,
        "crashed": parser.result.get("shortMsg") == "Process crashed.",
        "running": statuses[-1].values.get("test"),
    }


def thermal(text):
    found = health.parse_thermal(text)
    return {
        "globalStatus": found.status,
        "skinC": found.skin,
        "skinStatus": found.skin_status,
        "npuC": found.npu,
        "cpuC": found.cpu,
        "throttled": found.throttled,
    }


def battery(text):
    found = health.parse_battery(text)
    return vars(found) | {"temperatureC": found.celsius, "voltageMv": found.millivolts}


def df(text):
    return dict.fromkeys(["availableKiB", "dataAvailableKiB"], health.parse_df(text) / 1024)


def meminfo(text):
    found = health.parse_meminfo(text)
    return {"MemTotalKiB": found.total / 1024, "MemAvailableKiB": found.available / 1024}


def exit_info(text):
    (found,) = parse_exits(text)
    return vars(found) | {"reasonName": found.reason_name}


def public_libraries(text):
    names = npu.parse_public_libraries(text)
    usdk = [name for name in npu.adapters_among(names) if "usdk" in name]
    return {"count": len(names), "usdkAdapters": usdk}


def library_paths(text):
    paths = tuple(path for path in text.split() if npu.LIBRARY.fullmatch(Path(path).name))
    return {"adapterCount": len(npu.adapters_among(paths))}


# Each reader, with the answers that the farm has no use for and so does not parse.
READERS = {
    "getprop-*": (getprop, []),
    "pm-install-*": (pm, ["exit"]),
    "adb-install-*": (pm, []),
    "pm-uninstall-*": (pm, ["exit"]),
    "pm-clear-*": (pm, []),
    "pm-path.txt": (lambda text: {"paths": parse_paths(text)}, []),
    "dumpsys-package-*": (package, []),
    "am-start-*": (am_start, ["launchState", "totalTimeMs", "waitTimeMs"]),
    "am-instrument-*": (am_instrument, []),
    "dumpsys-thermalservice-*": (thermal, []),
    "dumpsys-battery-*": (battery, []),
    "df-*": (df, ["mount"]),
    "proc-meminfo-*": (meminfo, []),
    "exit-info-*": (exit_info, []),
    "public-libraries-*": (public_libraries, []),
    "neuron-library-paths-*": (library_paths, ["runtimeMajor"]),
}
NOT_HERE = {
    "logcat-*": "checked with the log rules",
    "dlerror-*": "checked with the log rules",
    "litert-*": "checked with the log rules",
    "uiautomator-*": "checked with the ui driver",
    "am-broadcast*": "not used: a receiver has too little time for a generation",
    "pm-list-packages-*": "not used: `dumpsys package` covers every user and matches whole names",
    "run-as-*": "not used: it cannot read a release build",
}


def matching(name, table):
    return [entry for pattern, entry in table.items() if fnmatch(name, pattern)]


@pytest.mark.parametrize("name", sorted({*ANSWERS, *(p.name for p in CAPTURES.glob("*.txt"))}))
def test_a_capture_parses_to_its_answer_or_is_listed_with_a_reason(name):
    assert len(matching(name, READERS | NOT_HERE)) == 1, f"add {name} to READERS or NOT_HERE"
    for reader, unused in matching(name, READERS):
        found = reader((CAPTURES / name).read_text(encoding="utf-8"))
        answer = {k: v for k, v in json.loads(ANSWERS[name]).items() if k not in unused}
        assert answer
        assert {key: found[key] for key in answer} == answer


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("adb-install-update-incompatible-*", "install-failed"),
        ("pm-install-downgrade-*", "install-failed"),
        ("pm-install-test-only-*", "install-failed"),
        ("pm-install-aborted-vivo*", "install-refused"),
        ("pm-install-coloros-*", "install-refused"),
        ("pm-install-commit-user-restricted*", "install-refused"),
        ("pm-install-insufficient-*", "storage"),
        ("pm-install-no-space-*", "storage"),
        ("pm-install-still-booting*", "booting"),
    ],
)
def test_a_failed_install_is_blamed_on_the_right_side(pattern, cause):
    errors = [install_error(parse_pm(path.read_text()), "") for path in CAPTURES.glob(pattern)]
    blamed = {(error.cause, isinstance(error, AppFailure)) for error in errors}
    assert blamed == {(cause, cause == "install-failed")}
