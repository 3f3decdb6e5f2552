import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.origins import Origin, model_files, with_listing, write_files, write_matrix

from farm.android.apk import Build, read_build
from farm.errors import FarmFault, Unsupported
from farm.matrix.load import load_matrix
from farm.model.preflight import CHECKS, Preflight
from farm.model.survey import write_lock

ROOT = Path(__file__).parents[2]
FILES = model_files()
BUILD = Build(
    (ROOT / "demo/app-104.apk",), "org.example", 1, "1", "", target_sdk=35, abis=("arm64-v8a",),
    native_libraries=("libnine.so", "libeight.so"),
)  # fmt: skip


def causes(matrix, build=BUILD):
    """For each check that does not pass, its causes or why it has none."""
    preflight, found = Preflight(matrix, build), {}
    for name, check in CHECKS.items():
        try:
            found[name] = sorted({finding.cause for finding in check(preflight)})
        except (FarmFault, Unsupported) as error:
            found[name] = type(error)
    return {name: result for name, result in found.items() if result}


def project(folder, files, *sources):
    write_lock(write_files(folder / "model", files), folder / "assets.lock.json")
    return load_matrix(write_matrix(folder, *(sources or [folder / "model"])))


def without(*paths):
    return {path: data for path, data in FILES.items() if path not in paths}


SWAPPED = FILES | {"tables/fp16/position.bin": FILES["tables/w8a16/position.bin"]}
MODELS = {
    "healthy": (FILES, {}),
    "step": (without("tables/fp16/steps_7.bin"), {"step-tables": ["missing-step-table"]}),
    "table": (without("tables/w8a16/position.bin"), {"step-tables": ["missing-asset"]}),
    "graph": (without("compiled/mt6899/half/dit.bin"), {"compiled-graphs": ["cache-miss"]}),
    "int16": (SWAPPED, {"table-dtype": ["table-dtype"], "shared-tables": ["table-dtype"]}),
}


@pytest.mark.parametrize("host", ["folder", "listed", "unlisted"])
@pytest.mark.parametrize("model", MODELS)
def test_each_flaw_fails_its_own_check(tmp_path, host, model):
    files, expected = MODELS[model]
    with Origin(with_listing(files) if host == "listed" else files) as origin:
        matrix = project(tmp_path, files, *([] if host == "folder" else [origin.url]))
        assert causes(matrix) == expected
    if host == "listed":
        assert {path for path in origin.downloads() if "farm-cache" not in path} == {"files.json"}


def test_only_the_given_chips_and_tiers_count(tmp_path):
    files = {p: data for p, data in SWAPPED.items() if p != "compiled/mt6899/quant/dit.bin"}
    matrix = project(tmp_path, files)
    model = matrix.model.model_copy(update={"tiers": {"quant": matrix.model.tiers["quant"]}})
    matrix = matrix.model_copy(update={"model": model, "chips": {"9500": matrix.chips["9500"]}})
    build = replace(BUILD, native_libraries=("libnine.so",))
    assert causes(matrix, build) == {"shared-tables": Unsupported}


def test_one_path_cannot_serve_two_dtypes_even_when_its_values_do_not_tell(tmp_path):
    matrix = project(tmp_path, FILES | {"position.bin": bytes(4096)})
    text = matrix.path.read_text()
    matrix.path.write_text(text.replace("tables/{precision}/position.bin", "position.bin"))
    preflight = Preflight(load_matrix(matrix.path), BUILD)
    assert CHECKS["table-dtype"](preflight) == []
    assert preflight.notes["table-dtype"] == ["undecided: position.bin."]
    assert "position.bin in half (fp16)" in CHECKS["shared-tables"](preflight)[0].message


def test_a_dead_or_incomplete_source_fails_alone(tmp_path):
    with Origin({}) as dead:
        pass
    with Origin(with_listing(FILES)) as whole, Origin(without("dit.onnx")) as partial:
        for sources in ((dead.url, whole.url), (whole.url, dead.url), (whole.url, partial.url)):
            assert causes(project(tmp_path, FILES, *sources)) == {"sources": ["source-down"]}
    unread = dict.fromkeys(CHECKS.keys() - {"apk"}, FarmFault)
    assert causes(project(tmp_path, FILES, dead.url)) == unread | {"sources": ["source-down"]}


def test_a_changed_model_or_a_missing_lock_is_stale(tmp_path):
    matrix = project(tmp_path, FILES)
    write_files(tmp_path / "model", {"README.md": b"Optional, so free to change."})
    assert causes(matrix) == {}
    write_files(tmp_path / "model", {"dit.onnx": FILES["dit.onnx"][::-1]})
    assert "changed: dit.onnx" in CHECKS["lock"](Preflight(matrix, None))[0].message
    matrix.model.lock.unlink()
    assert causes(matrix) == {"lock": ["stale-lock"]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"abis": ("x86_64",)}, {"apk": ["wrong-abi"]}),
        ({"native_libraries": ("libeight.so",)}, {"apk": ["undeclared-library"]}),
        ({"native_libraries": (), "target_sdk": 30}, {}),
        ({"native_libraries": ("libeight.so",), "bundled_libraries": ("libnine.so",)}, {}),
    ],
)
def test_the_apk_must_suit_the_chips(tmp_path, change, expected):
    assert causes(project(tmp_path, FILES), replace(BUILD, **change)) == expected


def test_the_test_apk_must_target_the_app():
    matrix = load_matrix(ROOT / "device_matrix.yaml")
    build = replace(read_build(matrix.app.apk), package="org.other")
    (finding,) = CHECKS["apk"](Preflight(matrix, build))
    assert "instruments dev.dimensityfarm.demo, not org.other" in finding.message


def test_the_command_passes_the_demo_and_fails_a_bad_model(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "farm", "preflight", *map(str, arguments)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    good = run()
    assert (good.returncode, good.stdout.count("passed")) == (0, len(CHECKS)), good
    bad = run("--matrix", project(tmp_path, SWAPPED).path, "--apk", "demo/app-104.apk")
    assert bad.returncode == 1
    assert "values are int16 in tables/fp16/position.bin" in bad.stdout


def test_a_fallback_source_with_an_int16_table_of_the_same_size(tmp_path):
    fallback = write_files(tmp_path / "fallback", SWAPPED)
    (found,) = CHECKS["sources"](
        Preflight(project(tmp_path, FILES, tmp_path / "model", fallback), BUILD)
    )
    assert "position.bin" in found.message and "(int16, not fp16)" in found.message


def test_findings_carry_their_tiers_steps_and_files(tmp_path):
    seven = "tables/fp16/steps_7.bin"
    preflight = Preflight(
        project(tmp_path, without(seven) | {"tables/w8a16/steps_6.bin": FILES[seven]}), BUILD
    )
    found = [*CHECKS["step-tables"](preflight), *CHECKS["table-dtype"](preflight)]
    assert [(each.tiers, each.steps, each.files) for each in found] == [
        (("half",), (7,), (seven,)),
        (("quant",), (6,), ("tables/w8a16/steps_6.bin",)),
    ]
