"""The first five rules of docs/architecture.md, for any order of events.

Two shards run the same cells through the real dispatcher, excuses, merge and support list. The
machine keeps its own simple notes of what happened, and compares at the end.
"""

import datetime
from collections import Counter, defaultdict
from types import SimpleNamespace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from support.summaries import image, summary

from farm.causes import CAUSES
from farm.errors import FarmFault
from farm.facts import finding
from farm.matrix.schema import Chip, KnownFailure
from farm.pool.jobs import DOWNLOADED, Costs, Job
from farm.pool.scheduler import Scheduler
from farm.results.combine import combine
from farm.results.decide import Completed, Diagnosis, EvidenceLost, problem
from farm.results.journal import Began, Note
from farm.results.support import support
from farm.run import excuses
from farm.run.dispatch import Dispatch, Result
from farm.run.selection import Cell

RETRIES = 2
KNOWN = KnownFailure(cause="out-of-memory", expires=datetime.date.max)
DECIDED = ["flat-image", "out-of-memory", "native-crash", "no-golden", "not-fresh"]
SYMPTOMS = ["timeout", "download-failed", "unknown", "test-error"]
FAULTS = ["phone-lost", "storage", "host-paused", "harness-error"]
CELLS = [Cell(f"t::{row}[{chip}]", chip, row, "images", "small") for chip in "ab" for row in "xy"]


def found(cause):
    return finding(cause, f"it was {cause}")


class Shard:
    def __init__(self, name, chips):
        self.name, self.chips, self.ended = name, chips, []
        self.units = [SimpleNamespace(id=f"{id}-{name}", chip=chip) for id, chip in chips.items()]
        jobs = [Job(cell.test, cell.chip, DOWNLOADED, DOWNLOADED, 1) for cell in CELLS]
        scheduler = Scheduler(jobs, Costs(1, 1, 1))
        self.dispatch = Dispatch(scheduler, CELLS, self.units, RETRIES, self.accept)

    def accept(self, result):
        excuses.excuse_by_status(result.record, self.chips[result.record.chip])
        self.ended.append(result.record)

    def summary(self, virtual):
        for unit in self.units:
            self.dispatch.retire(unit, FarmFault("the phone has gone", cause="phone-lost"))
        chips = {id: chip.status for id, chip in self.chips.items()}
        return summary(self.ended, run_id=self.name, chips=chips, virtual=virtual)


class Farm(RuleBasedStateMachine):
    @initialize(status=st.sampled_from(["required", "optional"]), virtual=st.booleans())
    def start(self, status, virtual):
        known = {"known_failures": (KNOWN,)}
        self.chips = {"a": Chip(id="a").model_copy(update=known), "b": Chip(id="b", status=status)}
        self.shards, self.virtual = [Shard(name, self.chips) for name in "12"], virtual
        self.cell, self.number = None, 0
        self.decided, self.blamed = defaultdict(set), defaultdict(set)
        self.clean, self.tries = defaultdict(set), Counter()

    @precondition(lambda self: self.cell is None)
    @rule(shard=st.integers(0, 1), phone=st.integers(0, 1))
    def begin(self, shard, phone):
        self.shard = self.shards[shard]
        self.unit = self.shard.units[phone]
        if self.shard.dispatch.has_work(self.unit):
            self.cell, self.number = self.shard.dispatch.take(self.unit), self.number + 1
            self.key, self.troubled = (self.shard.name, self.cell.test), False
            assert not self.decided[self.key], "a failure was retried"
            self.tries[self.key] += 1
            self.journal = [Began(0, self.unit.id), Note(f"attempt {self.number}"), image()]

    running = precondition(lambda self: self.cell is not None)

    @running
    @rule(cause=st.sampled_from([*DECIDED, *SYMPTOMS, *FAULTS, "unsupported"]))
    def raises(self, cause):
        self.journal.append(problem(found(cause)))
        self.troubled = True
        self.blamed[self.cell.test].add(cause)
        if cause in DECIDED:
            self.decided[self.key].add(cause)

    @running
    @rule(
        causes=st.lists(st.sampled_from(["native-crash", "phone-rebooted", "frozen"]), max_size=2)
    )
    def diagnosed(self, causes):
        self.journal.append(Diagnosis(tuple(map(found, causes))))
        self.blamed[self.cell.test].update(causes)
        if "native-crash" in causes and not self.troubled and causes[0] != "frozen":
            self.decided[self.key].add("native-crash")
        self.troubled |= bool(causes)

    @running
    @rule(entry=st.just(EvidenceLost(found("phone-lost"))))
    def farm_stumbles(self, entry):
        self.journal.append(entry)

    @running
    @rule(how=st.sampled_from(["completed", "completed", "worker died", "cut off"]))
    def ends(self, how):
        endings = {"completed": [Completed()], "worker died": [problem(found("worker-lost"))]}
        journal = self.journal + endings.get(how, [])
        if how == "completed" and not self.troubled:
            self.clean[self.cell.test].add(f"attempt {self.number}")
        record = excuses.judged(self.cell, journal, self.unit.chip)
        assert how == "completed" or not record.excused, "half a test was excused"
        self.shard.dispatch.settle(self.unit, Result(record, DOWNLOADED), unfit=False)
        self.cell = None

    def teardown(self):
        if not hasattr(self, "shards"):
            return
        if self.cell:
            self.ends("worker died")
        runs = [shard.summary(self.virtual) for shard in self.shards]
        assert max(self.tries.values(), default=0) <= RETRIES + 1
        for run in runs:
            self.check(run, [run.run_id])
        for order in (runs, runs[::-1], [combine(runs[:1]), runs[1]]):
            self.check(combine(order), ["1", "2"])

    def check(self, run, shards):
        assert sorted(cell.test for cell in run.cells) == sorted(cell.test for cell in CELLS)
        for cell in run.cells:
            decided = set().union(*(self.decided[shard, cell.test] for shard in shards))
            attempts = {note for note in cell.notes if note.startswith("attempt")}
            assert len(attempts) <= 1, "a retry inherited from another attempt"
            if cell.outcome == "passed":
                assert attempts and attempts <= self.clean[cell.test]
            if cell.outcome == "failed":
                assert set(cell.causes) <= self.blamed[cell.test]
                assert all(CAUSES[cause].outcome == "failed" for cause in cell.causes)
            if decided:
                assert cell.outcome == "failed" and decided <= set(cell.causes)
            if cell.outcome == "failed" and cell.excused:
                assert (cell.chip, cell.causes) == ("a", [KNOWN.cause])
        if run.exit_code == 0:
            assert all(cell.state in ("passed", "skipped", "excused") for cell in run.cells)
        for chip, entry in support(run).chips.items():
            cells = [cell for cell in run.cells if cell.chip == chip]
            # The journal's one image is sound, so alleged damage says nothing of the chip.
            named = [CAUSES[cause] for cell in cells for cause in cell.causes]
            apps = [cause for cause in named if cause.against_chip and not cause.damage]
            assert (entry.status == "failing") == bool(apps and not self.virtual)
            if entry.status == "verified":
                assert not self.virtual and {cell.outcome for cell in cells} == {"passed"}


TestFarm = Farm.TestCase
TestFarm.settings = settings(
    max_examples=150, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
