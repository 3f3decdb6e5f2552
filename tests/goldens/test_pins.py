"""Each chip against itself."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.golden_project import BGR, CAT, CAT_DRIFTED, DOG
from support.pictures import drifted, encode

from farm.history.store import History
from farm.results.summary import CellRecord, TraceFault, TraceRecord
from farm.results.support import support

CHIPS = ("9400", "9500", "8400")
SLIGHT_FAULT = drifted(CAT, np.random.default_rng(5))


@pytest.fixture
def pinned(project):
    project.configure(chips=CHIPS, top={"pin_goldens": True})
    project.run(("9400", CAT), ("9500", CAT), ("8400", CAT_DRIFTED))
    assert "1 new, 3 pin" in project.golden("approve")
    return project


def pins(project):
    made = [golden.provenance for golden in project.goldens()]
    return sorted((one.chip, one.firmware) for one in made if one.pin)


def status(project, chip="8400"):
    return support(project.summary).chips[chip].status


def test_a_build_that_passes_loosely_fails_once_pinned(approved):
    assert approved.run(("8400", SLIGHT_FAULT)) == [None]
    assert (approved.record.strength, approved.record.why_loose) == ("loose", "")
    approved.run(("9400", CAT), ("8400", CAT_DRIFTED))
    approved.golden("approve", "--pin")

    assert approved.run(("8400", CAT_DRIFTED), ("8400", SLIGHT_FAULT)) == [None, "drifted-image"]
    assert approved.record.strength == "exact"
    assert (approved.results / approved.record.golden).read_bytes() == encode(CAT_DRIFTED)


def test_only_new_leaves_a_regression_failing(pinned):
    pinned.run(("9400", DOG), seed=8)
    new = pinned.summary.cells
    shutil.move(pinned.results / "cells", "kept")
    assert pinned.run(("9400", SLIGHT_FAULT)) == ["drifted-image"]
    shutil.copytree("kept", pinned.results / "cells", dirs_exist_ok=True)
    pinned.summary.cells += new
    pinned.save()
    assert "1 new, 1 pin" in pinned.golden("approve", "--only-new")
    assert pinned.run(("9400", DOG), seed=8) == [None]
    assert pinned.run(("9400", SLIGHT_FAULT)) == ["drifted-image"]


@pytest.mark.parametrize("later", [DOG, SLIGHT_FAULT], ids=["another picture", "drifted"])
def test_only_new_keeps_a_golden_that_was_accepted_after_the_run(pinned, later):
    shutil.move("golden", "kept")
    assert pinned.run(("9400", later)) == ["no-golden"]
    shutil.move("kept", "golden")
    before = pinned.files()
    pinned.golden("approve", "--only-new")
    assert pinned.files() == before


def test_another_requests_picture_is_named_and_never_replaces_a_pin(pinned):
    pinned.run(("9400", SLIGHT_FAULT), steps=6)
    pinned.golden("approve")
    assert pinned.run(("9400", CAT), steps=6) == ["drifted-image"]
    assert "golden of another request: small  12 steps" in pinned.findings[0].message
    assert "review" not in pinned.findings[0].fix
    before = pinned.files()
    assert "another request" in pinned.golden("approve", "--pin", code=1)
    assert pinned.files() == before
    pinned.golden("approve", "--force", "--image", pinned.record.sha256[:8])
    assert pinned.run(("9400", CAT), steps=6) == [None]


def test_approval_warns_when_an_option_changed_nothing(project):
    project.run(("9400", CAT), options={"lora": "sepia"})
    styled = project.summary.cells
    shutil.move(project.results / "cells", "kept")
    project.run(("9400", CAT))
    shutil.copytree("kept", project.results / "cells", dirs_exist_ok=True)
    project.summary.cells += styled
    project.save()
    said = project.golden("approve")
    assert "gave the same pixels" in said and "(lora)" in said


def test_identical_bytes_are_stored_once_and_outlive_the_shared_golden(pinned):
    def images():
        return sorted(data for path, data in pinned.files().items() if path.suffix == ".png")

    assert images() == sorted([encode(CAT), encode(CAT_DRIFTED)])
    (shared,) = [golden for golden in pinned.goldens() if not golden.provenance.pin]
    pinned.run(("9400", SLIGHT_FAULT), model="m2")
    pinned.golden("approve")
    assert not shared.path.exists()
    assert images() == sorted(map(encode, [CAT, CAT_DRIFTED, SLIGHT_FAULT]))
    assert pinned.run(("9500", CAT)) == [None] and pinned.record.strength == "exact"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"firmware": "fw2"}, "firmware changed from fw1 to fw2"),
        ({"version": "9.0"}, "adapter's version changed from 8.2.26 to 9.0"),
        ({"model": "m2"}, "model changed"),
    ],
)
def test_a_system_update_is_judged_loosely_until_the_printed_command_pins_again(
    pinned, change, said
):
    assert pinned.run(("8400", DOG), **change) != [None]
    assert pinned.run(("8400", SLIGHT_FAULT), **change) == [None]
    assert pinned.record.strength == "loose" and said in pinned.record.why_loose
    assert status(pinned) == "untested"
    pinned.accept()
    assert pinned.run(("8400", SLIGHT_FAULT), **change) == [None]
    assert status(pinned) == "verified"
    assert [chip for chip, _ in pins(pinned)].count("8400") == 1


def test_an_app_that_stops_naming_its_adapter_stays_pinned(pinned):
    assert pinned.run(("8400", SLIGHT_FAULT), version="") == ["drifted-image"]


def test_twins_with_different_firmware_each_keep_a_pin(pinned):
    pinned.run(("8400", SLIGHT_FAULT), firmware="fw2", phone="twin")
    pinned.golden("approve")
    assert pins(pinned)[:2] == [("8400", "fw1"), ("8400", "fw2")]
    assert pinned.run(("8400", SLIGHT_FAULT)) == ["drifted-image"]


def test_a_meant_change_is_pinned_by_the_printed_command(pinned):
    pinned.run(("9500", SLIGHT_FAULT), ("8400", SLIGHT_FAULT))
    pinned.accept(1)
    assert pinned.run(("9500", SLIGHT_FAULT), ("8400", SLIGHT_FAULT), ("8400", CAT_DRIFTED)) == [
        "drifted-image", None, "drifted-image",
    ]  # fmt: skip


def test_pinning_takes_no_other_picture_no_damage_and_nothing_from_the_cpu(pinned):
    before = pinned.files()
    pinned.run(("9400", DOG), ("9500", BGR), ("8400", SLIGHT_FAULT))
    assert "review" not in pinned.findings[1].fix
    on_cpu = {"outcome": "failed", "causes": ["backend-fallback"], "check": "npu"}
    pinned.summary.cells.append(CellRecord(test="npu", chip="8400", **on_cpu))
    pinned.save()
    said = pinned.golden("approve", "--pin", code=1)
    assert "3 refuse" in said and "`npu` failed" in said
    assert "`npu` failed" in pinned.accept(2, code=1)
    assert pinned.files() == before


def test_a_pin_of_a_refused_golden_gives_the_ledgers_reason(project):
    project.configure(chips=CHIPS, top={"pin_goldens": True})
    project.run(("9400", CAT))
    on_cpu = {"outcome": "failed", "causes": ["backend-fallback"], "check": "npu"}
    project.summary.cells.append(CellRecord(test="npu", chip="9400", **on_cpu))
    project.save()
    said = project.golden("approve", code=1)
    assert said.count("`npu` failed") == 2 and "--chip" not in said


def test_a_tier_with_a_wrong_tensor_is_pinned_only_if_the_change_is_meant(approved):
    approved.run(("8400", CAT_DRIFTED))
    failed = {"outcome": "failed", "causes": ["tensor-diverged"], "tier": "small"}
    request = approved.record.model_dump(include={"prompt", "seed", "tier", "steps"})
    saved = {"actual": approved.record.actual, "sha256": approved.record.sha256}
    trace = TraceRecord(**request, **saved, first=TraceFault(name="x", kind="error"))
    approved.summary.cells.append(CellRecord(test="trace", chip="8400", traces=[trace], **failed))
    approved.save()
    assert "a tensor diverged" in approved.golden("approve", "--pin", code=1)
    assert pins(approved) == []
    approved.golden("approve", "--pin", "--new-look")
    assert pins(approved) == [("8400", "fw1")]


def test_what_the_run_found_broken_is_not_pinned_in_a_checkout_without_its_pin(approved):
    approved.run(("8400", SLIGHT_FAULT))
    path = approved.results / "summary.json"
    path.write_text(path.read_text().replace('"verdict": "drift"', '"verdict": "broken"'))
    assert "the run found it broken" in approved.golden("approve", "--pin", code=1)


def test_a_new_shared_picture_ends_the_pins_of_absent_chips(pinned):
    pinned.run(("9400", DOG))
    pinned.golden("approve")
    assert pins(pinned) == [("9400", "fw1")]
    assert pinned.run(("8400", CAT_DRIFTED), ("8400", DOG)) == ["different-image", None]
    assert "for 9500, 8400" in pinned.golden("list")


def test_a_chip_with_its_own_picture_survives_a_system_update(pinned):
    pinned.run(("8400", DOG))
    pinned.accept()
    dog = drifted(DOG, np.random.default_rng(0))
    assert pinned.run(("8400", DOG), ("8400", dog)) == [None, "drifted-image"]
    assert pinned.run(("8400", dog), firmware="fw2") == [None]
    pinned.golden("approve")
    assert pinned.run(("8400", dog), firmware="fw2") == [None] and status(pinned) == "verified"


def test_a_matrix_without_the_key_pins_nothing_and_verifies_loosely(approved):
    approved.run(("9400", CAT), ("8400", CAT_DRIFTED))
    approved.golden("approve")
    assert (pins(approved), status(approved)) == ([], "verified")


def test_pins_leave_with_their_chip_and_a_lost_one_is_named(pinned):
    pinned.configure(chips=["9400", "8400"])
    assert "1 removed" in pinned.golden("prune")
    next(Path("golden").rglob("pin-*.png")).unlink()
    assert pinned.run(("9400", CAT), ("8400", CAT_DRIFTED)) == [None, "bad-golden"]


def test_without_pins_history_names_the_build_that_had_other_pixels(approved):
    history = History(approved.matrix.state)

    def changed(image, code, **setup):
        approved.run(("9400", CAT), ("8400", image), code=code, **setup)
        found = history.annotate(approved.summary).trend.pixels
        history.record(approved.summary)
        return [(one.chip, one.since.version_code) for one in found]

    assert changed(CAT_DRIFTED, 101) == []
    assert changed(encode(CAT_DRIFTED, compress_level=0), 102) == []
    assert changed(SLIGHT_FAULT, 103) == [("8400", 102)]
    assert changed(CAT, 104, firmware="fw2") == []
    assert changed(CAT, 105, model="m2") == []
