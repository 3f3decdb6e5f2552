"""Which checks a matrix cannot run, and that each fix turns its check on."""

from dataclasses import replace

import pytest
from support.driving import ROOT, example, project

from farm.android.apk import read_build
from farm.drivers.gaps import check_gaps
from farm.errors import InputError
from farm.matrix.load import load_matrix

RELEASE = read_build([ROOT / "demo/app-104.apk"])
DEBUG = replace(RELEASE, debuggable=True)
BARE = "app:\n  apk: a.apk\n  driver: http\n  http:\n    preset: local-dream\n"


def gaps(tmp_path, app, build=RELEASE, driver=None):
    found = check_gaps(load_matrix(project(tmp_path, app)), build, driver)
    return {(gap.check, gap.fix) for gap in found}


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("device_matrix.yaml", []),
        ("demo/ui_matrix.yaml", []),
        ("demo/http_matrix.yaml", ["offline"]),
    ],
)
def test_the_demos_matrices_have_the_gaps_that_their_runs_skip(name, left):
    assert [gap.check for gap in check_gaps(load_matrix(ROOT / name), RELEASE)] == left


@pytest.mark.parametrize(
    ("added", "closed", "named"),
    [
        ("    self_check: /check\n", {"self-check"}, "app.http.self_check"),
        ("    cancel_by_disconnect: true\n", {"cancel"}, "app.http.cancel"),
        ("    sources: /set?a={url}&b={fallback}\n", {"fallback"}, "app.http.sources"),
        ("  ui: {clear_cache: [tap: Clear]}\n", {"cold", "interruption"}, "app.http.clear_cache"),
        ("  compiled_dir: /sdcard/App/npu\n", {"cold", "interruption"}, "app.compiled_dir"),
        ("  assets_dir: /sdcard/App\n", {"assets"}, "app.assets_dir"),
        ("budgets: {first_image: 1m}\n", {"cache"}, "budgets.first_image"),
        ("trace: {folder: /sdcard/App/trace}\n", {"trace"}, "trace.folder"),
        ("  upgrade_from: old.apk\n", {"upgrade"}, "app.upgrade_from"),
    ],
)
def test_one_change_closes_its_own_gap_only(tmp_path, added, closed, named):
    before, after = gaps(tmp_path / "a", BARE), gaps(tmp_path / "b", BARE + added)
    assert after < before
    assert {check for check, _ in before - after} == closed
    assert all(named in fix for _, fix in before - after)


def test_a_private_folder_needs_a_debuggable_build(tmp_path):
    app = BARE + "  assets_dir: files/model\n  compiled_dir: files/model/npu\n"
    opened = gaps(tmp_path / "a", app) - gaps(tmp_path / "b", app, DEBUG)
    assert {check for check, _ in opened} == {"assets", "cold", "interruption"}
    assert all(fix.startswith("test a debuggable build") for _, fix in opened)


def test_a_program_and_a_driver_of_ones_own(tmp_path):
    found = gaps(tmp_path / "a", example("drivers.md", "build/diffusion_demo"), None)
    assert ("assets", "set app.assets_dir to the model's folder") in found
    assert "cancel" not in dict(found)
    mine = type("Mine", (), {"self_check": print})
    found = gaps(tmp_path / "b", "app: {apk: a.apk, driver: a:B}\n", driver=mine)
    assert ("cancel", "add cancel() to the driver") in found
    assert "self-check" not in dict(found)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("compiled_dir: /sdcard/DCIM", "not the app's"),
        ("compiled_dir: files\n  assets_dir: files/model", "holds the whole model"),
        ("compiled_dir: ../other", "not a folder of the app's"),
        ("assets_dir: sdcard/App", "Start it with /"),
    ],
)
def test_a_folder_that_must_not_be_used(tmp_path, keys, said):
    with pytest.raises(InputError, match=f"(?s)yaml:6.*{said}"):
        load_matrix(project(tmp_path, f"{BARE}  {keys}\n"))
