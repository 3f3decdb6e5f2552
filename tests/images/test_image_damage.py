"""Damage that one measure could take for another's, and sound pictures that resemble damage."""

import functools

import numpy as np
import pytest
from PIL import Image
from support.pictures import STYLES, drifted, field, to_bytes

from farm.images.compare import judge
from farm.images.damage.decision import damage_score

SIDE = 384
Y, X = np.indices((SIDE, SIDE, 1))[:2]


@functools.cache
def pair(style="photo", seed=1):
    golden = STYLES[style](seed, (SIDE, SIDE))
    return golden, drifted(golden, np.random.default_rng(seed))


def named(golden, actual):
    verdict = judge(golden, to_bytes(np.broadcast_to(actual, (*actual.shape[:2], 3))))
    return verdict.cause or verdict.verdict


def grains(cell, seed=0):
    return field(np.random.default_rng(seed), (SIDE, SIDE), cell)[..., None]


@pytest.mark.parametrize(
    "shading",
    [
        X * 18 / SIDE,
        (X - Y) * 14 / SIDE,
        ((X / SIDE - 0.5) ** 2 + (Y / SIDE - 0.5) ** 2) * -70,
        5 * (np.sin(X * np.pi / 12) + np.sin(Y * np.pi / 12)),
        5 * (np.sin(X * np.pi / 32) + np.sin(Y * np.pi / 32)),
    ],
    ids=["gradient", "slanted", "vignette", "every 24 px", "every 64 px"],
)
def test_faint_shading_is_still_flat(shading):
    assert named(None, shading + np.array([140, 120, 90])) == "flat"


@pytest.mark.parametrize("cell", [3, 6, 12])
def test_grey_grains_of_any_size_are_noise(cell):
    assert named(None, 128 + 40 * grains(cell)) == "noise"


def test_grey_blotches_are_found_where_a_busy_picture_is_calm():
    golden, actual = pair()
    detail = (X < 0.6 * SIDE) * 30 * grains(12, 1)
    golden, actual = to_bytes(golden + detail), actual + detail
    assert named(golden, actual) == "drift"
    assert named(golden, actual + 14 * grains(8, 3)) in ("noise", "detail")


def test_specks_on_a_dark_picture_are_not_wrap_around():
    golden, actual = pair("dark")
    hit = np.random.default_rng(0).random(X.shape) < 0.02
    assert named(golden, np.where(hit, 255, actual)) == "noise"


@pytest.mark.parametrize("period", [2, 4, 8, 16, 32])
def test_a_grid_at_a_decoder_s_period_is_named_with_it(period):
    golden, actual = pair()
    tile = np.random.default_rng(period).normal(0, 8, (period, period))
    verdict = judge(golden, to_bytes(actual + tile[Y % period, X % period]))
    assert verdict.cause == "grid"
    assert f"every {period} px" in verdict.message


@pytest.mark.parametrize("period", [5, 6, 12, 24, 48])
def test_a_grid_of_any_other_period_fails(period):
    golden, actual = pair()
    tile = np.random.default_rng(period).normal(0, 5, (period, period))
    assert named(golden, actual + tile[Y % period, X % period]) in ("grid", "detail")


@pytest.mark.parametrize("slant", [(1, 0), (0, 1), (1, 1), (1, -0.4)])
@pytest.mark.parametrize("period", [7.3, 29])
def test_waves_of_any_slant_are_a_grid(period, slant):
    golden, actual = pair()
    wave = np.sin((slant[0] * X + slant[1] * Y) * 2 * np.pi / period)
    assert named(golden, actual + 8 * wave) in ("grid", "detail")


@pytest.mark.parametrize("style", ["bricks", "stripes"])
def test_a_texture_that_drift_makes_more_regular_is_sound(style):
    regular, bent = pair(style)
    assert named(bent, regular) == "drift"


@pytest.mark.parametrize("style", ["photo", "pale"])
@pytest.mark.parametrize("offset", [(0, 3), (6, 0), (4, 4)])
def test_a_plane_out_of_register(style, offset):
    golden, actual = pair(style)
    moved = actual.copy()
    moved[..., 2] = np.roll(actual[..., 2], offset, (0, 1))
    assert named(golden, moved) == "channels"


@pytest.mark.parametrize("padding", [1, 4, 24, 96])
def test_rows_padded_by_any_number_of_bytes(padding):
    golden, actual = pair()
    padded = np.pad(actual.reshape(SIDE, -1), ((0, 0), (0, padding)))
    assert named(golden, padded.ravel()[: actual.size].reshape(actual.shape)) == "layout"


