"""What the review offers, and what accepting it does to the next run."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.golden_project import BGR, CAT, CAT_DRIFTED, DOG, FLAT
from support.pictures import drifted, encode, photo
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.errors import InputError
from farm.goldens import check
from farm.goldens.approval import Approval
from farm.goldens.candidates import images_of
from farm.goldens.store import request_name
from farm.matrix.cells import ImageRequest, variant_of
from farm.outputs import page_mark
from farm.results.summary import CellRecord, TraceFault, TraceRecord
from farm.tools.review.changes import find_changes
from farm.tools.review.page import still_to_come

CHIPS = ("9400", "9500", "8400")
SLIGHT, DOG_DRIFTED = (drifted(image, np.random.default_rng(5)) for image in (CAT, DOG))
BIRD = photo(3, (128, 128))


def on_chips(*images):
    return zip(CHIPS, images, strict=False)


def approval_of(project):
    return Approval(project.matrix, images_of(project.summary, project.results, project.matrix))


def offered(project):
    groups = find_changes(approval_of(project))
    return {g.kind: " ".join(s.candidate.provenance.chip for s in g.shots) for g in groups}


ALL = " ".join(CHIPS)


@pytest.mark.parametrize(
    ("images", "setup", "expected"),
    [
        ((DOG, DOG, DOG_DRIFTED), {"options": {"sampler": "lcm"}}, {"options": ALL}),
        ((DOG, DOG, DOG_DRIFTED), {"code": 112}, {"all": ALL}),
        ((SLIGHT, SLIGHT, SLIGHT), {"code": 112}, {"all": ALL}),
        ((DOG, DOG, BIRD), {"code": 112}, {"all": "9400 9500", "outlier": "8400"}),
        ((BIRD, DOG, DOG_DRIFTED), {"code": 112}, {"all": "9500 8400", "outlier": "9400"}),
        ((DOG, CAT, CAT_DRIFTED), {"code": 112}, {"chip": "9400"}),
        ((DOG, DOG, DOG_DRIFTED), {"model": "m2"}, {"model": ALL}),
        ((SLIGHT, SLIGHT, SLIGHT), {"model": "m2"}, {"model": ALL}),
        ((BGR, BGR, BGR), {"model": "m2"}, {"suspect": ALL}),
        ((SLIGHT,), {"firmware": "fw2"}, {"firmware": "9400"}),
        ((DOG,), {"firmware": "fw2"}, {"firmware": "9400"}),
    ],
)
def test_a_change_is_offered_once_and_then_passes_exactly(pinned, images, setup, expected):
    pinned.run(*on_chips(*images), **setup)
    assert offered(pinned) == expected
    pinned.accept(*[n for n, cell in enumerate(pinned.summary.cells) if cell.chip in str(expected)])
    assert offered(pinned) == {}
    assert not any(pinned.run(*on_chips(*images), **setup))
    assert {cell.images[0].strength for cell in pinned.summary.cells} == {"exact"}
    if "firmware" in expected or "chip" in expected:
        assert pinned.run(("9500", CAT), ("8400", CAT_DRIFTED)) == [None, None]


@pytest.mark.parametrize("setup", [{"code": 112}, {"model": "m2"}, {"seed": 8}], ids=str)
@pytest.mark.parametrize("third", [DOG, DOG_DRIFTED, BIRD, FLAT], ids=range(4))
def test_a_picture_that_is_not_accepted_stays_red(pinned, setup, third):
    pinned.run(*on_chips(DOG, DOG, third), **setup)
    pinned.accept(0, 1)
    first, second, last = pinned.run(*on_chips(DOG, DOG, third), **setup)
    assert (first, second) == (None, None) and last


def with_traces(project, data, diverged):
    (project.results / "t.npz").write_bytes(data)
    saved = {"actual": "t.npz", "sha256": hashlib.sha256(data).hexdigest(), "reference": "old"}
    for cell in project.summary.cells:
        first = TraceFault(name="x", kind="error") if cell.chip in diverged else None
        request = cell.images[0].model_dump(include={"prompt", "seed", "tier", "steps"})
        cell.traces = [TraceRecord(**request, **saved, first=first)]
    project.save()


def references(project):
    request = ImageRequest("a cat", 7, project.matrix.model.tiers["small"], 12)
    setup = {"matrix": project.matrix, "virtual": False, "model": "m1", "firmware": "fw1"}
    return [check.trace_reference(request, chip=chip, **setup).read_bytes() for chip in CHIPS]


@pytest.mark.parametrize(
    ("images", "diverged", "expected"),
    [
        ((SLIGHT, SLIGHT, SLIGHT), CHIPS, [b"new"] * 3),
        ((CAT, CAT, CAT_DRIFTED), CHIPS, [b"new"] * 3),
        ((CAT, SLIGHT, CAT_DRIFTED), ["9500"], [b"old", b"new", b"old"]),
    ],
)
def test_accepting_a_change_takes_its_tensors(pinned, images, diverged, expected):
    pinned.run(*on_chips(CAT, CAT, CAT_DRIFTED))
    with_traces(pinned, b"old", [])
    pinned.golden("approve")
    pinned.run(*on_chips(*images), code=112)
    with_traces(pinned, b"new", diverged)
    pinned.accept(*map(CHIPS.index, diverged))
    assert references(pinned) == expected and offered(pinned) == {}


def test_what_the_ledger_refuses_is_shown_with_its_reason(pinned):
    pinned.run(*on_chips(DOG, DOG, DOG_DRIFTED), code=112)
    failed = {"outcome": "failed", "causes": ["corrupt-asset"], "message": "other weights"}
    pinned.summary.cells.append(CellRecord(test="assets", chip="8400", check="assets", **failed))
    pinned.save()
    accepted, refused = find_changes(approval_of(pinned))
    assert (len(accepted.shots), refused.kind) == (
        2,
        "refused",
    ) and "other weights" in refused.about
    before = pinned.files()
    assert "other weights" in pinned.accept(2, code=1)
    assert "other weights" in pinned.golden("approve", "--chip=8400", "--for-chip", code=1)
    assert pinned.files() == before


def test_it_names_the_requests_that_will_need_a_look_too(pinned):
    pinned.run(("9400", BIRD), steps=6)
    pinned.accept()
    pinned.run(*on_chips(DOG, DOG), model="m2")
    approval = approval_of(pinned)
    (requests, keys), (chips, _) = still_to_come(approval, find_changes(approval)[0])
    assert [key.steps for key in keys] == [6] and "profile" in requests and "8400" in chips


@pytest.mark.parametrize("later", [{"code": 112}, {"model": "m2"}, {"firmware": "fw2"}], ids=str)
def test_an_earlier_run_rolls_nothing_back(pinned, later):
    pinned.run(*on_chips(SLIGHT, SLIGHT, SLIGHT))
    shutil.move(pinned.results, "last week")
    pinned.run(*on_chips(DOG, DOG, DOG), **later)
    pinned.accept()
    before = pinned.files()
    for options in ([], ["--add"], ["--new-look"]):
        CliRunner().invoke(app, ["golden", "approve", "last week", *options])
        assert before.items() <= pinned.files().items()
    assert "A later run" in pinned.golden("approve", "last week", code=1)
    assert pinned.run(*on_chips(DOG, DOG, DOG), **later) == [None] * 3


def test_an_image_that_fits_nothing_stops_the_whole_command(pinned):
    pinned.run(("9400", DOG))
    before, good = pinned.files(), f"--image={pinned.record.sha256[:8]}"
    for wrong in ("deadbeef", "", "9400:deadbeef:0000"):
        assert "fits --image" in pinned.golden("approve", good, f"--image={wrong}", code=4)
    assert pinned.files() == before


@pytest.mark.parametrize("prefix", ["", "farm-results/", "build\\farm-results\\"])
def test_a_zip_from_ci_is_approved(pinned, prefix):
    pinned.configure(prompt="一只狗")
    pinned.run(("9400", DOG))
    with zipfile.ZipFile("ci.zip", "w") as archive:
        for path in filter(Path.is_file, pinned.results.rglob("*")):
            archive.write(path, f"{prefix}{path.relative_to(pinned.results)}")
        archive.writestr(f"{prefix}allure-report/summary.json", "{}")
    shutil.rmtree(pinned.results)
    assert "1 new" in pinned.golden("approve", "ci.zip")
    Path("cut.zip").write_bytes(Path("ci.zip").read_bytes()[:900])
    assert "cannot be unpacked" in pinned.golden("approve", "cut.zip", code=4)


def test_a_pointer_or_a_missing_file_as_an_input_prunes_nothing(pinned):
    mask = Path("mask.png")
    mask.write_bytes(b"a mask")
    pinned.configure(model={"prompts": [{"text": "a", "seed": 7, "inputs": {"mask": "mask.png"}}]})
    before = pinned.files()
    mask.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in pinned.golden("prune", code=4)
    mask.write_bytes(encode(CAT)[:100])
    assert "not a whole picture" in pinned.golden("prune", code=4)
    mask.unlink()
    assert "is not a file" in pinned.golden("prune", code=4)
    assert pinned.files() == before


def test_an_option_of_none_is_left_out_in_stored_goldens_too(pinned):
    assert pinned.run(("9400", CAT), options={"lora": None}) == [None]
    folder, variant = pinned.goldens()[0].path.parent, variant_of({"lora": None}, {})
    for path in folder.glob("*.json"):
        stored = json.loads(path.read_text()) | {"options": {"lora": None}, "variant": variant}
        path.write_text(json.dumps(stored))
    folder.rename(folder.with_name(request_name(("a cat", 7, "small", 12, variant))))
    assert pinned.run(("9400", CAT), options={"lora": None}) == [None]
    assert "0 removed" in pinned.golden("prune")


def test_the_saved_page_replaces_only_a_page_of_ours(pinned):
    def save():
        return CliRunner().invoke(app, ["review", "--save", "page.html"])

    pinned.run(("9400", DOG))
    assert save().exit_code == save().exit_code == 0
    for other in ("<p>my notes", page_mark("report")):
        Path("page.html").write_text(other)
        assert isinstance(save().exception, InputError)
        assert Path("page.html").read_text() == other
