"""`trace.json`: the index that gives raw files their names, shapes and dtypes."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from farm.storage import parse_versioned
from farm.tools.trace.tensor import Role, dtype_named

WholeNumber = Annotated[int, Field(ge=0, lt=1 << 48)]


class IndexEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    file: str
    name: str = ""
    step: WholeNumber | None = None
    graph: str | None = None
    role: Role = ""
    dtype: str | None = None
    shape: tuple[WholeNumber, ...] | None = None
    scale: Annotated[float, Field(gt=0)] | None = None
    zero_point: float = 0
    offset: WholeNumber | None = None
    sampled: WholeNumber | None = None

    @field_validator("dtype")
    @classmethod
    def _known(cls, dtype: str | None) -> str | None:
        return dtype and dtype_named(dtype)


class TraceIndex(BaseModel):
    format: Literal[1] = 1
    tensors: list[IndexEntry]

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, data: object) -> object:
        return {"tensors": data} if isinstance(data, list) else data


def parse_index(data: bytes, where: object) -> list[IndexEntry]:
    fix = "docs/traces.md gives the index's keys."
    return parse_versioned(data, TraceIndex, where, what="a trace's index", fix=fix).tensors
