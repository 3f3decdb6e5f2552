"""What the farm has seen of one install, since the files on the phone last changed."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field

from farm.app.picture import Picture
from farm.causes import RequestPart
from farm.diagnosis.npu import Placement
from farm.facts import Graph
from farm.matrix.cells import ImageRequest
from farm.results.summary import ImageRecord


@dataclass(frozen=True)
class Made:
    """A picture, and what is known of its making."""

    picture: Picture
    log_path: str
    """The log of the cell that made it, relative to the results."""
    placement: Placement
    reported: frozenset[RequestPart]
    """The parts of the request that the app said it ran."""
    counted_steps: int
    """The total that the app's progress showed, or 0."""
    step_seconds: float
    """The time of one step, or 0."""


@dataclass
class Observations:
    made: list[Made] = field(default_factory=list)
    images: list[ImageRecord] = field(default_factory=list)
    """Those that have been judged."""
    graphs: dict[str, tuple[Graph, ...]] = field(default_factory=dict)
    """What was loaded for each tier, with or without a picture."""
    in_download: tuple[Graph, ...] = ()
    """What the app loaded before it was asked for a tier."""
    requests_tried: set[str] = field(default_factory=set)
    """The tiers whose request was shown beside another test."""
    noise: float | None = None
    """How far two images of one request are apart, once that has been measured."""

    def copy(self) -> Observations:
        return Observations(**{name: copy.copy(value) for name, value in vars(self).items()})

    def of(self, request: ImageRequest) -> Made | None:
        wanted = request.key, request.variant
        found = (
            m for m in self.made if (m.picture.request.key, m.picture.request.variant) == wanted
        )
        return next(found, None)

    def of_tier(self, tier: str) -> list[Made]:
        return [made for made in self.made if made.picture.request.tier.name == tier]

    def has_made_like(self, request: ImageRequest) -> bool:
        """Whether the app has already loaded and compiled all that this request needs."""
        earlier = (made.picture.request for made in self.of_tier(request.tier.name))
        return any((e.steps, e.variant) == (request.steps, request.variant) for e in earlier)
