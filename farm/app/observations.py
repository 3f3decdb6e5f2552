"""What the farm has seen of one install, since the files on the phone last changed."""

from __future__ import annotations

from dataclasses import dataclass, field

from farm.app.picture import Picture
from farm.facts import Graph
from farm.matrix.cells import ImageRequest


@dataclass(frozen=True)
class Made:
    """A picture, and what is known of its making."""

    picture: Picture
    log_path: str
    """The log of the cell that made it, relative to the results."""


@dataclass(frozen=True)
class Loads:
    """How one tier was loaded."""

    graphs: tuple[Graph, ...] = ()
    log: str = ""
    """Up to the end of its first image."""
    first: Picture | None = None


@dataclass
class Observations:
    _made: dict[object, Made] = field(default_factory=dict)
    _loads: dict[str, Loads] = field(default_factory=dict)

    def copy(self) -> Observations:
        return Observations(dict(self._made), dict(self._loads))

    def made(self, request: ImageRequest) -> Made | None:
        return self._made.get((request.key, request.variant))

    def loads(self, tier: str) -> Loads:
        return self._loads.get(tier, Loads())

    def has_made_like(self, request: ImageRequest) -> bool:
        """Whether the app has already loaded and compiled all that this request needs."""
        earlier = (made.picture.request for made in self._made.values())
        return _needs(request) in map(_needs, earlier)

    def add_load(self, tier: str, graphs: list[Graph], log: str) -> None:
        old = self.loads(tier)
        self._loads[tier] = Loads((*old.graphs, *graphs), old.log + log, old.first)

    def add_picture(self, made: Made) -> None:
        request = made.picture.request
        self._made.setdefault((request.key, request.variant), made)
        old = self.loads(request.tier.name)
        self._loads[request.tier.name] = Loads(old.graphs, old.log, old.first or made.picture)


def _needs(request: ImageRequest) -> tuple[str, int, str]:
    return request.tier.name, request.steps, request.variant
