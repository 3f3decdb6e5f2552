import json
import random
import subprocess
import sys
from dataclasses import replace

import pytest
from support.origins import Origin, model_files, sha, with_listing, write_files, write_matrix

from farm.errors import FarmError, InputError
from farm.facts import Asset
from farm.matrix.load import load_matrix
from farm.model.assets import judge_assets
from farm.model.lock import read_contents, read_lock
from farm.model.survey import write_lock

FILES = model_files()


@pytest.fixture
def matrix(tmp_path):
    model = write_files(tmp_path / "model", FILES)
    write_lock(model, tmp_path / "assets.lock.json")
    return load_matrix(write_matrix(tmp_path, model))


def farm_lock(folder, *arguments):
    command = [sys.executable, "-m", "farm", "assets", "lock", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_the_command_takes_its_defaults_from_the_matrix_and_says_what_changed(matrix, tmp_path):
    write_files(tmp_path / "model", {"dit.onnx": b"new", "vae.onnx": b"vae"})
    (tmp_path / "model/README.md").unlink()
    said = farm_lock(tmp_path, "--matrix", matrix.path).splitlines()
    assert said[:3] == ["added   vae.onnx", "changed dit.onnx", "removed README.md"]
    rows = {row["path"]: row for row in json.loads(matrix.model.lock.read_text())["assets"]}
    assert rows["dit.onnx"] == {"path": "dit.onnx", "bytes": 3, "sha256": sha(b"new")}
    assert rows["tables/fp16/position.bin"]["dtype"] == "fp16"
    assert rows["tables/w8a16/steps_7.bin"]["dtype"] == "int16"


def test_the_command_needs_no_project_and_leaves_out_its_own_lock(tmp_path):
    write_files(tmp_path, {"w.bin": b"w"})
    assert "1 added" in farm_lock(tmp_path, ".")
    assert "no change" in farm_lock(tmp_path, ".")


def test_published_hashes_spare_the_download(tmp_path):
    rows = [{"path": "a", "size": 1, "sha256": sha(b"a")}, {"path": "b", "size": 1}]
    with Origin({"files.json": json.dumps(rows).encode(), "a": b"a", "b": b"b"}) as origin:
        write_lock(origin.url, tmp_path / "lock")
    assert origin.downloads() == ["files.json", "b"]
    assert read_contents(tmp_path / "lock").assets == (
        Asset("a", 1, sha(b"a")),
        Asset("b", 1, sha(b"b")),
    )


def test_a_failure_leaves_the_old_lock(matrix, tmp_path):
    before = matrix.model.lock.read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64
    write_files(tmp_path / "model", {"dit.onnx": pointer})
    (tmp_path / "empty").mkdir()
    for source, words in (("model", "LFS pointer"), ("empty", "no files"), ("gone", "No such")):
        with pytest.raises(FarmError, match=words):
            write_lock(tmp_path / source, matrix.model.lock)
    assert matrix.model.lock.read_bytes() == before


def test_only_a_lock_is_overwritten(matrix, tmp_path):
    lock = matrix.model.lock
    with Origin(with_listing(FILES)) as origin:
        with pytest.raises(InputError, match="is not a lock"):
            write_lock(origin.url, matrix.path)
        lock.write_text("<<<<<<< HEAD\n" + lock.read_text())
        assert len(write_lock(origin.url, lock).added) == len(FILES)
        lock.write_text('{"format": 2, "assets": []}')
        with pytest.raises(InputError, match="Upgrade"):
            write_lock(origin.url, lock)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_saved_on_windows_is_read(matrix, encoding):
    before, path = read_lock(matrix), matrix.model.lock
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert read_lock(matrix) == before


def test_a_damaged_lock_gives_assets_or_our_error(matrix):
    rng, path, refused = random.Random(0), matrix.model.lock, 0
    text = path.read_bytes()
    for _ in range(300):
        at = rng.randrange(len(text))
        path.write_bytes(text[:at] + rng.choice([b"", b"-", b"[", b"\xff"]) + text[at + 1 :])
        try:
            read_lock(matrix)
        except InputError as error:
            refused += path.name in error.message
    assert refused > 100


def test_compiled_and_optional_files_are_not_part_of_the_model(matrix, tmp_path):
    lock = read_lock(matrix)
    required = {path for path in FILES if path.startswith(("tables", "dit"))}
    assert {asset.path for asset in lock.required} == required
    assert lock.compiled[sha(FILES["compiled/mt6991/half/dit.bin"])] == {"mt6991"}
    assert lock.download_bytes("mt6993") == sum(len(FILES[path]) for path in required) + 200
    write_files(tmp_path / "model", {"README.md": b"new", "compiled/mt6897/half/dit.bin": b"new"})
    write_lock(tmp_path / "model", matrix.model.lock)
    assert read_lock(matrix).model_hash == lock.model_hash
    assert read_lock(matrix).caches_hash != lock.caches_hash


def test_a_phone_is_judged_against_the_lock(matrix):
    lock = read_lock(matrix)

    def judge(found):
        return {f.cause: f.message for f in judge_assets(matrix, lock.required, lock.assets, found)}

    assert judge([*lock.required, Asset("compiled/other.bin", 1, "0" * 64)]) == {}
    thin = judge([a for a in lock.required if "steps_8" in a.path or "position" in a.path])
    assert "for 6, 7 steps" in thin["missing-step-table"]
    assert thin["missing-asset"] == "The phone lacks dit.onnx."
    graph = next(iter(lock.platforms))
    for damaged in (replace(graph, sha256="0" * 64), replace(graph, bytes=1)):
        assert graph.path in judge([*lock.required, damaged])["corrupt-asset"]


def test_with_no_lock_tables_are_judged_by_name(matrix):
    found = [Asset(path, 1, "") for path in FILES if path != "tables/fp16/steps_7.bin"]
    assert [finding.cause for finding in judge_assets(matrix, (), (), found)] == [
        "missing-step-table"
    ]
