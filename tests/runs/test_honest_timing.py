"""The timing suite, on a clock that the app's driver moves."""

import random

import pytest

from farm.demo.builds import make_build
from farm.diagnosis.timing import judge_timing
from farm.matrix.schema import Budgets

DRIVER = """
import random
import farm
from farm import clock
from paint import paint

moved = 0.0
clock.now = lambda: moved

class Timed:
    def __init__(self, context):
        self.context, self.how, self.count = context, context.matrix.app.settings, 0
        self.noise = random.Random(self.how.get("seed", 0))

    def download(self):
        pass

    def generate(self, request):
        global moved
        seconds = 80 * self.how.get("pace", 1) * (1 + self.how.get("heat", 0) * self.count)
        seconds *= self.noise.uniform(0.97, 1.03)
        self.count += 1
        moved += seconds
        self.context.emit(farm.Phase("prefill", seconds * 0.3 * self.how.get("admits", 1)))
        self.context.emit(farm.Phase("decode", seconds * 0.7 * self.how.get("admits", 1)))
        return paint(request)
"""


def test_the_suite_passes_noise_and_fails_a_slower_build_heat_and_a_false_figure(project):
    project.write("timed.py", DRIVER)
    budgets = {"image": 120, "slowdown": 1.2, "noise": 0.5}
    project.edit(app={"driver": "timed:Timed", "instrument": None}, budgets=budgets)

    def run(version, **how):
        make_build(project.folder / "new.apk", version)
        project.edit(app={"settings": None}).edit(app={"settings": how})
        args = ("--profile=nightly", "--apk=new.apk", "-k", "9500 and pace and square-fp16")
        return project.run(*args).cells[0]

    first = run(110)
    assert first["outcome"] == "passed"
    timing = first["timing"]
    assert (timing["kind"], list(timing["phases"])) == ("warm", ["prefill", "decode"])
    assert len(timing["host"]) == len(timing["app"]) == len(timing["skin_c"]) == 10
    assert all(77 < seconds < 83 for seconds in timing["host"])
    assert run(111, pace=1.03, seed=1)["outcome"] == "passed"
    assert run(112, pace=1.2)["causes"] == ["slower"]
    assert run(113, pace=0.8, heat=0.05)["causes"] == ["throttled"]
    assert run(114, admits=0.6)["causes"] == ["understated-time"]


def causes(host, app=None, history=(), **budgets):
    found = judge_timing(host, app or [None] * len(host), Budgets(**budgets), history)
    return [finding.cause for finding in found]


@pytest.mark.parametrize("seed", range(50))
def test_three_per_cent_of_noise_passes_and_a_fifth_more_fails(seed):
    noise = random.Random(seed)

    def runs(pace):
        pace *= noise.uniform(0.97, 1.03)
        return [pace * noise.uniform(0.97, 1.03) for _ in range(10)]

    history = [sorted(runs(80))[5] for _ in range(noise.randint(1, 20))]
    steady = runs(80)
    assert causes(steady, [s - 1 for s in steady], history, image=90, slowdown=1.1) == []
    assert causes(runs(96), history=history) == ["slower"]


def test_the_median_is_held_to_the_budget_and_one_hiccup_is_not_heat():
    assert causes([80] * 9 + [200], image=90, slowdown=1.2) == []
    assert causes([95] * 10, image=90) == ["over-budget"]
