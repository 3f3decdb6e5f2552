"""A seeded sample of the claims test. benchmarks/claims.py runs the long form."""

from dataclasses import replace

import pytest
from support.hunt import runner
from support.hunt.cases import Case, Fault, Setup, group
from support.hunt.oracle import Seen, judge

SEED = 7


# Rare in a sample, and each must be met.
SERVER = Setup("http")
HARD = [
    Case("h.first", SERVER),
    Case("h.crash", SERVER, Fault("missing", "crash", (("best", 6), ("best", 8))), "state"),
    Case("h.relaunch", SERVER, Fault("flat", "relaunch", SERVER.places), "state"),
    Case("h.archive", SERVER, Fault("left", "archive", SERVER.places, "/sdcard/painter"), "state"),
    Case("h.quiet", SERVER, Fault("cpu", "quiet", SERVER.places, "dit"), "state"),
    Case("h.noisy", SERVER, Fault("substituted", "code", (("best", 7),)), "state", ("noisy",)),
    Case("h.healthy", SERVER, None, "state", ("noisy", "preloads")),
    Case("h.once", SERVER, Fault("missing", "nth", SERVER.places, nth=2)),
]
TWO_TIERS = Setup("instrument", npu="events", tiers=("best", "fast"))
LAST_SEED = Fault("ignored", "last", TWO_TIERS.places, "seed")
KEPT_SEED = Fault("ignored", "first", TWO_TIERS.places[-3:], "seed")
LAST_TIER = Fault("ignored", "last", TWO_TIERS.places, "tier")
LOCKED = Setup("http", "locked")
QUIET_VAE = Fault("cpu", "quiet", TWO_TIERS.places, "vae")
SAMPLES = {
    "instrument": group(0, broken=3, healthy=1, seed=SEED),
    "ui": group(1, broken=3, healthy=0, seed=SEED),
    "http": group(14, broken=3, healthy=1, seed=SEED),
    "command": group(23, broken=3, healthy=1, seed=SEED),
    "hard": HARD,
    "only a later image changes": [
        Case("l.first", LOCKED),
        Case("l.seed", LOCKED, Fault("ignored", "runs-on", LOCKED.places, "seed"), "state"),
    ],
    "one tier shows it": [
        Case("t.first", TWO_TIERS, habits=("shared-graph",)),
        Case("t.quiet", TWO_TIERS, QUIET_VAE, "state", ("shared-graph",)),
        Case("t.kept", TWO_TIERS, KEPT_SEED, "none"),
        Case("t.lag", TWO_TIERS, LAST_TIER, "none", ("noisy",)),
        Case("t.seed", TWO_TIERS, LAST_SEED, "state"),
    ],
}


@pytest.mark.process
@pytest.mark.parametrize("cases", SAMPLES.values(), ids=SAMPLES)
def test_no_broken_build_is_green_and_no_healthy_one_fails(cases, tmp_path):
    assert runner.start(tmp_path / "results.jsonl", cases, tmp_path).wait() == 0
    seen = runner.read(tmp_path / "results.jsonl")
    verdicts = {case: judge(case, seen[case.name]) for case in cases}
    assert {case: wrong for case, (_, wrong) in verdicts.items() if wrong} == {}
    kinds = {kind for kind, _ in verdicts.values()}
    assert kinds == {"healthy", "broken"} if cases is HARD else kinds >= {"healthy", "broken"}


@pytest.mark.process
def test_only_an_error_under_settings_that_have_drawn_marks_a_chip_failing(tmp_path):
    drivers = "ui", "http", "command"
    mistakes = [Case(f"{name}.wrong", Setup(name, steps=(8,)), mistaken=True) for name in drivers]
    broken = Case("h.error", SERVER, Fault("missing", "error", SERVER.places), "state")
    cases = [*mistakes, Case("h.first", SERVER), broken]
    assert runner.start(tmp_path / "results.jsonl", cases, tmp_path).wait() == 0
    seen = runner.read(tmp_path / "results.jsonl")
    assert [judge(case, seen[case.name]) for case in mistakes] == [("mistaken", [])] * 3
    assert seen[broken.name].failing == ["9500"]
    for case, hint in zip(mistakes, ("Pictures/Another", "app.http", "command.args"), strict=True):
        assert hint in (tmp_path / f"{case.name}.log").read_text()


def test_the_oracle_objects_to_each_kind_of_wrong_verdict():
    _, healthy, broken = group(0, broken=1, healthy=1, seed=SEED)
    assert broken.fault.kind == "flat"
    place = broken.setup.chips[0], broken.fault.tiers[0]
    record = [{"chip": place[0], "tier": place[1], "met": True}]
    right = Seen(1, ["flat-image"], [], [], [], [], record)
    assert judge(broken, right) == ("broken", [])
    assert "green" in judge(broken, replace(right, code=0))[1]
    assert "verified" in judge(broken, replace(right, verified=[place]))[1]
    assert "approved" in judge(broken, replace(right, approved=[place]))[1]
    assert "false cause: anr" in judge(broken, replace(right, causes=["flat-image", "anr"]))[1]
    assert judge(healthy, right)[1]
