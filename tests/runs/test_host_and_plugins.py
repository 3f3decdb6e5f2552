"""The host's time and other plugins' doings are never put down to the app, and never hidden."""

import json
import subprocess
import sys

import pytest

PAUSED = """
import os, subprocess, time
from paint import paint

class Mine:
    def __init__(self, context): pass
    def download(self): pass
    def generate(self, request):
        if not os.path.exists("paused"):
            open("paused", "w").close()
            subprocess.run(["sh", "-c", "kill -STOP $PPID; sleep 9; kill -CONT $PPID"])
            time.sleep(0.5)
        return paint(request)
"""


def test_a_pause_of_the_host_ends_no_deadline_and_proves_no_budget(project):
    project.write("mine.py", PAUSED)
    project.write(
        "suites/test_mine.py",
        "def test_timed(app, expect): expect.timing([app.generate(app.request())])\n",
    )
    project.edit(app={"driver": "mine:Mine", "instrument": None}, deadlines={"generate": 8})
    (cell,) = project.run("--chip=9500", "suites/test_mine.py").expect(0).cells
    assert [attempt["cause"] for attempt in cell["attempts"]] == ["host-paused"]


def test_tests_in_pytests_own_process_have_the_deadline(project):
    project.write(
        "suites/test_mine.py",
        "import time\n"
        "def test_no_phone():\n"
        "    try: time.sleep(3600)\n"
        "    except Exception: pass\n"
        "def test_on_a_chip(chip): time.sleep(3600)\n",
    )
    project.edit(deadlines={"test": 1}, chips={9500: {"status": "optional"}})
    run = project.run("--chip=9500", "-n0", "suites/test_mine.py")
    assert run.code == 75, run.output
    assert run.causes("not-tested") == {None: {"test-timeout"}, "9500": {"test-timeout"}}


def test_another_plugins_timeout_while_we_wait_for_a_phone_is_not_the_apps(project):
    with project.only("9500").phones("9500") as farm:
        farm.inject(farm.serials[0], "heat", skin=60)
        run = project.run("--timeout=2", "-k", "fresh")
    assert run.code == 75, run.output
    assert run.causes("not-tested") == {"9500": {"test-timeout"}}


def test_coverage_comes_from_the_workers_and_its_failure_stands(project):
    options = ("--cov=suites", "--cov-report=json", "--cov-fail-under=100")
    run = project.run("--chip=9500", "-k", "fresh", *options).expect(1)
    assert [cell["outcome"] for cell in run.cells] == ["passed"]
    files = json.loads((project.folder / "coverage.json").read_text())["files"]
    assert files["suites/test_install.py"]["functions"]["test_install_is_fresh"]["executed_lines"]


def test_a_plugin_that_fails_the_session_is_heard(project):
    project.write("suites/test_mine.py", "def test_one(): pass\n")
    hooks = (project.folder / "conftest.py").read_text() + (
        "import os, pytest\n"
        "@pytest.hookimpl(tryfirst=True)\n"
        "def pytest_sessionfinish(session): session.exitstatus = 1\n"
    )
    project.write("conftest.py", hooks)
    project.run("--chip=9500", "-k", "test_one or dtype").expect(1)


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--sw"], "--lf"),
        (["--tx", "2*popen"], "adb_servers"),
        (["--keep-duplicates", *["suites/test_preflight.py"] * 2], "parametrize"),
    ],
)
def test_what_cannot_be_honoured_is_refused(project, args, advice):
    assert advice in project.run(*args).expect(4).output


def test_a_path_that_the_locale_cannot_spell_is_refused(project):
    project.folder = project.folder.rename(project.folder.with_name("项目"))
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "PYTHONUTF8=1" in project.run("-k", "fresh", env=locale).expect(4).output


def test_a_clock_that_is_set_back_gives_no_negative_time(project):
    project.write(
        "suites/test_mine.py",
        "import allure, time\n"
        "def test_ntp():\n"
        "    with allure.step('set the clock'):\n"
        "        real = time.time; time.time = lambda: real() - 7200\n",
    )
    run = project.run("--chip=9500", "-k", "ntp or dtype").expect(0)
    cell = run.cell("ntp")
    assert min(run.summary["seconds"], cell["seconds"], cell["steps"][0]["seconds"]) >= 0


def test_a_live_runs_folder_is_not_emptied_by_a_report(project):
    project.run("-k", "dtype", "--results", "other").expect(0)
    command = [sys.executable, "-m", "farm", "report", "other", "--output", "farm-results"]
    project.write(
        "suites/test_mine.py",
        "import subprocess\n"
        f"def test_merge(): assert subprocess.run({command!r}).returncode == 4\n",
    )
    project.run("-k", "test_merge or dtype").expect(0)
    assert subprocess.run(command, cwd=project.folder, capture_output=True).returncode != 4
