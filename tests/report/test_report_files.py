"""The results folder, and the reports that need no outside program."""

import json
import random
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.summaries import CHIPS, HOSTILE, cell, failed_image, farm, image, save, summary

from farm.errors import FarmFault, InputError
from farm.report import terminal
from farm.report.embed import excerpt
from farm.report.write import write_reports
from farm.results.folder import claim
from farm.results.store import prepare_folder, read_summary
from farm.results.summary import EarlierAttempt

REPORTS = {"summary.json", "junit.xml", "summary.md", "support.json", "report.html"}


def every_state(**fields):
    return summary(
        [
            cell(
                "9500", attempts=[EarlierAttempt(phone="9500-b", cause="phone-lost", message="cut")]
            ),
            cell("9400", "failed", message=HOSTILE, fix="Check the table."),
            cell("9400plus", "not-tested", message="no phone is plugged in"),
            cell("8400", "skipped", message="the driver cannot list steps"),
            cell("8350", "failed", cause="native-crash", excused="known until May"),
            cell("8300", notes=["a known failure passed"]),
            cell(None, row="test_tables"),
        ],
        **fields,
    )


def shown(run):
    return terminal.render(run, Path("farm-results"), 80, False)


def test_the_summary_is_strict_json_whatever_the_app_said(tmp_path):
    judged = image(metrics={"psnr": float("inf"), "ssim": 1.0, "odd": float("nan")})
    write_reports(summary([cell(message=HOSTILE, images=[judged])]), tmp_path)
    json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    (read,) = read_summary(tmp_path).cells
    assert read.message == HOSTILE.replace("\udcff", "\\udcff")
    assert read.images[0].metrics == {"ssim": 1.0}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ('{"format": 2}', "Upgrade"),
        ('{"format": 1}', "run_id"),
        ("[]", "not a summary"),
    ],
    ids=range(5),
)
def test_a_bad_summary_is_refused_by_name(tmp_path, content, said):
    (tmp_path / "summary.json").write_text(content)
    with pytest.raises(InputError, match=said):
        read_summary(tmp_path)


def test_any_damage_to_a_summary_gives_a_value_or_our_error(tmp_path):
    whole = summary([cell(images=[image()], files={"logcat": "cells/log"})]).model_dump_json()
    dice, refused = random.Random(1), 0
    for _ in range(300):
        at = dice.randrange(len(whole))
        junk = dice.choice(["", '"', "null", "9e999", "\\u0000", "\\udc00", "[", "-"])
        (tmp_path / "summary.json").write_text(whole[:at] + junk + whole[at + dice.randrange(4) :])
        try:
            read_summary(tmp_path)
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize("name", ["../other.txt", "{outside}", "cells/link"])
def test_evidence_outside_the_folder_is_neither_read_nor_accepted(tmp_path, name):
    outside, folder = tmp_path / "other.txt", tmp_path / "results"
    outside.write_text("not for the report")
    (folder / "cells").mkdir(parents=True)
    (folder / "cells/link").symlink_to(outside)
    files = {"logcat": name.format(outside=outside)}
    write_reports(summary([cell(outcome="failed", files=files)]), folder)
    assert "not for the report" not in (folder / "report.html").read_text()
    assert not list(folder.glob("allure-results/*-attachment*"))
    with pytest.raises(InputError, match="outside its folder"):
        read_summary(folder)


@pytest.mark.parametrize("lost", [".farm-results", "summary.json"])
def test_preparing_removes_an_earlier_run_and_nothing_else(tmp_path, lost):
    prepare_folder(tmp_path)
    write_reports(summary([cell(images=[failed_image(tmp_path)])]), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / lost).unlink()
    prepare_folder(tmp_path)
    assert {p.name for p in tmp_path.rglob("*")} == {".farm-results", "notes.txt", "allure-results"}


def test_the_empty_folder_of_alluredir_is_accepted_and_kept(tmp_path):
    (tmp_path / "allure-results").mkdir()
    prepare_folder(tmp_path)
    assert (tmp_path / "allure-results").is_dir()


