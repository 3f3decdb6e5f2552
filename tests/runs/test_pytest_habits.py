"""The farm behaves as pytest users expect."""

import os
import pty
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.runs import ONE_IMAGE, Project

SPY = """
import os, pathlib

def pytest_configure(config):
    if hasattr(config, "workerinput"):
        (config.rootpath / f"worker-{os.getpid()}").touch()
"""


def count_workers(project):
    project.write("conftest.py", (project.folder / "conftest.py").read_text() + SPY)
    return lambda: len(list(project.folder.glob("worker-*")))


def listed(outcome):
    return [line for line in outcome.output.splitlines() if "::" in line]


def test_k_starts_one_phone_and_one_worker_and_writes_every_report(project):
    workers = count_workers(project)
    run = project.run("-k", "chip_9500").expect(0)
    assert {cell["chip"] for cell in run.summary["cells"]} == {"9500"}
    assert {cell["outcome"] for cell in run.cells} == {"passed"}
    assert workers() == len(run.summary["phones"]) == 1
    assert run.summary["virtual"] and run.summary["build"]["version_code"] == 104
    assert "for chips: 9500\n" in run.output and ": download" in run.output
    steps = [step["name"] for cell in run.cells for step in cell["steps"]]
    assert (steps.count("install"), steps.count("download")) == (1, 1)
    assert all((run.results / cell["files"]["logcat"]).exists() for cell in run.cells)
    cases = list(ElementTree.parse(run.results / "junit.xml").iter("testcase"))
    results = list((run.results / "allure-results").glob("*-result.json"))
    assert len(cases) == len(results) == len(run.cells) == 18


def test_collecting_needs_no_phone_and_no_apk(project):
    project.edit(virtual=None, adb_servers=["127.0.0.1:1"], app={"apk": "absent.apk"})
    ids = listed(project.run("--collect-only", "-q").expect(0))
    assert len(ids) == 8 + 6 * 12 + 6, (
        "preflight, each chip's cells, and those that the chips share"
    )
    assert not (project.folder / "farm-results").exists()


def test_chip_is_exact_and_tier_and_steps_narrow(project):
    args = ["--chip", "Dimensity 9400", "--tier", "tall-w8a16", "--steps", "7-8", "-k", "golden"]
    assert [id.partition("[")[2] for id in listed(project.run("--co", "-q", *args).expect(0))] == [
        "chip_9400-tall-w8a16-7steps]",
        "chip_9400-tall-w8a16-8steps]",
    ]


def test_x_exits_1_and_lf_reruns_only_the_failure(tmp_path):
    project = Project(tmp_path, "missing-tables").only("9500", "8400")
    first = project.run("-x", "-k", "chip_9500 and not preflight").expect(1)
    failed = {cell["test"] for cell in first.cells if cell["outcome"] == "failed"}
    assert first.causes("not-tested") == {"9500": {"stopped-early"}}
    again = project.run("--lf").expect(1)
    assert {cell["test"] for cell in again.summary["cells"]} == failed


def test_n0_pdb_stops_in_the_test_with_the_app_alive(project):
    workers = count_workers(project)
    project.write("suites/test_mine.py", "def test_mine(app):\n    assert app.package == 'other'\n")
    running = project.start("-n0", "-x", "--pdb", "suites/test_mine.py", "--chip", "9500,8400")
    run = running.finish(typed="p app.offered_steps(app.request().tier)\nc\nc\n").expect(1)
    assert "[6, 7, 8, 9, 10, 11, 12]" in run.output
    assert set().union(*run.causes().values()) == {"test-failed"}
    assert workers() == 0


