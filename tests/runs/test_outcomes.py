"""Green means tested, and only the matrix excuses."""

import datetime
import json

import pytest
from support.runs import ONE_IMAGE, Project

from farm.matrix.schema import Chip, KnownFailure
from farm.results.summary import CellRecord
from farm.run.excuses import excuse_by_status, excuse_known, note_fixed

TODAY = datetime.date(2030, 1, 1)
FRESH = ("-k", "fresh")


def test_real_phones_that_are_absent_exit_75_and_each_chip_is_named(project):
    with project.phones("8400"):
        run = project.edit(chips={8400: None}).run("-x", *FRESH).expect(75)
    chips = ["9500", "9400", "9400plus", "8350", "8300"]
    assert run.causes("not-tested") == {chip: {"no-phone"} for chip in chips}
    assert "no-phone: 5 cells on " + ", ".join(chips) in run.output
    assert run.summary["virtual"] is False


def test_an_absent_optional_chip_is_excused_but_a_run_of_nothing_is_not_green(project):
    project.only("9500", "8400").edit(chips={8400: {"status": "optional"}})
    with project.phones("9500"):
        assert project.run(*FRESH).expect(0).cell("8400")["excused"] == "chip 8400 is optional"
        project.run("--chip", "8400").expect(75)


def test_a_known_failure_does_not_gate_and_keeps_its_evidence(tmp_path):
    known = {"cause": "native-crash", "expires": datetime.date(2999, 1, 1), "note": "ticket 12"}
    project = Project(tmp_path, "native-crash").edit(chips={8400: {"known_failures": [known]}})
    run = project.run("-k", f"8400 and {ONE_IMAGE}").expect(0)
    (cell,) = run.cells
    assert (cell["outcome"], cell["causes"], cell["attempts"]) == ("failed", ["native-crash"], [])
    assert "ticket 12" in cell["excused"]
    assert set(cell["files"]) == {"logcat", "screenshot", "exit-info", "assets"}
    assert {"boot id", "memory", "exit reason", "lowest MemAvailable"} <= set(cell["facts"])
    assert cell["runtime"]["version"] and cell["runtime"]["devices"]
    assert "Fatal signal 11" in (run.results / cell["files"]["logcat"]).read_text()
    assert '"verified"' not in json.dumps(json.loads((run.results / "support.json").read_text()))


def chip(status="required", **known):
    entry = KnownFailure(**{"cause": "flat-image", "expires": TODAY} | known)
    return Chip(id="9500", status=status).model_copy(update={"known_failures": (entry,)})


@pytest.mark.parametrize(
    ("entry", "outcome", "causes", "excused", "note"),
    [
        (chip(), "failed", ["flat-image"], True, None),
        (chip(tier="a"), "failed", ["flat-image"], True, None),
        (chip(tier="b"), "failed", ["flat-image"], False, None),
        (chip(expires=datetime.date(2029, 12, 31)), "failed", ["flat-image"], False, "expired"),
        (chip(), "failed", ["native-crash"], False, "but this is native-crash"),
        (chip(), "failed", ["flat-image", "anr"], False, "but this is anr"),
        (chip(), "passed", [], False, "did not happen"),
        (chip(), "not-tested", ["no-phone"], False, None),
        (chip("optional", tier="b"), "failed", ["anr"], False, None),
        (chip("bring-up", tier="b"), "failed", ["anr"], True, None),
        (chip("bring-up"), "not-tested", ["no-phone"], True, None),
    ],
)
def test_what_is_excused_and_what_is_remarked(entry, outcome, causes, excused, note):
    cell = CellRecord(test="t", chip="9500", tier="a", outcome=outcome, causes=causes)
    if outcome == "failed":
        excuse_known(cell, entry, TODAY)
    excuse_by_status(cell, entry)
    note_fixed([cell], entry)
    assert bool(cell.excused) == excused
    assert [note in each for each in cell.notes] == ([True] if note else [])