def test_farm_report_leaves_a_folder_that_a_run_holds(tmp_path):
    live, other = tmp_path / "live", tmp_path / "other"
    for folder in (live, other):
        write_reports(summary([cell(images=[failed_image(folder)])]), folder)
    with claim(live):
        for arguments in ([live], [other, "--output", live]):
            done = farm("report", *arguments)
            assert (done.returncode, "another run is writing" in done.stderr) == (4, True)
    assert (live / "cells/actual.png").exists()
    assert farm("report", tmp_path / "absent").returncode == 4
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize("name", ["summary.json", "report.html", "cells"])
def test_a_folder_with_someone_elses_files_is_refused(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for _ in range(2):
        with pytest.raises(InputError, match=name):
            prepare_folder(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_one_report_that_cannot_be_written_does_not_stop_the_others(tmp_path):
    (tmp_path / "junit.xml").mkdir()
    with pytest.raises(FarmFault, match=r"could not write junit\.xml in"):
        write_reports(every_state(), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*REPORTS, "allure-results"}


def test_a_disk_with_little_room_keeps_the_summary_and_no_half_file(tmp_path):
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    (tmp_path / "summary.json").write_text(summary([cell()]).model_dump_json())
    command = [sys.executable, "-B", "-m", "farm", "report", tmp_path]
    done = subprocess.run(command, preexec_fn=little_room, capture_output=True, text=True)
    assert (done.returncode, "could not write report.html" in done.stderr) == (75, True)
    left = {path.name for path in tmp_path.iterdir()} - {".lock"}
    assert left == REPORTS - {"report.html"} | {"allure-results"}


def test_junit_tells_the_apps_faults_from_the_farms(tmp_path):
    write_reports(every_state(), tmp_path)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["7", "1", "1", "2"]
    assert "</script>" in suite.find("testcase/failure").text
    assert "\\x00\\x1b" in suite.find("testcase/failure").text
    assert suite.find("testcase/error").get("type") == "phone-lost"
    assert "known until May" in suite.findall("testcase/skipped")[1].get("message")


@pytest.mark.parametrize("variable", ["CI_PROJECT_DIR", "WORKSPACE", None])
def test_junit_carries_the_failures_picture(tmp_path, monkeypatch, variable):
    folder = tmp_path / "farm" / "results"
    monkeypatch.chdir(tmp_path.parent if variable else tmp_path)
    for name in ("CI_PROJECT_DIR", "WORKSPACE"):
        monkeypatch.setenv(name, str(tmp_path) if name == variable else "")
    notes = ["the app said [[ATTACHMENT|notes.txt]]"]
    failed = cell(outcome="failed", images=[failed_image(folder)], notes=notes)
    write_reports(summary([failed, cell("9400", images=[image()])]), folder)
    (out,) = ElementTree.parse(folder / "junit.xml").iterfind(".//testcase/system-out")
    # Jenkins takes each whole line of this form, and GitLab the first.
    named = re.findall(r"\[\[ATTACHMENT\|(.+)\]\]", out.text)
    assert named == [f"farm/results/cells/{name}.png" for name in ("actual", "golden", "heatmap")]


def test_markdown_keeps_user_text_as_text(tmp_path):
    write_reports(every_state(virtual=True), tmp_path)
    page = MarkdownIt().enable("table").render((tmp_path / "summary.md").read_text())
    assert "<img" not in page and "<code>&lt;/script&gt;" in page
    assert page.count("<h4") == 3 and "$(id)" in page
    assert "Build 104 failed" in page and "virtual" in page


def test_the_terminal_says_all_that_happened():
    text = shown(every_state(virtual=True, reused=True))
    assert "image ok FAIL n/t skip exc ok" in [" ".join(line.split()) for line in text.splitlines()]
    for said in (
        "FAILED flat-image: 1 cell on 9400",
        "depends on the chip",
        "Fix:        Check the table.",
        "9400plus: no phone is plugged in",
        "Excused:    known until May",
        "the driver cannot list steps",
        "a known failure passed",
        "Retried 1 time on 9500 (phone-lost)",
        "phones were virtual",
        "download was reused",
    ):
        assert said in text
    assert "\x1b" not in text
    assert "\x1b[1;31m" in terminal.render(every_state(), Path(), 80, True)


@pytest.mark.parametrize("chips", [CHIPS, [str(7000 + n) for n in range(64)]], ids=len)
def test_the_table_fits_80_columns_and_shows_every_cell(chips):
    rows = [f"test_the_image_agrees_with_its_golden[square-w8a16-{n}-steps]" for n in (6, 12)]
    text = shown(summary([cell(chip, row=row) for chip in chips for row in rows]))
    assert max(map(len, text.splitlines())) <= 80
    assert text.split().count("ok") == 2 * len(chips)
    assert text.count("12-steps]") == text.count("-6-steps]") >= 1
    assert ("7063" in text) or text.count("12-steps]") == 1


def test_a_long_table_keeps_the_rows_with_trouble():
    text = shown(
        summary([cell(outcome="failed" if n == 400 else "passed", row=f"r{n}") for n in range(500)])
    )
    assert "r400 FAIL" in text and "499 rows not shown: 499 passed" in text


def test_an_empty_run_renders_and_is_not_green(tmp_path):
    write_reports(summary([]), tmp_path)
    assert "not fully tested" in shown(summary([]))
    assert "No cell was judged" in (tmp_path / "report.html").read_text()


def test_a_log_excerpt_is_bounded_and_keeps_the_crash():
    chatter = ["10-01 12:00:00.000  100  100 I chatty: " + "x" * 900] * 3000
    crash = "10-01 12:00:01.000  200  201 F libc    : Fatal signal 11"
    cut = excerpt("\n".join([*chatter, crash, *chatter]))
    assert crash in cut and "2980 lines left out" in cut and len(cut) < 40_000


def test_a_log_excerpt_keeps_the_deciding_line_whatever_its_level():
    lines = [f"10-01 12:00:00.000  100  100 I app: line {number}." for number in range(500)]
    cut = excerpt("\n".join(lines), ["app: line 250."])
    assert all(f"line {number}." in cut for number in range(247, 254)) and "line 240." not in cut


def test_evidence_that_is_gone_or_broken_does_not_stop_the_reports(tmp_path):
    images = [image(False, actual=save(tmp_path, "cut.png", b"\x89PNG\r\n"), golden="cells/no.png")]
    write_reports(summary([cell(outcome="failed", images=images, files={"l": "gone"})]), tmp_path)
    assert "flat-image" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("other", ["passed", "skipped"])
def test_a_green_run_says_so_if_every_image_was_excused(tmp_path, other):
    excused = cell("8300", "failed", check="images", excused="chip 8300 is in bring-up")
    run = summary([excused, cell("9500", other, check="images")])
    assert run.exit_code == 0
    assert ("No image passed" in terminal.render(run, tmp_path)) == (other == "skipped")
