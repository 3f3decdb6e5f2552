"""From a run's images, through `farm golden`, to the next run's verdicts."""

import json
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.golden_project import BGR, CAT, CAT_DRIFTED, DOG, FLAT
from support.pictures import drifted, encode
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.goldens.golden import BadGolden
from farm.goldens.store import request_name


def test_the_first_run_fails_and_its_printed_command_makes_the_shared_golden(project):
    jpeg = encode(CAT, "JPEG", quality=95)
    assert project.run(("8400", CAT_DRIFTED), ("9400", jpeg)) == ["no-golden", "no-golden"]
    assert not Path("golden").exists()

    project.accept()

    (golden,) = project.goldens()
    assert (golden.path.read_bytes(), golden.path.suffix) == (jpeg, ".jpg")
    assert golden.path.parent.name.startswith("a-cat-seed7-12steps-")
    expected = {
        "format": 1, "chip": "9400", "for_chip": None, "virtual": False, "model": "m1",
        "version_code": 104, "firmware": "fw1", "runtime_version": "8.2.26",
    }  # fmt: skip
    assert json.loads(Path(f"{golden.path}.json").read_text()).items() >= expected.items()
    assert project.run(("9400", jpeg), ("8400", CAT_DRIFTED)) == [None, None]
    assert (project.record.golden, project.record.heatmap) == (None, None)
    assert project.run(("9400", jpeg), steps=6) == ["no-golden"]


def test_a_failure_keeps_the_golden_the_image_and_a_heat_map(approved):
    before = approved.files()
    assert approved.run(("8400", DOG)) == ["different-image"]
    record = approved.record
    assert (approved.results / record.actual).read_bytes() == encode(DOG)
    assert (approved.results / record.golden).read_bytes() == encode(CAT)
    assert (approved.results / record.heatmap).read_bytes().startswith(b"\x89PNG")
    assert approved.files() == before


@pytest.mark.parametrize(
    ("image", "cause", "kind"),
    [
        (FLAT, "flat-image", "flat"),
        (np.random.default_rng(0).integers(0, 256, CAT.shape, np.uint8), "noise-image", "noise"),
        (CAT[:96], "broken-image", "size"),
        (encode(CAT)[:2000], "broken-image", "truncated"),
    ],
    ids=["flat", "noise", "size", "truncated"],
)
def test_what_is_broken_alone_fails_with_no_golden_and_is_never_approved(
    project, image, cause, kind
):
    assert project.run(("9400", image), use_golden=False) == [cause]
    assert project.run(("9400", image)) == [cause]
    assert project.record.cause == kind
    assert f"broken ({kind})" in project.golden("approve", "--new-look", code=1)
    assert not project.files()


def test_an_image_checked_for_damage_alone_is_no_candidate(project):
    assert project.run(("9400", CAT), use_golden=False) == [None]
    assert "judged no image against a golden" in project.golden("approve", code=4)


def test_a_chips_own_golden_allows_no_drift_and_binds_no_other_chip(approved):
    approved.run(("8400", DOG))
    approved.accept()
    dog_drifted = drifted(DOG, np.random.default_rng(0))
    assert approved.run(("8400", dog_drifted), ("8400", DOG), ("8400", CAT), ("9400", DOG)) == [
        "drifted-image", None, "different-image", "different-image",
    ]  # fmt: skip
    approved.accept(0)
    assert approved.run(("8400", dog_drifted), ("8400", DOG), ("9400", CAT)) == [None] * 3


def test_several_images_can_be_accepted(approved):
    approved.run(("9400", DOG))
    approved.golden("approve", "--add")
    assert approved.run(("8400", DOG), ("8400", CAT_DRIFTED), ("8400", BGR)) == [
        None, None, "broken-image",
    ]  # fmt: skip


def test_approving_what_passes_changes_nothing(approved):
    before = approved.files()
    approved.run(("9400", CAT_DRIFTED))
    assert "passes already" in approved.golden("approve")
    assert approved.files() == before


