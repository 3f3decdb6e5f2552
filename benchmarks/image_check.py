"""The whole verdict against scikit-image's SSIM alone, and its growth with the pixel count.

    python benchmarks/image_check.py

Times are the best of several, in CPU seconds on one thread. Exits 1 if a target is missed.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.metrics import structural_similarity

from farm.images.compare import judge

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pictures import drifted, photo, to_bytes

SPEED_UP = 7
MATCH_SPEED_UP = 40
GROWTH = 2
"""The most that the cost of a pixel may grow from 1024x1024 to 4096x4096."""


def best(work, repeats):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def cases(size):
    """The golden, and an image for each verdict."""
    golden, rng = photo(1), np.random.default_rng(0)
    small = {"golden": golden, "drift": drifted(golden, rng), "different": photo(2)}
    images = {}
    for name, pixels in small.items():
        grain = rng.integers(-6, 7, (size[1], size[0], 1), np.int16)
        images[name] = to_bytes(np.asarray(Image.fromarray(pixels).resize(size)) + grain)
    images["match"] = images["golden"] ^ 1
    images["broken"] = np.asarray(Image.fromarray(small["drift"]).reduce(8).resize(size))
    golden = images.pop("golden")
    for name, actual in images.items():
        assert judge(golden, actual).verdict == name, (name, judge(golden, actual))
    return golden, images


def against_ssim(size):
    golden, images = cases(size)
    ssim = best(lambda: structural_similarity(golden, images["drift"], channel_axis=2), 7)
    print(f"{size[0]}x{size[1]}: SSIM alone {ssim * 1e3:.1f} ms")
    ratios = {}
    for name, actual in images.items():
        seconds = best(partial(judge, golden, actual), 25)
        ratios[name] = ssim / seconds
        print(f"  {name:10}{seconds * 1e3:6.1f} ms{ratios[name]:6.1f} times as fast")
    scored = best(lambda: judge(golden, images["drift"]).metrics, 3)
    print(f"  drift, with SSIM and PSNR for the report: {scored * 1e3:.1f} ms")
    return min(ratios.values()) >= SPEED_UP and ratios["match"] >= MATCH_SPEED_UP


def per_pixel(side):
    """Nanoseconds and bytes for the dearest verdict."""
    golden, images = cases((side, side))
    seconds = max(best(partial(judge, golden, actual), 3) for actual in images.values())
    tracemalloc.start()
    for actual in images.values():
        judge(golden, actual)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    cost = seconds * 1e9 / side**2, peak / side**2
    print(
        f"{side}x{side}: {seconds * 1e3:.0f} ms, {cost[0]:.1f} ns and {cost[1]:.1f} bytes a pixel"
    )
    return cost


if __name__ == "__main__":
    fast = [against_ssim(size) for size in ((512, 512), (768, 1024))]
    _, base, _, largest = (per_pixel(side) for side in (512, 1024, 2048, 4096))
    linear = all(big <= GROWTH * small for big, small in zip(largest, base, strict=True))
    print(f"{SPEED_UP} times as fast, a match {MATCH_SPEED_UP}: {all(fast)}; linear: {linear}")
    sys.exit(0 if all(fast) and linear else 1)
