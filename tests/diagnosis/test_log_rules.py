import html
import re
import textwrap
from pathlib import Path

import pytest

from farm.causes import CAUSES
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.diagnosis.rules import all_rules, read_rules
from farm.diagnosis.scan import scan_log
from farm.tools.explain.files import Text
from farm.tools.explain.user_report import read_report

APP = "com.example.paint"
NOISE = "01-02 03:04:05.678   700   700 E Paint   : frame\n"


def cases():
    text = Path(__file__).with_name("logs.txt").read_text("utf-8")
    for name, heading, log in re.findall(r"^== (.*): (.*)\n((?:(?!== ).*\n)*)", text, re.M):
        causes = tuple(word for word in heading.split() if word not in ("none", "--package"))
        log = re.sub(r"(?m)^(\d+) ([VDIWEF] )", r"01-02 03:04:05.678  \1  \1 \2", log)
        yield pytest.param(log, APP if "--package" in heading else "", causes, id=name)


def explained(log, package="", blocks=None):
    return read_report(Text("log", iter(blocks or [log])), None, package)


PASTES = {
    "no-break spaces": lambda log: log.replace(" ", "\xa0"),
    "ideographic spaces": lambda log: log.replace(" ", "\u3000"),
    "zero-width marks": lambda log: re.sub(r"(?<=[._])", "\u200b", log),
    "entities": lambda log: html.escape(log).replace("  ", " &nbsp;"),
    "curly quotes": lambda log: re.sub(r'"(.*?)"', r"“\1”", log).replace("'", "’"),
    "markdown": lambda log: "```\n" + re.sub(r"([_*#])", r"\\\1", log) + "```\n",
    "quoted": lambda log: re.sub("(?m)^", "> ", log),
    "double-spaced": lambda log: log.replace("\n", "\n\n"),
    "colours": lambda log: re.sub("(?m)^(.+)$", "\x1b[31m\\1\x1b[0m", log),
}


@pytest.mark.parametrize(("log", "package", "causes"), list(cases()))
def test_a_log_gets_its_causes_however_it_was_pasted(log, package, causes):
    report = explained(log, package)
    assert report.causes == causes
    assert all("None" not in one.message and one.fix for one in report.findings)
    assert all(line in log.replace("\t", " ") for one in report.findings for line in one.lines)
    pasted = {name: explained(paste(log), package).causes for name, paste in PASTES.items()}
    assert pasted == dict.fromkeys(PASTES, causes)
    assert explained(log, package, log.splitlines(keepends=True)).causes == causes


@pytest.mark.parametrize(("log", "package", "causes"), list(cases()))
def test_a_run_says_at_least_what_explain_says(log, package, causes):
    if not re.search("reason=|MemAvailable", log):  # A run reads these from the phone.
        found = diagnose(Evidence(APP, pids=(690, 700, 980), log=log))
        assert {one.cause for one in found} >= set(causes) - {"storage"}


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.example[:40])
def test_each_rule_matches_its_example(rule):
    assert [bool(rule.cause), bool(rule.means), bool(rule.clears)].count(True) == 1
    assert {rule.cause, *rule.clears} - {""} <= CAUSES.keys()
    signs = [sign for sign in scan_log([rule.example]).signs if sign.rule is rule]
    assert signs
    assert "{" not in signs[0].says
    if rule.cause and not rule.routine:
        assert rule.cause in explained(rule.example).causes


@pytest.mark.parametrize("width", range(64, 100, 5))
@pytest.mark.parametrize(
    ("message", "causes"),
    [
        ("[W:onnxruntime:Default] Force fallback to CPU execution for node: Gather_1", ()),
        (
            "NPU: Replacing 900 out of 900 node(s) with delegate (TfLiteXNNPackDelegate) node",
            ("backend-fallback",),
        ),
    ],
)
def test_wrapped_entries_are_joined(message, causes, width):
    line = f"01-02 03:04:05.678   700   700 W runtime : {message}"
    assert explained(f"{textwrap.fill(line, width)}\n" * 2).causes == causes


def test_each_file_of_rules_has_sources():
    assert all(data["sources"] for data in read_rules().values())


def test_a_crash_is_found_at_any_place_in_a_long_log():
    crash = "E AndroidRuntime: FATAL EXCEPTION: main\nE AndroidRuntime: Process: a.b, PID: 1\n"
    for place in range(0, 200, 13):
        lines = (NOISE * place + crash + NOISE * 90).splitlines(keepends=True)
        blocks = ["".join(lines[start : start + 50]) for start in range(0, len(lines), 50)]
        (found,) = explained("", blocks=blocks).findings
        assert found.message.startswith(f"a.b died of an uncaught exception (log line {place + 1}:")


def test_the_code_alone_lists_its_causes_and_what_to_ask():
    report = explained("vae 加载失败 rc=6")
    assert report.possible_causes == ("wrong-adapter", "foreign-cache", "out-of-memory")
    (found,) = report.findings
    assert all(cause in found.message for cause in report.possible_causes)
    assert "device count" in found.fix
