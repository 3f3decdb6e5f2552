"""A debuggable build's private files: with real toybox, and in a run with no settings page."""

import hashlib
from pathlib import Path

import pytest
from support.driving import project
from support.real_adbd import RealAdbd
from support.runs import Project, phone_of

from farm.android import packages, run_as
from farm.demo.incidents import prepare
from farm.drivers import app_files
from farm.errors import InputError, Unsupported
from farm.facts import Asset
from farm.matrix.load import load_matrix
from farm.model.lock import Lock

DEMO = Path(__file__).parents[2] / "demo"
PACKAGE = "dev.dimensityfarm.demo"
APP = "app: {apk: a.apk, driver: a:B, assets_dir: files/模 型, compiled_dir: files/模 型/npu}\n"


def asset(path, data):
    return Asset(path, len(data), hashlib.sha256(data).hexdigest())


def test_run_as_lists_copies_and_removes(tmp_path):
    matrix = load_matrix(project(tmp_path / "project", APP))
    with RealAdbd(tmp_path) as rig:
        phone, graph = rig.phone(), bytes(range(256))
        packages.install(phone, [DEMO / "app-104.apk"], timeout=60)
        lock = Lock((), (), {asset("compiled/mt6991/vae.dla", graph): "mt6991"})
        assert app_files.find_compiled(phone, PACKAGE, lock) == []
        with pytest.raises(Unsupported, match="not debuggable"):
            app_files.list_assets(phone, matrix, PACKAGE)

        (rig.root / "data/system/debuggable").touch()
        model = rig.root / f"data/user/0/{PACKAGE}/files/模 型"
        (model / "npu").mkdir(parents=True)
        (model / "npu/7f$(x).bin").write_bytes(graph)
        (model / "vae.mnn").write_bytes(b"weights")
        held = [asset("npu/7f$(x).bin", graph), asset("vae.mnn", b"weights")]
        assert app_files.list_assets(phone, matrix, PACKAGE) == held
        (found,) = app_files.find_compiled(phone, PACKAGE, lock)
        assert found == asset("files/模 型/npu/7f$(x).bin", graph)
        run_as.pull(phone, PACKAGE, found.path, tmp_path / "copy/vae.dla")
        assert [path.read_bytes() for path in (tmp_path / "copy").iterdir()] == [graph]

        for whole in (".", "files/../..", f"/data/user/0/{PACKAGE}/"):
            with pytest.raises(InputError):
                run_as.remove(phone, PACKAGE, whole)
        app_files.clear_compiled(phone, matrix, PACKAGE)
        assert app_files.list_assets(phone, matrix, PACKAGE) == held[1:]


def test_a_debuggable_build_is_diagnosed_with_no_key_and_no_log_pattern(tmp_path):
    farm_project = Project(tmp_path)
    matrix = prepare("foreign-cache", tmp_path / "build", DEMO / "http_matrix.yaml")
    farm_project.matrix.write_text(matrix.read_text(encoding="utf-8"), encoding="utf-8")
    farm_project.edit(app={"log_facts": None, "http": {"assets": None}})
    with farm_project.phones("8400") as farm:
        farm.inject(farm.serials[0], "debuggable")
        run = farm_project.run("--chip", "8400", "-k", "npu_ran and square-fp16").expect(1)
        assert run.cell("npu_ran")["causes"][0] == "foreign-cache"
        assert not run_as.why_not(phone_of(farm), PACKAGE)
