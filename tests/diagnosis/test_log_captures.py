"""The rules against real phones' output, which is not ours to ship."""

import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.diagnosis.logs import parse_log
from farm.diagnosis.scan import scan_log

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
    "signal": "native-crash",
    "anr": "anr",
    "frozenUid": "frozen",
}


def explain(name, *options):
    arguments = ["explain", "--json", str(CAPTURES / name), *options]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)[0]


@pytest.mark.parametrize("name", LOGS)
def test_parsed_values(name):
    text, expected, report = (CAPTURES / name).read_text("utf-8"), EXPECTED[name], explain(name)
    signs = [sign for sign in scan_log([text]).signs if sign.rule.cause]
    victims = {(sign.process, sign.pid) for sign in signs}
    if process := expected.get("anr") or expected.get("process"):
        assert victims == {(process, expected["pid"])}
    if "killed" in expected:
        assert victims == {(kill["process"], kill["pid"]) for kill in expected["killed"]}
    if "killedPids" in expected:
        assert [sign.pid for sign in signs] == expected["killedPids"]
    if "frozenUid" in expected:
        assert {sign.uid for sign in signs} == {expected["frozenUid"]}
    assert report["adapter"] == expected.get("adapter")
    assert report["neuron_version"] == expected.get("neuronVersion")
    assert all(bool(line.level) == name.startswith("logcat-") for line in parse_log(text))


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
