"""What one run lets the app call verified or failing."""

import json

import pytest
from support.summaries import cell, image, planned, summary

from farm.report.write import write_reports
from farm.results.summary import RuntimeRecord
from farm.results.support import support

OTHER_CHIP = [{"id": "9500-a", "chip": "9500", "other_chip": "x"}]


def tiers_of(extra=(), first=None, **fields):
    cells = [cell(row=tier, tier=tier, images=[image(tier=tier)]) for tier in ("small", "large")]
    cells[0] = cells[0].model_copy(update=first or {})
    run = summary([*cells, *extra], tiers=["small", "large"], **fields)
    return " ".join(tier.status for tier in support(run).chips["9500"].tiers.values())


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "verified verified"),
        ({"extra": [cell("8300", "failed"), cell(outcome="skipped")]}, "verified verified"),
        ({"other_shards": [planned("8300")]}, "verified verified"),
        ({"virtual": True}, "untested untested"),
        ({"virtual": True, "extra": [cell(outcome="failed")]}, "untested untested"),
        ({"phones": [{"id": "9500-a", "chip": "9500", "virtual": True}]}, "untested untested"),
        ({"phones": []}, "untested untested"),
        ({"reused": True}, "untested untested"),
        ({"first": {"reused": True}}, "untested untested"),
        ({"interrupted": True}, "untested untested"),
        ({"chips": {"9500": "bring-up"}}, "untested untested"),
        ({"extra": [cell(None, "failed")]}, "untested untested"),
        ({"extra": [cell(outcome="failed")]}, "failing failing"),
        ({"extra": [cell(outcome="failed", tier="large", excused="known")]}, "verified failing"),
        ({"extra": [cell(outcome="not-tested", tier="large")]}, "verified untested"),
        ({"first": {"outcome": "failed", "causes": ["no-golden"]}}, "untested verified"),
        ({"first": {"images": [image(verdict="no-golden")]}}, "untested verified"),
        ({"first": {"images": []}}, "untested verified"),
        ({"unselected": [planned("9500", tier="small")]}, "untested verified"),
        ({"other_shards": [planned("9500")]}, "untested untested"),
        ({"unselected": [planned(None)]}, "untested untested"),
        ({"extra": [cell(outcome="skipped", check="npu", tier="large")]}, "verified untested"),
        ({"extra": [cell(outcome="skipped", check="images", tier="small")]}, "untested verified"),
        ({"phones": [{"id": "9500-a", "chip": "9500", "other_chip": "x"}]}, "untested untested"),
        ({"phones": OTHER_CHIP, "extra": [cell(outcome="failed")]}, "untested untested"),
        ({"extra": [cell(outcome="failed", cause="test-error")]}, "untested untested"),
        ({"extra": [cell(outcome="failed", cause="not-fresh")]}, "untested untested"),
        ({"first": {"outcome": "failed", "causes": ["no-golden", "anr"]}}, "failing verified"),
        ({"extra": [cell(outcome="failed", images=[image(False)])]}, "failing untested"),
        ({"pin_goldens": True}, "untested untested"),
        (
            {"pin_goldens": True, "first": {"images": [image(strength="exact")]}},
            "verified untested",
        ),
    ],
)
def test_what_verifies_a_tier(change, expected):
    assert tiers_of(**change) == expected


def test_the_support_list_is_tied_to_build_model_and_firmware(tmp_path):
    run = summary([cell(images=[image()])], chips={"9500": "required", "8300": "optional"})
    write_reports(run, tmp_path)
    listed = json.loads((tmp_path / "support.json").read_text())
    assert (listed["format"], listed["model"]) == (1, run.model)
    assert listed["build"]["sha256"] == run.build.sha256
    assert listed["chips"]["9500"]["phones"][0]["firmware"] == "fw1"
    assert [chip["status"] for chip in listed["chips"].values()] == ["verified", "untested"]
    assert listed["chips"]["9500"]["unchecked"] == ["fresh", "assets", "steps", "npu"]
    assert "not checked: fresh" in (tmp_path / "summary.md").read_text()


def test_what_the_matrix_expects_and_nobody_saw_is_unchecked():
    def unchecked(**fields):
        checks = [cell(row=name, check=name) for name in ("fresh", "assets", "steps", "npu")]
        cells = [*checks, cell(images=[image()], **fields)]
        return support(summary(cells, expected={"9500": ["adapter"]})).chips["9500"].unchecked

    assert unchecked() == ["adapter"]
    assert unchecked(runtime=RuntimeRecord(adapter="libneuron.so")) == []
