"""An image beside the same prompt and seed at another step count."""

import numpy as np
import pytest
from PIL import Image, ImageFilter
from support.pictures import STYLES, drifted, encode, field, photo, to_bytes
from support.pictures_damaged import DAMAGE
from support.pictures_marked import label

from farm.images.across import unlike_neighbour


def cause(image, neighbour):
    verdict = unlike_neighbour(*(encode(one, compress_level=0) for one in (image, neighbour)))
    return verdict and verdict.cause


def after_two_steps(pixels):
    soft = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(3)))
    return to_bytes(soft * 0.7 + 0.25 * soft.mean())


@pytest.mark.parametrize("style", ["photo", "cartoon", "minimal", "bricks", "grey"])
def test_a_sampler_may_move_redraw_or_blur_the_picture(style):
    usual, redrawn = STYLES[style](1), STYLES[style](2)
    for other in (drifted(usual, np.random.default_rng(0)), redrawn, after_two_steps(redrawn)):
        assert cause(other, usual) is None
        assert cause(usual, other) is None


@pytest.mark.parametrize("style", ["photo", "cartoon"])
def test_noise_that_was_left_in_fails_even_in_a_redrawn_picture(style):
    usual, rng = STYLES[style](1), np.random.default_rng(0)
    for picture in (usual, STYLES[style](2)):
        grains = np.stack([field(rng, (256, 256), 4) for _ in range(3)], -1)
        noisy = to_bytes(picture + 25 * grains)
        assert cause(noisy, usual) == "noise"
        assert cause(usual, noisy) is None


def test_a_flat_image_fails_whatever_its_neighbour_shows():
    rng = np.random.default_rng(0)
    blank = label(DAMAGE["one_colour"][1](photo(1), rng), rng)
    assert cause(blank, photo(1)) == cause(blank, blank) == "flat"


def test_a_black_bar_is_damage_unless_the_neighbour_has_it_too():
    barred = [photo(seed).copy() for seed in (1, 2)]
    for image in barred:
        image[-32:] = 0
    assert cause(barred[0], photo(2)) == "region"
    assert cause(*barred) is None
