import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from farm.android.apk import read_build
from farm.demo import PACKAGE
from farm.demo.builds import ADAPTERS, Flaw, make_build
from farm.demo.incidents import INCIDENTS, prepare
from farm.errors import InputError
from farm.matrix.load import load_matrix

ROOT = Path(__file__).parents[2]
MATRIX = ROOT / "device_matrix.yaml"


def farm(*arguments, cwd):
    command = [sys.executable, "-m", "farm", "demo", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def test_the_committed_lock_is_that_of_the_published_model(tmp_path):
    lock = load_matrix(prepare("healthy", tmp_path, MATRIX)).model.lock
    assert lock.read_text() == (ROOT / "demo/assets.lock.json").read_text()


def test_the_weights_stay_small():
    assert sum(path.stat().st_size for path in (ROOT / "farm/demo/weights").rglob("*")) < 3e6


@pytest.mark.parametrize("version", [101, 103, 104])
def test_the_shipped_builds(version):
    build = read_build([ROOT / f"demo/app-{version}.apk"])
    assert (build.package, build.version_code, build.version_name) == (PACKAGE, version, "0.1.0")
    assert (build.min_sdk, build.target_sdk, build.abis) == (31, 35, ("arm64-v8a",))
    assert (build.native_libraries, build.required_libraries) == (ADAPTERS, ())


def test_a_derived_build_differs_only_as_asked(tmp_path):
    base = read_build([ROOT / "demo/app-104.apk"])
    build = read_build([make_build(tmp_path / "a.apk", 70000, [Flaw.UNDECLARED_ADAPTER])])
    expected = replace(base, version_code=70000, native_libraries=ADAPTERS[:1])
    assert replace(build, paths=base.paths, sha256=base.sha256) == expected
    with pytest.raises(InputError, match="no flaw 'typo'"):
        make_build(tmp_path / "b.apk", 1, ["typo"])


def test_the_matrix_is_the_same_for_every_incident(tmp_path):
    def prepared(name):
        folder = tmp_path / name
        text = prepare(name, folder, MATRIX).read_text().replace(str(folder.resolve()), "")
        return text, sorted(path.relative_to(folder) for path in folder.rglob("*"))

    assert prepared("int16-table") == prepared("undeclared-library") == prepared("healthy")


def test_the_base_matrix_keeps_its_settings(tmp_path):
    base, matrix = load_matrix(MATRIX), load_matrix(prepare("cache-miss", tmp_path, MATRIX))
    for key in ("chips", "profiles", "goldens", "budgets", "deadlines", "health"):
        assert getattr(matrix, key) == getattr(base, key)
    assert matrix.app.upgrade_from == base.app.upgrade_from
    assert matrix.state.is_relative_to(tmp_path.resolve())


def test_the_list_names_every_incident(tmp_path):
    lines = farm("list", cwd=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in lines if line[0] != " "] == [*INCIDENTS, "healthy"]
    assert len(INCIDENTS) == 18


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["int16-tabel"], "int16-table"), (["healthy", "--matrix"], "--matrix FILE")],
)
def test_bad_arguments_get_advice(tmp_path, arguments, advice):
    result = farm("run", *arguments, cwd=tmp_path)
    assert result.returncode == 4
    assert advice in result.stderr


def test_a_run_fails_with_the_cause_and_keeps_its_results_and_project(tmp_path):
    incident = INCIDENTS["int16-table"]
    result = farm("run", incident.name, "--chip", "8400", "-k", incident.keyword, cwd=tmp_path)
    assert result.returncode == 1, result.stdout + result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [".farm", "farm-results"]
    assert len(list(tmp_path.glob(".farm/demo/run-*/device_matrix.yaml"))) == 1
    cells = json.loads((tmp_path / "farm-results/summary.json").read_text())["cells"]
    assert {(cell["chip"], *cell["causes"]) for cell in cells} == {("8400", incident.cause)}
