"""Damage that is certain, so that no network is asked. Each rule adds the figures it reached."""

from __future__ import annotations

from farm.images.damage import arrangement, dead, flat
from farm.images.damage.register import out_of_register
from farm.images.damage.survey import Damage
from farm.images.damage.texture import Texture
from farm.matrix.thresholds import Thresholds


def no_picture(image: Texture, limits: Thresholds, figures: dict[str, float]) -> Damage | None:
    """No golden excuses this: two flat images agree, and neither is a picture."""
    if flat.is_faint(image) and (variation := flat.variation(image)) <= limits.flat:
        figures["flat"] = variation
        return flat.flat(image)
    return None


def in_image(image: Texture, limits: Thresholds, figures: dict[str, float]) -> Damage | None:
    figures["flat"] = flat.variation(image)
    if damage := no_picture(image, limits, figures):
        return damage
    stuck = None if image.paletted else flat.flat_channel(image)  # Pure inks can leave one unused.
    return (
        stuck
        or arrangement.with_alpha(image)
        or _dead(dead.black_hole(image), image, limits, figures)
    )


def in_pair(
    golden: Texture, image: Texture, limits: Thresholds, figures: dict[str, float]
) -> Damage | None:
    if damage := no_picture(image, limits, figures):
        return damage
    likeness = figures["likeness"] = golden.sketch.likeness(image.sketch)
    alike = likeness >= limits.likeness
    if damage := arrangement.rearranged(golden, image, likeness) or arrangement.with_alpha(image):
        return damage
    if not alike and dead.is_drawing(golden):  # Another drawing has rectangles of its own.
        return None
    damage = _dead(dead.dead_region(golden, image), image, limits, figures)
    return damage or (out_of_register(golden, image) if alike else None)


def _dead(
    hole: dead.Rectangle | None, image: Texture, limits: Thresholds, figures: dict[str, float]
) -> Damage | None:
    if hole is None:
        return None
    figures["region"] = hole.share_of(image)
    return hole.damage(image) if figures["region"] > limits.region else None
