"""The claims that a green run makes, and the evidence for them, as they are stored."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

from farm.causes import Claim
from farm.language import Phrase

OWN_SOURCE = "source"
"""The part of `fresh` that a profile with the mirror adds: the app's own source works too."""
CHECKS_OF: dict[Claim, tuple[str, ...]] = {
    "fresh": ("fresh",),
    "steps": ("steps", "assets"),
    "request": ("request",),
    "images": ("images",),
    "npu": ("npu",),
}
"""The checks whose tests answer for each claim. Any other test may add evidence too."""

Waivers = dict[str, dict[Claim, str]]
"""For each chip, the reason that a person gave for each waived claim."""


class ProofRecord(BaseModel):
    """What was examined for a claim, and what that showed."""

    claim: Claim
    state: Literal["proved", "unproved", "doubted", "failed"]
    """`unproved` gives way to any proof. `doubted` does not: something speaks against the claim."""
    examined: Phrase
    fix: Phrase | None = None
    tier: str | None = None
    part: str | None = None
    steps: list[int] = []
    """With no tier, part or step count, it is about all of them."""
    graphs: int = 0
    """For `npu`: how many were seen there."""
    shared: bool = False
    """The process had loaded graphs before, which these may add to."""

    def concerns(self, row: ClaimRecord) -> bool:
        return (
            self.claim == row.claim
            and (row.tier is None or self.tier in (None, row.tier))
            and self.part in (None, row.part)
            and (row.steps is None or not self.steps or row.steps in self.steps)
        )


class ClaimRecord(BaseModel):
    """One row of the ledger. `steps` and `request` have no chip: any chip can prove them."""

    claim: Claim
    chip: str | None = None
    tier: str | None = None
    steps: int | None = None
    part: str = ""
    left_out: Literal["", "selection", "reuse"] = ""
    """Why this run need not prove it."""
    foreseen: ProofRecord | None = None
    """What the matrix alone says against a proof."""
    failed_before: bool = False
    """An earlier run failed this step count, and none has drawn it since."""
    state: Literal["proved", "failed", "unproved", "waived"] = "unproved"
    examined: Phrase = Phrase("")
    fix: Phrase | None = None
    """The smallest change that would prove it."""
    waiver: str = ""
    excused: str = ""
    """Why the matrix lets it fail, or go unproved."""

    @property
    def key(self) -> tuple[object, ...]:
        return self.claim, self.chip, self.tier, self.steps, self.part

    @property
    def gates(self) -> bool:
        """Whether it keeps the run from being green."""
        owed = self.state == "unproved" and not self.left_out
        return not self.excused and (owed or self.state == "failed")

    def covers(self, chip: str | None, tier: str | None) -> bool:
        """None stands for any."""
        on_chip = chip is None or self.chip in (None, chip)
        return on_chip and (tier is None or self.tier in (None, tier))
