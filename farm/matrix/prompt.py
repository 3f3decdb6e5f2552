"""An entry of `model.prompts`."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from farm.matrix.values import (
    Section,
    Text,
)


class Prompt(Section):
    text: Text
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 42
