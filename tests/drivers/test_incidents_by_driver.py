"""The incidents through the demo's `ui` and `http` matrices, on a release build without our class.

By default a few run. FARM_EVERY_INCIDENT=1 runs all of them through both, and the healthy app
through the whole nightly profile.
"""

import os
from pathlib import Path

import pytest
from support.runs import Project

from farm.demo.incidents import INCIDENTS, prepare

DEMO = Path(__file__).parents[2] / "demo"
EVERY = bool(os.environ.get("FARM_EVERY_INCIDENT"))
# Written out, so that the demo's own table cannot agree with itself.
EXPECTED = {
    "int16-table": ("flat-image", "9400"),
    "missing-tables": ("missing-step-table", "9400"),
    "no-backfill": ("missing-step-table", "9400"),
    "foreign-cache": ("foreign-cache", "9500"),
    "stale-cache": ("foreign-cache", "8300"),
    "wrong-adapter": ("wrong-adapter", "9500"),
    "undeclared-library": ("undeclared-library", "9500"),
    "compile-memory": ("out-of-memory", "9400plus"),
    "wrong-notice": ("wrong-support-notice", "9500"),
    "cache-miss": ("cache-miss", "9400"),
    "substituted-table": ("steps-ignored", "9400"),
    "partial-download": ("corrupt-asset", "9400"),
    "cpu-fallback": ("backend-fallback", "8300"),
    "native-crash": ("native-crash", "8400"),
    "phone-reboot": ("phone-rebooted", "9400plus"),
    "memory-ceiling": ("out-of-memory", "8300"),
    "shifted-schedule": ("tensor-diverged", "9400"),
    "bad-op": ("compile-failed", "8350"),
}
FEW = [("ui", "foreign-cache"), ("http", "wrong-adapter")]
CASES = [(driver, name) for driver in ("ui", "http") for name in EXPECTED] if EVERY else FEW
SETTINGS_PAGE = "(self_check or cold_compile or cancel) and not w8a16 or dead_source"


def project_for(driver, incident, folder):
    project = Project(folder)
    matrix = prepare(incident, folder / "build", DEMO / f"{driver}_matrix.yaml")
    project.matrix.write_text(matrix.read_text(encoding="utf-8"), encoding="utf-8")
    return project


@pytest.mark.parametrize(("driver", "name"), CASES)
def test_the_incident_is_named(tmp_path, driver, name):
    cause, chip = EXPECTED[name]
    narrow = ("--profile", "nightly", "--chip", chip, "-k", INCIDENTS[name].keyword)
    run = project_for(driver, name, tmp_path).run(*narrow).expect(1)
    first_causes = {cell["causes"][0] for cell in run.cells if cell["causes"]}
    assert first_causes == {cause}, run.output


@pytest.mark.parametrize("driver", ["ui", "http"] if EVERY else ["http"])
def test_the_healthy_app_passes(tmp_path, driver):
    narrow = () if EVERY else ("-k", SETTINGS_PAGE)
    project = project_for(driver, "healthy", tmp_path)
    run = project.run("--profile", "nightly", "--chip", "9500", *narrow).expect(0)
    not_passed = [cell["check"] for cell in run.cells if cell["outcome"] != "passed"]
    assert not_passed == (["offline"] if EVERY and driver == "http" else []), run.output
    assert {"self-check", "cold", "fallback", "cancel"} <= {cell["check"] for cell in run.cells}
