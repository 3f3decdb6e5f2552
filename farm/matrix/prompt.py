"""An entry of `model.prompts`."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from farm.errors import InputError
from farm.matrix.inputs import InputFile, checked_options, read_inputs
from farm.matrix.values import BadValue, HostPath, Section, Text


class Prompt(Section):
    text: Text
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 42
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Any named values, such as a negative prompt, guidance, a sampler or a LoRA."""
    inputs: dict[str, HostPath] = Field(default_factory=dict)
    """Named files, such as a source image or a mask. Never a model file."""

    @cached_property
    def files(self) -> dict[str, InputFile]:
        return read_inputs(self.inputs)

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        key = "options"
        try:
            checked_options(self.options)
            key = "inputs"
            _ = self.files
        except InputError as error:
            raise BadValue(error.message, error.fix, key=key) from None
        return self
