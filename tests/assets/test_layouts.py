"""Models as people publish them: shared fp32 tables, variants of compiled graphs, zip files."""

import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import save
from support.origins import Origin, with_listing, write_files
from support.runs import Project

from farm.demo import published
from farm.errors import FarmError, Unsupported
from farm.matrix.load import load_matrix
from farm.model import dtype
from farm.model.assets import judge_assets
from farm.model.lock import read_contents, read_lock
from farm.model.manifest import parse_manifest
from farm.model.preflight import CHECKS, Preflight
from farm.model.preflight.compiled import cache_states
from farm.model.survey import write_lock

SAMPLES = Path(__file__).parents[1] / "formats/release-2"
MATRIX = """\
app: {apk: app.apk, driver: "mine:Driver"}
model:
  sources: SOURCES
  lock: assets.lock.json
  tiers: {half: 64x64 fp16, quant: 96x96 w8a16}
  steps: 6-12
  step_table: {path: steps_{steps}.bin, dtype: fp32}
  tables:
    - pos_{precision}.bin
    - {path: mask.bin, dtype: fp16, allow: infinity}
  graphs: [dit, vae]
  compiled: aot/{platform}/np*/{size}/{graph}.bin
  prompts: [a house]
chips:
  9400: {}
  9500: {compiled: "new/{size}_{graph}.dla"}
"""
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=200_000)
FILES = {
    **{f"steps_{n}.bin": RANDOM.normal(size=2000).astype("<f4").tobytes() for n in range(6, 13)},
    "pos_fp16.bin": VALUES.astype("<f2").tobytes(),
    "pos_w8a16.bin": (VALUES * 6000).astype("<i2").tobytes(),
    "mask.bin": np.triu(np.full((64, 64), -np.inf), 1).astype("<f2").tobytes(),
    "weights.bin": RANDOM.bytes(50_000),
}
GRAPHS = {
    pattern.format(size, graph): RANDOM.bytes(64)
    for pattern in ("aot/mt6991/np8/{}/{}.bin", "aot/mt6897/np7/{}/{}.bin", "new/{}_{}.dla")
    for size in ("64x64", "96x96")
    for graph in ("dit", "vae")
}
DIT = "aot/mt6991/np8/64x64/dit.bin"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def locked(folder, *sources, more=""):
    (folder / "app.apk").touch()
    text = MATRIX.replace("SOURCES", json.dumps(list(map(str, sources))) + more)
    (folder / "matrix.yaml").write_text(text)
    matrix = load_matrix(folder / "matrix.yaml")
    write_lock(sources[0], matrix.model.lock, matrix=matrix)
    return matrix


def causes(matrix):
    preflight, found = Preflight(matrix, None), set()
    for name in CHECKS.keys() - {"apk"}:
        try:
            found |= {finding.cause for finding in CHECKS[name](preflight)}
        except FarmError as error:
            assert not isinstance(error, Unsupported), name
            found.add(f"not tested: {error.cause}")
    return found


def one_value(value):
    values = VALUES.copy()
    values[123_457] = value  # outside every sampled window
    return {"pos_fp16.bin": values.astype("<f2").tobytes()}


FAULTS = {
    "none": ({}, set()),
    "int16": ({"pos_fp16.bin": FILES["pos_w8a16.bin"]}, {"table-dtype"}),
    "fp16 steps": ({"steps_7.bin": FILES["pos_fp16.bin"][:8000]}, {"table-dtype"}),
    "nan": (one_value(np.nan), {"table-values"}),
    "infinity": (one_value(np.inf), {"table-values"}),
    "many nans": (
        {"steps_7.bin": np.where(VALUES > 1, np.nan, VALUES).astype("<f4").tobytes()},
        {"table-values"},
    ),
    "positive fp16": (
        {"steps_7.bin": np.abs(VALUES[:4000]).astype("<f2").tobytes()},
        {"table-dtype"},
    ),
    "cut": ({"steps_7.bin": FILES["steps_7.bin"][:-2]}, {"corrupt-asset"}),
    "web page": ({"steps_7.bin": b"<!DOCTYPE html>\n<p>No such file here</p>"}, {"corrupt-asset"}),
    "zeros": ({"pos_w8a16.bin": bytes(400_000)}, {"table-values"}),
    "two graphs": ({DIT: GRAPHS[DIT.replace("dit", "vae")]}, {"duplicate-cache"}),
    "two platforms": ({DIT: GRAPHS["aot/mt6897/np7/64x64/dit.bin"]}, {"duplicate-cache"}),
    "empty graph": ({"new/96x96_vae.dla": b""}, {"cache-miss"}),
}


