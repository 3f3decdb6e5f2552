"""The rules against real phones' output, which is not ours to ship."""

import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.judge import logrules
from farm.judge.logs import parse_log

CAPTURES = Path(__file__).parents[3] / "shared/captures"
if not CAPTURES.is_dir():
    pytest.skip(f"no captures of real phones in {CAPTURES}", allow_module_level=True)

with (CAPTURES / "INDEX.tsv").open(encoding="utf-8") as index:
    ROWS = csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE)
    EXPECTED = {row["file"]: json.loads(row["expected_json"]) for row in ROWS}
LOGS = [name for name in EXPECTED if name.startswith(("logcat-", "dlerror-", "litert-"))]
OUR_NAMES = {
    "missing-uses-native-library": "undeclared-library",
    "apusys-open-failed": "out-of-memory",  # With errno 12.
}
CAUSE_BY_KEY = {
    "killed": "out-of-memory",
    "killedPids": "memory-pressure",
    "signal": "native-crash",
    "anr": "anr",
    "frozenUid": "frozen",
}


def explain(name, *options):
    arguments = ["explain", "--json", str(CAPTURES / name), *options]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)[0]


def parsed(lines):
    values = dict(zip(("adapter", "neuronVersion"), logrules.loaded_adapter(lines), strict=True))
    kills = list(logrules.kills(lines))
    values["killedPids"] = [kill.pid for kill in kills]
    values["killed"] = [
        {"process": k.process, "pid": k.pid, "oom_score_adj": k.code} for k in kills
    ]
    for sign in logrules.native_crashes(lines):
        values |= {"signal": sign.code, "pid": sign.pid, "process": sign.process}
    for sign in logrules.anrs(lines):
        values |= {"anr": sign.process, "pid": sign.pid, "frozen": sign.cause == "frozen"}
    for sign in logrules.vendor_freezes(lines):
        values |= {"frozenUid": sign.uid, "socketsDestroyed": sign.sockets_closed}
    for sign in logrules.apu_errors(lines):
        values["errno"] = sign.code
    for sign in logrules.hidden_libraries(lines):
        values["library"] = sign.library
    return values


@pytest.mark.parametrize("name", LOGS)
def test_parsed_values(name):
    lines = list(parse_log((CAPTURES / name).read_text("utf-8")))
    expected = {key: value for key, value in EXPECTED[name].items() if key != "cause"}
    for kill in expected.get("killed", ()):
        del kill["rssKiB"]  # No rule reads it.
    values = parsed(lines)
    assert {key: values[key] for key in expected} == expected
    assert all(bool(line.level) == name.startswith("logcat-") for line in lines)


@pytest.mark.parametrize("name", LOGS)
def test_causes(name):
    expected = EXPECTED[name]
    causes = [cause for key, cause in CAUSE_BY_KEY.items() if key in expected]
    if word := expected.get("cause"):
        causes = [OUR_NAMES.get(word, word)]
    assert explain(name)["causes"] == causes
    if not word:
        assert explain(name, "--package", "com.example.innocent")["causes"] == []
    if victim := expected.get("anr") or expected.get("process"):
        assert explain(name, "--package", victim)["causes"] == causes


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("getprop-")])
def test_getprop_dumps(name):
    expected, report = EXPECTED[name], explain(name)
    platform = expected.get("platform") or expected["ro.vendor.mediatek.platform"].lower()
    assert (report["platform"], report["soc_model"]) == (platform, expected.get("soc_model"))
    assert report["causes"] == []
    assert platform in report["chip"]