def test_rgba_read_as_rgb_needs_no_golden():
    _, actual = pair()
    data = np.asarray(Image.fromarray(actual).convert("RGBA")).ravel()
    assert named(None, data[: actual.size].reshape(actual.shape)) == "layout"


def test_tiles_that_leave_only_half_the_picture_in_place():
    golden, actual = pair()
    swapped = actual.copy()
    swapped[:192] = np.roll(actual[:192], 192, axis=1)
    assert named(golden, swapped) in ("detail", "different")


def test_tiles_that_differ_a_little_in_tone():
    golden, actual = pair()
    assert named(golden, actual + np.where((X < 192) == (Y < 192), 5, -5)) == "detail"


def test_a_dead_tile_with_a_faint_grain():
    golden, actual = pair()
    inside = (abs(X - 150) < 40) & (abs(Y - 230) < 40)
    verdict = judge(golden, to_bytes(np.where(inside, 128 + 2 * grains(1), actual)))
    assert verdict.verdict == "broken"


def test_tones_stretched_until_they_clip_are_range():
    golden, actual = pair()
    assert named(golden, (actual - actual.mean()) * 8 + 128) == "range"


@pytest.mark.parametrize("times", [2, 6])
def test_enlarged_pixels_are_damage(times):
    golden, actual = pair()
    blocks = actual[::times, ::times].repeat(times, 0).repeat(times, 1)
    assert judge(golden, blocks).verdict == "broken"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_dithered_adaptive_palette_is_sound(seed):
    golden, actual = pair("photo", seed)
    image = Image.fromarray(actual)
    saved = np.asarray(image.quantize(palette=image.quantize(256)).convert("RGB"))
    assert named(golden, saved) == "drift"
    assert named(None, saved) == "no-golden"


@pytest.mark.parametrize("side", [5, 9, 40])
@pytest.mark.parametrize("corner", [(0, 0), (101, 203), (SIDE - 40, 77)])
def test_one_black_square_is_dead_however_small(side, corner):
    golden, actual = pair()
    holed = actual.copy()
    holed[corner[0] :, corner[1] :][:side, :side] = 0
    assert f"about {side}x{side} px at {corner[::-1]}" in judge(golden, holed).message


def test_black_squares_of_a_drawing_may_move():
    golden, actual = (image.copy() for image in pair("cartoon"))
    golden[100:112, 100:112] = actual[103:115, 102:114] = 0
    assert named(golden, actual) == "drift"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_detail_scrambled_inside_patches_fails_though_the_shapes_stay(seed):
    golden, actual = pair("photo", seed)
    patches = actual.reshape(SIDE // 16, 2, 8, SIDE // 16, 2, 8, 3).swapaxes(1, 4)
    verdict = judge(golden, patches.reshape(actual.shape))
    assert verdict.verdict == "broken"
    assert verdict.measures["likeness"] > 0.8


def test_latent_rows_of_the_wrong_length():
    golden, actual = pair()
    cells = actual.reshape(SIDE // 8, 8, SIDE // 8, 8, 3).swapaxes(1, 2)
    padded = np.pad(cells, [(0, 0), (0, 1), (0, 0), (0, 0), (0, 0)], "edge")
    read = padded.ravel()[: cells.size].reshape(cells.shape).swapaxes(1, 2)
    assert "wrong row stride" in judge(golden, read.reshape(actual.shape)).message


def test_a_grey_tile_is_dead_on_a_colour_of_the_same_brightness():
    golden = to_bytes(np.array([120, 200, 64]) + 3 * grains(4) + (Y < 100) * 25 * grains(32))
    holed = golden.copy()
    holed[200:240, 200:240] = 128
    assert "#808080, about 40x40 px at (200, 200)" in judge(golden, holed).message


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("run", [2, 4])
def test_cells_out_of_order_along_one_axis_fail(axis, run):
    golden, actual = pair()
    order = np.arange(SIDE).reshape(-1, run, 8)[:, ::-1].ravel()
    assert judge(golden, actual.take(order, axis)).verdict == "broken"


def test_a_close_likeness_leaves_only_drift_and_damage_to_choose_from():
    same, different, damaged = odds = np.array([0.0, 3.0, 2.0])
    assert same < damaged < different
    assert damage_score(odds, likeness=0.95) > 0.5
    assert damage_score(odds, likeness=0.7) < 0.5
