"""From evidence to the ledger, and from that to the exit code, approval and the support list."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.language import Phrase
from farm.results.claims import ClaimRecord, ProofRecord
from farm.results.combine import combine
from farm.results.ledger import why_not_approved
from farm.results.settle import settle
from farm.results.summary import (
    BuildRecord,
    CellRecord,
    FindingRecord,
    ImageRecord,
    PhoneRecord,
    PlannedCell,
    RuntimeRecord,
    Summary,
    TraceFault,
    TraceRecord,
)
from farm.results.support import support

TIERS, CHIPS, COUNTS = ("small", "large"), ("9500", "8300"), (6, 8)


def proof(claim, state="proved", **fields):
    return ProofRecord(claim=claim, state=state, examined=Phrase("seen"), **fields)


def image(tier="small", **fields):
    known = {"prompt": "a house", "seed": 7, "steps": 8, "passed": True, "verdict": "match"}
    return ImageRecord(tier=tier, actual="a.png", sha256="0", **known | fields)


def cell(check, tier=None, chip="9500", cause=None, outcome=None, **fields):
    causes = [cause] if cause else []
    known = {"test": f"{check}[{chip}-{tier}-{cause}]", "phone": chip and f"{chip}-a"}
    return CellRecord(
        chip=chip,
        check=check,
        tier=tier,
        outcome=outcome or ("failed" if cause else "passed"),
        causes=causes,
        findings=[FindingRecord(cause=name, message="it broke") for name in causes],
        **known | fields,
    )


def healthy():
    for chip in CHIPS:
        yield cell("fresh", chip=chip, proofs=[proof("fresh", part="")])
        for tier in TIERS:
            yield cell("images", tier, chip, images=[image(tier)])
            yield cell("npu", tier, chip, proofs=[proof("npu", tier=tier)])
    for tier in TIERS:
        yield cell("steps", tier, proofs=[proof("steps", tier=tier, steps=list(COUNTS))])
        yield cell("request", tier, proofs=[proof("request", tier=tier)])


def run(*extra, without=(), left_out=(), **fields):
    rows = [ClaimRecord(claim="fresh", chip=chip) for chip in CHIPS]
    for tier in TIERS:
        rows += [ClaimRecord(claim="steps", tier=tier, steps=count) for count in COUNTS]
        rows += [ClaimRecord(claim="request", tier=tier, part=part) for part in ("seed", "steps")]
        rows += [
            ClaimRecord(claim=c, chip=chip, tier=tier) for c in ("images", "npu") for chip in CHIPS
        ]
    for row in rows:
        row.left_out = "selection" if row.claim in left_out else ""
    known = {
        "run_id": str(without),
        "virtual": False,
        "chips": dict.fromkeys(CHIPS, "required"),
        "phones": [PhoneRecord(id=f"{chip}-a", chip=chip) for chip in CHIPS],
    }
    cells = [each for each in healthy() if {each.check, each.tier, each.chip}.isdisjoint(without)]
    known |= {"cells": [*cells, *extra], "tiers": TIERS, "ledger": rows}
    return settle(Summary(started=0, build=BuildRecord(), **known | fields))


def statuses(summary, chip="9500"):
    return " ".join(tier.status for tier in support(summary).chips[chip].tiers.values())


def refusal(summary, picture=None, **options):
    new = picture or image(passed=False, verdict="no-golden")
    return str(why_not_approved(summary, "9500", new, **options) or "")


def test_a_run_that_proves_every_claim_is_green_verified_and_approvable():
    summary = run()
    assert {row.state for row in summary.ledger} == {"proved"}
    assert (summary.exit_code, statuses(summary), refusal(summary)) == (0, "verified verified", "")


@pytest.mark.parametrize("claim", ["fresh", "steps", "request", "images", "npu"])
def test_a_claim_with_no_evidence_needs_a_waiver_for_that_very_claim(claim):
    skipped = cell(claim, outcome="skipped", message="the driver cannot")
    others = dict.fromkeys({"fresh", "steps", "request", "images", "npu"} - {claim}, "why")
    unproved = run(skipped, without=[claim], waivers=dict.fromkeys(CHIPS, others))
    assert unproved.exit_code == 75
    assert "the driver cannot" in {str(row.examined) for row in unproved.ledger if row.gates}
    assert claim in refusal(unproved) or claim == "images"
    assert statuses(run(without=[claim])) == "untested untested"

    waived = run(without=[claim], waivers={chip: {claim: "why"} for chip in CHIPS})
    assert (waived.exit_code, statuses(waived), refusal(waived)) == (0, "untested untested", "")
    assert claim in support(waived).chips["9500"].unchecked


def test_one_chips_waiver_covers_that_chip_alone():
    waivers = {"8300": {"npu": "no log", "steps": "slow"}}
    summary = run(waivers=waivers)
    assert (statuses(summary), statuses(summary, "8300")) == (
        "verified verified",
        "untested untested",
    )
    assert run(without=["npu"], waivers=waivers).exit_code == 75
    assert run(without=["steps"], waivers=waivers).exit_code == 75


@pytest.mark.parametrize(
    ("cause", "claim"),
    [
        ("corrupt-asset", "fresh"),
        ("not-fresh", "fresh"),
        ("missing-step-table", "steps"),
        ("seed-ignored", "request"),
        ("backend-fallback", "npu"),
    ],
)
def test_no_proof_waiver_or_selection_takes_back_a_failure(cause, claim):
    waivers = {chip: {claim: "why"} for chip in CHIPS}
    summary = run(cell("timing", "small", cause=cause), waivers=waivers, left_out=[claim])
    assert {row.claim for row in summary.ledger if row.state == "failed"} == {claim}
    assert summary.exit_code == 1 and cause in refusal(summary, force=True, meant=True)


@given(st.permutations(["proved", "doubted", "unproved", "proved"]))
def test_a_doubt_outlasts_any_proof_in_any_order(states):
    cells = [cell("timing", proofs=[proof("npu", state, tier="small")]) for state in states]
    assert (run(*cells).exit_code, statuses(run(*cells))) == (75, "untested untested")


def test_each_phone_of_a_chip_must_have_been_fresh():
    twin = cell("images", phone="9500-b", proofs=[proof("fresh", "unproved", part="")])
    assert run(twin).exit_code == 75
    later = cell("npu", phone="9500-b", proofs=[proof("fresh", part="")])
    assert run(twin, later).exit_code == 0


def test_an_attempt_that_the_farm_cut_short_proves_nothing():
    cut = cell("npu", cause="phone-lost", outcome="not-tested", proofs=[proof("npu")])
    assert {row.state for row in run(cut, without=["npu"]).ledger if row.claim == "npu"} == {
        "unproved"
    }


def test_the_same_pixels_in_two_cells_fail_the_request():
    cells = [cell("images", "small", images=[image(steps=n, pixels="ab")]) for n in COUNTS]
    assert run(*cells).exit_code == 1 and "steps-ignored" in refusal(run(*cells))
    cells[1].chip = "8300"
    assert run(*cells).exit_code == 0


def test_a_known_failure_excuses_only_the_claims_that_it_kept_from_being_examined():
    known = [cell("npu", chip=chip, cause="compile-failed", excused="known") for chip in CHIPS]
    assert run(*known, without=["npu"]).exit_code == 0
    for each in known:
        each.proofs = [proof("npu", "unproved")]
    assert run(*known, without=["npu"]).exit_code == 75


def test_a_chip_in_bring_up_neither_fails_nor_passes_a_run():
    chips = {"9500": "required", "8300": "bring-up"}
    broken = cell("steps", "small", "8300", "missing-step-table", excused="bring-up")
    summary = run(broken, chips=chips)
    assert (summary.exit_code, statuses(summary)) == (0, "verified verified")
    everything = ["fresh", "steps", "request", "images", "npu"]
    assert run(broken, without=["9500"], left_out=everything, chips=chips).exit_code == 75


def test_a_narrowed_run_is_green_but_gives_no_first_golden():
    narrowed = {"without": ["request", "steps"], "left_out": ["request", "steps"]}
    assert (run(**narrowed).exit_code, statuses(run(**narrowed))) == (0, "untested untested")
    assert "request" in refusal(run(**narrowed))
    assert refusal(run(**narrowed), image()) == ""
    assert "npu" in refusal(run(without=["npu"], left_out=["npu"]), image())


@pytest.mark.parametrize("lost", ["small", "npu", "request", "8300"])
def test_a_merge_owes_every_claim_however_the_shards_were_cut(lost):
    everything = ["fresh", "steps", "request", "images", "npu"]
    shard = run(without=[lost], left_out=everything)
    rest = [each for each in healthy() if lost in (each.check, each.tier, each.chip)]
    other = run(*rest, without=CHIPS, left_out=everything)
    assert (shard.exit_code, combine([shard]).exit_code) == (0, 75)
    assert combine([shard, other]).exit_code == 0


@pytest.mark.parametrize(
    ("kind", "meant", "allowed"),
    [("error", False, False), ("error", True, True), ("dtype", True, False)],
)
def test_a_diverged_tensor_is_approved_only_if_it_is_meant_and_plain(kind, meant, allowed):
    request = {"prompt": "", "seed": 7, "tier": "small", "steps": 8, "actual": "t", "sha256": "0"}
    trace = TraceRecord(**request, first=TraceFault(name="x", kind=kind))
    summary = run(cell("trace", "small", cause="tensor-diverged", traces=[trace]))
    assert (not refusal(summary, meant=meant)) == allowed


def test_a_wrong_table_of_any_tier_keeps_its_install_from_approval():
    for excused in (None, "known"):
        summary = run(cell("assets", "large", cause="missing-step-table", excused=excused))
        assert "steps" in refusal(summary)


def test_a_damaged_image_keeps_the_others_of_its_tier_from_approval():
    flat = image(seed=8, passed=False, verdict="broken", cause="flat")
    summary = run(cell("timing", cause="flat-image", images=[flat]))
    assert "damaged" in refusal(summary) and not refusal(summary, force=True)
    assert not refusal(summary, image("large"))


BROKEN = {"passed": False, "verdict": "broken"}


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (cell("x", "large", cause="flat-image", images=[image(**BROKEN)]), "verified failing"),
        (cell("x", cause="compile-failed", excused="known"), "failing failing"),
        (cell("x", "large", cause="java-crash", during_load=True), "verified failing"),
        (cell("x", "large", cause="java-crash"), "verified untested"),
        *(
            (cell("x", "large", cause=cause, during_load=True), "verified untested")
            for cause in ("not-on-screen", "timeout", "different-image", "test-error", "slower")
        ),
        *(
            (cell("x", "large", cause="broken-image", images=[each]), "verified untested")
            for each in (image(**BROKEN, suspicion=True), image(**BROKEN, cause="size"))
        ),
        (cell("x", cause="download-failed"), "untested untested"),
        (cell("x", "large", cause="phone-lost", outcome="not-tested"), "verified untested"),
        (cell("preflight", chip=None, cause="source-down"), "untested untested"),
        (cell("x", chip="8300", cause="compile-failed"), "verified verified"),
        (cell("x", outcome="skipped"), "verified verified"),
        (cell("x", reused=True), "untested untested"),
    ],
)
def test_only_the_runtimes_failure_marks_a_chip_failing(extra, expected):
    assert statuses(run(extra)) == expected


def planned(chip, tier=None):
    return [PlannedCell(test="t", chip=chip, row="t", tier=tier)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"other_shards": planned("8300")}, "verified verified"),
        ({"unselected": planned("9500", "small")}, "untested verified"),
        ({"unselected": planned(None)}, "untested untested"),
        ({"virtual": True}, "untested untested"),
        ({"phones": [{"id": "9500-a", "chip": "9500", "virtual": True}]}, "untested untested"),
        ({"phones": [{"id": "9500-a", "chip": "9500", "other_chip": "x"}]}, "untested untested"),
        ({"phones": []}, "untested untested"),
        ({"reused": True}, "untested untested"),
        ({"interrupted": True}, "untested untested"),
        ({"pin_goldens": True}, "untested untested"),
        ({"ledger": []}, "untested untested"),
    ],
)
def test_verified_needs_a_whole_run_on_the_real_chip(change, expected):
    assert statuses(run(**change)) == expected


def test_a_virtual_phone_marks_no_chip_failing_and_a_pin_verifies_where_pins_are_asked_for():
    assert statuses(run(cell("x", cause="compile-failed"), virtual=True)) == "untested untested"
    pinned = cell("images", "small", images=[image(strength="exact")])
    assert statuses(run(pinned, pin_goldens=True)) == "verified untested"


def test_the_support_list_names_its_build_and_what_nobody_checked():
    summary = run(expected={"9500": ["adapter"]}, model="m")
    listed = json.loads(support(summary).model_dump_json())
    assert (listed["format"], listed["model"]) == (1, "m")
    assert listed["chips"]["9500"]["unchecked"] == ["assets", "adapter"]
    seen = cell("assets", runtime=RuntimeRecord(adapter="libneuron.so"))
    assert support(run(seen, expected={"9500": ["adapter"]})).chips["9500"].unchecked == []
