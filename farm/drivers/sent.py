"""Which parts of a request the matrix's templates send to the app. Pure."""

from __future__ import annotations

from farm.causes import RequestPart
from farm.drivers.template import tiers_taken_for
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.matrix.placeholders import placeholders
from farm.matrix.schema import Matrix
from farm.matrix.ui import step_texts

# An app may fall back to one of these, so an image with it may agree with its golden by chance.
COMMON_SEEDS = frozenset({0, 1, 42, 123, 1234, 12345, 123456})


def template_key(matrix: Matrix) -> str:
    driver = matrix.app.driver
    return f"app.{driver}.{'args' if driver == 'command' else 'generate'}"


def unsent_parts(matrix: Matrix, tier: Tier) -> list[RequestPart]:
    """Empty for `instrument` and for a user's driver, which get the whole request."""
    app = matrix.app
    if app.driver == "command" and app.command:
        used = placeholders(app.command.args)
    elif app.driver == "http" and app.http:
        routes = (app.http.generate, *app.http.generate_with)
        used = {name for route in routes for name in placeholders(route.template)}
    elif app.driver == "ui" and app.ui:
        used = placeholders(step_texts(app.ui.generate))
    else:
        return []
    parts: list[RequestPart] = ["tier"] if tiers_taken_for(matrix, used, tier) else []
    values: tuple[RequestPart, ...] = ("steps", "seed", "prompt")
    return parts + [part for part in values if part not in used]


def shown_on_each_build(main: ImageRequest, first_tier: bool) -> list[str]:
    """The parts that a golden which agrees says too little of.

    An app may fall back to a common seed, or keep its first prompt. Where files prove the step
    counts, a build should cost no more images, and the nightly run varies both on every tier.
    """
    parts = ["seed"] if main.seed in COMMON_SEEDS else []
    if main.tier.step_table:
        return parts if first_tier else []
    return [*parts, "prompt"]


def repeats_on_each_build(main: ImageRequest, first_tier: bool) -> bool:
    """An app's first image can be right, and its later ones or its second launch wrong."""
    return first_tier and not main.tier.step_table
