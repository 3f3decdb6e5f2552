"""The comparison, on a small loop of our own that drifts as a denoiser does."""

import json
import subprocess
import sys

import numpy as np
import pytest

from farm.tools.trace import tensor
from farm.tools.trace.compare import compare_files

SHAPE = (1, 4, 12, 10)
STEPS = 8


def eight_bits(x):
    unit = np.abs(x).max() / 127
    return np.rint(x / unit) * unit


def halves(x):
    return x.astype(np.float16).astype(np.float32)


def run(rounding=lambda x: x, at="", spoil=None, shift=0):
    """The tensors by name. The one named `at` is spoilt, and later ones follow from it."""
    rng, trace = np.random.default_rng(1), {}
    weights = rounding(rng.standard_normal((4, 4), np.float32) / 2)
    table = np.cos(np.arange(STEPS + 1)[:, None] / 9 + rng.uniform(0, 6, 10)).astype(np.float32)

    def seen(name, x):
        x = rounding(x)
        trace[f"{len(trace):03}_{name}"] = x = spoil(x) if name == at else x
        return x

    with np.errstate(all="ignore"):
        latent = seen("noise", rng.standard_normal(SHAPE, np.float32))
        for step in range(STEPS):
            row = seen(f"step{step}_dit_in_table", table[step + shift])
            x = seen(
                f"step{step}_dit_out", np.tanh(np.einsum("oc,nchw->nohw", weights, latent) + row)
            )
            latent = seen(f"step{step}_latent", latent + (x - latent) / 4)
    return trace


def save(folder, trace):
    folder.mkdir()
    for name, values in trace.items():
        np.save(folder / f"{name}.npy", values)
    return folder


def first(tmp_path, actual, reference=None, **options):
    folders = save(tmp_path / "ref", reference or run()), save(tmp_path / "act", actual)
    return compare_files(*folders, **options).first


def to_int16(x):
    return np.rint(x / np.abs(x).max() * 32767).astype(np.int16)


def with_nan(x):
    x = x.copy()
    x.flat[7] = np.nan
    return x


def wrong_sign(x):
    unit = np.ptp(x) / 255
    return np.rint((x - x.min()) / unit).astype("u1").view("i1") * unit + x.min()


def padded(x, by=6):
    return np.pad(x, [(0, 0)] * 3 + [(0, by)]).ravel()[: x.size].reshape(x.shape)


