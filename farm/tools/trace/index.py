"""`trace.json`: the index that gives raw files their names, shapes and dtypes."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from farm.errors import InputError
from farm.storage import refuse_newer
from farm.tools.trace.tensor import BFLOAT16, Role

_SHORT = {"fp": "float", "f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_DTYPES = (
    *("float16", "float32", "float64", BFLOAT16, "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
Count = Annotated[int, Field(ge=0, lt=1 << 48)]


def dtype_named(name: str) -> str:
    """`fp16`, `F16` and `float16` are one dtype."""
    name = name.strip().lower()
    letters = name.rstrip("0123456789")
    full = _SHORT.get(letters, letters) + name[len(letters) :]
    if full not in _DTYPES:
        raise ValueError(f"{name} is not one of {', '.join(_DTYPES)}")
    return full


class IndexEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    file: str
    name: str = ""
    step: Count | None = None
    graph: str | None = None
    role: Role = ""
    dtype: str | None = None
    shape: tuple[Count, ...] | None = None
    scale: Annotated[float, Field(gt=0)] | None = None
    zero_point: float = 0
    offset: Count | None = None
    sampled: Count | None = None

    @field_validator("dtype")
    @classmethod
    def _known(cls, dtype: str | None) -> str | None:
        return dtype and dtype_named(dtype)


class Index(BaseModel):
    format: Literal[1] = 1
    tensors: list[IndexEntry]


def parse_index(data: bytes, where: object) -> list[IndexEntry]:
    fix = "docs/traces.md gives the index's keys."
    try:
        parsed: Any = json.loads(data)
        return Index.model_validate({"tensors": parsed} if type(parsed) is list else parsed).tensors
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            refuse_newer(where, problem["input"], 1)
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise InputError(f"{where}: {place}: {problem['msg']}", fix) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not JSON: {error}", fix) from None
