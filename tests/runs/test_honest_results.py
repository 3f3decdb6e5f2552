"""A user's mistakes are never green, and the commands that a run prints work when pasted."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest
from support import summaries
from support.runs import ONE_IMAGE

farm = partial(summaries.farm, timeout=120)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("def test_mine(): assert 1 == 2", "test-failed"), ("import no_such_module", "test-error")],
    ids=["no fixture", "not collected"],
)
def test_a_failure_that_needs_no_phone_reaches_every_report(project, text, cause):
    project.write("suites/test_mine.py", text)
    args = ("--chip=9500", "-k", "fresh or mine", "--continue-on-collection-errors")
    run = project.run(*args)
    assert (run.code, run.causes()) == (1, {None: {cause}})
    assert "Build 104 failed" in (run.results / "summary.md").read_text()
    assert 'failures="1"' in (run.results / "junit.xml").read_text()
    assert farm("report", "farm-results", "--output=merged", cwd=project.folder).returncode == 1


def test_wrong_calls_gate_the_run_even_on_an_optional_chip(project):
    project.only("9500").edit(chips={"9500": {"status": "optional"}})
    project.write(
        "suites/test_mine.py",
        """
def test_string(phone): phone.run("ls")
def test_exit(phone): phone.run(["ls", "/nope"])
def test_absent(phone): phone.read("/sdcard/nope")
def test_tier(app): app.request("tall")
def test_type(expect): expect.sound(b"bytes")

def test_plain_paths_and_names(app, phone, tmp_path):
    assert app.request("tall-w8a16").tier.name == "tall-w8a16"
    phone.push(__file__, "/data/local/tmp/mine")
    phone.pull("/data/local/tmp/mine", str(tmp_path / "back"))
    assert "test_plain_paths" in (tmp_path / "back").read_text()
""",
    )
    run = project.run("suites/test_mine.py").expect(1)
    for name in ("string", "exit", "absent", "tier"):
        cell = run.cell(f"test_{name}")
        assert (cell["outcome"], cell["causes"], cell["attempts"]) == ("failed", ["test-error"], [])
    unexpected = run.cell("test_type")
    assert (unexpected["causes"], unexpected["excused"]) == (["harness-error"], None)
    assert 'test_mine.py", line 6' in (run.results / unexpected["files"]["traceback"]).read_text()
    assert run.cell("plain_paths")["outcome"] == "passed"


def test_a_run_of_fixtures_alone_judges_nothing(project):
    chosen = ("-k", "fresh and chip_9500")
    assert not project.run(*chosen, "--setup-plan").expect(0).results.exists()
    run = project.run(*chosen, "--setup-only").expect(75)
    assert [cell["outcome"] for cell in run.cells] == ["skipped"]


def test_results_that_are_deleted_in_mid_run_do_not_fail_the_build(project):
    body = "shutil.rmtree('farm-results'); app.generate(app.request())"
    project.write("suites/test_mine.py", f"import shutil\ndef test_it(app): {body}")
    run = project.run("suites/test_mine.py", "--chip=9500")
    assert run.code in (0, 75) and run.causes() == {}


def test_subtests_xfail_and_late_fixtures(project):
    project.write(
        "suites/test_mine.py",
        """
import pytest

@pytest.mark.parametrize("good", [True, False])
def test_parts(chip, subtests, good):
    with subtests.test(part=1):
        assert good

