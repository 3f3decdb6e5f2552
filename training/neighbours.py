"""Images beside a neighbour: the same prompt and seed at another step count.

A sampler may redraw or blur the picture. A wrong step table leaves noise in the latent.
"""

from collections.abc import Iterator
from pathlib import Path

from variations import Pixels, Rng, change, few_steps, fitted, reframed, rescaled, saved, warped

from examples import DAMAGE, PLAIN, STYLES, Example, load

UNFINISHED = ("noise.left", "noise.added", "noise.coarse", "number.other-type", "garbage")
NOISY_PIXELS = ("residual_noise", "coarse_residual_noise", "pure_noise", "coarse_noise", "grid")


def both_ways(kind: str, a: Pixels, b: Pixels, form: str = "varied") -> Iterator[Example]:
    yield Example("like", kind, a, b, form)
    yield Example("like", kind, b, a, form)


def real_neighbours(label: str, first: Path, second: Path, rng: Rng) -> Iterator[Example]:
    yield from both_ways(f"real.{label}", load(first), load(second), "given")
    if label == "steps":
        yield from both_ways(f"real.{label}", *reframed(rng, load(first), load(second)))


def made_up_neighbours(path: Path, others: list[Path], rng: Rng) -> Iterator[Example]:
    """Another picture altogether stands for the most that an ancestral sampler can redraw."""
    a, b = reframed(rng, load(path), load(rng.choice(others)))
    yield from both_ways("unrelated.", a, b)
    yield from both_ways("few-steps.", a, few_steps(rng, a))
    name = rng.choice(NOISY_PIXELS)
    yield Example(
        "unlike", f"pixels-noise.{name}", a, DAMAGE[name][1]((a, b)[rng.integers(2)], rng)
    )


def decoded_neighbours(path: Path, others: list[Path], rng: Rng) -> Iterator[Example]:
    """`path` is a healthy decode, and its faults lie beside it."""
    golden, start = load(path), path.stem.removesuffix("golden")
    near, far = warped(rng, golden), fitted(load(rng.choice(others)), len(golden))
    soft = few_steps(rng, golden)
    for other in (near, far, soft):
        yield from both_ways("harmless.exact", other, golden)
    for file in sorted(path.parent.glob(f"{start}*.png")):
        kind = file.stem.removeprefix(start)
        if kind.startswith(("harmless", "filter.smooth")):
            for other in (near, far, soft):
                yield from both_ways(kind, other, load(file))
        elif kind.startswith(UNFINISHED) and change(golden, image := load(file))[0] > PLAIN[0]:
            for other, form in ((near, "made"), (far, "drifted"), (soft, "varied")):
                yield Example("unlike", kind, other, image, form)
            for _ in range(2):
                a, b = rescaled(rng, (golden, near, far)[rng.integers(3)], image)
                yield Example("unlike", kind, a, saved(rng, b, 0.2))


def drawn_neighbours(style: str, rng: Rng) -> Iterator[Example]:
    for _ in range(6):
        size = [(96, 128), (128, 128), (256, 256)][rng.integers(3)]
        a, b = (STYLES[style](int(rng.integers(1000, 10**6)), size) for _ in range(2))
        yield from both_ways("unrelated.", a, saved(rng, b, 0.3))
        yield from both_ways("few-steps.", a, few_steps(rng, a))
        name = rng.choice(NOISY_PIXELS)
        yield Example("unlike", f"pixels-noise.{name}", b, DAMAGE[name][1](a, rng))
