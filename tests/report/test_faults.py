"""One statement for each fault, and never one statement for two."""

import random
from pathlib import Path

import pytest
from support.summaries import CHIPS, build, cell, image, summary

from farm.causes import CAUSES
from farm.report import markdown, terminal
from farm.report.faults import faults
from farm.results.summary import FindingRecord, Since, TraceFault, TraceRecord, Trend

TIERS = ["sq-fp16", "sq-w8", "tall-w8"]
WRONG_TABLE = "sq-fp16 needs fp16 tables, but the values are int16 in tables/fp16/pos.bin."
SHARED_TABLE = "One table serves as tables/fp16/pos.bin in sq-fp16 and tables/w8/pos.bin in sq-w8."


def preflight(cause, message, row="tables", outcome="failed", **about):
    found = FindingRecord(cause=cause, message=message, fix=f"Fix {row}.", **about)
    return cell(None, outcome, row, cause, message=message, findings=[found])


def lacks(*files, **where):
    found = FindingRecord(cause="missing-step-table", message="it lacks tables", files=files)
    return fails("missing-step-table", findings=[found], **where)


def fails(cause, chips=CHIPS, tiers=TIERS, check="images", message=None, **fields):
    return {
        (chip, tier, check): {"cause": cause, "message": message or cause, **fields}
        for chip in chips
        for tier in tiers
    }


def run(*failures, extra=(), chips=CHIPS, **fields):
    """Every chip runs four checks on every tier, and passes unless `failures` say otherwise."""
    failed = {key: value for each in failures for key, value in each.items()}
    cells = [
        cell(
            chip,
            "failed" if (chip, tier, check) in failed else "passed",
            f"test_{check}[{tier}]",
            tier=tier,
            check=check,
            **failed.get((chip, tier, check), {}),
        )
        for chip in chips
        for tier in TIERS
        for check in ("images", "npu", "timing", "upgrade")
    ]
    return summary([*extra, *cells], tiers=TIERS, **fields)


def told(of):
    """Each statement's causes, and its number of cells."""
    return sorted(
        (" > ".join([f.cause, *(each.finding.cause for each in f.effects)]), len(f.cells))
        for f in faults(of)
    )


TABLE = [
    preflight("table-dtype", WRONG_TABLE, tiers=["sq-fp16"], files=["fp16/pos.bin"]),
    preflight("table-dtype", SHARED_TABLE, "shared", tiers=TIERS[:2], files=["fp16/pos.bin", "w8"]),
]
FLAT = fails("flat-image", tiers=["sq-fp16"])


def test_a_wrong_table_and_its_flat_images_are_one_statement_in_every_report():
    of = run(FLAT, extra=TABLE)
    new = Since(first_bad=build(104), last_good=build(103))
    of.trend = Trend(since={c.test: new for c in of.cells if c.outcome == "failed"})
    assert told(of) == [("table-dtype > flat-image", 8)]
    for text in (terminal.render(of, Path(), 200), markdown.render(of)):
        for said in (
            WRONG_TABLE,
            "flat-image in 6 cells",
            "Tier sq-fp16 on 9500, 9400, 9400plus, 8400, 8350 and 8300",
            "sq-w8 and tall-w8 passed",
            "last passed in build 103",
            "Fix tables.",
        ):
            assert text.count(said) == 1


UNDECLARED = preflight("undeclared-library", "It does not declare libx.9.so.", chips=["9500"])
ABSENT = preflight("missing-step-table", "No table.", tiers=["sq-fp16"], files=["steps_7.bin"])
FRAME = "F DEBUG : #00 pc 0005b7a4 /vendor/lib64/{}.so"


def crash(chips, library="libneuron", message="died by SIGSEGV (pid 7)", **where):
    found = FindingRecord(cause="native-crash", message=message, lines=[FRAME.format(library)])
    return fails("native-crash", chips, findings=[found], **where)


