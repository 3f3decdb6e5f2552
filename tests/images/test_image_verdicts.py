"""Seeded properties of the verdict, on pictures of our own."""

import functools
import json

import numpy as np
import pytest
from PIL import Image
from PIL.ImageFilter import GaussianBlur
from support.pictures import RESAVES, STYLES, cartoon, drifted, field, photo, to_bytes
from support.pictures_damaged import DAMAGE

from farm.images.compare import judge
from farm.images.decode import decode
from farm.matrix.thresholds import NAMES, Thresholds

SIZES = ((256, 256), (203, 309), (96, 128))
ALSO_NAMED = {
    # Harm that leaves little of the picture may be called `different`, which fails too.
    "noisy_tile": {"different"},
    "last_row_repeated": {"different"},
    "half_written": {"different", "range"},
    "swapped_tiles": {"different"},
    "dead_rows": {"different", "region"},
    "wrong_stride": {"different"},
    "wrapped_highlights": {"different", "noise"},
    "packed_as_planar": {"noise"},
    # Clipped or enlarged pixels are rectangles of one colour.
    "wrong_range": {"region"},
    "coarse_noise": {"region"},
    "grid_lines": {"region"},
    "grid": {"noise"},
    "lost_colour": {"different", "range"},
    "enlarged": {"region"},
    "colour_cast": {"channels"},
}
ONLY_THE_NETWORK = {
    *("noisy_tile", "specks", "repeated_tile", "swapped_tiles", "last_row_repeated"),
    *("wrapped_highlights", "posterised", "dead_rows"),
}
"""No single figure explains these, so they are named `detail` or `region`."""


@functools.cache
def pair(style, seed, size=(256, 256)):
    golden = STYLES[style](seed, size)
    return golden, drifted(golden, np.random.default_rng(seed))


def named(verdict):
    return verdict.cause or verdict.verdict


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("size", SIZES)
def test_a_sound_picture_passes_with_drift_and_without_a_golden(style, size):
    for seed in (1, 2):
        golden, actual = pair(style, seed, size)
        assert judge(golden, actual).passes()
        assert named(judge(None, actual)) == "no-golden"


@pytest.mark.parametrize("style", STYLES)
def test_rounding_is_a_match(style):
    golden, _ = pair(style, 1)
    rounded = to_bytes(golden + np.random.default_rng(0).integers(-1, 2, golden.shape))
    assert judge(golden, rounded).verdict == "match"
    assert judge(golden, rounded).passes(strict=True)


def test_a_small_but_strong_change_is_no_match():
    golden, _ = pair("photo", 1)
    actual = golden.copy()
    actual[100:102, 100:102] ^= 128
    verdict = judge(golden, actual)
    assert verdict.metrics["rounding"] < Thresholds.rounding
    assert verdict.passes()
    assert not verdict.passes(strict=True)


@pytest.mark.parametrize("save", RESAVES)
@pytest.mark.parametrize("style", ["photo", "cartoon", "minimal", "pale", "grey"])
def test_saving_again_changes_no_verdict(style, save):
    golden, actual = pair(style, 1)
    saved = decode(RESAVES[save](actual))
    assert judge(golden, saved).passes()
    assert named(judge(None, saved)) == "no-golden"


@pytest.mark.parametrize("save", RESAVES)
@pytest.mark.parametrize("kind", ["pure_noise", "channel_order", "negative"])
def test_saving_again_hides_no_damage(kind, save):
    golden, actual = pair("photo", 1)
    cause, harm = DAMAGE[kind]
    saved = decode(RESAVES[save](harm(actual, np.random.default_rng(1))))
    assert named(judge(golden, saved)) == cause


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_fails_and_is_named(kind):
    cause, harm = DAMAGE[kind]
    names = []
    for seed in range(1, 7):
        golden, actual = pair(("photo", "cartoon")[seed % 2], seed, SIZES[seed > 4])
        names.append(named(judge(golden, harm(actual, np.random.default_rng(seed)))))
    assert set(names) <= {cause, "detail", *ALSO_NAMED.get(kind, ())}
    assert cause in names or kind in ONLY_THE_NETWORK


@pytest.mark.parametrize(
    "kind",
    [
        "one_colour",
        "faint_pattern_and_rim",
        "dead_channel",
        "pure_noise",
        "coarse_noise",
        "residual_noise",
        "coarse_residual_noise",
    ],
)
def test_flat_and_noise_fail_without_a_golden(kind):
    cause, harm = DAMAGE[kind]
    for seed in range(1, 5):
        _, actual = pair("photo", seed)
        assert named(judge(None, harm(actual, np.random.default_rng(seed)))) == cause


def test_other_gross_damage_needs_no_golden():
    _, actual = pair("photo", 2)
    half = actual.copy()
    half[160:] = 0
    assert named(judge(None, half)) == "region"
    assert named(judge(None, actual.transpose(2, 0, 1).reshape(actual.shape))) == "noise"
    pattern = np.tile(np.random.default_rng(0).normal(0, 8, (8, 8, 1)), (32, 32, 1))
    assert named(judge(None, to_bytes(actual + pattern))) == "grid"


def test_a_match_outranks_any_suspicion():
    confetti = DAMAGE["pure_noise"][1](photo(1), np.random.default_rng(0))
    assert named(judge(None, confetti)) == "noise"
    assert named(judge(confetti, confetti)) == "match"


def test_one_exact_colour_fails_even_where_the_golden_is_the_same():
    blank = np.zeros_like(photo(1))
    assert named(judge(blank, blank)) == "flat"


