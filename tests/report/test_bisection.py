import shutil
from pathlib import Path

import pytest
from support.summaries import cell

from farm.android.apk import Build
from farm.demo.builds import make_build
from farm.errors import FarmError, FarmFault, InputError
from farm.tools.bisect.search import bisect, read_series

BUILDS = [Build((Path(f"{code}.apk"),), "app", code, "0.1.0", str(code)) for code in range(1, 20)]


def runner(first_bad, odd=None):
    def run(build):
        run.codes.append(build.version_code)
        usual = cell(outcome="failed" if build.version_code >= first_bad else "passed")
        return (odd or {}).get(build.version_code, usual)

    run.codes = []
    return run


@pytest.mark.parametrize("bad", range(2, 20))
def test_any_bad_build_of_19_takes_the_ends_and_five_runs(bad):
    run = runner(bad)
    found = bisect(BUILDS, run)
    assert (found.good.version_code, found.bad.version_code, found.notes) == (bad - 1, bad, [])
    assert run.codes[:2] == [19, 1] and len(run.codes) <= 7


@pytest.mark.parametrize(("bad", "said", "runs"), [(1, "fails too", 2), (99, "passes", 1)])
def test_it_stops_when_an_end_is_not_what_it_should_be(bad, said, runs):
    run = runner(bad)
    with pytest.raises(FarmError, match=said):
        bisect(BUILDS, run)
    assert len(run.codes) == runs


@pytest.mark.parametrize("outcome", ["not-tested", "skipped"])
def test_no_verdict_is_neither_good_nor_bad(outcome):
    with pytest.raises(FarmFault, match="Builds 10 to 19 are still in question"):
        bisect(BUILDS, runner(12, {14: cell(outcome=outcome)}))


def test_another_cause_is_noted():
    found = bisect(BUILDS, runner(12, {10: cell(outcome="failed", cause="native-crash")}))
    assert found.bad.version_code == 10 and "two faults" in found.notes[0]


def test_a_folder_is_ordered_by_version_code_and_not_by_name(tmp_path):
    for name, code in {"a": 210, "b": 209, "c": 1000}.items():
        make_build(tmp_path / f"{name}.apk", code)
    shutil.copy(tmp_path / "a.apk", tmp_path / "a (1).apk")
    shutil.copy(Path(__file__).parents[2] / "demo/farm-test.apk", tmp_path)
    (tmp_path / "._a.apk").write_bytes(b"macOS leaves these")
    assert [build.version_code for build in read_series(tmp_path)] == [209, 210, 1000]


def test_too_few_builds_are_refused(tmp_path):
    make_build(tmp_path / "a.apk", 200)
    with pytest.raises(InputError, match="fewer than two"):
        read_series(tmp_path)
