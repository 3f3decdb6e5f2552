"""What the release before the ledger stored opens whole.

That release made these files in three runs of the demo: one to approve, a green one, and one of a
build that lacks a step table. `as-real` holds the last two, relabelled as runs on real phones.
"""

import json
import shutil
from pathlib import Path

import pytest
from test_stored_files import assert_holds, farm

from farm.goldens.store import GoldenStore
from farm.goldens.versions import Versions
from farm.history.store import History
from farm.matrix.load import load_matrix
from farm.model.lock import read_contents, read_lock, save
from farm.model.manifest import parse_manifest
from farm.results.store import read_summary
from farm.results.support import Support
from farm.tools.support.history import Validity
from farm.tools.support.listing import build_list
from farm.tools.trace.compare import compare_files


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "release-3", tmp_path / "project")


@pytest.fixture
def matrix(stored):
    return load_matrix(stored / "device_matrix.yaml")


@pytest.mark.parametrize(("name", "code"), [("green", 0), ("results", 1)])
def test_results_keep_every_field_and_their_verdict(stored, name, code):
    folder = stored / name
    assert_holds(folder / "summary.json", read_summary(folder).model_dump_json())
    support = folder / "support.json"
    assert_holds(support, Support.model_validate_json(support.read_bytes()).model_dump_json())
    assert farm(stored, "report", name).returncode == code
    assert ("missing-step-table" in (folder / "summary.md").read_text()) == bool(code)


def test_history_tells_the_same_and_takes_a_new_run(stored, matrix):
    done = farm(stored, "history", "state", "--virtual", "--json")
    assert_holds(stored / "history-overview.json", done.stdout)
    history, summary = History(matrix.state), read_summary(stored / "results")
    assert history.record(summary.model_copy(update={"run_id": "new"})) == ""
    assert history.overview(virtual=True).runs == 4


def test_history_gives_the_same_support_list(stored, matrix):
    versions, now = Versions(matrix), read_summary(stored / "results").started + 60
    validity = Validity(now, 86400, versions.current, versions.differ, pin_goldens=True)
    listed = build_list(matrix, stored / "as-real/history.sqlite", validity)
    assert_holds(stored / "as-real/support-list.json", listed.model_dump_json())
    assert [chip.status for chip in listed.chips.values()] == ["verified", "failing"]


def test_goldens_and_pins_open_and_fit_the_lock(stored, matrix):
    goldens = GoldenStore(matrix.goldens).all()
    assert len(goldens) == 6 and not any(golden.problem for golden in goldens)
    assert {golden.read()[1].shape for golden in goldens} == {(128, 128, 3)}
    assert {golden.provenance.model for golden in goldens} == {read_lock(matrix).model_hash}
    records = [json.loads(golden.provenance.model_dump_json()) for golden in goldens]
    for path in stored.glob("golden/*/*/*.json"):
        old = json.loads(path.read_text())
        assert any(old.items() <= record.items() for record in records), path.name


def test_two_chips_reference_traces_agree(stored):
    result = compare_files(*stored.glob("golden/*/*/trace-*.npz"))
    assert result.first is None and len(result.points) > 50


def test_the_lock_and_the_manifest_are_written_again_unchanged(stored, matrix):
    save(stored / "again.json", read_contents(matrix.model.lock))
    assert (stored / "again.json").read_text() == matrix.model.lock.read_text()
    manifest = stored / "farm-cache-9500.json"
    assert_holds(manifest, parse_manifest(manifest.read_bytes(), "").model_dump_json())