def half_filled(x):
    return np.append(x.astype("f2").ravel().view("f4"), np.zeros(x.size // 2, "f4")).reshape(
        x.shape
    )


FAULTS = {
    "nan": (with_nan, "non-finite", "1 of its 480 values is NaN"),
    "zeros": (np.zeros_like, "constant", "All its values are 0"),
    "int16 as fp16": (lambda x: to_int16(x).view("f2").astype("f4"), "dtype", "read as int16"),
    "and NaN as 0": (
        lambda x: np.nan_to_num(to_int16(x).view("f2").astype("f4")), "dtype", "read as int16",
    ),
    "fp16 as int16": (lambda x: x.astype("f2").view("i2") / np.float32(3e4), "dtype", "as float16"),
    "int8 as uint8": (
        lambda x: np.rint(x * 127).astype("i1").view("u1") / np.float32(127), "dtype", "as int8",
    ),
    "fp16 in fp32": (half_filled, "dtype", "read as float16"),
    "byte order": (lambda x: x.byteswap(), "dtype", "float32 in the other byte order"),
    "nhwc": (lambda x: x.transpose(0, 2, 3, 1).reshape(x.shape), "layout", "NHWC"),
    "read as nhwc": (
        lambda x: x.reshape(1, 12, 10, 4).transpose(0, 3, 1, 2), "layout", "was read as if",
    ),
    "stride": (padded, "layout", "rows of 10 are 16 apart"),
    "odd stride": (lambda x: padded(x, 7), "layout", "rows of 10 are 17 apart"),
    "two rows": (lambda x: np.roll(x, 2, 2), "layout", "2 rows off"),
    "pairs": (lambda x: x[..., np.r_[0:10:2, 1:10:2]], "layout", "even places before"),
    "uint8 as int8": (wrong_sign, "dtype", "wrong sign"),
    "clipped": (lambda x: x.clip(-0.2, 0.2) * np.where(x > 0, 1, 3), "error", "off by"),
    "no negatives": (lambda x: x.clip(0), "error", "off by"),
    "channel scales": (lambda x: x * np.c_[[1, 3, 0.4, 2]][..., None], "scale", "own factor"),
    "bgr": (lambda x: x[:, ::-1], "layout", "axis 1 reversed"),
    "scale": (lambda x: x * 0.3611, "scale", "0.36"),
    "small scale": (lambda x: x * 1.1, "scale", "times the reference's"),
    "zero point": (lambda x: x + 1, "scale", "zero point"),
    "noise": (lambda x: x + np.random.default_rng(2).normal(0, 0.2, x.shape), "error", "off by"),
}  # fmt: skip


@pytest.mark.parametrize("rounding", [halves, eight_bits])
def test_rounding_is_no_fault(tmp_path, rounding):
    assert first(tmp_path, run(rounding)) is None


@pytest.mark.parametrize("rounding", [halves, eight_bits])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_wrong_tensor_is_named_with_its_mistake(tmp_path, fault, rounding):
    spoil, kind, words = FAULTS[fault]
    found = first(tmp_path, run(rounding, "step3_dit_out", spoil))
    assert (found.tensor.name, found.kind, found.blame) == ("011_step3_dit_out", kind, "computed")
    assert words in found.message


def test_a_large_tensor_is_diagnosed_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(tensor, "WHOLE_BYTES", 0)
    x = np.random.default_rng(0).standard_normal((3, 300, 300), np.float32)
    np.savez_compressed(tmp_path / "act.npz", x=x.transpose(0, 2, 1).astype("f2", order="C"))
    found = compare_files(save(tmp_path / "ref", {"x": x}), tmp_path / "act.npz").first
    assert "(0, 2, 1)" in found.message


def test_every_float16_keeps_its_value(tmp_path):
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    small = every[np.abs(every) < 100]
    folders = [save(tmp_path / dtype, {"x": small.astype(dtype)}) for dtype in ("f4", "f2")]
    assert compare_files(*folders).points[0].error == 0
    overflow = np.append(small[1:], np.float16("inf"))
    assert first(tmp_path, {"x": overflow}, {"x": small}).kind == "non-finite"


def test_the_next_steps_row_is_a_wrong_input(tmp_path):
    found = first(tmp_path, run(eight_bits, shift=1))
    assert found.message == (
        "First wrong: `001_step0_dit_in_table`, an input of dit at step 0."
        " It holds the reference's values for step 1. dit was fed wrongly."
    )


def test_slow_drift_passes_however_far_it_goes(tmp_path):
    x = np.random.default_rng(0).standard_normal(500)
    reference = {f"step{n}_latent": x for n in range(12)}
    assert (
        first(tmp_path, {k: x + 0.01 * 1.5**n for n, k in enumerate(reference)}, reference) is None
    )


def test_a_damaged_part_is_not_taken_for_rounding(tmp_path):
    x = np.random.default_rng(0).standard_normal(4000)
    found = first(tmp_path, {"x": halves(np.where(np.arange(4000) < 100, 0, x))}, {"x": x})
    assert "small part" in found.message


def test_masks_zeros_and_empty_tensors_are_ordinary(tmp_path):
    mask = np.triu(np.full((8, 8), np.finfo("f4").min, "f4"), 1)
    same = {"zeros": np.zeros(9), "none": np.zeros((0, 3)), "one": np.float32(2), "b": mask < 0}
    assert first(tmp_path, same | {"m": mask.clip(-65504).astype("f2")}, same | {"m": mask}) is None


@pytest.mark.parametrize(
    ("wanted", "got", "kind"),
    [
        ([916], [909], "error"),
        ([np.nan, 1.0], [np.nan, 1.0], "non-finite"),
        ([0.0], [1.0], "error"),
    ],
)
def test_small_tensors_can_fail(tmp_path, wanted, got, kind):
    assert first(tmp_path, {"x": np.array(got)}, {"x": np.array(wanted)}).kind == kind


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda trace, name: trace.pop(name), "error", "missing"),
        (lambda trace, name: trace.update({name: trace[name][:, :2]}), "layout", "[1, 2, 12, 10]"),
        (
            lambda trace, name: trace.update({name: trace[name].transpose(0, 2, 3, 1)}),
            "layout",
            "NHWC",
        ),
    ],
)
def test_a_missing_or_misshapen_tensor(tmp_path, change, kind, words):
    change(actual := run(), "006_step1_latent")
    found = first(tmp_path, actual)
    assert (found.tensor.name, found.kind) == ("006_step1_latent", kind)
    assert words in found.message


@pytest.mark.parametrize(("common", "name"), [(False, "099_more"), (True, None)])
def test_an_extra_tensor_fails_unless_only_common_ones_count(tmp_path, common, name):
    found = first(tmp_path, run() | {"099_more": np.ones(3)}, common=common)
    assert (found and found.tensor.name) == name


def test_the_command(tmp_path):
    def farm(*words):
        command = [sys.executable, "-m", "farm", "trace", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    save(tmp_path / "ref", run())
    save(tmp_path / "bad", run(halves, "noise", FAULTS["int16 as fp16"][0]))
    assert farm("shrink", "ref", "small.npz").returncode == 0
    good, bad = (farm("compare", "small.npz", name, "--json") for name in ("ref", "bad"))
    assert (good.returncode, json.loads(good.stdout)["first"]) == (0, None)
    found = json.loads(bad.stdout)["first"]
    assert (bad.returncode, found["name"], found["kind"], bad.stderr) == (
        1,
        "000_noise",
        "dtype",
        "",
    )


MASK = np.triu(np.full((16, 16), -np.inf, np.float32), 1)
TOKENS = np.arange(49000, 49077)


@pytest.mark.parametrize(
    ("right", "got", "kind", "words"),
    [
        (TOKENS, TOKENS.astype(np.float32), None, ""),
        (TOKENS, (TOKENS + 500).astype(np.float32), "scale error", ""),
        (TOKENS.astype(np.float32), TOKENS[::-1], "layout error", ""),
        (MASK, MASK, None, ""),
        (MASK, MASK.T.copy(), "layout", "transposed"),
        (MASK, np.roll(MASK, 3, 0), "error", "not the reference's mask"),
        (np.where(MASK, np.nan, 1), np.ones((16, 16)), "non-finite", "in the reference."),
    ],
)
def test_tokens_masks_and_a_spoiled_reference(tmp_path, right, got, kind, words):
    for side, values in (("right", right), ("got", got)):
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "0_step0_dit_in_x.npy", np.arange(9.0))
        np.save(tmp_path / side / "1_step0_dit_out_y.npy", values)
    first = compare_files(tmp_path / "right", tmp_path / "got").first
    assert bool(first) == bool(kind)
    if first:
        assert first.kind in kind.split() and words in first.message
        assert bool(first.blame) != (words == "in the reference.")