def test_paths_outside_the_project_do_not_move_it(project, tmp_path):
    other = tmp_path / "other"
    (other / "results").mkdir(parents=True)
    (other / "allure").mkdir()
    (other / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    shutil.copy(project.folder / "demo/app-104.apk", other / "my app.apk")
    args = ["--apk", "../other/my app.apk", "--results", "../other/results"]
    run = project.run(*args, "--alluredir", "../other/allure", "-k", "fresh and 9500").expect(0)
    assert run.cell("fresh")["test"] == "suites/test_install.py::test_install_is_fresh[chip_9500]"
    assert list((other / "allure").glob("*-result.json"))


def test_a_results_folder_that_appears_during_the_run_does_not_move_the_workers(project):
    project.run("--results", "../new", "-k", "fresh and 9500").expect(0)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--chip", "9600"], ["--chip '9600'", "use one of 9500"]),
        (["--tier", "square-fp61"], ["did you mean square-fp16"]),
        (["--steps", "13"], ["--steps '13'", "6, 7"]),
        (["--steps", "many"], ["--steps 'many'"]),
        (["--profile", "nighty"], ["did you mean nightly"]),
        (["--matrix", "absent.yaml"], ["absent.yaml"]),
        (["--apk", "conftest.py"], ["conftest.py", "Fix:"]),
        (["--results", "conftest.py"], ["cannot keep results in"]),
    ],
)
def test_a_bad_option_exits_4_with_the_fix(project, args, words):
    output = project.run(*args).expect(4).output
    assert all(word in output for word in words), output


def test_a_bad_matrix_or_apk_names_the_file_and_the_line(project):
    text = project.matrix.read_text()
    line = text.splitlines().index("  steps: 6-12") + 1
    project.write("device_matrix.yaml", text.replace("  steps: 6-12", "  stpes: 6-12"))
    output = project.run().expect(4).output
    assert f"device_matrix.yaml:{line}" in output and "steps" in output
    project.write("device_matrix.yaml", text)
    project.write("demo/app-104.apk", "<html>Not found</html>")
    output = project.run().expect(4).output
    assert "device_matrix.yaml:8: app.apk" in output and "app-104.apk" in output


def test_a_misspelt_marker_is_named(project):
    test = "import pytest\n@pytest.mark.farm(state='colds')\ndef test_mine(app): pass\n"
    project.write("suites/test_mine.py", test)
    assert "no state 'colds'. Did you mean cold?" in project.run().expect(2).output


def test_users_tests_fixtures_marks_and_allure_calls_work(project):
    project.write(
        "suites/test_mine.py",
        """
import allure, pytest, warnings

@pytest.fixture(scope="session")
def shared(request):
    with open(request.config.rootpath / "calls", "a") as calls:
        print("up", file=calls, flush=True)
        yield
        print("down", file=calls)

@allure.feature("mine")
@pytest.mark.parametrize("word", ["a", "b"])
def test_passes(phone, shared, word):
    warnings.warn("from a worker")
    with allure.step("my step"):
        allure.attach(phone.run(["getprop", "ro.soc.model"]).stdout, "soc")

@pytest.mark.xfail(reason="later")
def test_expected(chip):
    assert chip.id == "other"

def test_skips(chip):
    pytest.skip("not today")

def test_needs_no_phone():
    assert False
""",
    )
    run = project.run("suites/test_mine.py", "--chip", "9500").expect(1)
    assert "1 failed, 2 passed, 1 skipped" in run.output and "from a worker" in run.output
    assert (project.folder / "calls").read_text() == "up\ndown\n"
    passed = run.cell("-a]")
    assert (passed["row"], passed["labels"]) == ("test_passes[a]", [["feature", "mine"]])
    assert passed["steps"][0]["name"] == "my step"
    assert (run.results / passed["files"]["soc"]).read_text() == "MT6993\n"
    assert run.cell("expected")["excused"] == "marked xfail: later"
    assert run.cell("skips")["message"] == "not today"
    assert run.cell("needs_no_phone")["causes"] == ["test-failed"]


def test_a_terminal_shows_live_progress(project):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pytest", "-k", f"9500 and {ONE_IMAGE}"]
    env = {"PATH": os.environ["PATH"], "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, cwd=project.folder, stdout=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:
            os.close(ours)
    assert process.returncode == 0
    assert b"MB/s\x1b[2A" in shown


def test_other_projects_see_no_trace_of_the_plugin(pytester):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--profile')")
    pytester.makepyfile(
        """
        import sys

        def test_untouched(request):
            assert not hasattr(request.config.option, "apk")
            assert {"pydantic", "adbutils", "farm.plugin.options"}.isdisjoint(sys.modules)
        """
    )
    pytester.runpytest_subprocess("--profile", "x").assert_outcomes(passed=1)
