"""The image check's limits. A tier's `thresholds` overrides them by name (docs/image-check.md)."""

from __future__ import annotations

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Thresholds:
    """Levels are 8-bit levels, 0 to 255."""

    rounding: float = 1.5
    """The largest RMS difference, in levels, that is still a `match`."""
    likeness: float = 0.65
    """The lowest correlation of two thumbnails that is still the same picture."""
    flat: float = 3
    """A picture whose parts vary by no more than this many levels (RMS) is flat."""
    noise: float = 6
    """The most noise, in levels, that may lie over the whole picture."""
    grid: float = 2
    """The strongest periodic pattern, in levels, that may lie over the whole picture."""
    region: float = 0.008
    """The smallest share of the picture that counts as a dead or noisy region."""
    brightness: float = 20
    """The largest shift of the picture's tones, in levels."""
    contrast: float = 0.8
    """The lowest ratio of the two pictures' contrasts, either way round."""
    colour: float = 0.7
    """The lowest ratio of the two pictures' colourfulness, either way round."""
    sharpness: float = 0.55
    """The lowest share of the golden's fine detail that must remain."""


NAMES = tuple(field.name for field in fields(Thresholds))
