import json
import subprocess
import sys

import numpy as np
import pytest
from support.pictures import drifted, encode, photo

GOLDEN = photo(1, (128, 128))
DRIFTED = drifted(GOLDEN, np.random.default_rng(0))


def compare(*args):
    command = [sys.executable, "-m", "farm", "compare", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content if isinstance(content, bytes) else encode(content))
    return path


def test_folders_are_matched_by_name_and_nothing_is_passed_over(tmp_path):
    names = ["same.png", "sub/漂移.PNG", "bgr.png", "short.png", "gone.png"]
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    golden = folder(tmp_path / "g", dict.fromkeys(names, GOLDEN) | {"lfs.png": pointer})
    images = [GOLDEN, DRIFTED, DRIFTED[..., ::-1], encode(GOLDEN)[:999]]
    others = {"new.png": GOLDEN, "lfs.png": GOLDEN, "._same.png": b"x", "notes.txt": b"x"}
    actual = folder(tmp_path / "a", dict(zip(names, images, strict=False)) | others)

    result = compare(golden, actual, "--json", "--heatmaps", tmp_path / "maps")

    rows = {row["name"]: row for row in json.loads(result.stdout)}
    assert {name: (row["passed"], row["verdict"], row["cause"]) for name, row in rows.items()} == {
        "same.png": (True, "match", None),
        "sub/漂移.PNG": (True, "drift", None),
        "bgr.png": (False, "broken", "channels"),
        "short.png": (False, "broken", "truncated"),
        "gone.png": (False, "broken", "missing"),
        "lfs.png": (False, "broken", "lfs-pointer"),
        "new.png": (False, "no-golden", None),
    }
    assert "git lfs pull" in rows["lfs.png"]["message"]
    assert result.returncode == 1
    assert [path.name for path in (tmp_path / "maps").iterdir()] == ["bgr.png.heatmap.png"]


@pytest.mark.parametrize(
    ("options", "code", "start"),
    [
        ([], 0, "pass  a.png  drift"),
        (["--strict"], 1, "FAIL  a.png  drift"),
        (["--threshold", "likeness=0.999"], 1, "FAIL  a.png  different"),
    ],
)
def test_two_files(tmp_path, options, code, start):
    folder(tmp_path, {"g.png": GOLDEN, "a.png": DRIFTED})
    result = compare(tmp_path / "g.png", tmp_path / "a.png", *options)
    assert (result.returncode, result.stdout[: len(start)]) == (code, start)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["g.png", "absent.png"], "does not exist"),
        (["g.png", "empty"], "is a folder"),
        (["empty", "empty"], "holds an image"),
        (["g.png", "g.png", "--threshold=nose=3"], "The names are"),
    ],
)
def test_a_wrong_call_is_a_usage_error(tmp_path, monkeypatch, args, words):
    (folder(tmp_path, {"g.png": GOLDEN}) / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    result = compare(*args)
    assert result.returncode == 4
    assert words in result.stderr
