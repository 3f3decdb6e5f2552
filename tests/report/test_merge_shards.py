import itertools

import pytest
from support.summaries import cell, farm, image, planned, save, summary

from farm.errors import FarmFault, InputError
from farm.history.store import History
from farm.report.write import write_reports
from farm.results.combine import combine
from farm.results.merge import merge
from farm.results.migrate import with_ledger
from farm.results.store import read_summary, write_summary
from farm.results.summary import PlannedCell
from farm.results.support import support

CHIPS = {"9500": "required", "9400": "required", "8300": "optional"}


@pytest.fixture
def shard(tmp_path):
    def make(chip, outcome="passed", name=None, **fields):
        folder = tmp_path / (name or chip)
        files = {"logcat": save(folder, "log.txt", f"log of {folder.name}".encode())}
        cells = [cell(None), cell(chip, outcome, check="images", files=files, images=[image()])]
        others = [planned(other) for other in CHIPS if other != chip]
        defaults = {"chips": CHIPS, "other_shards": others, "unselected": others}
        run = summary(cells, run_id=folder.name, **{**defaults, **fields})
        write_summary(with_ledger(run), folder)
        return folder

    return make


def test_shards_become_one_run_with_their_own_evidence(shard, tmp_path):
    folders = [shard("9500"), shard("9400", "failed"), shard("8300")]
    done = farm("report", *folders, folders[0], cwd=tmp_path)
    out = tmp_path / "farm-results"
    run = read_summary(out)
    assert (done.returncode, "passed the same tests" in done.stdout) == (1, True)
    assert [one.chip for one in run.cells] == [None, *CHIPS]
    logs = [(out / one.files["logcat"]).read_text() for one in run.cells[1:]]
    assert logs == [f"log of {chip}" for chip in CHIPS]
    assert support(run).verified == ["9500", "8300"]
    assert "log of 9400" in (out / "report.html").read_text()


def test_a_lone_survivor_is_not_green_but_renders_again_as_it_was(shard, tmp_path):
    folder = shard("9500")
    assert farm("report", folder, "--output", tmp_path / "out").returncode == 75
    lacking = read_summary(tmp_path / "out").cells[2:]
    assert [(c.cause, c.state) for c in lacking] == [
        ("missing-shard", "not-tested"),
        ("missing-shard", "excused"),
    ]
    assert farm("report", folder).returncode == 0
    assert (folder / "report.html").exists() and len(read_summary(folder).cells) == 2


def test_a_folder_with_no_summary_is_never_green(shard, tmp_path):
    run = merge([shard("9500"), tmp_path / "absent"], tmp_path / "out")
    assert [c.chip for c in run.cells if c.cause == "missing-shard"] == ["9400", "8300"]
    run = merge([shard("9500", other_shards=[]), tmp_path / "absent"], tmp_path / "out")
    assert run.exit_code == 75 and "absent" in run.cells[-1].message
    with pytest.raises(FarmFault, match="absent"):
        merge([tmp_path / "absent"], tmp_path / "out")


