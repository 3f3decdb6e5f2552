"""The standard suites and the commands, with demo/ui_matrix.yaml and nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from support.runs import ONE_IMAGE, Project, commands, phone_of

from farm.android import packages
from farm.demo.incidents import prepare
from farm.pool import leases

ROOT = Path(__file__).parents[2]
MATRIX = ROOT / "demo/ui_matrix.yaml"


def project_for(incident, folder):
    project = Project(folder)
    project.matrix.write_text(prepare(incident, folder / "build", MATRIX).read_text())
    return project


def farm_ui(*args, cwd=ROOT, env=None):
    argv = [sys.executable, "-m", "farm", "ui", *map(str, args)]
    return subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


def test_the_healthy_demo_is_green(tmp_path):
    run = project_for("healthy", tmp_path).run("--chip", "9500").expect(0)
    judged = [c for c in run.cells if "golden" in c["test"] or "offered" in c["test"]]
    assert len(judged) == 7 and {cell["outcome"] for cell in judged} == {"passed"}
    assert run.cell("every_asset_arrived")["outcome"] == "passed"


@pytest.mark.parametrize(
    ("incident", "keyword", "cause"),
    [
        ("int16-table", ONE_IMAGE, "flat-image"),
        ("missing-tables", "count_is_offered and square-fp16", "missing-step-table"),
    ],
)
def test_an_incident_is_caught_from_the_screen(tmp_path, incident, keyword, cause):
    run = project_for(incident, tmp_path).run("--chip", "9400", "-k", keyword).expect(1)
    assert run.causes() == {"9400": {cause}}


def test_dump_opens_the_app_on_a_virtual_phone():
    done = farm_ui("dump", "--matrix", MATRIX, "--chip", "8300")
    assert 'tap    "Download model"' in done.stdout, done.stderr
    assert "text   {id: notice}  # 'Nobody has verified this chip.'" in done.stdout


def test_try_plays_steps_on_the_app_as_it_is(tmp_path):
    project = project_for("healthy", tmp_path)
    with project.phones("9400") as farm:
        phone, image = phone_of(farm), tmp_path / "image.png"
        assert "Install the app" in farm_ui("try", "download", cwd=project.folder).stderr
        packages.install(phone, [ROOT / "demo/app-104.apk"], timeout=60)
        installs = commands(farm, ("pm install", "pm uninstall", "pm clear"))
        assert "download step 2 (wait" in farm_ui("try", "download", cwd=project.folder).stdout
        options = ("--tier", "tall-w8a16", "--output", image, "--serial", phone.serial)
        done = farm_ui("try", "generate", *options, cwd=project.folder)
        assert 'generate step 1 (tap: "Tall · fast")' in done.stdout, done.stderr
        assert Image.open(image).size == (96, 128)
        assert commands(farm, ("pm install", "pm uninstall", "pm clear")) == installs
        env = os.environ | {"ADB_SERVER_SOCKET": f"tcp:{farm.address}"}
        no_matrix = farm_ui("dump", cwd=tmp_path, env=env)
        assert "# dev.dimensityfarm.demo" in no_matrix.stdout, no_matrix.stderr
        assert leases.holder(phone) is None
