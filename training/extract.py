"""Measure every example once, and keep the results: that takes most of the training time."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from examples import Example, jobs

from farm.judge.damage import arrangement, dead, features, flat, measures
from farm.judge.damage.register import out_of_register
from farm.judge.damage.texture import Texture
from farm.matrix.thresholds import Thresholds


@dataclass
class Row:
    job: str
    source: str
    label: str
    kind: str
    form: str
    side: int
    inputs: np.ndarray
    figures: dict[str, float]
    paletted: bool
    certain: bool
    """A rule calls it broken before the network is asked."""

    @property
    def family(self) -> str:
        return self.kind.partition(".")[0]


def extract(data: Path, faults: Path, cache: Path) -> list[Row]:
    """Empty the cache after any change to the examples or to the features."""
    cache.mkdir(exist_ok=True)
    rows = []
    for job, source, make in jobs(data, faults):
        file = cache / f"{job}.pickle"
        if not file.exists():
            examples = make(np.random.default_rng(zlib.crc32(job.encode())))
            file.write_bytes(pickle.dumps(list(_measured(job, source, examples))))
        rows += pickle.loads(file.read_bytes())
    return rows


def _measured(job: str, source: str, examples: Iterable[Example]) -> Iterator[Row]:
    seen: dict[int, tuple[np.ndarray, Texture]] = {}

    def texture(pixels: np.ndarray) -> Texture:
        if id(pixels) not in seen:
            seen[id(pixels)] = pixels, Texture(pixels)
        return seen[id(pixels)][1]

    for one in examples:
        image, figures = texture(one.image), {}
        is_flat = flat.variation(image) <= Thresholds.flat and flat.is_faint(image)
        if one.golden is None:
            inputs, paletted, found = features.of_image(image), False, dead.black_hole(image)
        else:
            golden = texture(one.golden)
            likeness = golden.sketch.likeness(image.sketch)
            figures = measures.measure(golden, image) | {"likeness": likeness}
            inputs, paletted = features.of_pair(golden, image), golden.paletted or image.paletted
            found = arrangement.rearranged(golden, image, likeness)
            found = found or dead.dead_region(golden, image) or out_of_register(golden, image)
        about = job, source, one.label, one.kind, one.form, min(one.image.shape[:2])
        yield Row(*about, inputs, figures, paletted, certain=is_flat or bool(found))
