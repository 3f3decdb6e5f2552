"""Compares the request with what the app says that it ran."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from farm.app.attempt import Attempt
from farm.causes import RequestPart
from farm.facts import Ran, finding
from farm.language import phrase
from farm.matrix.cells import ImageRequest
from farm.results.claims import ProofRecord


def check(attempt: Attempt, request: ImageRequest, said: Sequence[Ran]) -> frozenset[RequestPart]:
    """Returns the parts that the app's word confirms. One that it denies fails the cell."""
    if not said:
        return frozenset()
    ran, tier = said[-1], request.tier
    has_prompt = ran.prompt and request.prompt in ran.prompt  # An app may add words of its own.
    pairs: dict[RequestPart, tuple[object, object]] = {
        "prompt": (request.prompt, request.prompt if has_prompt else ran.prompt),
        "seed": (request.seed, ran.seed),
        "steps": (request.steps, ran.steps),
        "tier": (tier.precision, ran.precision and ran.precision.lower()),
    }
    confirmed: set[RequestPart] = set()
    for part, (asked, got) in pairs.items():
        if got == asked:
            confirmed.add(part)
        elif got is not None:
            message = f"the app was asked for the {part} {asked!r}, and says that it ran {got!r}"
            attempt.findings.append(
                replace(finding(f"{part}-ignored", message), tiers=(tier.name,))
            )
    tiers = attempt.config.matrix.model.tiers.values()
    if sum((each.size, each.precision) == (tier.size, tier.precision) for each in tiers) > 1:
        confirmed.discard("tier")
    examined = phrase("the app says that it ran what was asked for")
    for part in sorted(confirmed):
        attempt.recorder.add(
            ProofRecord(
                claim="request", tier=tier.name, part=part, state="proved", examined=examined
            )
        )
    return frozenset(confirmed)
