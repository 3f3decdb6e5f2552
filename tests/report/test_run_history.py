import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.summaries import HOSTILE, T0, build, cell, farm, image, node, planned, summary

from farm.history.store import Durations, History
from farm.report import digest
from farm.report.faults import faults
from farm.results.summary import EarlierAttempt, RuntimeRecord, StepRecord, TimingRecord

WRITER = """
import sys
from pathlib import Path
from support.summaries import cell, summary
from farm.history.store import History

state, name, runs, size = sys.argv[1:]
cells = [cell(row=f"r{n}") for n in range(int(size))]
for n in range(int(runs)):
    assert not History(Path(state)).record(summary(cells, at=n, run_id=f"{name}{n}"))
    print(n, flush=True)
"""


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


def record(history, *outcomes, first=101):
    """One run for each outcome, each on the next build."""
    for code, outcome in enumerate(outcomes, first):
        outcome, _, cause = outcome.partition(":")
        assert not history.record(summary([cell(outcome=outcome, cause=cause)], code, at=code))


def start_of(history):
    (failure,) = history.overview().failures
    good = failure.last_good and failure.last_good.version_code
    return failure.first_bad.version_code, good, failure.new


def writer(state, *args):
    command = [sys.executable, "-c", WRITER, *map(str, (state, *args))]
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE)


def query(history, sql):
    with closing(sqlite3.connect(history.path)) as db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (["passed", "failed"], (102, 101, True)),
        (["failed", "passed", "failed", "not-tested", "failed"], (103, 102, False)),
        (["passed", "not-tested", "skipped", "failed"], (104, 101, True)),
        (["failed", "failed"], (101, None, False)),
        (["passed", "failed:native-crash", "failed"], (103, 101, True)),
    ],
)
def test_the_first_bad_build(history, outcomes, expected):
    record(history, *outcomes)
    assert start_of(history) == expected


def test_bisection_runs_narrow_the_range_and_do_not_become_the_latest_build(history):
    record(history, "passed")
    record(history, "failed", first=110)
    for at, (code, outcome) in enumerate([(105, "failed"), (104, "passed")], 500):
        history.record(summary([cell(outcome=outcome)], code, at, unselected=[planned("8300")]))
    assert history.overview().build == build(110)
    assert start_of(history) == (105, 104, False)


def test_annotating_says_since_when_and_what_changed_and_records_nothing(history):
    def run(outcome, adapter, **fields):
        return summary([cell(outcome=outcome, runtime=RuntimeRecord(adapter=adapter))], **fields)

    history.record(run("passed", "a.so", code=101, caches="c1"))
    history.record(summary([cell("8300")], 102, at=1))
    now = run("failed", "b.so", code=103, at=2, model="other", caches="c2", firmware="fw2")
    told = history.annotate(now)
    assert told.trend.green == build(101)
    assert [(change.what, change.after) for change in told.trend.changes] == [
        ("build", build(103).label),
        ("model", "other"),
        ("compiled caches", "c2"),
        ("adapter", "b.so"),
        ("firmware", "fw2"),
    ]
    assert faults(told)[0].since.startswith("New in this build; last passed in build 101")
    assert history.overview().runs == 2
    history.record(told)
    assert history.annotate(now) == told


def test_flaky_needs_the_same_build_and_model(history):
    def run(at, a, b, **fields):
        history.record(summary([cell("9500", a), cell("9400", b)], at=at, **fields))

    run(1, "passed", "passed")
    run(2, "failed", "not-tested")
    run(3, "passed", "failed", model="other")
    run(4, "passed", "failed", code=105)
    assert [(c.test, c.passed, c.failed) for c in history.overview().flaky] == [
        (node("9500"), 1, 1)
    ]


def test_an_unreliable_phone_has_faults_in_several_runs(history):
    cut = [EarlierAttempt(phone="9500-a", cause="phone-lost", message="")]
    history.record(summary([cell(attempts=cut), cell("9400", "not-tested")], at=1))
    history.record(summary([cell(outcome="not-tested", cause="too-hot")], at=2))
    history.record(summary([cell(), cell("9400", "not-tested", cause="interrupted")], at=3))
    (phone,) = history.overview().unreliable
    assert (phone.phone, phone.faulty_runs, phone.runs) == ("9500-a", 2, 3)
    assert phone.causes == {"phone-lost": 1, "too-hot": 1}


def test_virtual_runs_say_nothing_about_real_ones(history):
    history.record(summary([cell()], 101, virtual=True))
    assert history.overview().virtual and history.durations(False) == Durations()
    history.record(summary([cell(outcome="failed")], 102, at=1))
    assert start_of(history) == (102, None, True)
    assert history.overview(virtual=True).failures == []


def test_durations_and_timings_come_from_runs_that_passed(history):
    inner = StepRecord(name="download", start=T0, seconds=400)
    steps = [StepRecord(name="reach the state", start=T0, steps=[inner])]
    for code, outcome, seconds in [(1, "passed", 60), (2, "passed", 70), (3, "failed", 5)]:
        timing = TimingRecord(tier="small", steps=8, kind="warm", host=[seconds, seconds, 999])
        spent = {"seconds": 420 + seconds, "install_seconds": 420}
        run = summary([cell(outcome=outcome, steps=steps, timing=timing, **spent)], code, code)
        history.record(run)
        history.record(run)
    assert history.durations(False) == Durations({node("9500"): 65}, {"download": 400})
    assert history.timings("9500", "small", 8, "warm", False, "") == [60, 70]
    assert history.timings("9500-a", "small", 8, "warm", False, build(2).sha256) == [60]
    assert history.timings("9500", "small", 8, "cold", False, "") == []


