"""One generated image, with what was seen while the app made it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from farm.facts import Graph
from farm.images import across
from farm.images.compare import judge
from farm.images.decode import decode
from farm.matrix.cells import ImageRequest
from farm.matrix.thresholds import Thresholds


@dataclass(frozen=True)
class Picture:
    request: ImageRequest
    data: bytes = field(repr=False)
    """The image file, as the app wrote it."""
    seconds: float
    """On the host's clock, from the request until the bytes arrived."""
    warm: bool
    """The app's last image was of the same tier, so this one needed no load."""
    graphs: tuple[Graph, ...]
    """The graphs that the app loaded for it."""
    phases: Mapping[str, float]
    """The app's own times, by the names that it gave; `total` is its figure for the whole."""
    lowest_available: int | None
    """The lowest `MemAvailable` that was sampled meanwhile, in bytes."""
    paused: bool = False
    """The host stopped for a while, so `seconds` may be too low."""

    @classmethod
    def from_bytes(cls, data: bytes, request: ImageRequest) -> Picture:
        """An image file that a test got by itself, to be judged as the picture of `request`."""
        return cls(request, bytes(data), 0, False, (), {}, None)

    @property
    def app_seconds(self) -> float | None:
        """The app's own figure: the phase `total`, or else the sum of its phases."""
        return self.phases.get("total", sum(self.phases.values())) if self.phases else None

    def identical_to(self, other: Picture) -> bool:
        """Every pixel is equal, whatever metadata the files hold."""
        return across.same_picture(self.data, other.data)

    def matches(self, other: Picture) -> bool:
        """The same picture, up to the tier's `rounding`."""
        return across.unchanged(self.data, other.data, Thresholds(**self.request.tier.thresholds))

    def looks_like(self, other: Picture) -> bool:
        """The same picture, up to the drift that a shared golden allows."""
        limits = Thresholds(**self.request.tier.thresholds)
        return judge(decode(other.data), decode(self.data), limits).passes()