def test_expected(chip): pytest.xfail("bad picture")
def test_late(request): request.getfixturevalue("app")
""",
    )
    run = project.run("suites/test_mine.py", "--chip=9500").expect(1)
    assert [run.cell(word)["outcome"] for word in ("True", "False")] == ["passed", "failed"]
    assert run.cell("test_expected")["excused"] == "marked xfail: bad picture"
    assert "as arguments" in run.cell("test_late")["fix"]


@pytest.mark.parametrize("how", ["whole", "folder", "skipped file"])
def test_tests_that_were_never_collected_are_left_out(project, how):
    project.only("9500").edit(profiles={"build": {"checks": ["fresh"]}})
    project.edit(waive=dict.fromkeys(("fresh", "steps", "request", "images", "npu"), "to be quick"))
    (project.folder / "extra").mkdir()
    project.write("pytest.ini", "[pytest]\ntestpaths = suites extra\n")
    if how == "skipped file":
        project.write("extra/test_mine.py", "import pytest\npytest.importorskip('nope')\n")
    run = project.run("suites" if how == "folder" else ".").expect(0)
    assert bool(run.summary["unselected"]) == (how != "whole")


def test_fresh_overrides_the_rotation(project):
    project.edit(profiles={"build": {"fresh": "rotate"}})
    run = project.run("--chip=9500,9400", "-k", "install_is_fresh", "--fresh").expect(0)
    assert [(cell["outcome"], cell["reused"]) for cell in run.cells] == [("passed", False)] * 2


def test_a_phone_with_a_sibling_chip_is_marked_and_its_serial_is_hidden_in_quarantine(project):
    project.edit(chips=None, reference_chip=None).edit(chips={"9500s": {}})
    with project.edit(health={"quarantine_after": 1}).phones("9400") as lab:
        lab.inject(lab.serials[0], "refuse-install", text="Failure [-99]")
        first = project.run("-k", "install_is_fresh").expect(75).summary
        second = project.run("-k", "install_is_fresh").expect(75)
    assert "Dimensity 9400" in first["phones"][0]["other_chip"]
    assert second.cells[0]["causes"] == ["quarantined"]
    assert lab.serials[0] not in json.dumps(second.summary)


def test_an_empty_selection_names_the_checks_that_the_profile_lacks(project):
    output = project.run("-k", "timing").expect(5).output
    assert re.search("the profile build leaves out .*timing.* --profile", output)


def test_a_named_test_is_part_of_the_profile_even_if_it_covers_every_check(project):
    project.only("9500").edit(profiles={"build": {"checks": ["images"]}})
    named = "suites/test_images.py::test_image_agrees_with_golden[chip_9500-square-fp16-12steps]"
    run = project.run(named).expect(0)
    assert [(cell["chip"], cell["tier"]) for cell in run.summary["unselected"]] == [("9500", None)]


def test_the_printed_rerun_works_where_it_was_printed_and_a_shared_image_has_its_log(tmp_path):
    chosen = "square-fp16 and (npu_ran or 12steps) and not prompt2"
    first = farm("demo", "run", "int16-table", "--chip=9500", "-k", chosen, cwd=tmp_path)
    cells = json.loads((tmp_path / "farm-results/summary.json").read_text())["cells"]
    (log,) = filter(None, (cell["files"].get("logcat of the image") for cell in cells))
    assert "neuron" in (tmp_path / "farm-results" / log).read_text().lower()
    printed = shlex.split(re.search("Rerun: (.*)", first.stdout)[1])
    again = subprocess.run(
        [sys.executable, "-m", *printed], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert again.returncode == 1 and "flat-image" in again.stdout, again.stderr


def test_the_demo_leaves_a_real_phones_results_alone(tmp_path):
    selection = ("demo", "run", "int16-table", "--chip=9500", "-k", "is_fresh")
    farm(*selection, cwd=tmp_path)
    summary = tmp_path / "farm-results/summary.json"
    real = json.dumps(json.loads(summary.read_text()) | {"virtual": False})
    summary.write_text(real)
    farm(*selection, cwd=tmp_path)
    assert summary.read_text() == real and (tmp_path / "farm-results-demo/summary.json").is_file()


def test_approval_works_for_one_chip_and_from_a_subfolder(project):
    shutil.rmtree(project.folder / "golden")
    run = project.run("-k", f"chip_9500 and {ONE_IMAGE}").expect(1)
    dry = farm("golden", "approve", "--chip=9500", "--dry-run", cwd=project.folder / "suites")
    assert "1 new" in dry.stdout, dry.stderr
    assert "`farm review`" in run.cells[0]["fix"]
    assert farm("golden", "approve", "--chip=9500", cwd=project.folder / "suites").returncode == 0
    project.run("-k", f"chip_9500 and {ONE_IMAGE}").expect(0)
