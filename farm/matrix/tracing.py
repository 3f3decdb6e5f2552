"""The matrix's `trace` and `probe` sections."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from farm.matrix.placeholders import TIER_PLACEHOLDERS, allow_only
from farm.matrix.values import BadValue, HostPath, RemovablePath, Section, Text

_WINDOW = ("graph", "first", "last")


class TraceSettings(Section):
    folder: RemovablePath | None = None
    """Where the app writes a trace while the file `FOLDER.on` exists. The farm empties it."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Added to a traced request, for an app that is told by an option to write to `folder`."""
    reference: HostPath | None = None
    """A trace on the host, in place of the approved one. It may use {tier}, {seed} and {steps}."""
    common: bool = False
    """Compare only the tensors that both traces have."""
    limit: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The relative error that one graph may add when nothing is known of its precision."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        allowed = (*TIER_PLACEHOLDERS, "seed", "steps")
        allow_only(allowed, str(self.reference or ""), "reference")
        if self.options and not self.folder:
            raise BadValue("this needs `folder`", "Say where the app writes.", key="options")
        return self


class ProbeSettings(Section):
    command: tuple[Text, ...] = ()
    """A command on the phone that exits 0 if ops {first} to {last} of {graph} compile."""
    ops: dict[str, Annotated[int, Field(ge=1)]] = Field(default_factory=dict)
    """How many ops each graph has. The drop-in class can report that instead."""

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        text = " ".join(self.command)
        allow_only((*_WINDOW, *TIER_PLACEHOLDERS, "program", "dir"), text, "command")
        if not self.command:
            return self
        if len(self.command) == 1 and " " in text:
            fix = "Make each word an item: [/data/local/tmp/cut, '{graph}', '{first}', '{last}']."
            raise BadValue("one item holds the whole command", fix, key="command")
        if not self.ops:
            raise BadValue("this needs `ops`", "Add ops: {dit0: 3398, vae: 277}.", key="command")
        for word in _WINDOW[len(self.ops) == 1 :]:
            if f"{{{word}}}" not in text:
                raise BadValue(f"no argument has {{{word}}}", "Add it.", key="command")
        return self
