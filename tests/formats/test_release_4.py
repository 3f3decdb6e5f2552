"""What the release with the ledger stores opens whole.

It made these files in two runs of the demo: one to approve, and one with a waiver. The
marks of a failed count and of the NPU's graphs were written by its own functions.
"""

import shutil
from pathlib import Path

import pytest
from test_stored_files import assert_holds, farm

from farm.goldens.store import GoldenStore
from farm.matrix.load import load_matrix
from farm.results.store import read_summary
from farm.run.proof_memory import failed_counts, shown_tiers, usual_graphs


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "release-4", tmp_path / "project")


def test_results_keep_their_ledger_and_their_verdict(stored):
    summary = read_summary(stored / "results")
    assert_holds(stored / "results/summary.json", summary.model_dump_json())
    assert {row.state for row in summary.ledger} == {"proved", "waived"}
    assert farm(stored, "report", "results").returncode == 0


def test_history_tells_the_same(stored):
    done = farm(stored, "history", "state", "--virtual", "--json")
    assert_holds(stored / "history-overview.json", done.stdout)


def test_goldens_keep_every_field_and_the_request_is_remembered(stored):
    matrix = load_matrix(stored / "device_matrix.yaml")
    goldens = GoldenStore(matrix.goldens).all()
    assert len(goldens) == 4 and not any(golden.problem for golden in goldens)
    for golden in goldens:
        assert_holds(golden.provenance_file, golden.provenance.model_dump_json())
    assert shown_tiers(matrix) == ["square-fp16"]


def test_a_failed_count_and_the_graphs_on_the_npu_are_remembered(stored):
    matrix, summary = load_matrix(stored / "device_matrix.yaml"), read_summary(stored / "results")
    assert failed_counts(matrix, summary.build.package) == [("square-fp16", 11)]
    usual = usual_graphs(matrix, summary.build.package, summary.model, "9500")
    assert usual == {("square-fp16", False): 5}
