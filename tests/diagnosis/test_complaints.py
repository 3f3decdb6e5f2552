from pathlib import Path

import pytest

from farm.tools.explain.files import Text
from farm.tools.explain.render import report_json, report_text
from farm.tools.explain.user_report import read_report

LINES = Path(__file__).with_name("complaints.txt").read_text("utf-8").splitlines()


def read(text):
    return read_report(Text("report", iter([text])))


@pytest.mark.parametrize("line", [line for line in LINES if " | " in line])
def test_what_a_person_says(line):
    expected, text = line.split(" | ")
    report = read(text)
    assert (" ".join(report.causes) or report.outcome.replace("unclear", "none")) == expected


def test_words_are_marked_as_reported_and_follow_the_evidence():
    report = read("闪退，图也是全黑的\nF libc    : Fatal signal 11 (SIGSEGV)")
    marks = [(each["cause"], each["reported"]) for each in report_json(report)["findings"]]
    assert marks == [("native-crash", False), ("flat-image", True)]
    assert "flat-image (reported, not proved): " in report_text(report)
    assert read("提示内存不足").reported == ("out-of-memory",)


def test_a_fix_keeps_the_phone_and_clears_no_log():
    report = read("天玑8400 构建 120 之前闪退，现在好了")
    assert (report.platform, report.build, report.outcome) == ("mt6899", "120", "worked")
    assert read("F libc    : Fatal signal 11 (SIGSEGV)\nworks now").causes == ("native-crash",)