def test_a_late_shard_fills_the_gap_in_a_merged_run(shard, tmp_path):
    write_reports(merge([shard("9500")], tmp_path / "first"), tmp_path / "first")
    run = merge([tmp_path / "first", shard("9400")], tmp_path / "second")
    assert (run.exit_code, run.shards) == (0, ["9400", "9500"])
    assert not any(one.notes for one in run.cells)


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("failed", "passed", "failed"),
        ("not-tested", "passed", "passed"),
        ("passed", "not-tested", "passed"),
    ],
)
def test_the_same_chip_twice_keeps_the_stronger_result(shard, tmp_path, first, second, kept):
    run = merge([shard("9500", first), shard("9500", second, "again")], tmp_path / "out")
    (only,) = [one for one in run.cells if one.chip == "9500"]
    assert only.outcome == kept and "another shard" in only.notes[0]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ({"code": 105}, "builds"),
        ({"model": "x"}, "models"),
        ({"caches": "x"}, "caches"),
        ({"profile": "nightly"}, "profiles"),
        ({"requests": "x"}, "prompts"),
        ({"virtual": True}, "kinds of phone"),
    ],
)
def test_shards_of_different_runs_are_refused(shard, tmp_path, other, said):
    with pytest.raises(InputError, match=said):
        merge([shard("9500"), shard("9400", **other)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_merge_never_overwrites_a_shard(shard):
    folder = shard("9500")
    with pytest.raises(InputError, match="overwrite"):
        merge([folder, shard("9400")], folder)
    assert (folder / "cells/log.txt").exists()


def test_a_merged_run_replaces_its_shards_in_history(shard, tmp_path):
    folders, history = [shard("9500"), shard("9400", "failed")], History(tmp_path / "state")
    history.record(summary([cell("9400")], code=103, at=-9))
    history.record(read_summary(folders[0]))
    done = farm("report", *folders, "--output", tmp_path / "out", "--history", tmp_path / "state")
    history.record(read_summary(folders[1]))
    assert "last passed in build 103" in done.stdout
    assert history.overview().runs == 2


def chosen_with_k(*ran, rows=("a", "b")):
    """A shard that ran these (chip, row) pairs, and for which every other cell is unselected."""
    rest = [planned(chip, row) for chip in CHIPS for row in rows if (chip, row) not in ran]
    cells = [cell(chip, row=row, images=[image()]) for chip, row in ran]
    return summary(cells, run_id=str(ran), chips=CHIPS, unselected=rest)


@pytest.mark.parametrize(
    ("shards", "missing"),
    [
        ([[("9500", "a"), ("9500", "b")]], ["9400 a", "9400 b"]),
        ([[("9500", "a")], [("9500", "b")], [("9400", "a")]], ["9400 b"]),
        ([[("9500", "a")], [("9400", "a")]], ["9500 b", "9400 b"]),
        ([[("9500", "a"), ("9400", "b")], [("9400", "a"), ("9500", "b")]], []),
    ],
)
def test_a_required_chip_is_missed_however_the_shards_were_chosen(shards, missing):
    run = combine([chosen_with_k(*ran) for ran in shards])
    assert [f"{c.chip} {c.row}" for c in run.cells if c.state == "not-tested"] == missing
    assert run.exit_code == (75 if missing else 0)


def test_a_chip_that_no_shard_even_collected_is_missed_until_it_arrives():
    first = combine([summary([cell("9500")], chips=CHIPS)])
    assert first.exit_code == 75
    assert combine([first, summary([cell("9400")], chips=CHIPS)]).exit_code == 0


def test_an_absent_optional_chip_does_not_explain_every_empty_folder():
    whole = [chosen_with_k((chip, "a"), (chip, "b")) for chip in ("9500", "9400")]
    assert combine(whole, ["8300"]).exit_code == 0
    assert combine(whole, ["8300", "own-tests"]).exit_code == 75
    assert combine([chosen_with_k(("9500", "a"), ("9400", "a"))], ["b"]).exit_code == 75


def test_tests_that_no_shard_collected_keep_every_chip_from_being_verified():
    unseen = [PlannedCell(test="(npu)", chip=chip, row="(npu)") for chip in CHIPS]
    runs = [summary([cell(chip, images=[image()])], unselected=unseen) for chip in CHIPS]
    assert support(combine(runs)).verified == []


def test_no_failure_is_lost_in_any_order_whether_excused_or_not():
    versions = [
        cell(outcome="failed", cause="flat-image", excused="known", images=[image(False)]),
        cell(outcome="failed", cause="native-crash", files={"logcat": "cells/log.txt"}),
        cell(outcome="not-tested"),
        cell(),
    ]
    runs = [with_ledger(summary([one], at=n)) for n, one in enumerate(versions)]
    before = [run.model_dump() for run in runs]
    for a, b, c, d in itertools.permutations(runs):
        (only,) = combine([combine([a, b]), c, d]).cells
        assert (only.state, set(only.causes)) == ("failed", {"flat-image", "native-crash"})
        assert {finding.cause for finding in only.findings} == set(only.causes)
        assert set(only.paths) == {"cells/actual.png", "cells/log.txt"}
    assert [run.model_dump() for run in runs] == before


def test_a_skip_does_not_hide_a_cell_that_was_not_tested():
    runs = [summary([cell(outcome=one), cell(row="b")]) for one in ("skipped", "not-tested")]
    assert combine(runs).exit_code == 75


def test_a_second_merge_does_not_drop_a_shards_failure_from_history(tmp_path):
    a, b, c = (summary([cell(chip, "failed")], run_id=chip) for chip in CHIPS)
    history = History(tmp_path)
    assert [history.record(combine(pair)) for pair in ([a, b], [a, c])] == ["", ""]
    assert {failure.chip for failure in history.overview().failures} == set(CHIPS)
