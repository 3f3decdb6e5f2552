"""From the figures of two images to a verdict. Cross-validation calls this too."""

from __future__ import annotations

from farm.judge.damage.survey import Array
from farm.matrix.thresholds import Thresholds

_CHANGES = ("noise", "grid", "sharpness", "brightness", "contrast", "colour", "region")
_DITHER = _CHANGES[:3]
"""A palette's dither moves these, so the network alone judges them there."""
_ONE_PICTURE = 0.85
"""From this likeness, two undamaged images show one picture. A seed alone gives up to 0.83."""
_DOUBT = 1.5
"""Below that, the network's log odds for `different` must lead by this. A close call passes."""
_DEFAULTS = Thresholds()


def decide(figures: dict[str, float], odds: Array, limits: Thresholds, paletted: bool) -> str:
    """`drift`, `different` or `broken`. `odds` are the pair network's."""
    likeness = figures["likeness"]
    alike = likeness >= limits.likeness
    changes = {name: figures[name] for name in _CHANGES if name in figures}
    # The network knows only the default limits, so it must not overrule a wider one.
    excused = alike and any(
        limits.allows(name, value) and not _DEFAULTS.allows(name, value)
        for name, value in changes.items()
    )
    if figures["damage"] > limits.damage and not excused:
        return "broken"
    same, different, _ = odds
    in_doubt = likeness < _ONE_PICTURE and limits.likeness >= _DEFAULTS.likeness
    if not alike or (in_doubt and different > same + _DOUBT):
        return "different"
    limited = (name for name in changes if not (paletted and name in _DITHER))
    return "drift" if all(limits.allows(name, changes[name]) for name in limited) else "broken"
