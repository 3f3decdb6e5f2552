"""Which examples are made from which pictures. A job's name seeds its random numbers."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import neighbours
from lists import cases, fold_of
from variations import Rng

import examples

Job = tuple[str, str, Callable[[Rng], Iterator[examples.Example]]]
"""A name, the fold of its pictures, and the maker."""
PHOTOS = "astronaut chelsea coffee camera brick grass text rocket hubble_deep_field coins page"
VERSIONS = ("iv", "mf", "rf")
"""Pairs from the histories of libraries' tests."""


def jobs(data: Path) -> Iterator[Job]:
    pictures = data / "pictures"
    yield from pairs(pictures)
    yield from single_pictures(pictures)
    yield from hard_pictures(pictures)
    yield from generated()
    yield from decodes(pictures, data / "faults")


def paths(pictures: Path, label: str) -> list[Path]:
    return [pictures / f"{name}.png" for _, _, name in cases(label) if "--" not in name]


def pairs(pictures: Path) -> Iterator[Job]:
    listed = cases("same", "different", "redrawn", "damaged", "garbage", "steps")
    uses = Counter(golden for _, golden, _ in listed)
    for label, golden, actual in listed:
        a, b = pictures / f"{golden}.png", pictures / f"{actual}.png"
        name, fold = f"{golden} {actual}", fold_of(actual)
        if "--" in actual:
            yield f"given {actual}", fold, partial(examples.given_fault, label, a, b)
            continue
        varied, cut, wrecked = times_varied(label, actual, uses[golden])
        if label != "damaged":
            yield f"beside {name}", fold, partial(neighbours.real_neighbours, label, a, b)
        if label != "steps":
            yield f"pair {name}", fold, partial(examples.real_pair, label, a, b, varied)
        if label == "same":
            yield f"wrecked {name}", fold, partial(examples.wrecked_pair, a, b, wrecked)
            yield f"cut {name}", fold, partial(examples.cut_pair, a, b, cut)


def times_varied(label: str, name: str, uses: int) -> tuple[int, int, int]:
    """How often a pair is reframed, cut and wrecked: less, where many pairs show one scene."""
    if label != "same":
        return 2, 0, 0
    if name.startswith(VERSIONS):
        return 3, 2, 0
    return max(4, 14 // uses), max(3, 8 // uses), max(1, 5 // uses)


def single_pictures(pictures: Path) -> Iterator[Job]:
    alone = paths(pictures, "sound-alone")
    horde = [path for path in alone if path.stem.startswith("ho")]
    makers = [
        ("given", examples.given_picture, alone),
        ("picture", lambda path, rng: examples.real_picture(path, horde, rng), alone[::3]),
        ("cut", examples.cut_picture, alone[1::2]),
        ("subtle", examples.subtle_picture, alone[::4]),
        ("wrecked", examples.wrecked_picture, horde[::2]),
        ("beside", lambda path, rng: neighbours.made_up_neighbours(path, horde, rng), horde[::3]),
    ]
    for kind, make, chosen in makers:
        for path in chosen:
            yield f"{kind} {path.stem}", fold_of(path.stem), partial(make, path)


def hard_pictures(pictures: Path) -> Iterator[Job]:
    """Sound ones that look like damage."""
    styles, icons, surfaces = (paths(pictures, label) for label in ("style", "icon", "surface"))
    for path in styles:
        yield path.stem, fold_of(path.stem), partial(examples.small_picture, path, styles)
    for path in icons:
        yield path.stem, fold_of(path.stem), partial(examples.icon, path, icons)
    for path in surfaces:
        yield path.stem, fold_of(path.stem), partial(examples.surface, path)
    for group in (styles[::6], icons[::5], surfaces):
        for path in group:
            make = partial(neighbours.made_up_neighbours, path, group)
            yield f"beside {path.stem}", fold_of(path.stem), make


def generated() -> Iterator[Job]:
    for name in PHOTOS.split():
        yield f"photo {name}", "photos", partial(examples.photo, name)
    for style in examples.STYLES:
        yield f"style {style}", "generated", partial(examples.generated, style)
        yield f"drawn {style}", "generated", partial(examples.drawn, style)
        yield f"beside {style}", "generated", partial(neighbours.drawn_neighbours, style)
    for number in range(12):
        if number % 2:
            yield f"demo {number}", "generated", examples.demo
        yield f"drawn plain {number}", "generated", examples.plain
        yield f"texture {number}", "generated", examples.textures
    for number in range(30):
        yield f"drawn regular {number}", "generated", examples.regular


def decodes(pictures: Path, faults: Path) -> Iterator[Job]:
    twins = {actual: pictures / f"{golden}.png" for _, golden, actual in cases("same")}
    others = paths(pictures, "sound-alone")
    for path in sorted(faults.glob("*.png")):
        fold, twin = fold_of(path.stem), twins.get(path.stem.split("--")[0])
        yield f"fault {path.stem}", fold, partial(examples.made_fault, path, twin)
        if path.stem.endswith("golden"):
            yield f"beside {path.stem}", fold, partial(neighbours.decoded_neighbours, path, others)
