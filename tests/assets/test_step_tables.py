import io
import pickle
import zipfile

import numpy as np
import pytest
from support.origins import Origin, model_files, write_files, write_matrix

from farm.facts import Asset
from farm.matrix.load import load_matrix
from farm.model.assets import judge_assets
from farm.model.lock import read_lock
from farm.model.preflight import Preflight
from farm.model.preflight.readings import read_step_tables
from farm.model.step_tables import step_tables
from farm.model.survey import write_lock

SEVEN = "tables/fp16/steps_7.bin"
FILES = model_files()
ALL = {(tier, steps) for tier in ("half", "quant") for steps in (6, 7, 8)}


def floats(count):
    return np.random.default_rng(1).normal(size=count).astype("<f2").tobytes()


def locked(folder, files, old="", new=""):
    path = write_matrix(folder, write_files(folder / "m", files))
    path.write_text(path.read_text().replace(old, new))
    matrix = load_matrix(path)
    write_lock(folder / "m", folder / "assets.lock.json", matrix=matrix)
    return matrix


def doubts(matrix, platform="mt6993"):
    readings = pickle.loads(pickle.dumps(read_step_tables(Preflight(matrix, None))))
    lock, tiers = read_lock(matrix), matrix.model.tiers
    found = {
        key: step_tables(matrix, lock, readings, platform, tiers[key[0]], key[1]) for key in ALL
    }
    return {key: str(tables.doubt) for key, tables in found.items() if not tables.sound}


def test_sound_tables_are_named_with_their_locked_hashes(tmp_path):
    matrix = locked(tmp_path, FILES)
    lock, half = read_lock(matrix), matrix.model.tiers["half"]
    assert doubts(matrix) == {}
    unread = step_tables(matrix, lock, {}, "mt6993", half, 7)
    assert unread.files == tuple(a for a in lock.assets if a.path == SEVEN) and not unread.sound
    assert not step_tables(matrix, lock, {}, "mt6993", half, 9).files


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (FILES["tables/w8a16/steps_7.bin"], "holds fp16"),
        (bytes(4096), "holds fp16"),
        (b"\x00\x3c" * 2048, "holds fp16"),
        (b"\x1f\x8b\x08" + floats(2048)[3:], "holds fp16"),
        (floats(2047) + b"\x00\x7e", "NaN"),
        (None, "does not require"),
    ],
)
def test_a_table_that_is_wrong_unreadable_or_absent_proves_nothing(tmp_path, data, words):
    files = {path: each for path, each in (FILES | {SEVEN: data}).items() if each}
    found = doubts(locked(tmp_path, files))
    assert found.keys() == {("half", 7)} and words in found["half", 7]


@pytest.mark.parametrize(
    ("data", "counts", "words"),
    [(FILES["tables/fp16/steps_8.bin"], {7, 8}, "the same as"), (floats(1024), {6, 7, 8}, "size")],
)
def test_another_counts_table_proves_neither_count(tmp_path, data, counts, words):
    found = doubts(locked(tmp_path, FILES | {SEVEN: data}))
    assert {count for _, count in found} == counts and words in found["half", 7]


@pytest.mark.parametrize(
    ("data", "counts", "words"),
    [
        (floats(2048)[:2048] + bytes(2048), {7}, "unlike"),
        ((np.frombuffer(floats(2048), "<f2") / 200).tobytes(), {7}, "unlike"),
        (floats(2048), set(), ""),
    ],
    ids=["half written", "wrongly scaled", "sound"],
)
def test_fair_numbers_that_are_unlike_the_other_counts_prove_nothing(tmp_path, data, counts, words):
    found = doubts(locked(tmp_path, FILES | {SEVEN: data}))
    assert {count for _, count in found} == counts and all(words in why for why in found.values())


def test_a_table_that_is_cut_short_proves_nothing_though_the_sizes_still_grow(tmp_path):
    growing = {f"tables/fp16/steps_{n}.bin": floats(512 * n) for n in (6, 7, 8)}
    assert doubts(locked(tmp_path, FILES | growing)) == {}
    cut = growing | {SEVEN: growing[SEVEN][:-500]}
    assert "size" in doubts(locked(tmp_path, FILES | cut))["half", 7]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  step_table: tables/{precision}/steps_{steps}.bin\n", ""),
        ("  lock: assets.lock.json\n", ""),
        ("  sources: ", "  # "),
        ('"*.md"', '"tables/*"'),
    ],
)
def test_a_matrix_that_says_too_little_proves_no_count(tmp_path, old, new):
    assert doubts(locked(tmp_path, FILES, old, new)).keys() == ALL


def test_a_table_of_another_platform_is_not_this_chips(tmp_path):
    files = {path.replace("tables/", "mt6993/"): data for path, data in FILES.items()}
    matrix = locked(tmp_path, files, "tables/", "mt6993/")
    assert (doubts(matrix), doubts(matrix, "mt6899").keys()) == ({}, ALL)


def test_only_the_locked_bytes_count_and_only_if_they_were_all_read(tmp_path, monkeypatch):
    matrix = locked(tmp_path, FILES)
    write_files(tmp_path / "m", {SEVEN: floats(2048)})
    found = doubts(matrix)
    assert found.keys() == {("half", 7)} and "not the locked" in found["half", 7]
    monkeypatch.setattr("farm.model.preflight.tables._MOST_SCANNED", 0)
    large = locked(tmp_path, FILES | {"tables/fp16/steps_8.bin": floats(200_000)})
    assert "only samples" in doubts(large)["half", 8]
    with Origin({}) as origin:
        assert doubts(load_matrix(write_matrix(tmp_path, origin.url))).keys() == ALL


@pytest.mark.parametrize("glob", ["*.zip", "tables.zip"])
def test_an_optional_archive_makes_none_of_its_files_optional(tmp_path, glob):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, content in (FILES | {"extra.bin": b"1"}).items():
            archive.writestr(path, content)
    settings = f'optional: ["*.md", "{glob}"]\n  archives: [tables.zip]'
    matrix = locked(tmp_path, {"tables.zip": data.getvalue()}, 'optional: ["*.md"]', settings)
    lock = read_lock(matrix)
    held = [Asset(path, len(each), "") for path, each in FILES.items() if path != SEVEN]
    findings = judge_assets(matrix, lock.required, lock.assets, held)
    assert [each.cause for each in findings] == ["missing-step-table", "missing-asset"]
    assert doubts(matrix) == {}
