from itertools import combinations

import numpy as np
import pytest

from farm.demo import published
from farm.demo.model import Model
from farm.images.compare import judge
from farm.images.decode import decode

HOUSE = "a red house by day"


@pytest.fixture(scope="module")
def paint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    published.write_model(folder)

    def paint(prompt=HOUSE, seed=7, steps=12, tier="square-fp16", platform="mt6991", swap=("", "")):
        def read(path):
            return (folder / path.replace(*swap)).read_bytes()

        model = Model(read, published.TIERS[tier], platform)
        *_, latent = model.denoise(model.encode(prompt), prompt, seed, steps)
        return decode(model.decode(latent))

    return paint


def distance(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("tier", published.TIERS.values(), ids=list(published.TIERS))
def test_any_prompt_gives_a_sound_picture_of_its_own(paint, tier):
    prompts = [
        HOUSE,
        "a sailing boat at sunset",
        "a car at night",
        "一只猫 🐱",
        "'\"; $(x)",
        "",
        "\ud800",
    ]
    images = [paint(prompt, tier=tier.name) for prompt in prompts]
    assert {image.shape for image in images} == {(tier.height, tier.width, 3)}
    assert {judge(None, image).verdict for image in images} == {"no-golden"}
    assert min(distance(a, b) for a, b in combinations(images, 2)) > 5


def test_the_words_show_in_the_picture(paint):
    def red_share(image):
        return np.mean((image[..., 0] > 170) & (image[..., 1:].max(-1) < 80))

    assert red_share(paint(HOUSE)) > 0.03
    assert red_share(paint("a blue house by day")) < 0.001
    assert paint("a red house at night").mean() < paint(HOUSE).mean() / 1.5


def test_a_request_repeats_and_the_seed_changes_it(paint):
    assert np.array_equal(paint(), paint())
    assert all(judge(paint(), paint(seed=seed)).verdict == "different" for seed in (8, -1, 2**70))


@pytest.mark.parametrize("tier", published.TIERS)
def test_each_step_count_gives_other_pixels(paint, tier):
    assert len({paint(steps=steps, tier=tier).tobytes() for steps in published.STEPS}) == 7


@pytest.mark.parametrize("tier", published.TIERS)
def test_chips_differ_by_rounding_alone(paint, tier):
    for steps in published.STEPS:
        reference = paint(tier=tier, steps=steps)
        for platform in ("mt6993", "mt6899", "mt6897"):
            image = paint(tier=tier, steps=steps, platform=platform)
            assert 0 < distance(reference, image) < 0.5
            assert judge(reference, image).verdict == "match"


@pytest.mark.filterwarnings("error")
def test_int16_bytes_read_as_fp16_give_one_colour(paint):
    image = paint(swap=("fp16/position", "w8a16/position"))
    assert len(np.unique(image.reshape(-1, 3), axis=0)) == 1
