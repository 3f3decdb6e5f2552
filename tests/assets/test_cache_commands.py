"""Compiled graphs, from a phone to the published model."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.runs import Project

from farm.app.picture import Picture
from farm.demo import published
from farm.errors import InputError
from farm.facts import Graph
from farm.tools.cache.collect import judge_proof
from farm.tools.cache.compiled_files import lay_out


def farm(project, *arguments, code=0):
    command = [sys.executable, "-m", "farm", *map(str, arguments)]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def test_collecting_and_publishing_turns_the_cache_check_green(tmp_path):
    model, graphs = tmp_path / "model", tmp_path / "graphs"
    published.write_model(model)
    published.write_support_list(model)
    shutil.rmtree(model / "compiled/mt6993")
    project = Project(tmp_path).only("9500")
    project.edit(
        virtual={"publish": str(model), "phones": ["9500", "9500"]},
        model={"tiers": {"square-w8a16": None, "tall-w8a16": None}},
    )
    farm(project, "assets", "lock")
    assert "9500  missing" in farm(project, "cache", "status", code=1)

    said = farm(project, "cache", "collect", "--chip", 9500, "--output", graphs, "--missing")
    assert "proved   square-fp16: 5 virtual files" in said and "farm assets lock" in said
    manifest = json.loads((graphs / "farm-cache-9500.json").read_text())
    (tier,) = manifest["tiers"]
    assert (manifest["platform"], tier["adapter_version"][0], tier["virtual"]) == (
        "mt6993",
        "9",
        True,
    )
    assert tier["proof"]["twin"] and tier["proof"]["pixels"] == tier["proof"]["cold_pixels"] != ""
    assert not (model / "compiled/mt6993").exists()

    shutil.copytree(graphs, model, dirs_exist_ok=True)
    farm(project, "assets", "lock")
    run = project.run("--profile=nightly", "-k", "published_graphs or preflight").expect(0)
    assert run.cell("published_graphs")["outcome"] == "passed"
    assert run.summary["model"] == tier["model"]


def test_graphs_of_a_tier_with_no_golden_are_collected_but_not_proved(tmp_path):
    project = Project(tmp_path).only("9500")
    shutil.rmtree(project.folder / "golden/square-fp16")
    arguments = ("--chip", 9500, "--tier", "square-fp16", "--output", tmp_path / "graphs")
    said = farm(project, "cache", "collect", *arguments, code=75)
    assert "unproved square-fp16: 5 virtual files" in said and "golden" in said


def test_files_that_the_app_does_not_download_fail_their_proof(tmp_path):
    project = Project(tmp_path, "cache-miss").only("9400")
    project.edit(app={"compiled_dir": "no_backup/model/compiled"})
    arguments = ("--chip", 9400, "--tier", "square-fp16", "--output", tmp_path / "graphs")
    with project.phones("9400") as phones:
        phones.inject(phones.serials[0], "debuggable")
        said = farm(project, "cache", "collect", *arguments, code=1)
    assert "did not download compiled/mt6991" in said and "Do not publish" in said
    manifest = json.loads((tmp_path / "graphs/farm-cache-9400.json").read_text())
    assert manifest["tiers"][0]["proof"]["result"] == "failed"


def test_files_in_a_shared_folder_are_taken_and_marked_if_they_cannot_be_proved(
    folder_app, tmp_path
):
    project, graphs = folder_app, tmp_path / "graphs"
    said = farm(project, "cache", "collect", "--chip", 9400, "--output", graphs, code=75)
    assert "unproved half: 2 virtual files" in said and "cannot be made to download" in said
    assert (graphs / "aot/mt6991/vae.bin").read_text() == "compiled vae"


@pytest.mark.parametrize(
    ("budget", "changes", "result"),
    [
        (60, {"seconds": 20}, "proved"),
        (60, {"seconds": 200}, "failed"),
        (60, {"seconds": 20, "paused": True}, "unproved"),
        (300, {"seconds": 20}, "unproved"),
        (None, {"seconds": 20}, "unproved"),
        (None, {"graphs": (Graph("dit", "restored"),)}, "unproved"),
        (None, {"graphs": (Graph("dit", "restored"), Graph("vae", "restored"))}, "proved"),
        (60, {"seconds": 20, "graphs": (Graph("dit", "compiled"),)}, "failed"),
    ],
)
def test_time_proves_the_files_only_if_a_compile_would_be_over_budget(budget, changes, result):
    image = next((Path(__file__).parents[2] / "golden").rglob("*.png")).read_bytes()
    cold = replace(Picture.from_bytes(image, None), seconds=240)
    assert judge_proof(cold, replace(cold, **changes), [], ["dit", "vae"], budget).result == result


GLOBS = {"dit": "aot/mt6993/np*/512x512/dit.bin", "dit2": "aot/mt6993/np*/512x512/dit2.bin"}


@pytest.mark.parametrize(
    ("globs", "graphs", "new", "expected"),
    [
        (
            GLOBS, [], ["/sdcard/m/aot/mt6993/np7/512x512/dit.bin", "./cache/dit2.dla", "./log"],
            {"aot/mt6993/np7/512x512/dit.bin": 0, "aot/mt6993/np9/512x512/dit2.bin": 1},
        ),
        (
            GLOBS, [Graph("dit", "compiled", file="c/91"), Graph("dit2", "compiled", file="c/17")],
            ["c/91", "c/17"],
            {"aot/mt6993/np9/512x512/dit.bin": 0, "aot/mt6993/np9/512x512/dit2.bin": 1},
        ),
        ({"": "np*/*"}, [], ["./cache/a1", "./cache/b2"], {"np9/a1": 0, "np9/b2": 1}),
    ],
)  # fmt: skip
def test_files_are_laid_out_as_the_matrix_says(globs, graphs, new, expected):
    assert lay_out(globs, graphs, new, "9") == {path: new[at] for path, at in expected.items()}


@pytest.mark.parametrize(("new", "star"), [(["c/91", "c/17"], "9"), (["dit", "dit2"], "/../..")])
def test_a_file_is_never_given_a_guessed_or_outside_path(new, star):
    with pytest.raises(InputError):
        lay_out(GLOBS, [], new, star)
