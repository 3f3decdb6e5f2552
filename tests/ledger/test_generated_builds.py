"""A seeded sample of the claims test. benchmarks/claims.py runs the long form."""

import subprocess
from dataclasses import replace

import pytest
from support.hunt import runner
from support.hunt.cases import group
from support.hunt.oracle import Seen, judge

SEED = 7


@pytest.mark.parametrize("number", [0, 1, 14, 23], ids=lambda n: group(n, 0, 0)[0].setup.driver)
def test_no_broken_build_is_green_and_no_healthy_one_fails(number, tmp_path):
    cases = group(number, broken=3, healthy=1, seed=SEED)
    with runner.start(tmp_path / "results.jsonl", cases, tmp_path) as process:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)
    seen = runner.read(tmp_path / "results.jsonl")
    verdicts = {case: judge(case, seen[case.name]) for case in cases}
    assert {case: wrong for case, (_, wrong) in verdicts.items() if wrong} == {}
    assert {"healthy", "broken"} <= {kind for kind, _ in verdicts.values()}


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
