"""Words for damage that has been found. Nothing here passes or fails an image."""

from __future__ import annotations

from farm.judge.damage import flat
from farm.judge.damage.survey import Damage, chroma, rms
from farm.judge.damage.texture import Texture
from farm.judge.thresholds import Thresholds

_NEARLY = 3
"""Damage within this many times the `flat` limit is flat. A grid this many times weaker than the
noise is still the better name, since a grid is grain too."""
_GARBAGE = Damage(
    "noise", "noise and no picture: typical of latents never denoised, or read in the wrong order"
)
_DETAIL = Damage(
    "detail",
    "the picture is damaged, not redrawn as drift would do: "
    "typical of wrong latents or wrong arithmetic in the decoder",
)


def name_alone(image: Texture, limits: Thresholds) -> Damage:
    if flat.variation(image) <= _NEARLY * limits.flat and flat.is_faint(image):
        return flat.flat(image)
    if image.pattern**0.5 > limits.grid:
        return _grid(image.pattern**0.5)
    return flat.flat_channel(image) or _GARBAGE


def name_change(
    golden: Texture, image: Texture, figures: dict[str, float], limits: Thresholds
) -> Damage:
    """One fault moves several figures over their limits. Name the one that explains the rest."""
    over = {name for name, value in figures.items() if not limits.allows(name, value)}
    if "likeness" in over:  # Tones and sharpness say nothing about another picture.
        over &= {"noise", "grid"}
    if flat.variation(image) <= _NEARLY * limits.flat < flat.variation(
        golden
    ) / _NEARLY and flat.is_faint(image):
        return flat.flat(image)
    if (stuck := flat.flat_channel(image)) and not flat.flat_channel(golden):
        return stuck
    faint_grid = over == {"damage"} and figures["grid"] > limits.grid / 2
    if ("grid" in over or faint_grid) and figures["grid"] > figures["noise"] / _NEARLY:
        return _grid(figures["grid"])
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
    shifts = (image.thumb - golden.thumb).mean((1, 2))
    if "brightness" in over and 2 * rms(chroma(shifts)) > abs(shifts.mean()):
        cast = f"a colour cast of {figures['brightness']:.0f} levels"
        return Damage("colour", f"{cast}: typical of a wrong scale for one channel")
    if "brightness" in over or "contrast" in over:
        return Damage(
            "range",
            f"tones have moved by {figures['brightness']:.0f} levels, and the contrasts' ratio is "
            f"{figures['contrast']:.2f}: typical of a wrong latent scale, output range or gamma",
        )
    if "colour" in over:
        way = "weaker" if rms(chroma(image.thumb)) < rms(chroma(golden.thumb)) else "stronger"
        message = f"the colours are much {way} than the golden's"
        return Damage("colour", f"{message}: typical of a wrong colour conversion")
    return _DETAIL


def _grid(level: float) -> Damage:
    return Damage(
        "grid",
        f"a repeating pattern of {level:.0f} levels lies over the picture: "
        "typical of latents that were not de-normalised, or of a wrong position table",
    )