@pytest.mark.parametrize("form", ["loose", "stored", "deflated"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_planted_fault_gets_its_cause(tmp_path, form, fault):
    change, expected = FAULTS[fault]
    files, source = FILES | GRAPHS | change, tmp_path / "model"
    if form != "loose":
        files = {"m.zip": zipped(files, getattr(zipfile, f"ZIP_{form.upper()}"))}
    write_files(source, files)
    assert causes(locked(tmp_path, source if form == "loose" else source / "m.zip")) == expected


@pytest.mark.parametrize("source", ["model", "model/m.zip"])
def test_a_faulty_table_is_named_with_where_it_was_read(tmp_path, source):
    files = FILES | FAULTS["int16"][0] | FAULTS["many nans"][0]
    write_files(tmp_path / "model", files if source == "model" else {"m.zip": zipped(files)})
    preflight = Preflight(locked(tmp_path, tmp_path / "model", more="\n  archives: '*.zip'"), None)
    for check in ("table-dtype", "table-values", "shared-tables"):
        assert CHECKS[check](preflight)[0].message.endswith(f"Read from {tmp_path / source}.")


def test_every_tensor_of_a_safetensors_table_is_scanned(tmp_path):
    rows = {f"step{n}": VALUES[n * 500 :][: 600 - n].astype("<f4") for n in range(7)}
    rows["step5"][9] = np.nan
    model = write_files(tmp_path / "model", FILES | GRAPHS | {"steps_7.bin": save(rows)})
    assert causes(locked(tmp_path, model)) == {"table-values"}


@pytest.mark.parametrize("ranges", [True, False])
def test_a_zip_on_a_host_is_compared_with_the_lock_and_with_the_phone(tmp_path, ranges):
    inside = {f"top/{name}": data for name, data in FILES.items()}
    with Origin(with_listing(GRAPHS | {"m.zip": zipped(inside)}), ranges=ranges) as origin:
        matrix = locked(tmp_path, origin.url, more="\n  archives: {path: '*.zip', strip: 1}")
        assert causes(matrix) == set()
        assert ("m.zip" in origin.downloads()) != ranges
        origin.files["m.zip"] = zipped(inside | {"top/weights.bin": FILES["weights.bin"][::-1]})
        origin.files = with_listing({k: v for k, v in origin.files.items() if k != "files.json"})
        assert "weights.bin" in CHECKS["lock"](Preflight(matrix, None))[0].message
    lock = read_lock(matrix)
    assert {asset.path for asset in lock.required} == FILES.keys()
    assert judge_assets(matrix, lock.required, lock.assets, lock.required) == []


def link():
    info = zipfile.ZipInfo("link")
    info.external_attr = 0o120777 << 16
    return zipped({info: b"/etc"})


def huge():
    data = bytearray(zipped({"w": b"w"}))
    place = data.rindex(b"PK\x01\x02") + 24
    data[place : place + 4] = (4_000_000_000).to_bytes(4, "little")
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        *((zipped({name: b"x"}), "not inside") for name in ("../x", "/x", "a\\..\\..\\x", "C:/x")),
        (link(), "symbolic link"),
        (huge(), "would unpack to 3.7 GB"),
        (zipped(FILES)[:-100], "cut short"),
        (b"no", "not a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused(tmp_path, data, words):
    with pytest.raises(FarmError, match=words):
        write_lock(write_files(tmp_path, {"m.zip": data}) / "m.zip", tmp_path / "lock")


@pytest.mark.parametrize("hashes", [True, False])
def test_a_fallback_with_other_weights_of_the_same_size(tmp_path, monkeypatch, hashes):
    monkeypatch.setattr("farm.model.preflight.shared._MOST_HASHED", 1000)
    publish = with_listing if hashes else dict
    with Origin(with_listing(FILES | GRAPHS)) as first, Origin(publish(FILES | GRAPHS)) as other:
        matrix = locked(tmp_path, first.url, other.url)
        assert causes(matrix) == set()
        other.files = publish(FILES | GRAPHS | {"weights.bin": FILES["weights.bin"][::-1]})
        assert causes(matrix) == {"source-down"}


def test_another_chips_graphs_are_never_asked_for(tmp_path):
    matrix = locked(tmp_path, write_files(tmp_path / "model", FILES | GRAPHS))
    narrowed = matrix.model_copy(update={"chips": {"9400": matrix.chips["9400"]}})
    assert {asset.path for asset in read_lock(narrowed).required} == FILES.keys()
    matrix.path.write_text(matrix.path.read_text().replace("compiled: aot", "compiled: slip"))
    matrix = load_matrix(matrix.path)
    lock = read_lock(matrix)
    held = [asset for asset in lock.assets if "mt6897" not in asset.path]
    assert judge_assets(matrix, lock.required, lock.assets, held, "mt6991") == []


def test_graphs_that_did_not_change_with_the_model_are_stale(tmp_path):
    def states():
        return [each.state for each in cache_states(Preflight(matrix, None))]

    model = write_files(tmp_path / "model", FILES | GRAPHS)
    matrix = locked(tmp_path, model)
    assert states() == ["published"] * 4
    renewed = {path: data[::-1] for path, data in GRAPHS.items() if path.startswith("new")}
    write_files(model, renewed | {"weights.bin": b"retrained"})
    (model / DIT).rename(
        write_files(model, {DIT.replace("np8", "np9"): b""}) / DIT.replace("np8", "np9")
    )
    for _ in range(2):
        assert states() == ["missing", "stale", "published", "published"]
        locked(tmp_path, model)


def judged(data, declared, name=""):
    return dtype.sample(lambda at, size: data[at : at + size], len(data), name).judged_as(declared)


def test_integer_tables_are_told_apart_and_a_graph_is_not_guessed_at():
    tables = {
        "int16": FILES["pos_w8a16.bin"],
        "uint16": (VALUES * 6000 + 32768).astype("<u2").tobytes(),
        "int8": (VALUES * 24).astype("i1").tobytes(),
        "uint8": (VALUES * 24 + 128).astype("u1").tobytes(),
        "fp16": FILES["pos_fp16.bin"],
        "fp32": VALUES.astype("<f4").tobytes(),
    }
    for kind, data in tables.items():
        assert {judged(data, declared) for declared in tables} == {kind}
    dead = np.where(np.arange(len(VALUES)) % 8, VALUES, VALUES * 1e-20).astype("<f4")
    assert judged(dead.tobytes(), "fp32") == "fp32"
    assert judged((dead.view("<u4") >> 16).astype("<u2").tobytes(), "bf16") != "fp16"
    for graph in Path(published.__file__).with_name("weights").rglob("*.onnx"):
        assert judged(graph.read_bytes(), "fp16") == "undecided"


def test_the_stored_samples_open():
    lock = read_contents(SAMPLES / "zipped.lock.json")
    assert (lock.revision, lock.details["w.bin"].archive) == ("0123abcd", "m.zip")
    manifest = parse_manifest((SAMPLES / "farm-cache-9500.json").read_bytes(), "sample")
    assert (manifest.platform, manifest.tiers[0].proof.result) == ("mt6993", "proved")


def test_a_zipped_model_passes_a_run_and_a_wrong_unpacked_file_fails_it(tmp_path):
    model = tmp_path / "model"
    published.write_model(model)
    published.write_support_list(model)
    shutil.make_archive(str(model / "tables"), "zip", model, "tables")
    shutil.rmtree(model / "tables")
    project = Project(tmp_path).only("9500")
    project.edit(
        virtual={"publish": str(model)}, model={"archives": ["*.zip"], "sources": [str(model)]}
    )
    (model / "support.json").rename(tmp_path / "support.json")
    matrix = load_matrix(project.matrix)
    write_lock(model, matrix.model.lock, matrix=matrix)
    (tmp_path / "support.json").rename(model / "support.json")
    project.edit(model={"sources": ["demo://primary"]})
    chosen = "preflight or asset or (agrees_with_golden and square-fp16-12steps)"
    assert len(project.run("-k", chosen).expect(0).cells) >= 2
    lock = yaml.safe_load(matrix.model.lock.read_text())
    next(row for row in lock["assets"] if "position" in row["path"])["sha256"] = "0" * 64
    matrix.model.lock.write_text(json.dumps(lock))
    assert project.run("-k", "asset").expect(1).causes() == {"9500": {"corrupt-asset"}}


def test_shared_tables_and_variants_pass_a_run_and_a_forgotten_table_fails_it(tmp_path):
    project, folder = Project(tmp_path), "/sdcard/Download/Painter"
    shutil.copy(Path(__file__).with_name("layout_driver.py"), project.folder / "mine.py")
    matrix = locked(project.folder, write_files(tmp_path / "model", FILES | GRAPHS))
    app = f"demo/app-104.apk, assets_dir: {folder}, leftovers: [{folder}]"
    project.matrix.write_text("virtual: true\n" + matrix.path.read_text().replace("app.apk", app))
    chosen = ("--profile=nightly", "--chip=9400", "-k", "preflight or every_asset or published_gr")
    run = project.run(*chosen).expect(0)
    assert [cell["outcome"] for cell in run.summary["cells"]].count("passed") == len(CHECKS) + 3
    failed = project.run("--chip=9400", "-k", "every_asset", env={"FORGETS": "steps_7"}).expect(1)
    assert failed.causes() == {"9400": {"missing-step-table"}}


@pytest.mark.parametrize("page", ["assets.md", "compiled-graphs.md"])
def test_the_manuals_examples_load(tmp_path, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        needed = "model:\n  tiers: [64]\n  steps: 6\n  prompts: [a]\n"
        chips = "" if "chips:" in example else "chips: [9400]\n"
        app = 'app: {apk: a.apk, driver: "a:B"}\n'
        (tmp_path / "m.yaml").write_text(app + chips + example.replace("model:\n", needed, 1))
        model = load_matrix(tmp_path / "m.yaml").model
        assert model.tables or model.archives or model.compiled
