"""The matrix's `model` section."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from farm.matrix.prompt import Prompt
from farm.matrix.values import (
    HostPath,
    Keyword,
    Section,
    Size,
    Source,
    Steps,
    Text,
    Words,
)

Dtype = Literal["fp16", "bf16", "int16"]


class Tier(Section):
    """A size and a precision. The loader fills `name` and the model's defaults into each tier."""

    name: Text = ""
    size: Size
    precision: Keyword = "fp16"
    steps: Steps = ()
    default_steps: int = 0
    """The step count of the tier's main image. By default, the highest."""
    step_table: Text | None = None
    """A path in the model, with {tier}, {precision}, {size}, {width}, {height} and {steps}."""
    tables: tuple[Text, ...] = ()
    """The tier's other tables, with the same placeholders but {steps}."""
    table_dtype: Dtype | None = None
    """What the tier's tables hold. By default int16 for W8A16 and W4A16, else the precision."""
    thresholds: dict[str, float] = Field(default_factory=dict)
    """Overrides for the image check."""

    def fill(self, pattern: str, **more: object) -> str:
        """The pattern with this tier's placeholders, and `more`, filled in."""
        return pattern.format(
            tier=self.name, precision=self.precision, size=self.size, **self.size._asdict(), **more
        )


class ModelSettings(Section):
    tiers: dict[str, Tier]
    prompts: tuple[Prompt, ...]
    steps: Steps = ()
    step_table: Text | None = None
    tables: tuple[Text, ...] = ()
    sources: tuple[Source, ...] = ()
    """Where the model is published, primary first: URLs, or folders (made absolute)."""
    listing: Source | None = None
    """A URL that lists the published files, where the first source does not."""
    lock: HostPath | None = None
    """The expected assets, written by `farm assets lock`. The file may not exist yet."""
    optional: tuple[Text, ...] = ()
    """Globs of published files that a phone need not hold."""
    graphs: Words = ()
    """The names of the graphs that must run on the NPU."""
    compiled: Text | None = None
    """A published compiled graph's path, with {platform}, {graph} and the tier's placeholders."""
