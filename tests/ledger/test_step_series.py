"""One request's pictures at 6 to 12 steps, of which some are wrong in a way that looks sound."""

import numpy as np
import pytest
from support.pictures import drifted, encode, photo

from farm.app.picture import Picture
from farm.app.step_series import StepSeries
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier

TIER = Tier.model_construct(name="only", thresholds={})
SCENE, COUNTS = photo(1, (128, 128)), range(6, 13)
FAULTS = {
    "negative": lambda pixels: 255 - pixels,
    "bgr": lambda pixels: pixels[..., ::-1],
    "scene": lambda _: photo(2, (128, 128)),
}


def odd_counts(draw, trusted=12):
    pictures = {
        count: Picture.from_bytes(encode(draw(count)), ImageRequest("a cat", 1, TIER, count))
        for count in COUNTS
    }
    series = StepSeries(pictures, trusted)
    return {count for count in COUNTS if series.why_odd(count)}


def healthy(count):
    return drifted(SCENE, np.random.default_rng(count))


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize(
    ("wrong", "trusted"),
    [({9}, 12), ({8, 9}, 12), ({7, 8, 9, 10, 11}, 12), ({6, 7, 8}, 12), ({12}, 8), ({11, 12}, 8)],
)
def test_wrong_counts_do_not_hide_each_other_and_no_right_one_is_blamed(fault, wrong, trusted):
    found = odd_counts(lambda n: fault(healthy(n)) if n in wrong else healthy(n), trusted)
    assert found and found <= wrong


def test_a_steady_sampler_and_one_that_redraws_the_scene_are_healthy():
    assert odd_counts(healthy) == set()
    assert odd_counts(lambda count: photo(count, (128, 128))) == set()
