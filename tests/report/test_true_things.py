"""The ledger in every report, and statements that name what really changed."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.summaries import build, cell, image, save, summary

from farm.history.store import History
from farm.language import Phrase
from farm.report import junit, markdown, terminal
from farm.report.marks import marked_lines
from farm.report.usage import usage
from farm.results.claims import ClaimRecord
from farm.results.summary import FindingRecord, StepRecord, TimingRecord


def row(claim, state, examined, **fields):
    return ClaimRecord(claim=claim, state=state, examined=Phrase(examined), **fields)


def test_the_ledger_comes_first_and_a_claim_that_gates_reaches_ci(tmp_path):
    ledger = [
        *(
            row("steps", "proved", "its table arrived", tier="small", steps=n)
            for n in (6, 7, 8, 12)
        ),
        row(
            "npu",
            "unproved",
            "no device is named",
            chip="9500",
            tier="small",
            fix=Phrase("Log it."),
        ),
        row("npu", "waived", "", chip="9400", tier="small", waiver="a slow tablet"),
    ]
    run = summary([cell("9500", row="test_install_is_fresh"), cell("9400")], ledger=ledger)
    printed = terminal.render(run, Path(), 200)
    assert printed.startswith("steps   proved    small (6-8, 12 steps): its table arrived\n")
    assert "install_is_fresh   ok" in printed
    for text in (printed, markdown.render(run)):
        for said in (
            "9500 (small): no device is named",
            "Log it.",
            "waive: {npu:",
            "a slow tablet",
        ):
            assert said in text
    (error,) = ElementTree.fromstring(junit.render(run, tmp_path)).iter("error")
    assert error.get("type") == "npu-unproved" and "Log it." in error.text


@pytest.mark.parametrize(
    ("model", "extra"),
    [("n" * 64, []), ("m" * 64, [cell(None, "failed", "lock", "stale-lock")])],
    ids=["locked again", "not locked again"],
)
def test_after_a_model_update_the_model_is_named(tmp_path, model, extra):
    history = History(tmp_path)
    history.record(summary([cell("9500"), cell("9400")]))
    cells = [*(cell(chip, "failed") for chip in ("9500", "9400")), *extra]
    text = terminal.render(history.annotate(summary(cells, at=1, model=model)), Path(), 200)
    for said in ("depends on the model.", "before the model changed", "green run: model: "):
        assert said in text
    for untrue in ("depends on the build", "something else", "nothing that the farm records"):
        assert untrue not in text


def test_a_new_request_is_not_said_to_be_an_unknown_change(tmp_path):
    history = History(tmp_path)
    history.record(summary([cell("9500")]))
    run = summary([cell("9500", "failed", cause="no-golden")], at=1)
    assert "Changed since" not in terminal.render(history.annotate(run), Path(), 200)


def test_marked_lines_are_those_that_a_healthy_cell_lacks(tmp_path):
    def log(name, *lines):
        stamped = [f"01-01 00:00:0{n}.000 {len(name)} 7 {line}" for n, line in enumerate(lines)]
        return {"logcat": save(tmp_path, name, "\n".join(stamped).encode())}, stamped

    usual = ["E Neuron  : no such property", "I app     : loaded the adapter"]
    good, _ = log("good", *usual, "I app     : devices: 3", "W art     : slow by 5 ms")
    bad, lines = log(
        "b", *usual, "I app     : devices: 0", "W art     : slow by 9 ms", "E app     : no"
    )
    found = FindingRecord(cause="wrong-adapter", message="", lines=lines[1:3])
    failed = cell("9500", "failed", files=bad, findings=[found])
    run = summary([failed, cell("9400", files=good)])
    assert marked_lines(run, tmp_path) == {failed.test: [lines[2], lines[4]]}


def test_a_failed_load_is_no_saved_memory_and_its_chip_stays_in_the_trend(tmp_path):
    history = History(tmp_path)
    history.record(summary([cell(tier="small", images=[image()], peak_pss_mb=4000)], code=103))
    failed = cell("9500", "failed", cause="out-of-memory", tier="small", peak_pss_mb=300)
    (series,) = history.annotate(summary([failed], at=1)).trend.series
    assert [(p.build.version_code, p.peak_pss_mb) for p in series.points] == [
        (103, 4000),
        (104, None),
    ]


def test_times_are_compared_within_one_app_and_model(tmp_path):
    history, other = History(tmp_path), build(104).model_copy(update={"package": "other"})
    for seconds, fields in ((40, {}), (10, {"build": other}), (20, {"model": "n"})):
        timing = TimingRecord(tier="small", steps=8, kind="warm", host=[seconds])
        history.record(summary([cell(timing=timing)], at=seconds, **fields))
    own = {"package": "com.example.app", "model": "m" * 64}
    assert history.timings("9500", "small", 8, "warm", False, **own) == [40]


def test_time_is_sorted_by_each_steps_kind_and_the_slowest_is_named():
    def step(name, seconds, *inner, kind=""):
        return StepRecord(name=name, start=0, seconds=seconds, kind=kind, steps=inner)

    steps = [step("mine", 9, step("a cat", 6, step("starting", 2, kind="launch"), kind="generate"))]
    (used,) = usage(summary([cell(seconds=10, steps=steps)]), ["9500"])
    assert (used.seconds, used.slowest) == ({"launch": 2, "generate": 4, "other": 4}, (4, "a cat"))