@pytest.mark.parametrize("style", ["photo", "cartoon", "pale", "dark", "grey"])
def test_another_picture_is_different_and_not_broken(style):
    for seed in range(1, 5):
        assert named(judge(pair(style, seed)[0], pair(style, seed + 1)[1])) == "different"


def test_sparse_and_textured_subjects_are_sound():
    rng = np.random.default_rng(0)
    stars = to_bytes(np.repeat((rng.random((256, 256, 1)) < 0.01) * 255, 3, 2))
    moon = np.full((256, 256, 3), 10, np.uint8)
    moon[50:70, 60:80] = 240
    sand = sum(field(rng, (256, 256), cell) for cell in (2, 4, 8))[..., None] * 15 + (190, 160, 110)
    gradient = np.broadcast_to(np.linspace(90, 140, 256)[:, None, None], (256, 256, 3))
    for image in (stars, moon, to_bytes(sand), to_bytes(gradient)):
        assert named(judge(None, image)) == "no-golden"


def test_a_blurred_part_and_planes_out_of_register():
    detail = sum(field(np.random.default_rng(cell), (256, 256), cell) for cell in (2, 4, 32))
    golden = to_bytes(photo(1) + 12 * detail[..., None])
    part, shifted = golden.copy(), golden.copy()
    part[60:150, 60:150] = np.asarray(Image.fromarray(golden).filter(GaussianBlur(4)))[
        60:150, 60:150
    ]
    shifted[..., 0] = np.roll(golden[..., 0], 4, axis=1)
    assert named(judge(golden, part)) == "detail"
    assert named(judge(golden, shifted)) in ("channels", "noise")


def test_messages_say_what_and_where():
    golden, actual = pair("photo", 1)
    flat = np.full_like(golden, (0x8E, 0x76, 0x5A))
    assert judge(golden, flat).message == (
        "one flat colour, #8e765a: typical of an int16 table read as fp16"
    )
    assert "order GBR" in judge(golden, actual[..., [1, 2, 0]]).message
    assert "upside down" in judge(golden, actual[::-1]).message
    assert judge(golden, actual[:128]).message == "256x128 pixels, where the golden has 256x256"
    holed = actual.copy()
    holed[64:128, 128:192] = 0
    assert "#000000, about 64x64 px at (128, 64)" in judge(golden, holed).message
    pattern = np.tile(np.random.default_rng(0).normal(0, 7, (16, 16, 1)), (16, 16, 1))
    assert "every 16 px" in judge(golden, to_bytes(actual + pattern)).message


def _hole(a):
    out = a.copy()
    out[40:72, 104:136] = 0
    return out


OVERRIDES = {
    "rounding": (30, lambda a: a + 8.0),
    "damage": (1, lambda a: DAMAGE["swapped_tiles"][1](a, np.random.default_rng(0))),
    "likeness": (0.999, lambda a: drifted(a, np.random.default_rng(0))),
    "flat": (1, lambda a: a * 0.1 + 100),
    "noise": (30, lambda a: a + np.random.default_rng(0).normal(0, 10, a.shape)),
    "grid": (30, lambda a: a + np.indices(a.shape[:2]).sum(0)[..., None] // 2 % 2 * 8.0),
    "region": (0.5, _hole),
    "brightness": (50, lambda a: a + 30.0),
    "contrast": (0.5, lambda a: (a - a.mean()) * 0.7 + a.mean()),
    "colour": (0.1, lambda a: a * 0.4 + a.mean(2, keepdims=True) * 0.6),
    "sharpness": (0.01, lambda a: DAMAGE["blurred"][1](a, np.random.default_rng(3))),
}


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"ssim", "psnr"}))
def test_each_threshold_moves_a_verdict(name):
    value, change = OVERRIDES[name]
    golden = photo(1)
    if name == "colour":  # With no cast to find.
        golden = to_bytes(golden - golden.mean((0, 1)) + 128)
    actual = to_bytes(change(golden))
    assert named(judge(golden, actual)) != named(judge(golden, actual, Thresholds(**{name: value})))


@pytest.mark.filterwarnings("error")
def test_any_size_and_any_content_get_a_verdict():
    rng = np.random.default_rng(0)
    sides = [1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 47, 64, 65, 130]
    source = cartoon(1, (130, 130))
    for _ in range(300):
        height, width = rng.choice(sides, 2)
        crop = source[:: 130 // height, :: 130 // width][:height, :width]
        choices = [
            crop,
            crop[::-1],
            to_bytes(crop + rng.normal(0, 4, crop.shape)),
            np.zeros_like(crop),
            to_bytes(rng.integers(0, 2, crop.shape) * 255),
        ]
        golden, actual = (choices[index] for index in rng.integers(5, size=2))
        for verdict in (judge(golden, actual), judge(None, actual)):
            assert verdict.message
            assert (verdict.verdict == "broken") == bool(verdict.cause)
            json.dumps(verdict.metrics, allow_nan=False)


def test_what_only_a_network_objects_to_is_a_suspicion():
    golden, actual = pair("photo", 1)
    noise = DAMAGE["pure_noise"][1](actual, np.random.default_rng(0))
    patches = actual.reshape(16, 2, 8, 16, 2, 8, 3).swapaxes(1, 4).reshape(actual.shape)
    for verdict in (judge(None, noise), judge(golden, patches)):
        assert (verdict.verdict, verdict.suspicion) == ("broken", True)
        assert "suspicion" in verdict.message
    for image in (noise, 0 * actual, actual[::-1], _hole(actual), to_bytes(actual + 40.0)):
        verdict = judge(golden, image)
        assert (verdict.verdict, verdict.suspicion) == ("broken", False)
