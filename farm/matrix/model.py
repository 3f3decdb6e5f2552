"""The matrix's `model` section."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler, PrivateAttr
from pydantic_core import CoreSchema, core_schema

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

_SPELLINGS = {
    "float16": "fp16", "f16": "fp16", "half": "fp16", "bfloat16": "bf16", "float32": "fp32",
    "f32": "fp32", "float": "fp32", "i16": "int16", "u16": "uint16", "i8": "int8", "u8": "uint8",
}  # fmt: skip

Dtype = Annotated[
    Literal["fp16", "bf16", "fp32", "int16", "uint16", "int8", "uint8"],
    BeforeValidator(lambda word: _SPELLINGS.get(str(word).lower(), word)),
]


class Table(Section):
    """A table with settings of its own. A plain path stands for one with none."""

    path: Text
    """A path in the model, with placeholders."""
    dtype: Dtype | None = None
    """What it holds. By default, the tier's `table_dtype`."""
    allow: tuple[Literal["nan", "infinity", "zeros"], ...] = ()
    """Values that are meant, such as the infinities of a mask. `zeros` is a table of only zeros."""


class TablePath(str):
    """A table's path, which is what `Tier` shows to tests. `settings` has the rest."""

    settings: Table

    @classmethod
    def _validate(cls, value: Any, validate: Any) -> TablePath:
        if isinstance(value, cls):
            return value
        plain = isinstance(value, str)
        settings = Table.model_construct(path=str(value)) if plain else validate(value)
        path = cls(settings.path)
        path.settings = settings
        return path

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            cls._validate,
            handler.generate_schema(Table),
            serialization=core_schema.plain_serializer_function_ser_schema(str),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [{"type": "string"}, handler(schema)]}


class Archive(Section):
    """A published zip file that the app unpacks. A plain path stands for one with no settings."""

    path: Text
    """Its path in the model, or a glob such as `*.zip`."""
    into: Text = "{folder}"
    """Where its files land in the model. {folder} is the zip's own, and {name} its bare name."""
    strip: Annotated[int, Field(ge=0, le=32)] = 0
    """How many leading folders the app drops from each file's path."""


class Tier(Section):
    """A size and a precision. The loader fills `name` and the model's defaults into each tier."""

    name: Text = ""
    size: Size
    precision: Keyword = "fp16"
    steps: Steps = ()
    default_steps: int = 0
    """The step count of the tier's main image. By default, the highest."""
    step_table: TablePath | None = None
    """A path in the model, with {tier}, {precision}, {size}, {width}, {height} and {steps}."""
    tables: tuple[TablePath, ...] = ()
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
    step_table: TablePath | None = None
    """Each step count's table, for tiers that name none: a path, or {path, dtype, allow}."""
    tables: tuple[TablePath, ...] = ()
    """The other tables, in the same forms."""
    sources: tuple[Source, ...] = ()
    """Where the model is published, primary first: URLs, or folders (made absolute)."""
    listing: Source | None = None
    """A URL that lists the published files, where the first source does not."""
    lock: HostPath | None = None
    """The expected assets, written by `farm assets lock`. The file may not exist yet."""
    archives: tuple[Archive, ...] = ()
    """Zip files that the app unpacks. The lock and the checks then use the files inside."""
    optional: tuple[Text, ...] = ()
    """Globs of published files that a phone need not hold."""
    graphs: Words = ()
    """The names of the graphs that must run on the NPU."""
    compiled: Text | None = None
    """A compiled graph's path, with {platform}, {graph}, the tier's placeholders and *."""
    _chip_paths: dict[str, str] = PrivateAttr(default_factory=dict)

    @property
    def chip_paths(self) -> dict[str, str]:
        """Each chip's own `compiled`, with its platform. It outlasts a selection of chips."""
        return self._chip_paths

    def with_chip_paths(self, paths: dict[str, str]) -> ModelSettings:
        model = self.model_copy()
        model._chip_paths = paths
        return model
