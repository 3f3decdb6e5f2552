"""Two requests must not give one picture. No golden can see this: near step counts look alike."""

from __future__ import annotations

from farm.causes import CAUSES
from farm.facts import Finding
from farm.results.summary import ImageRecord


def same_pixels(one: ImageRecord, other: ImageRecord) -> Finding | None:
    """For two images of one chip."""
    return if_same(one, other) if one.pixels and one.pixels == other.pixels else None


def if_same(one: ImageRecord, other: ImageRecord) -> Finding | None:
    """What it means if they are. Damaged images are often alike, and have their own cause."""
    if one.variant != other.variant or "broken" in (one.verdict, other.verdict):
        return None
    # A text encoder may ignore case and spacing.
    if one.prompt.casefold().split() != other.prompt.casefold().split():
        part, pair = "prompt", f"the prompts {other.prompt!r} and {one.prompt!r}"
    elif one.seed != other.seed:
        part, pair = "seed", f"the seeds {other.seed} and {one.seed}"
    elif one.tier != other.tier:
        part, pair = "tier", f"the tiers {other.tier} and {one.tier}"
    # From a source image, a sampler runs only a share of the steps, so two counts may be alike.
    elif one.steps != other.steps and not one.inputs:
        part, pair = "steps", "{} and {} steps".format(*sorted([one.steps, other.steps]))
    else:
        return None
    cause = CAUSES[f"{part}-ignored"]
    return Finding(
        cause.name,
        f"{pair} give identical pixels",
        cause.fix,
        tiers=tuple(dict.fromkeys([other.tier, one.tier])),
        steps=tuple(sorted({one.steps, other.steps})),
    )
