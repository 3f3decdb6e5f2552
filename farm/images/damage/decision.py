"""From the figures of two images to a verdict. Cross-validation calls this too."""

from __future__ import annotations

from farm.images.damage.network import score
from farm.images.damage.survey import Array
from farm.matrix.thresholds import Thresholds

_CHANGES = ("noise", "grid", "sharpness", "brightness", "contrast", "colour", "region")
_DITHER = _CHANGES[:3]
"""A palette's dither moves these, so the network alone judges them there."""
_ONE_PICTURE = 0.85
"""From this likeness, two undamaged images show one picture. A seed alone gives up to 0.83."""
_DOUBT = 2
"""Below that, the network's log odds for `different` must lead by this. A close call passes."""
_UNRELATED = 1.5
"""In log odds. Another picture differs in every way, so damage must lead `different` by this."""
_DEFAULTS = Thresholds()


def damage_score(odds: Array, likeness: float) -> float:
    """From 0 to 1: damage, against the likeliest of the other answers that are open."""
    same, different, damaged = odds
    if likeness < _DEFAULTS.likeness or _is_another(odds, likeness):
        different += _UNRELATED
    return score(damaged - (max(same, different) if likeness < _ONE_PICTURE else same))


def classify(figures: dict[str, float], odds: Array, limits: Thresholds, paletted: bool) -> str:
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
    if not alike or (limits.likeness >= _DEFAULTS.likeness and _is_another(odds, likeness)):
        return "different"
    limited = (name for name in changes if not (paletted and name in _DITHER))
    return "drift" if all(limits.allows(name, changes[name]) for name in limited) else "broken"


def _is_another(odds: Array, likeness: float) -> bool:
    same, different, _ = odds
    return bool(likeness < _ONE_PICTURE and different > same + _DOUBT)