def test_preflight_stops_the_phones_only_when_asked(tmp_path):
    project = Project(tmp_path, "int16-table")
    selection = ("--chip", "9500", "-k", f"dtype or {ONE_IMAGE}")
    run = project.run(*selection).expect(1)
    assert run.causes() == {None: {"table-dtype"}, "9500": {"flat-image"}}
    assert run.cell("dtype")["phone"] is None
    diffs = list((run.results / "allure-results").glob("*.imagediff"))
    assert [set(json.loads(path.read_text())) for path in diffs] == [{"expected", "actual", "diff"}]
    gated = project.run("--preflight-gate", *selection).expect(1)
    assert gated.causes("not-tested") == {"9500": {"stopped-early"}}
    assert gated.summary["phones"] == []


DRIVER = """
import time
import farm

class Mine:
    def __init__(self, context):
        self.context, self.fault = context, context.matrix.app.settings["fault"]

    def download(self):
        with open(self.context.matrix.path.with_name("downloads"), "a") as count:
            count.write(".")
        done = 0
        while self.fault in ("stall", "slow") and not self.context.cancelled.wait(0.05):
            done += self.fault == "slow"
            self.context.emit(farm.Progress(done, 10**9))

    def generate(self, request):
        if self.fault == "hang":
            time.sleep(3600)
        self.context.emit(farm.Graph("dit0", "compiled", code=6))
        if self.fault == "logged":
            self.context.phone.run(["log", "-t", "mine", "tokenizer is out of range"])
        raise farm.AppFailure("compile failed (rc=6)")
"""


def with_driver(project, fault):
    project.write("mine.py", DRIVER)
    pattern = {"pattern": "tokenizer .* range", "cause": "bad-tokenizer"}
    app = {"driver": "mine:Mine", "instrument": None, "settings": {"fault": fault}}
    deadlines = {"download": 3, "launch": 1}
    # Only the deadline under test is short, so that a busy machine reaches no other.
    deadlines |= {"stall": {"stall": 1, "download": 60}, "hang": {"generate": 1}}.get(fault, {})
    return project.edit(app=app | {"log_patterns": [pattern]}, deadlines=deadlines)


@pytest.mark.parametrize(
    ("fault", "cause"), [("rc6", "unknown"), ("logged", "bad-tokenizer"), ("hang", "timeout")]
)
def test_a_cause_comes_from_evidence_and_never_from_the_number(project, fault, cause):
    run = with_driver(project, fault).run("-k", f"9500 and {ONE_IMAGE}").expect(1)
    assert run.cells[0]["causes"] == [cause]
    assert run.cells[0]["attempts"] == []


@pytest.mark.parametrize(
    ("fault", "cause"), [("stall", "download-stalled"), ("slow", "download-timeout")]
)
def test_a_bad_download_is_named_once_and_its_dependants_point_at_it(project, fault, cause):
    run = with_driver(project, fault).run("-k", "9500 and agrees_with_golden").expect(1)
    assert run.causes() == {"9500": {cause}}
    first, *others = sorted(run.cells, key=lambda cell: cell["start"])
    assert len(others) == 3 and all(first["test"] in cell["message"] for cell in others)
    assert (project.folder / "downloads").read_text() == "."


def test_a_missing_capability_skips_unless_the_profile_requires_it(project):
    selection = ("-k", "9500 and (fresh or offered and tall-w8)")
    project.edit(waive={"fresh": "this driver downloads nothing"})
    skipped = with_driver(project, "").run(*selection).expect(0).cell("offered")
    assert skipped["outcome"] == "skipped" and "has no list_steps" in skipped["message"]
    run = project.edit(profiles={"build": {"require": ["list_steps"]}}).run(*selection).expect(75)
    assert run.causes("not-tested") == {"9500": {"missing-capability"}}


def test_a_driver_that_cannot_be_loaded_is_bad_input(project):
    run = project.edit(app={"driver": "absent:Mine", "instrument": None}).run().expect(4)
    assert "cannot load the driver absent:Mine" in run.output
