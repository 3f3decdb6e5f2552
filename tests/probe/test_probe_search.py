"""The search, against compilers that fail in known ways."""

import random
from pathlib import Path

import pytest

from farm.errors import InputError
from farm.tools.probe.search import expected_trials, search
from farm.tools.probe.trials import ProbeTrial, TrialLog, Window

OPS = {"dit0": 3398, "dit1": 3846, "dit2": 3800, "dit3": 3512, "vae": 277}


def probe(fails, ops=OPS, free=lambda number: 6000, load=None):
    """`fails` takes the ops of dit2 that are compiled, and the trial's number."""
    windows = []

    def run(window):
        assert 0 <= window.first <= window.last < ops[window.graph]
        windows.append(window)
        number, memory = len(windows), free(len(windows))
        failed = window.graph == "dit2" and fails(range(window.first, window.last + 1), number)
        return ProbeTrial(
            window=window, passed=not failed, said="rc=6", free_mb=memory, lowest_mb=memory
        )

    return search(ops, run, load), windows


def test_any_one_op_of_3800_is_found_within_30_trials():
    places = [0, 1, 15, 16, 2047, 2048, 3798, 3799, *random.Random(0).sample(range(3800), 300)]
    for bad in places:
        found, windows = probe(lambda ops, _, bad=bad: bad in ops)
        assert found.window == Window(graph="dit2", first=bad, last=bad)
        assert (found.blame, found.cause) == ("op", "compile-failed")
        assert len(windows) <= expected_trials(OPS) <= 30


@pytest.mark.parametrize("count", [2, 3, 16, 17, 33])
def test_small_graphs(count):
    for bad in range(count):
        found, windows = probe(lambda ops, _, bad=bad: bad in ops, {"dit2": count})
        assert (found.window.first, found.window.last) == (bad, bad)
        assert len(windows) <= expected_trials({"dit2": count})


@pytest.mark.parametrize(("first", "last"), [(100, 101), (0, 44), (3700, 3799), (900, 2000)])
def test_ops_that_fail_only_together_give_the_smallest_window(first, last):
    found, _ = probe(lambda ops, _: first in ops and last in ops)
    assert found.window == Window(graph="dit2", first=first, last=last)


def test_an_op_that_repeats_is_named_at_its_first_place():
    found, _ = probe(lambda ops, _: any(op % 106 == 45 for op in ops))
    assert (found.window.first, found.window.last) == (45, 45)


@pytest.mark.parametrize("largest", [44, 2000, 3799])
def test_a_limit_on_size_blames_no_op(largest):
    found, _ = probe(lambda ops, _: len(ops) > largest)
    assert (found.blame, found.window) == ("size", None)


@pytest.mark.parametrize("loss", [5, 60, 150])
def test_memory_that_each_trial_loses_blames_no_op(loss):
    def free(number):
        return 6000 - loss * number

    found, _ = probe(lambda ops, number: len(ops) * 2 > free(number) - 2000, free=free)
    assert found.blame in ("memory", "size") and found.window is None


def test_a_result_that_follows_the_order_blames_no_op():
    found, _ = probe(lambda ops, number: len(ops) == 3800 or number > 9)
    assert (found.blame, found.window) == ("order", None)


def test_a_result_that_follows_free_memory_blames_memory():
    found, _ = probe(lambda _, n: n == 3 or n > 9, free=lambda n: 3000 if n == 3 or n > 9 else 6000)
    assert (found.blame, found.cause) == ("memory", "out-of-memory")


def test_a_runtime_that_compiles_nothing_does_not_blame_the_first_op():
    found, _ = probe(lambda *_: True)
    assert (found.blame, found.window) == ("runtime", None)


@pytest.mark.parametrize(
    ("cause", "blame"), [("", "none"), ("out-of-memory", "memory"), ("x", "load")]
)
def test_graphs_that_pass_alone_are_tried_together(cause, blame):
    load = ProbeTrial(
        window=None, passed=not cause, cause=cause, graph="vae", free_mb=6095, lowest_mb=3782
    )
    assert probe(lambda *_: False, load=lambda: load)[0].blame == blame


def test_saved_trials_answer_only_for_the_same_build():
    path = Path(__file__).parents[1] / "formats/release-2/probe.json"
    window = Window(graph="dit2", first=0, last=3799)
    trial, saved = TrialLog(path, {"build": "a1"}, resume=True).answer(window, pytest.fail)
    assert saved and (trial.passed, trial.free_mb) == (False, 7200)
    with pytest.raises(InputError, match="another build"):
        TrialLog(path, {"build": "b2"}, resume=True)


def test_a_graph_that_was_not_probed_is_not_cleared():
    load = ProbeTrial(
        window=None, passed=False, said="rc=6", graph="dit2", free_mb=6000, lowest_mb=6000
    )
    found, windows = probe(lambda *_: False, {"dit0": 10, "vae": 10}, load=lambda: load)
    assert "dit2, which was not probed" in found.message and "No op" not in found.message
    assert len(windows) == 2