@pytest.mark.parametrize(
    ("failures", "extra", "expected"),
    [
        pytest.param(
            [FLAT, crash(["8400"], check="npu")], TABLE,
            [("native-crash", 3), ("table-dtype > flat-image", 8)], id="a table and a crash"),
        pytest.param(
            [fails("flat-image", tiers=["tall-w8"])], TABLE,
            [("flat-image", 6), ("table-dtype", 2)], id="flat on another tier"),
        pytest.param(
            [FLAT, fails("flat-image", ["8300"], ["tall-w8"])], TABLE,
            [("flat-image", 1), ("table-dtype > flat-image", 8)], id="flat for two reasons"),
        pytest.param(
            [FLAT, fails("different-image", tiers=["sq-w8"])], TABLE,
            [("different-image", 6), ("table-dtype > flat-image", 8)],
            id="the tier that is only named for comparison"),
        pytest.param(
            [fails("noise-image", ["8300"], ["sq-fp16"])], TABLE,
            [("noise-image", 1), ("table-dtype", 2)], id="other chips pass with that table"),
        pytest.param(
            [FLAT], [*TABLE, preflight("table-values", "NaN", "nan", tiers=["sq-fp16"])],
            [("flat-image", 6), ("table-dtype", 2), ("table-values", 1)], id="two possible roots"),
        pytest.param(
            [], [TABLE[0], preflight("table-dtype", "fp32", "other", files=["mod.bin"])],
            [("table-dtype", 1), ("table-dtype", 1)], id="two wrong files"),
        pytest.param(
            [fails("undeclared-library", ["9500"], message="it has libx.9.so"),
             fails("self-check-failed", ["9500"], check="npu")], [UNDECLARED],
            [("undeclared-library > self-check-failed", 7)], id="preflight and the phone agree"),
        pytest.param(
            [fails("backend-fallback", ["8300"], check="npu")], [UNDECLARED],
            [("backend-fallback", 3), ("undeclared-library", 1)], id="another chip's library"),
        pytest.param(
            [lacks("steps_7.bin", tiers=["sq-fp16"])],
            [ABSENT], [("missing-step-table", 7)], id="a table that is not published"),
        pytest.param(
            [lacks("steps_7.bin", "steps_8.bin")],
            [ABSENT], [("missing-step-table", 1), ("missing-step-table", 18)],
            id="the app also skips published tables"),
        pytest.param(
            [fails("backend-fallback", ["8300"], check="npu"),
             fails("over-budget", ["8300", "8400"], check="timing")], [],
            [("backend-fallback > over-budget", 6), ("over-budget", 3)], id="slow for two reasons"),
        pytest.param(
            [fails("corrupt-asset", check="upgrade"), fails("noise-image")], [],
            [("corrupt-asset", 18), ("noise-image", 18)], id="a fault of another install"),
        pytest.param(
            [crash(["8400"]), crash(["8300"], message="died by SIGSEGV (in the self-check)")], [],
            [("native-crash", 6)], id="one crash"),
        pytest.param(
            [crash(["8400"]), crash(["8300"], "libpng")], [],
            [("native-crash", 3), ("native-crash", 3)], id="crashes in two libraries"),
        pytest.param(
            [fails("generate-failed", ["8400"], message="dit0 failed after 3.1 s: rc=6"),
             fails("generate-failed", ["8350"], message="dit2 failed after 12 s: rc=6"),
             fails("generate-failed", ["8300"], message="dit0 failed after 3.1 s: rc=4")], [],
            [("generate-failed", 3), ("generate-failed", 6)], id="two result codes"),
        pytest.param(
            [fails("broken-image", ["8400"], images=[image(False, cause="grid")]),
             fails("broken-image", ["8300"], images=[image(False, cause="blur")])], [],
            [("broken-image", 3), ("broken-image", 3)], id="two kinds of damage"),
        pytest.param(
            [fails("test-failed", check=c, files={"traceback": "t"}) for c in ("npu", "timing")],
            [], [("test-failed", 18), ("test-failed", 18)], id="two of the user's tests"),
        pytest.param(
            [fails("flat-image", tiers=["sq-fp16"], excused="known")], TABLE,
            [("flat-image", 6), ("table-dtype", 2)], id="excused cells stay apart"),
        pytest.param(
            [], [preflight("source-down", "hub: 500", "sources"),
                 preflight("source-down", "cannot be read", "lock", "not-tested")],
            [("source-down", 2)], id="checks that a dead source stopped"),
    ],
)  # fmt: skip
def test_findings_are_joined_only_by_a_shared_root(failures, extra, expected):
    assert told(run(*failures, extra=extra)) == expected


