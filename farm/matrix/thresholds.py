"""The image check's figures and their limits. A tier's `thresholds` overrides a limit by name."""

from __future__ import annotations

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Thresholds:
    """Each limits the figure of the same name in `FIGURES`."""

    rounding: float = 1.5
    likeness: float = 0.65
    damage: float = 0.5
    flat: float = 3
    noise: float = 6
    grid: float = 4
    region: float = 0
    brightness: float = 25
    contrast: float = 0.75
    colour: float = 0.7
    sharpness: float = 0.55
    ssim: float = 0
    """0 sets no limit."""
    psnr: float = 0
    """0 sets no limit."""

    def limits(self) -> dict[str, float]:
        """By figure, the limits that can fail an image. A lower limit of 0 cannot."""
        return {
            name: getattr(self, name)
            for name in NAMES
            if name != "rounding" and (getattr(self, name) or not FIGURES[name].higher_is_better)
        }

    def allows(self, name: str, value: float) -> bool:
        limit: float | None = self.limits().get(name)
        return limit is None or (
            value >= limit if FIGURES[name].higher_is_better else value <= limit
        )


@dataclass(frozen=True)
class Figure:
    label: str
    unit: str
    """`levels` are 8-bit levels, 0 to 255. A ratio or a score has no unit."""
    higher_is_better: bool
    meaning: str
    largest: float = float("inf")
    """No image can give more, so a larger limit is a mistake."""


NAMES = tuple(field.name for field in fields(Thresholds))
# fmt: off
FIGURES = {
    "ssim": Figure("SSIM", "", True, "Structural similarity, from scikit-image. 1 is equal.", 1),
    "psnr": Figure("PSNR", "dB", True, "Peak signal-to-noise ratio, from scikit-image."),
    "rounding": Figure("Difference", "levels", False, "The RMS difference between the pixels."),
    "likeness": Figure("Likeness", "", True, "How well the large shapes agree. 1 is fully.", 1),
    "damage": Figure("Damage score", "", False,
                     "From 0 to 1, how much more the change looks like damage than like drift.", 1),
    "flat": Figure("Variation", "levels", True, "How much the parts of the picture differ."),
    "noise": Figure("Added noise", "levels", False, "Grain that the golden does not have."),
    "grid": Figure("Added pattern", "levels", False,
                   "A repeating pattern that the golden does not have."),
    "region": Figure("Dead area", "", False,
                     "The share of the picture that is one colour where the golden has detail."),
    "brightness": Figure("Tone shift", "levels", False,
                         "How far the tones have moved, lighter or darker."),
    "contrast": Figure("Contrast", "", True, "The lower contrast of the two, over the higher."),
    "colour": Figure("Colour", "", True, "The weaker colour of the two, over the stronger."),
    "sharpness": Figure("Sharpness", "", True, "The image's fine detail, over the golden's."),
}
# fmt: on


def mistake_in(name: str, value: float) -> str | None:
    """Why no image could be judged by this limit, or None."""
    largest = FIGURES[name].largest
    if 0 <= value <= largest:
        return None
    return "Give zero or more." if largest == float("inf") else f"Give 0 to {largest:g}."
