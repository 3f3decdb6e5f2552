"""An app's label or watermark makes no picture of a flat image, and no damage of a picture."""

import numpy as np
import pytest
from support.pictures import RESAVES, STYLES, drifted, photo
from support.pictures_damaged import DAMAGE
from support.pictures_marked import MARKS

from farm.images.compare import judge
from farm.images.decode import decode

SIZES = ((256, 256), (128, 128), (192, 256))


@pytest.mark.parametrize("mark", MARKS)
def test_a_flat_image_under_a_mark_is_flat_whatever_its_golden(mark):
    for seed in range(6):
        rng, picture = np.random.default_rng(seed), photo(1, SIZES[seed % 3])
        blank = DAMAGE[("one_colour", "faint_pattern_and_rim")[seed % 2]][1](picture, rng)
        image = MARKS[mark](0 * blank if seed == 2 else blank, rng)
        if seed > 3:
            image = decode(RESAVES["jpeg-75"](image))
        for golden in (None, picture, image):
            verdict = judge(golden, image)
            assert (verdict.cause, verdict.suspicion) == ("flat", False), seed


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("style", ["photo", "minimal", "pale"])
def test_a_picture_under_a_mark_is_not_flat_and_may_drift(mark, style):
    picture = STYLES[style](1, SIZES[0])
    pair = picture, drifted(picture, np.random.default_rng(1))
    golden, image = (MARKS[mark](one, np.random.default_rng(2)) for one in pair)
    assert judge(None, image).cause != "flat"
    assert judge(golden, image).passes()


def test_a_wide_frame_around_a_plain_middle_is_a_picture():
    framed = photo(1).copy()
    framed[40:-40, 40:-40] = 240
    assert judge(None, framed).cause != "flat"