def test_faults_that_began_in_different_builds_stay_apart():
    of = run(FLAT, fails("out-of-memory", ["8400", "8300"], check="timing"), extra=TABLE)
    old = Since(first_bad=build(101), last_good=build(100))
    new = Since(first_bad=build(104), last_good=build(103))
    failed = [each for each in of.cells if each.outcome == "failed"]
    recent = [
        each for each in failed if not each.chip or (each.chip, each.check) == ("8300", "timing")
    ]
    of.trend = Trend(since={each.test: new if each in recent else old for each in failed})
    assert told(of) == [("flat-image", 6), *[("out-of-memory", 3)] * 2, ("table-dtype", 2)]


def test_a_cells_further_findings_are_told_without_claiming_one_root():
    found = [FindingRecord(cause=c, message=f"saw {c}") for c in ("flat-image", "java-crash")]
    (fault,) = faults(run(fails("flat-image", ["9500"], ["sq-w8"], findings=found)))
    assert ("Also found", "java-crash in 1 cell: saw java-crash", True) in fault.story
    assert not fault.effects
    crashes = fails("java-crash", ["9500"], check="npu")
    both = faults(run(fails("flat-image", ["9500"], ["sq-w8"], findings=found), crashes))
    assert [(each.cause, each.also) for each in both] == [("java-crash", ()), ("flat-image", ())]


def test_since_names_the_closest_pass():
    of = run(crash(["8400"]))
    tests = [each.test for each in of.cells if each.outcome == "failed"]
    starts = [Since(first_bad=build(104), last_good=n and build(n)) for n in (None, 101, 103)]
    of.trend = Trend(since=dict(zip(tests, starts, strict=True)))
    assert "last passed in build 103" in faults(of)[0].since


def test_the_first_wrong_tensor_is_told_once():
    first = TraceFault(name="position", kind="dtype", message="First wrong: position, as int16.")
    request = {"prompt": "p", "seed": 1, "tier": "sq-fp16", "steps": 8}
    trace = TraceRecord(**request, actual="cells/t", sha256="0", first=first)
    flat = fails("flat-image", tiers=["sq-fp16"], message=f"Grey. {first.message}", traces=[trace])
    for of in (run(flat, extra=TABLE), run(flat)):
        for text in (terminal.render(of, Path(), 200), markdown.render(of)):
            assert text.count(first.message) == 1


def test_any_mix_of_failures_loses_no_cell_and_joins_only_what_the_table_allows():
    dice = random.Random(1)
    related = [name for name, c in CAUSES.items() if c.leads_to]
    names = [*related, *(effect for name in related for effect in CAUSES[name].leads_to)]
    for _ in range(120):
        failures = [
            fails(
                dice.choice(names),
                dice.sample(CHIPS[:3], dice.randint(1, 3)),
                dice.sample(TIERS, dice.randint(1, 3)),
                dice.choice(["images", "npu", "timing", "upgrade"]),
            )
            for _ in range(dice.randint(1, 5))
        ]
        extra = [preflight(dice.choice(related), dice.choice([*TIERS, ""]), row) for row in "ab"]
        of = run(*failures, extra=extra[: dice.randint(0, 2)], chips=CHIPS[:3])
        found = faults(of)
        tests = sorted(each.test for fault in found for each in fault.cells)
        assert tests == sorted(each.test for each in of.cells if each.outcome == "failed")
        for fault in found:
            causes = {each.cause for each in fault.cells}
            reached = {effect for name in causes for effect in CAUSES[name].leads_to}
            assert causes <= {fault.cause} | reached


def test_one_fault_is_brief_however_large_the_run_and_verbose_has_all():
    cells = [
        cell(chip, "failed", f"r{n}", "out-of-memory", message=f"{'word ' * 200}{chr(97 + n % 26)}",
             notes=[f"note {n} " * 90])
        for chip in CHIPS
        for n in range(100)
    ]  # fmt: skip
    brief, whole = (terminal.render(summary(cells), Path(), verbose=v) for v in (False, True))
    assert len(brief.splitlines()) <= 100 and "r99" not in brief
    assert "r99" in whole and "note 99" in whole and "more in the report" not in whole
