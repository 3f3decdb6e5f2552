"""Nineteen demo builds, through real pytest runs on a virtual phone."""

import json
from pathlib import Path

import pytest
from support.summaries import farm

from farm.demo.builds import Flaw, make_build
from farm.demo.incidents import HEALTHY, prepare

ROOT = Path(__file__).parents[2]
TEST = "suites/test_install.py::test_every_step_count_is_offered"
BAD = 214


@pytest.fixture
def matrix(tmp_path):
    for code in range(201, 220):
        make_build(tmp_path / f"apks/{code}.apk", code, [Flaw.ONE_STEP_TABLE] * (code >= BAD))
    return prepare(HEALTHY, tmp_path, ROOT / "device_matrix.yaml")


def bisect(matrix, *args):
    folder = matrix.parent
    ours = ["--matrix", matrix, "--results", folder / "runs", "-o", f"cache_dir={folder}/cache"]
    return farm("bisect", folder / "apks", TEST, "--chip", "9400", *args, *ours, cwd=ROOT)


def test_bisect_and_history_name_the_bad_build(matrix, tmp_path):
    done = bisect(matrix, "-k", "square-fp16")
    assert f"First bad build: {BAD} " in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0 and len(list((tmp_path / "runs").iterdir())) <= 2 + 5
    history = json.loads(farm("history", "--matrix", matrix, "--json").stdout)
    (failure,) = history["failures"]
    codes = [failure[end]["version_code"] for end in ("last_good", "first_bad")]
    assert (history["build"]["version_code"], codes) == (219, [BAD - 1, BAD])
    assert failure["cause"] == "missing-step-table"


def test_bisect_refuses_more_than_one_cell(matrix):
    done = bisect(matrix, "-v")
    assert done.returncode == 4 and "selects 3" in done.stderr, done.stdout + done.stderr
