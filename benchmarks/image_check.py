"""What an image costs a run, from its file to its figures, and a real worker's memory.

    python benchmarks/image_check.py [time] [growth] [memory]

Times are the best of several, in CPU seconds on one thread. Exits 1 if a target is missed.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from harness import project_with
from PIL import Image
from skimage.metrics import structural_similarity

from farm.images.compare import judge
from farm.images.decode import decode
from farm.images.scores import standard_scores

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.pictures import drifted, encode, photo, to_bytes

SPEED_UP = 7
MATCH_SPEED_UP = 40
"""Both are for the verdict on decoded pixels, against SSIM on the same."""
WORKER_MB = 100
SIZES = (512, 512), (768, 1024)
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


def against_ssim(size, folder):
    golden, images = cases(size)
    expected, actual = folder / "golden.png", folder / "actual.png"
    expected.write_bytes(encode(golden))
    ssim = best(lambda: structural_similarity(golden, images["drift"], channel_axis=2), 3)
    print(f"{size[0]}x{size[1]}: SSIM alone, on decoded pixels, {ssim * 1e3:.0f} ms")
    ratios = {}
    for name, pixels in images.items():
        actual.write_bytes(encode(pixels))
        verdict = best(partial(judge, golden, pixels), 9)
        worker = best(lambda: judge(decode(expected.read_bytes()), decode(actual.read_bytes())), 3)
        report = 0 if name == "match" else best(partial(standard_scores, expected, actual), 2)
        ratios[name] = ssim / verdict
        print(
            f"  {name:10} verdict {verdict * 1e3:4.1f} ms ({ratios[name]:.1f} times as fast);"
            f" with both files decoded {worker * 1e3:.0f} ms; for the report {report * 1e3:.0f} ms;"
            f" in all {(worker + report) / ssim:.2f} of SSIM"
        )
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


def speed(folder):
    met = [against_ssim(size, folder) for size in SIZES]
    return all(met)


def growth(_):
    base, largest = per_pixel(1024), per_pixel(4096)
    return all(big <= GROWTH * small for big, small in zip(largest, base, strict=True))


def memory(folder):
    met = [worker_peak(size, folder / str(size[0])) for size in SIZES]
    return all(met)


def worker_peak(size, folder):
    """The peak of a real worker that has judged three drifted images. Linux only."""
    from farm.cli.commands import app as cli

    test = """
import pathlib
@pytest.mark.parametrize("n", range(3))
def test_it(app, expect, n):
    expect.golden(app.generate(app.request()))
    pathlib.Path("status").write_text(pathlib.Path("/proc/self/status").read_text())
"""
    folder.mkdir()
    project = project_with(folder, test, size).only("9500")
    project.edit(pin_goldens=False)
    golden, images = cases(size)
    (project.folder / "image.png").write_bytes(encode(golden))
    project.run().expect(1)
    arguments = [str(project.folder / "farm-results"), "--matrix", str(project.matrix)]
    cli(["golden", "approve", *arguments], standalone_mode=False)
    (project.folder / "image.png").write_bytes(encode(images["drift"]))
    cells = project.run().summary["cells"]
    assert {image["verdict"] for cell in cells for image in cell["images"]} == {"drift"}
    status = (project.folder / "status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    print(
        f"{size[0]}x{size[1]}: a worker's peak {peak:.0f} MB, {peak / WORKER_MB:.2f} of its target"
    )
    return peak < WORKER_MB


if __name__ == "__main__":
    parts, missed = {"time": speed, "growth": growth, "memory": memory}, []
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            if not parts[part](Path(scratch)):
                missed.append(part)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)
