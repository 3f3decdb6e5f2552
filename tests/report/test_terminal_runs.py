"""What a run prints, and whether its rerun command works somewhere else."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support.summaries import farm

from farm.demo.incidents import INCIDENTS
from farm.report.faults import faults
from farm.report.progress import LogProgress
from farm.results.store import read_summary

OWN_TEST = """
import pytest

@pytest.mark.parametrize("number", range(30))
def test_own(number):
    print("printed by the test")
    assert number < 0, "never below zero"
"""


def pytest_in(folder, *arguments):
    command = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)


def test_a_long_run_prints_few_progress_lines_and_is_never_silent_for_ten_minutes():
    now, lines = [0], []
    progress = LogProgress(lambda line: lines.append((now[0], line)), clock=lambda: now[0])
    progress.total = 720
    for now[0] in range(0, 3 * 3600, 15):
        progress.update(f"chip {now[0] // 15 % 6}", f"generate {now[0]}")
        progress.ended("failed", "flat-image", "test_image")
    times = [time for time, _ in lines]
    assert len(lines) < 40 and max(map(int.__sub__, times[1:], times)) < 600
    assert sum("first flat-image" in line for _, line in lines) == 1
    assert re.search(r"\d+ of 720 done, \d+ failed \| chip 0: generate", lines[-1][1])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine") / "project"
    assert farm("init", "--demo", folder).returncode == 0
    (folder / "suites/test_own.py").write_text(OWN_TEST)
    return folder


def test_a_users_traceback_is_printed_once_and_v_prints_all(project):
    arguments = ["suites/test_own.py", "suites/test_preflight.py", "-k", "own or step-tables"]
    brief, whole = (pytest_in(project, *arguments, *more).stdout for more in ([], ["-v"]))
    assert brief.count("def test_own") == brief.count("\nprinted by the test") == 1
    assert "30 failed, 1 passed" in brief.splitlines()[-1] and len(brief.splitlines()) < 80
    assert not re.search(r"(?m)^[.FNsx]+( +\[ *\d+%\])?$", brief)
    assert whole.count("def test_own") == whole.count("\nFAILED suites/") == 30


def test_a_copied_rerun_command_works_in_another_checkout(project, tmp_path):
    first, second = tmp_path / "first machine", tmp_path / "elsewhere" / "checkout"
    for folder in (first, second):
        shutil.copytree(project, folder, ignore=shutil.ignore_patterns("farm-results", ".*"))
        shutil.rmtree(folder / "golden")
        (folder / "device_matrix.yaml").rename(folder / "lab's matrix.yaml")
        shutil.copy(project / "device_matrix.yaml", folder)
    paths = [f"--matrix={first}/lab's matrix.yaml", "--apk=../demo/app-104.apk"]
    selection = ["--chip=9500", "--steps=7", "-k", "agrees_with_golden and square-fp16"]
    done = pytest_in(first / "suites", *paths, *selection)
    program, *arguments = shlex.split(re.search("Rerun: (.*)", done.stdout)[1])
    failed = read_summary(first / "farm-results")
    shutil.rmtree(first)
    assert (program, pytest_in(second, *arguments).returncode) == ("pytest", 1)
    again = read_summary(second / "farm-results")
    assert [(c.test, c.causes) for c in again.cells] == [(failed.cells[0].test, ["no-golden"])]
    assert again.build == failed.build and "--matrix=lab's matrix.yaml" in again.options


@pytest.mark.skipif(not os.environ.get("FARM_EVERY_CHIP"), reason="set FARM_EVERY_CHIP=1")
@pytest.mark.parametrize("name", INCIDENTS)
def test_each_incident_on_six_chips_is_one_statement_within_200_lines(tmp_path, name):
    done = farm("demo", "run", name, cwd=tmp_path, timeout=3600)
    (fault,) = faults(read_summary(tmp_path / "farm-results"))
    assert INCIDENTS[name].cause in {cell.cause for cell in fault.cells}
    assert {cell.chip for cell in fault.cells} - {None} == set(INCIDENTS[name].chips)
    assert len(done.stdout.splitlines()) <= 200