def test_a_model_update(approved):
    assert approved.run(("9400", CAT_DRIFTED), ("9400", FLAT), model="m2") == [None, "flat-image"]
    assert approved.run(("9400", DOG), ("8400", DOG), model="m2") == ["stale-golden"] * 2
    before = approved.files()

    assert "1 replace; a dry run" in approved.golden("approve", "--dry-run")
    assert approved.files() == before
    assert (approved.results / "contact-sheet.html").read_text().count("data:image/") == 2

    approved.golden("approve")
    assert [golden.provenance.model for golden in approved.goldens()] == ["m2"]
    assert len(approved.files()) == 2
    assert approved.run(("8400", DOG), ("8400", CAT), model="m2") == [None, "different-image"]


def test_the_new_models_shared_golden_goes_before_a_chips_stale_one(approved):
    approved.run(("8400", CAT_DRIFTED))
    approved.golden("approve", "--chip", "Dimensity 8400", "--for-chip")
    approved.run(("9400", DOG), model="m2")
    approved.golden("approve")
    assert approved.run(("8400", DOG), model="m2") == [None]


def test_damage_against_a_golden_needs_a_new_model_and_a_flag(approved):
    assert approved.run(("9400", BGR)) == ["broken-image"]
    assert "this is damage" in approved.golden("approve", "--new-look", code=1)

    assert approved.run(("9400", BGR), model="m2") == ["broken-image"]
    assert "add --new-look" in approved.golden("approve", code=1)
    approved.accept()
    assert approved.run(("9400", BGR), model="m2") == [None]


def test_the_runs_own_verdict_counts_where_its_golden_is_absent(approved):
    approved.run(("9400", BGR))
    shutil.rmtree("golden")
    assert "the run found it broken" in approved.golden("approve", code=1)


def test_a_tier_of_a_new_size_has_stale_goldens(approved):
    approved.configure(size="96x128")
    assert approved.run(("9400", CAT[:, :96])) == ["stale-golden"]
    approved.accept()
    assert approved.run(("9400", CAT[:, :96])) == [None]


def test_a_tier_overrides_thresholds(approved):
    approved.configure(thresholds={"likeness": 0.999})
    assert approved.run(("8400", CAT_DRIFTED)) == ["different-image"]


def test_a_virtual_golden_never_judges_a_real_phone(project):
    project.run(("9400", CAT), virtual=True)
    project.golden("approve")
    assert project.run(("9400", CAT), virtual=True) == [None]
    assert project.run(("9400", CAT)) == ["no-golden"]
    assert "virtual phone" in project.findings[0].message


def test_a_virtual_run_never_replaces_a_real_golden(approved):
    before = approved.files()
    approved.run(("9400", DOG), virtual=True)
    approved.golden("approve")
    assert approved.files().items() > before.items()
    assert approved.run(("9400", CAT), ("9400", DOG)) == [None, "different-image"]


def test_a_results_folder_from_elsewhere_and_the_filters(project):
    project.run(("8400", CAT), ("8400", DOG))
    shutil.move(project.results, "from ci")
    assert "`--chip 8400`" in project.golden("approve", "from ci", code=4)
    assert "needs a chip" in project.golden("approve", "from ci", "--for-chip", code=4)
    assert "one chip" in project.golden("approve", "from ci", "--chip=8400", "--chip=9400", code=4)
    assert "fits --test" in project.golden("approve", "from ci", "--chip=8400", "--test=x", code=4)
    assert "1 new, 1 keep" in project.golden("approve", "from ci", "--chip=8400", "--dry-run")
    project.golden("approve", "from ci/summary.json", "--chip=8400", "--test=test_image1")
    assert [golden.path.read_bytes() for golden in project.goldens()] == [encode(DOG)]


@pytest.mark.parametrize("change", ["edited", "missing", "outside", "linked"])
def test_only_the_bytes_that_the_run_judged_are_approved(project, change):
    project.run(("9400", CAT))
    saved, summary = project.results / project.record.actual, project.results / "summary.json"
    saved.rename("outside.png")
    if change == "edited":
        saved.write_bytes(encode(DOG))
    elif change == "outside":
        summary.write_text(summary.read_text().replace(project.record.actual, "../outside.png"))
    elif change == "linked":
        saved.symlink_to(Path("outside.png").resolve())
    result = CliRunner().invoke(app, ["golden", "approve"])
    assert result.exit_code != 0
    assert re.search("changed|missing|outside|leaves", f"{result.output}{result.exception}")
    assert not project.files()


