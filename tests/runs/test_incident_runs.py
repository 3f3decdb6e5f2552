"""Each incident through `farm demo run`: its cause, on its chips and no others.

By default the narrowest test runs on one failing and one passing chip. FARM_EVERY_CHIP=1 runs the
whole nightly profile on all six.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.runs import Outcome

from farm.demo.incidents import ALL_CHIPS, INCIDENTS

ROOT = Path(__file__).parents[2]
WHOLE = bool(os.environ.get("FARM_EVERY_CHIP"))
# Written out, so that the demo's own table cannot agree with itself.
EXPECTED = {
    "int16-table": ("flat-image", ALL_CHIPS),
    "missing-tables": ("missing-step-table", ALL_CHIPS),
    "no-backfill": ("missing-step-table", ALL_CHIPS),
    "foreign-cache": ("foreign-cache", ("9500", "8400", "8350", "8300")),
    "stale-cache": ("foreign-cache", ("8300", "9500", "8400", "8350")),
    "wrong-adapter": ("wrong-adapter", ("9500",)),
    "undeclared-library": ("undeclared-library", ("9500",)),
    "compile-memory": ("out-of-memory", ("9400plus",)),
    "wrong-notice": ("wrong-support-notice", ("9500", "9400", "9400plus", "8400")),
    "cache-miss": ("cache-miss", ALL_CHIPS),
    "substituted-table": ("steps-ignored", ALL_CHIPS),
    "partial-download": ("corrupt-asset", ALL_CHIPS),
    "cpu-fallback": ("backend-fallback", ("8300",)),
    "native-crash": ("native-crash", ("8400",)),
    "phone-reboot": ("phone-rebooted", ("9400plus",)),
    "memory-ceiling": ("out-of-memory", ("8300",)),
    "shifted-schedule": ("tensor-diverged", ALL_CHIPS),
    "bad-op": ("compile-failed", ("8350",)),
}


def demo(folder, *args):
    command = [sys.executable, "-m", "farm", "demo", "run", *args]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    return Outcome(done.returncode, done.stdout + done.stderr, folder / "farm-results")


@pytest.mark.parametrize("name", EXPECTED)
def test_the_incident_is_named_on_its_chips_alone(tmp_path, name):
    cause, failing = EXPECTED[name]
    passing = [chip for chip in ALL_CHIPS if chip not in failing]
    chips = ALL_CHIPS if WHOLE else [failing[0], *passing[:1]]
    narrowed = [] if WHOLE else ["-k", INCIDENTS[name].keyword]
    run = demo(tmp_path, name, "--chip", ",".join(chips), *narrowed).expect(1)
    first_causes = {}
    for cell in run.cells:
        if cell["outcome"] != "passed":
            first_causes.setdefault(cell["chip"], set()).update(cell["causes"][:1] or ["skipped"])
    # The `trace` check sees a wrong table too, under its own cause.
    causes = {cause, "tensor-diverged"} if WHOLE and name == "int16-table" else {cause}
    assert first_causes == {chip: causes for chip in chips if chip in failing}
    assert {cell["chip"] for cell in run.cells} == set(chips)


def test_the_healthy_demo_is_green_under_nightly(tmp_path):
    chips = ALL_CHIPS if WHOLE else ("9400plus",)
    run = demo(tmp_path, "healthy", "--chip", ",".join(chips)).expect(0)
    assert {cell["outcome"] for cell in run.cells} == {"passed"}
    assert len(run.cells) >= 78 * len(chips)
    assert sum(len(cell["traces"]) for cell in run.cells) == 3 * len(chips)
    assert not any(cell["attempts"] for cell in run.cells)
    cold = run.cell("cold_compile[chip_9400plus-square-fp16]")
    assert cold["timing"]["kind"] == "cold"
    memory = [sample["available_mb"] for sample in cold["samples"]]
    assert cold["facts"]["lowest MemAvailable"] == f"{min(memory)} MB" and min(memory) < memory[0]


def test_a_flat_image_names_its_first_wrong_tensor(tmp_path):
    keyword = "agrees_with_golden and square-fp16 and 12"  # One of these has no reference trace.
    run = demo(tmp_path, "int16-table", "--chip", "8400", "-k", keyword).expect(1)
    named = "`position`, an input of dit0 at step 0. Its bytes are right if read as int16."
    assert len(run.cells) > 1
    for cell in run.cells:
        assert cell["causes"] == ["flat-image"] and named in cell["message"]
        assert cell["traces"][0]["prompt"] == cell["images"][0]["prompt"]


@pytest.mark.parametrize("driver", ["instrument", "http"])
def test_a_shifted_schedule_passes_as_a_picture_and_fails_as_a_trace(tmp_path, driver):
    matrix = ["--matrix", str(ROOT / "demo/http_matrix.yaml")] * (driver == "http")
    keyword = "square-fp16 and (trace or agrees_with_golden and 12)"
    run = demo(tmp_path, "shifted-schedule", "--chip", "8300", "-k", keyword, *matrix).expect(1)
    (failed,) = [cell for cell in run.cells if cell["outcome"] != "passed"]
    assert len(run.cells) > 1 and failed["causes"] == ["tensor-diverged"]
    assert "`step_table`, an input of dit0 at step 0" in failed["message"]
    assert "values for step 1" in failed["message"]
    assert len(failed["traces"][0]["points"]) == 112
