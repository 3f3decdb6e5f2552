"""The matrix that `farm init` writes, a release build, and AOSP's own adbd, mksh and toybox."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml
from support.driving import ROOT, run
from support.real_adbd import RealAdbd

from farm.android.apk import read_build
from farm.cli.starter import matrix_text
from farm.cli.template import write_project

STORAGE_STATS = """#!/system/bin/sh
[[ $2 = get-package-storage-stats ]] || exit 1
size=$(du -sk /data/user/0/$3 2>/dev/null | cut -f1)
print "code: 0 bytes\\ndata: $((size * 1024)) bytes\\ncache: 0 bytes"
"""


@pytest.fixture
def rig(tmp_path):
    with RealAdbd(tmp_path) as rig:
        rig.run_an_app()
        (rig.root / "system/bin/cmd").write_text(STORAGE_STATS)
        (rig.root / "system/bin/cmd").chmod(0o755)
        argv = rig.in_namespace([sys.executable, ROOT / "tests/support/release_app.py", rig.root])
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"ready\n"
            yield rig
            server.kill()


def build(folder, bug):
    with zipfile.ZipFile(shutil.copy(ROOT / "demo/app-104.apk", folder / f"{bug}.apk"), "a") as apk:
        apk.writestr("assets/bug", bug)
    return folder / f"{bug}.apk"


def test_a_healthy_build_is_verified_and_each_headline_bug_fails(rig, tmp_path):
    healthy = read_build([build(tmp_path, "none")])
    assert not healthy.debuggable
    folder = tmp_path / "project"
    matrix = yaml.safe_load(matrix_text(folder, healthy, "http", ()))
    matrix["model"] |= {"tiers": {"square": "128x128 fp16"}, "steps": "6-8"}
    matrix |= {"adb_servers": [rig.address], "budgets": {"cpu_image": "60s"}}
    write_project(folder, ("conftest.py", "suites/*.py"), {"device_matrix.yaml": yaml.dump(matrix)})

    def test(bug):
        done = run(folder, "pytest", "--apk", build(tmp_path, bug))
        print(done.stdout)
        results = folder / "farm-results"
        cells = json.loads((results / "summary.json").read_text())["cells"]
        causes = {each for cell in cells if cell["outcome"] == "failed" for each in cell["causes"]}
        chip = json.loads((results / "support.json").read_text())["chips"]["9500"]
        return done.returncode, causes, chip["status"]

    assert test("none") == (1, {"no-golden"}, "untested")
    assert run(folder, "farm", "golden", "approve").returncode == 0
    assert test("none") == (0, set(), "verified")
    assert test("int16") == (1, {"flat-image"}, "failing")
    assert test("missing") == (1, {"missing-step-table"}, "failing")
