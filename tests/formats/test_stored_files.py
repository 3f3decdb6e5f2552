"""What a release stored opens whole. Never edit a `release-*` folder: add one for a new format."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from farm.goldens.store import GoldenStore
from farm.goldens.versions import Versions
from farm.history.store import History
from farm.matrix.load import load_matrix
from farm.model.lock import read_lock
from farm.pool.quarantine import Quarantine
from farm.results.store import read_summary
from farm.tools.support.history import Validity
from farm.tools.support.listing import build_list


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "release-1", tmp_path / "project")


@pytest.fixture
def pinned(tmp_path):
    return shutil.copytree(Path(__file__).parent / "release-2/pins", tmp_path / "project")


@pytest.fixture
def matrix(stored):
    return load_matrix(stored / "device_matrix.yaml")


def farm(folder, *args):
    command = [sys.executable, "-m", "farm", *args]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)


def like(old, new):
    """`new` without the keys that `old` lacks, which a later release may add."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: like(old[key], new[key]) for key in old if key in new}
    if old == []:  # A migration may fill a list that its release left empty.
        return old
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(like, old, new))
    return new


def assert_holds(path, text):
    old = json.loads(path.read_text())
    assert like(old, json.loads(text)) == old


def test_a_golden_is_found_by_its_request_and_fits_the_lock(stored, matrix):
    (golden,) = GoldenStore(matrix.goldens).find(("a red house by day", 7, "square-fp16", 12))
    assert_holds(next(stored.glob("golden/*/*/*.json")), golden.provenance.model_dump_json())
    assert golden.read()[1].shape[:2] == (128, 128)
    # Another way to hash the lock would make every stored golden stale.
    assert golden.provenance.model == read_lock(matrix).model_hash


def test_the_lock_keeps_every_asset(matrix):
    entries = json.loads(matrix.model.lock.read_text())["assets"]
    assert [(a.path, a.bytes, a.sha256) for a in read_lock(matrix).assets] == [
        (entry["path"], entry["bytes"], entry["sha256"]) for entry in entries
    ]


def test_results_are_read_and_rendered_again(stored):
    results = stored / "results"
    assert_holds(results / "summary.json", read_summary(results).model_dump_json())
    assert farm(stored, "report", "results").returncode == 1
    assert "one flat colour" in (results / "report.html").read_text()


def test_a_saved_candidate_can_be_approved(stored, matrix):
    done = farm(stored, "golden", "approve", "results", "--matrix", matrix.path, "--test", "tall")
    assert done.returncode == 0, done.stdout + done.stderr
    (golden,) = GoldenStore(matrix.goldens).find(("a red house by day", 7, "tall-w8a16", 12))
    assert golden.path.read_bytes() == next(stored.glob("results/**/tall-*.png")).read_bytes()


def test_history_tells_the_same_and_takes_a_new_run(stored, matrix):
    done = farm(stored, "history", "state", "--virtual", "--json")
    assert_holds(stored / "history-overview.json", done.stdout)
    history, summary = History(matrix.state), read_summary(stored / "results")
    assert history.record(summary.model_copy(update={"run_id": "new"})) == ""
    assert history.overview(virtual=True).runs == json.loads(done.stdout)["runs"] + 1


def test_a_quarantine_still_holds(matrix):
    entry = Quarantine(matrix.state, matrix.health).status("PLG110-a5f479")
    assert "the cable dropped" in entry.reason


def test_pins_variants_and_a_stopped_approval_open(pinned):
    def goldens():
        found = GoldenStore(matrix.goldens).all()
        assert not any(golden.problem for golden in found)
        return sorted(
            (g.provenance.for_chip or "", g.provenance.options.get("lora", "")) for g in found
        )

    matrix = load_matrix(pinned / "device_matrix.yaml")
    expected = [("", ""), ("", "ink"), ("8400", ""), ("9400", ""), ("9400", "ink")]
    assert goldens() == expected
    GoldenStore(matrix.goldens).finish()
    assert goldens() == expected and len(list(matrix.goldens.glob("*/*/*.json"))) == 5
    lock = matrix.model.lock
    lock.write_text(lock.read_text().replace("b" * 64, "c" * 64))
    required = matrix.model.model_copy(update={"optional": ()})
    versions = Versions(matrix.model_copy(update={"model": required}))
    assert not versions.differ(
        GoldenStore(matrix.goldens).all()[0].provenance.model, versions.current
    )


def test_a_summary_and_history_with_pins_give_the_same_support_list(pinned):
    matrix = load_matrix(pinned / "device_matrix.yaml")
    assert_holds(pinned / "summary.json", read_summary(pinned).model_dump_json())
    versions = Versions(matrix)
    terms = Validity(86400, 30 * 86400, versions.current, versions.differ, pin_goldens=True)
    listed = build_list(matrix, History(matrix.state).path, terms)
    assert_holds(pinned / "support-list.json", listed.model_dump_json())
    assert listed.chips["8400"].status == "verified"
