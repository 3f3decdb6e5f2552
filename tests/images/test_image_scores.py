"""SSIM and PSNR: the same as scikit-image's, as extra limits, and only when they are needed."""

import subprocess
import sys

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from support.pictures import drifted, encode, photo

from farm.images.compare import judge
from farm.images.scores import ssim_for_a_limit, standard_scores
from farm.matrix.thresholds import FIGURES, NAMES, Thresholds

GOLDEN = photo(1)
DRIFTED = drifted(GOLDEN, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("golden", "actual"),
    [
        (GOLDEN, DRIFTED),
        (GOLDEN, photo(2)),
        (GOLDEN, 0 * GOLDEN),
        (np.tile(GOLDEN, (5, 1, 1)), np.vstack([DRIFTED, *[GOLDEN] * 3, photo(2)])),
    ],
    ids=["drift", "different", "broken", "more than one strip"],
)
def test_the_scores_are_those_of_scikit_image(golden, actual, tmp_path):
    (tmp_path / "golden").write_bytes(encode(golden))
    (tmp_path / "actual").write_bytes(encode(actual))
    scores = standard_scores(tmp_path / "golden", tmp_path / "actual")
    ssim = structural_similarity(golden, actual, channel_axis=2)
    assert scores["ssim"] == pytest.approx(ssim, abs=1e-4)
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(golden, actual), abs=1e-4)
    assert ssim_for_a_limit(golden, actual)["ssim"] == pytest.approx(ssim, abs=1e-9)
    assert judge(golden, actual).metrics["psnr"] == pytest.approx(scores["psnr"], abs=1e-4)


@pytest.mark.parametrize(("name", "step"), [("ssim", 0.001), ("psnr", 0.1)])
def test_a_tier_can_limit_a_score(name, step):
    score = judge(GOLDEN, DRIFTED, Thresholds(**{name: step})).metrics[name]
    assert judge(GOLDEN, DRIFTED, Thresholds(**{name: score - step})).verdict == "drift"
    verdict = judge(GOLDEN, DRIFTED, Thresholds(**{name: score + step}))
    assert verdict.verdict == "different"
    assert f"`thresholds.{name}`" in verdict.message


def test_a_limit_on_a_score_holds_for_a_match_and_excuses_no_damage():
    assert not judge(GOLDEN, GOLDEN ^ 1, Thresholds(psnr=60)).passes()
    assert judge(GOLDEN, GOLDEN, Thresholds(psnr=200, ssim=1)).verdict == "match"
    assert judge(GOLDEN, GOLDEN[::-1], Thresholds(psnr=1, ssim=0.01)).verdict == "broken"


def test_every_limit_is_described():
    assert set(NAMES) == set(FIGURES)


def test_no_verdict_loads_scikit_image():
    script = """
import sys, numpy as np, farm.cli, farm.plugin.entry
from farm.images.compare import Thresholds, judge
a = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
judge(None, a).metrics, judge(a, a[::-1]).metrics
print("ssim" in judge(a, a ^ 1, Thresholds(ssim=0.5)).metrics, "skimage" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["True", "False"], result.stderr
