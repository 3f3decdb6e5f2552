"""Count the image check's mistakes on what make_test_set.py wrote. Needs no torch.

    python training/score_test_set.py OUT

It prints only counts, so that the set stays unseen.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lists import rows
from variations import Pixels, warped

from examples import load
from farm.images.compare import judge

PASSING, FAILING = ("match", "drift"), ("broken", "different")
Case = tuple[str, Pixels | None, Pixels, tuple[str, ...]]
"""A row of the table, the golden, the image, and the verdicts that are right."""


def cases(folder: Path) -> Iterator[Case]:
    for number, picture in enumerate(rows("test_set")):
        start = f"{picture['name']}--{picture['size']}--"
        golden = load(folder / f"{start}golden.png")
        drifted = warped(np.random.default_rng(number), golden)
        yield "a picture, no golden", None, golden, ("no-golden",)
        for path in sorted(folder.glob(f"{start}*.png")):
            kind, image = path.stem.removeprefix(start), load(path)
            if kind.startswith("harmless"):
                yield "harmless rounding", golden, image, PASSING
                yield "harmless rounding, drifted golden", drifted, image, PASSING
            elif kind.startswith("garbage"):
                yield "garbage", golden, image, ("broken",)
                yield "garbage, no golden", None, image, ("broken",)
            elif kind not in ("golden", *picture["not_plain"].split()):
                yield "plain damage", golden, image, FAILING
                yield "plain damage, drifted golden", drifted, image, FAILING


def main(folder: Path) -> None:
    counts: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    for row, golden, image, right in cases(folder):
        counts[row] += 1
        wrong[row] += judge(golden, image).verdict not in right
    for row in sorted(counts):
        print(f"{row:36}{wrong[row]:4} wrong of {counts[row]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