def test_a_failed_write_loses_no_golden(approved):
    approved.run(("9400", DOG))
    (old,) = approved.goldens()
    (old.path.parent / f"shared-{approved.record.sha256[:8]}.png" / "in the way").mkdir(
        parents=True
    )
    assert "No golden was lost" in approved.golden("approve", code=4)
    assert approved.run(("9400", CAT)) == [None]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (encode(DOG), "changed since it was approved"),
    ],
    ids=["lfs", "edited"],
)
def test_a_golden_that_is_not_the_approved_image_is_named(approved, content, words):
    approved.goldens()[0].path.write_bytes(content)
    assert words in approved.golden("list")
    assert approved.run(("9400", CAT), ("8400", FLAT)) == ["bad-golden", "flat-image"]
    assert words in approved.findings[0].message + approved.findings[0].fix
    before = approved.files()
    approved.run(("9400", DOG))
    for options in ([], ["--only-new"], ["--chip=9400", "--for-chip"]):
        assert words in approved.golden("approve", *options, code=1)
    assert words in approved.accept(code=1)
    assert approved.files() == before


def test_provenance_of_a_newer_format_is_refused(approved):
    path = Path(f"{approved.goldens()[0].path}.json")
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    assert "Upgrade" in approved.golden("prune", code=4)
    assert approved.run(("9400", CAT)) == ["bad-golden"]


def test_damaged_provenance_gives_our_error(approved):
    path = Path(f"{approved.goldens()[0].path}.json")
    text, rng = path.read_bytes(), np.random.default_rng(0)
    for cut in rng.integers(len(text) - 2, size=50):
        path.write_bytes(text[:cut] + rng.bytes(3))
        with pytest.raises(BadGolden, match=r"is not (JSON|a golden's record)"):
            approved.goldens()


def test_list_and_prune_count_every_profile_and_touch_only_our_files(approved):
    assert "1 ok, 1 missing" in approved.golden("list")
    for image, options in ((DOG, {"steps": 6}), (DOG[::-1], {"seed": 99})):
        approved.run(("9400", image), **options)
        approved.golden("approve")
    approved.run(("8400", DOG[:, ::-1]))
    approved.golden("approve", "--chip=8400", "--for-chip")
    assert "0 removed" in approved.golden("prune")

    approved.configure(chips=["9400"])
    assert "1 removed" in approved.golden("prune")

    folder = approved.goldens()[0].path.parent
    theirs = [Path("golden/README.md"), folder / "notes.json", folder / "sketch.png"]
    for path in theirs:
        path.write_text("mine")
    approved.configure(prompt="a bird", chips=["9400"])
    assert "2 unused, 1 custom, 2 missing" in approved.golden("list")
    assert "2 to remove" in approved.golden("prune", "--dry-run")
    assert len(approved.goldens()) == 3
    approved.golden("prune")
    assert [golden.provenance.seed for golden in approved.goldens()] == [99]
    assert all(path.exists() for path in theirs)


@pytest.mark.parametrize(
    "prompt", ["一只猫" * 700, "🐱", "../../a/b", "<script>x</script>\n"], ids=range(4)
)
def test_any_prompt_can_be_approved(project, prompt):
    project.configure(prompt=prompt)
    project.run(("9400", CAT))
    project.golden("approve", "--dry-run")
    project.golden("approve")
    assert "<script>x" not in (project.results / "contact-sheet.html").read_text()
    assert project.run(("9400", CAT)) == [None]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(max_size=300), st.integers(-(2**63), 2**64))
def test_names_are_safe_on_any_file_system(prompt, seed):
    name = request_name((prompt, seed, "tier", 12))
    assert re.fullmatch(r"\w[\w-]+", name)
    assert len(name.encode()) < 100
    assert unicodedata.normalize("NFD", name) == unicodedata.normalize("NFC", name) == name
    if prompt != prompt.swapcase():
        assert request_name((prompt.swapcase(), seed, "tier", 12)).lower() != name.lower()
