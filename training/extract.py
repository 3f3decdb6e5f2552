"""Measure every example once, and keep the results: that takes most of the training time."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from jobs import jobs

from examples import Example
from farm.images.damage import features, measures, rules
from farm.images.damage.texture import Texture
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
    steady: int
    """How many of the inputs, from the first, are steady."""
    figures: dict[str, float]
    paletted: bool
    certain: bool
    """A rule calls it broken before the network is asked."""

    @property
    def family(self) -> str:
        return self.kind.partition(".")[0]


def extract(data: Path) -> list[Row]:
    """Empty DATA/cache after any change to the examples or to the features."""
    cache = data / "cache"
    cache.mkdir(exist_ok=True)
    rows = []
    for job, source, make in jobs(data):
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

    alone = lru_cache(features.of_image)
    for one in examples:
        image, figures = texture(one.image), {}
        if one.golden is None:
            parts, paletted = [alone(image)], False
            found = rules.in_image(image, Thresholds(), {})
        elif one.label in ("like", "unlike"):
            parts, paletted = [features.beside(alone(texture(one.golden)), alone(image))], False
            found = rules.no_picture(image, Thresholds(), {})
        else:
            golden = texture(one.golden)
            found = rules.in_pair(golden, image, Thresholds(), figures)
            figures |= measures.measure(golden, image)
            parts, paletted = features.of_pair(golden, image), golden.paletted or image.paletted
        about = job, source, one.label, one.kind, one.form, min(one.image.shape[:2])
        yield Row(*about, np.concatenate(parts), len(parts[0]), figures, paletted, bool(found))