@pytest.mark.parametrize("damage", ["garbage", "newer"])
def test_an_unusable_file_is_left_alone_and_stops_no_run(history, tmp_path, damage):
    record(history, "passed")
    if damage == "garbage":
        history.path.write_bytes(b"not a database" * 100)
    else:
        query(history, "PRAGMA user_version = 3")
    before, run = history.path.read_bytes(), summary([cell()])
    assert "history.sqlite" in history.record(run)
    assert "history.sqlite" in digest.notices(history.annotate(run))[0]
    assert history.durations(False) == Durations()
    done = farm("history", tmp_path)
    assert done.returncode in (4, 75) and "Fix:" in done.stderr
    assert history.path.read_bytes() == before


def test_concurrent_runs_are_all_recorded(history, tmp_path):
    for process in [writer(tmp_path, name, 8, 20) for name in "abc"]:
        process.communicate(timeout=120)
        assert process.returncode == 0
    assert query(history, "SELECT COUNT(*) FROM cells GROUP BY run") == [(20,)] * 24


def test_a_kill_in_the_middle_of_a_write_leaves_only_whole_runs(history, tmp_path):
    journal = tmp_path / "history.sqlite-journal"
    for name in "abcdef":  # The kill may land just after a commit, which would prove nothing.
        with writer(tmp_path, name, 10_000, 1500) as process:
            process.stdout.readline()
            while not journal.exists() and process.poll() is None:
                time.sleep(0.001)
            process.kill()
        if journal.exists():
            break
    assert journal.exists()
    assert history.record(summary([cell(row=HOSTILE)], at=1e6)) == ""
    assert query(history, "PRAGMA integrity_check") == [("ok",)]
    sizes = "SELECT DISTINCT COUNT(run) FROM runs LEFT JOIN cells ON run = id GROUP BY id"
    assert set(query(history, sizes)) == {(1,), (1500,)}


def test_the_command(history, tmp_path):
    assert "No run" in farm("history", tmp_path).stdout and not history.path.exists()
    record(history, "passed", "failed")
    text = farm("history", tmp_path).stdout
    assert "New failures" in text and f"first bad build {build(102).label}" in text
    assert f"build: {build(101).label} -> {build(102).label}" in text
    data = json.loads(farm("history", tmp_path, "--json").stdout)
    assert data["failures"][0]["first_bad"]["version_code"] == 102


def test_a_pass_on_a_kept_download_is_not_the_last_good_build_of_a_fresh_failure(history):
    for code, one in enumerate([cell(), cell(reused=True), cell(outcome="failed")], 101):
        history.record(summary([one], code, at=code))
    assert start_of(history) == (103, 101, True)


def test_the_last_pass_is_found_behind_another_failure(history, tmp_path):
    record(history, "passed", "failed:flat-image", "failed:missing-step-table")
    (failure,) = history.overview().failures
    assert (failure.last_good, failure.other_causes) == (build(101), ["flat-image"])


def test_a_step_of_a_bisection_is_not_the_last_green_run(history):
    history.record(summary([cell(), cell("9400")], 101))
    history.record(summary([cell(outcome="failed"), cell("9400")], 110, at=1))
    history.record(summary([cell()], 105, at=2, unselected=[planned("9400")]))
    assert history.overview().green == build(101)


def test_a_corrected_test_or_an_approved_image_is_not_flaky(history):
    def run(at, outcome, golden):
        picture = image(outcome == "passed", verdict="drift", golden_sha256=golden)
        drifted = cell("9400", outcome, cause="drifted-image", images=[picture])
        history.record(summary([cell(outcome=outcome, cause="test-error"), drifted], at=at))
        return [one.test for one in history.overview().flaky]

    run(1, "failed", "old")
    assert run(2, "passed", "new") == []
    assert run(3, "failed", "new") == [node("9400")]


def test_the_same_lock_is_the_same_model_whatever_is_optional(history):
    history.record(summary([cell()], 101, model="a", lock="one"))
    now = summary([cell(outcome="failed")], 101, at=1, model="b", lock="one")
    assert history.annotate(now).trend.changes == []


def test_times_and_memory_over_builds(history):
    def run(code, seconds, steps=8):
        timing = TimingRecord(tier="small", steps=steps, kind="warm", host=[seconds])
        return summary([cell(tier="small", timing=timing, peak_pss_mb=code)], code, at=seconds)

    for earlier in (run(101, 10), run(102, 5, steps=4), run(103, 11), run(103, 12), run(200, 13)):
        history.record(earlier)
    (series,) = history.annotate(run(104, 14)).trend.series
    assert [(p.build.version_code, p.seconds, p.peak_pss_mb) for p in series.points] == [
        (101, 10, 101), (102, None, 102), (103, 12, 103), (104, 14, 104),
    ]  # fmt: skip
