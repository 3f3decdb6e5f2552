"""Words for damage that has been found. Nothing here passes or fails an image."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from farm.images.damage import flat, network
from farm.images.damage.survey import Damage, chroma, resample, rms
from farm.images.damage.texture import BLOCKS, Texture, shared_power
from farm.matrix.thresholds import Thresholds

_NEARLY = 3
"""Damage within this many times the `flat` limit is flat. A grid this many times weaker than the
noise is still the better name, since a grid is grain too."""
_GARBAGE = Damage(
    "noise",
    "noise and no picture: typical of latents never denoised, or read in the wrong order",
    suspicion=True,
)
_UNFINISHED = Damage(
    "noise",
    "noise that another step count does not leave: typical of a wrong or mistyped step table",
    suspicion=True,
)
_SAME_POWER = 0.7
"""A shorter period that keeps this share of a pattern's power is its real period."""


def name_alone(image: Texture, limits: Thresholds) -> Damage:
    if flat.variation(image) <= _NEARLY * limits.flat and flat.is_faint(image):
        return flat.flat(image)
    if image.pattern**0.5 > limits.grid:
        return replace(_grid(image, image.pattern**0.5), suspicion=True)
    return _GARBAGE


def name_beside(image: Texture, limits: Thresholds) -> Damage:
    damage = name_alone(image, limits)
    return _UNFINISHED if damage is _GARBAGE else damage


def name_change(
    golden: Texture, image: Texture, figures: dict[str, float], limits: Thresholds
) -> Damage:
    """One fault moves several figures over their limits. Name the one that explains the rest."""
    over = {name for name, value in figures.items() if not limits.allows(name, value)}
    if "likeness" in over:  # Tones and sharpness say nothing about another picture.
        over &= {"noise", "grid"}
    if blank := _lost_picture(golden, image, limits):
        return blank
    damage = _in_detail(image, figures, limits, over) or _in_tones(
        golden, image, figures, limits, over
    )
    if damage:
        return replace(damage, suspicion=over == {"damage"})
    if figures["likeness"] < limits.likeness and network.garbage_score(image) > limits.damage:
        return _GARBAGE
    return _unexplained(golden, image)


def _lost_picture(golden: Texture, image: Texture, limits: Thresholds) -> Damage | None:
    nearly = _NEARLY * limits.flat
    if flat.is_faint(image) and flat.variation(image) <= nearly < flat.variation(golden) / _NEARLY:
        return flat.flat(image)
    return None if flat.flat_channel(golden) else flat.flat_channel(image)


def _in_detail(
    image: Texture, figures: dict[str, float], limits: Thresholds, over: set[str]
) -> Damage | None:
    faint_grid = over == {"damage"} and figures["grid"] > limits.grid / 2
    if ("grid" in over or faint_grid) and figures["grid"] > figures["noise"] / _NEARLY:
        return _grid(image, figures["grid"])
    if "noise" in over:
        return Damage(
            "noise",
            f"noise of {figures['noise']:.0f} levels over the picture: "
            "typical of denoising that did not finish, or an fp16 table read as int16",
        )
    if "sharpness" in over and "brightness" not in over:
        return Damage(
            "blur",
            f"blurred, with {figures['sharpness']:.0%} of the golden's fine detail: "
            "typical of a smaller image enlarged, or of too few steps",
        )
    return None


def _in_tones(
    golden: Texture, image: Texture, figures: dict[str, float], limits: Thresholds, over: set[str]
) -> Damage | None:
    shifts = (image.thumb - golden.thumb).mean((1, 2))
    if "brightness" in over and 2 * rms(chroma(shifts)) > abs(shifts.mean()):
        cast = f"a colour cast of {figures['brightness']:.0f} levels"
        return Damage("colour", f"{cast}: typical of a wrong scale for one channel")
    # A wrong range weakens colour and contrast alike.
    kept = limits.colour * figures["contrast"]
    greyed = "colour" in over and rms(chroma(image.thumb)) < kept * rms(chroma(golden.thumb))
    if over & {"brightness", "contrast"} and not greyed:
        return Damage(
            "range",
            f"tones have moved by {figures['brightness']:.0f} levels, and the contrasts' ratio is "
            f"{figures['contrast']:.2f}: typical of a wrong latent scale, output range or gamma",
        )
    if "colour" in over:
        way = "weaker" if rms(chroma(image.thumb)) < rms(chroma(golden.thumb)) else "stronger"
        message = f"the colours are much {way} than the golden's"
        return Damage("colour", f"{message}: typical of a wrong colour conversion")
    return None


def _unexplained(golden: Texture, image: Texture) -> Damage:
    change = resample(np.square(image.thumb - golden.thumb).sum(0), BLOCKS, BLOCKS)
    down, across = divmod(int(change.argmax()), BLOCKS)
    place = (
        (2 * across + 1) * image.width // (2 * BLOCKS),
        (2 * down + 1) * image.height // (2 * BLOCKS),
    )
    return Damage(
        "detail",
        f"the picture is damaged, not redrawn as drift would do, and changed most near {place}: "
        "typical of wrong latents, a wrong tile or wrong arithmetic in the decoder",
        suspicion=True,
    )


def _grid(image: Texture, level: float) -> Damage:
    every = ""
    if image.pattern >= _SAME_POWER * level**2:  # Else its period does not divide the tile.
        tiles = image.tiles
        while (half := tiles.shape[1] // 2) > 1:
            halved = tiles.reshape(-1, 2, half, 2, half).mean((1, 3))
            if (
                shared_power(np.tile(halved, (1, *[len(image.tiles[0]) // half] * 2)))
                < _SAME_POWER * image.pattern
            ):
                break
            tiles = halved
        every = f" every {tiles.shape[1]} px"
    return Damage(
        "grid",
        f"a pattern of {level:.0f} levels repeats{every} over the picture: "
        "typical of latents that were not de-normalised, or of a wrong position table",
    )
