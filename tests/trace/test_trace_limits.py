"""Where rounding ends and a fault begins, and tensors whose values are unusual."""

import numpy as np
import pytest

from farm.tools.trace.compare import compare_files


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape or (32, 48), np.float32)


def first(folder, reference, actual, names=None):
    """The number and the kind of the first wrong tensor."""
    names = names or [f"t{number}" for number in range(len(reference))]
    for side, tensors in (("reference", reference), ("actual", actual)):
        np.savez(folder / side, **dict(zip(names, tensors, strict=True)))
    found = compare_files(folder / "reference.npz", folder / "actual.npz").first
    return found and (names.index(found.tensor.name), found.kind)


def off_by(tensors, errors):
    pairs = enumerate(zip(tensors, errors, strict=True))
    return [x + error * x.std() * normal(100 + n, *x.shape) for n, (x, error) in pairs]


@pytest.mark.parametrize(
    ("errors", "wrong"),
    [
        ([0, 0, 0, 0, 0, 0.08], 5),
        ([0.001, 0.08, 0.001, 0.001, 0.001, 0.001], 1),
        ([0.001, 0.08, 0.09, 0.1, 0.1, 0.1], None),
        ([0.01, 0.02, 0.02, 0.03, 0.03, 0.35], 5),
        ([0.01, 0.02, 0.02, 0.03, 0.03, 0.1], None),
    ],
)
def test_tensors_of_one_shape_show_the_usual_error(tmp_path, errors, wrong):
    layers = [normal(n) for n in range(6)]
    assert first(tmp_path, layers, off_by(layers, errors)) == (wrong and (wrong, "error"))


@pytest.mark.parametrize(("own_seed", "found"), [(9, None), (0, (6, "error"))])
def test_only_the_last_noise_prediction_may_jump(tmp_path, own_seed, found):
    steps = [normal(n % 2) + 0.1 * normal(20 + n) for n in range(8)]
    steps[6] = normal(own_seed) + 0.1 * normal(30)
    assert first(tmp_path, steps, off_by(steps, [0.014] * 6 + [0.18, 0.014])) == found


@pytest.mark.parametrize(("outlier", "found"), [(30, None), (1, (0, "error"))])
def test_eight_bits_may_lose_more_of_a_tensor_with_outliers(tmp_path, outlier, found):
    x = normal(0)
    x[0, 0] = outlier
    assert first(tmp_path, [x], off_by([x], [0.35])) == found


@pytest.mark.parametrize("size", [1e-30, 1e-9, 1e12, 1e35])
def test_the_size_of_the_values_does_not_matter(tmp_path, size):
    x = normal(0) * np.float32(size)
    cases = [x * 1.001, x * 2, x.T.reshape(x.shape), normal(1) * np.float32(size)]
    found = [first(tmp_path, [x], [case]) for case in cases]
    assert found == [None, (0, "scale"), (0, "layout"), (0, "error")]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("hidden", [-np.inf, -1e9, -1e4])
def test_a_mask_is_judged_by_what_it_hides(tmp_path, hidden):
    mask = np.triu(np.full((16, 16), hidden, "f4"), 1)
    cases = [
        mask.astype("f2"),
        mask.clip(-1e4),
        mask.T.copy(),
        np.triu(mask, 2),
        0 * normal(0, 16, 16),
    ]
    found = [first(tmp_path, [mask], [case]) for case in cases]
    assert found == [None, None, (0, "layout"), (0, "error"), (0, "constant")]


X, SIGMAS = normal(0), np.linspace(1, 0, 51)
SCORES = normal(0, 16, 16) + np.triu(np.full((16, 16), -1e9, "f4"), 1)
CASES = {
    "fp16 rounds tiny values roughly": (X * 1e-7, (X * 1e-7).astype("f2"), None),
    "another draw": (X, normal(1), "error"),
    "shuffled": (X, np.random.default_rng(0).permutation(X.ravel()).reshape(X.shape), "layout"),
    "blocks of channels": (X, X.reshape(8, 4, 48).swapaxes(1, 2).reshape(X.shape), "layout"),
    "twice as many halves": (X, X.view("f2"), "dtype"),
    "a long schedule, one step on": (SIGMAS[:-1], SIGMAS[1:], "layout"),
    "a short schedule in thousands": (SIGMAS[:4], SIGMAS[:4] * 1000, "scale"),
    "one more token attended": (
        np.arange(77) < 60,
        (np.arange(77) < 60) | (np.arange(77) == 70),
        "error",
    ),
    "other scores beside a mask": (SCORES, SCORES + normal(1, 16, 16), "error"),
    "ones wiped": (np.ones(77), np.zeros(77), "constant"),
}


@pytest.mark.parametrize("case", CASES)
def test_one_tensor(tmp_path, case):
    right, got, kind = CASES[case]
    assert first(tmp_path, [right], [got]) == (kind and (0, kind))


@pytest.mark.parametrize(("time", "found"), [(920, None), (900, (0, "error"))])
def test_a_timestep_may_only_be_rounded(tmp_path, time, found):
    assert first(tmp_path, [np.float32(917)], [np.float32(time)], ["step1_t"]) == found
