"""What a run covers: the chips, tiers and images that the matrix and the options select."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from farm.matrix.inputs import InputFile as InputFile
from farm.matrix.model import Tier
from farm.matrix.prompt import Prompt
from farm.matrix.schema import Matrix, Profile


@dataclass(frozen=True)
class ImageRequest:
    """One image to generate."""

    prompt: str
    seed: int
    tier: Tier
    steps: int
    options: Mapping[str, Any] = field(default_factory=dict)
    """Any named JSON values, such as a negative prompt or a LoRA."""
    inputs: Mapping[str, InputFile] = field(default_factory=dict)
    """Named files, such as a source image or a mask."""

    def __post_init__(self) -> None:
        # An option of None counts as left out: it is not sent, and needs no golden of its own.
        given = {name: value for name, value in self.options.items() if value is not None}
        object.__setattr__(self, "options", given)

    @property
    def variant(self) -> str:
        return variant_of(self.options, {name: file.sha256 for name, file in self.inputs.items()})

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.prompt, self.seed, self.tier.name, self.steps


def variant_of(options: Mapping[str, Any], input_hashes: Mapping[str, str]) -> str:
    """A short hash of a request's options and its inputs' content. Empty if there are none."""
    if not (options or input_hashes):
        return ""
    text = json.dumps([dict(options), input_hashes], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def prompt_request(prompt: Prompt, tier: Tier, steps: int) -> ImageRequest:
    return ImageRequest(prompt.text, prompt.seed, tier, steps, prompt.options, prompt.files)


def main_request(matrix: Matrix, tier: Tier) -> ImageRequest:
    """The tier's main image: the first prompt at the default step count."""
    return prompt_request(matrix.model.prompts[0], tier, tier.default_steps)


def image_requests(matrix: Matrix, profile: Profile) -> list[ImageRequest]:
    """The images that a profile judges on each chip. Later prompts run at the default steps."""
    first, *others = matrix.model.prompts
    requests = []
    for index, tier in enumerate(matrix.model.tiers.values()):
        extra = tier.steps if profile.steps == "all" else [min(tier.steps)] if index == 0 else []
        for steps in dict.fromkeys([tier.default_steps, *extra]):
            requests.append(prompt_request(first, tier, steps))
        if profile.prompts == "all":
            requests += [prompt_request(other, tier, tier.default_steps) for other in others]
    return requests
