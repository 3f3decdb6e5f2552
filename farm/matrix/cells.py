"""What a run covers: the chips, tiers and images that the matrix and the options select."""

from __future__ import annotations

from dataclasses import dataclass

from farm.matrix.schema import Matrix, Profile, Tier


@dataclass(frozen=True)
class ImageRequest:
    """One image to generate."""

    prompt: str
    seed: int
    tier: Tier
    steps: int

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.prompt, self.seed, self.tier.name, self.steps


def main_request(matrix: Matrix, tier: Tier) -> ImageRequest:
    """The tier's main image: the first prompt at the default step count."""
    prompt = matrix.model.prompts[0]
    return ImageRequest(prompt.text, prompt.seed, tier, tier.default_steps)


def image_requests(matrix: Matrix, profile: Profile) -> list[ImageRequest]:
    """The images that a profile judges on each chip. Later prompts run at the default steps."""
    first, *others = matrix.model.prompts
    requests = []
    for index, tier in enumerate(matrix.model.tiers.values()):
        extra = tier.steps if profile.steps == "all" else [min(tier.steps)] if index == 0 else []
        for steps in dict.fromkeys([tier.default_steps, *extra]):
            requests.append(ImageRequest(first.text, first.seed, tier, steps))
        if profile.prompts == "all":
            requests += [ImageRequest(p.text, p.seed, tier, tier.default_steps) for p in others]
    return requests
