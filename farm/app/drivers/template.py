"""Filling a request's values into a driver's template."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from farm.errors import Unsupported
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.drivers import placeholders
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix
from farm.matrix.ui import PLACEHOLDER, TIER_PLACEHOLDERS, fill

Values = Mapping[str, str | int]


def tier_values(tier: Tier) -> dict[str, str | int]:
    names = {"tier": tier.name, "precision": tier.precision, "size": str(tier.size)}
    return {**names, **tier.size._asdict()}


def image_values(request: ImageRequest) -> dict[str, str | int]:
    own: Values = {"prompt": request.prompt, "seed": request.seed, "steps": request.steps}
    return {**own, **tier_values(request.tier)}


def fill_text(template: str, values: Values) -> str:
    return fill(template, {name: str(value) for name, value in values.items()})


def fill_json(template: Any, values: Values) -> Any:
    """A text that is one placeholder takes the value's type, so a seed stays a number."""
    if isinstance(template, dict):
        return {key: fill_json(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    if not isinstance(template, str):
        return template
    whole = PLACEHOLDER.fullmatch(template)
    return values[whole[1]] if whole else fill_text(template, values)


def refuse_unsent(matrix: Matrix, key: str, template: object, request: ImageRequest) -> None:
    """Otherwise the app would be blamed for ignoring a value that it was never given."""
    used, tiers = set(placeholders(template)), matrix.model.tiers.values()
    telling = used.intersection(TIER_PLACEHOLDERS)
    asked = tier_values(request.tier)
    twin = next((t for t in tiers if all(tier_values(t)[n] == asked[n] for n in telling)), None)
    if twin and twin.name != request.tier.name:
        raise Unsupported(f"{key} does not tell the tier {request.tier.name} from {twin.name}")
    main = main_request(matrix, request.tier)
    for name in ("prompt", "seed", "steps"):
        if name not in used and getattr(request, name) != getattr(main, name):
            raise Unsupported(f"{key} does not use {{{name}}}")
