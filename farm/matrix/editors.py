"""The JSON Schema for editors: the keys, their descriptions, and the words that they take.

It names no types, since the loader takes most values in several forms. Each keyword that is left
applies to one form only: `properties` to a mapping, `items` to a list, and `pattern` to text.
"""

from __future__ import annotations

import ast
import inspect
import itertools
import json
import re
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema

from farm.matrix.schema import Check, Matrix

Schema = dict[str, Any]

_FILLED = {"Matrix": "path", "Chip": "id", "Profile": "name"}
_VARIABLE = r"\$\{"
_NUMBER = "^-?[0-9０-９.]+ *(%|°C|℃)?$"


class _Documented(GenerateJsonSchema):
    """Adds the fields' docstrings, which pydantic would otherwise read at every start-up."""

    def model_schema(self, schema: Any) -> Any:
        result = super().model_schema(schema)
        body = ast.parse(inspect.getsource(schema["cls"])).body[0]
        for field, after in itertools.pairwise(getattr(body, "body", ())):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                name = ast.unparse(field.target)
                text = inspect.cleandoc(ast.literal_eval(after.value))
                result["properties"].get(name, {})["description"] = text
        return result


def schema_text() -> str:
    """One key a line."""
    strict = Matrix.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_Documented
    )
    sections = {"Matrix": strict, **strict.pop("$defs")}
    for name, key in _FILLED.items():
        del sections[name]["properties"][key]
    del sections["Tier"]["required"]  # A tier's name may give its size.
    checks = {"type": "array", "items": {"enum": [*get_args(Check), "all"]}}
    sections["Profile"]["properties"]["checks"]["anyOf"] = [checks]
    loose = {name: _section(section) for name, section in sections.items()}
    document = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "dimensity-farm matrix",
        **loose.pop("Matrix"),
        "patternProperties": {"^x-": {"description": "Ignored: a place for anchors."}},
        "definitions": loose,
    }
    return _lines(document) + "\n"


def _section(strict: Schema) -> Schema:
    section = {key: strict[key] for key in ("required", "additionalProperties") if key in strict}
    fields = strict.get("properties", {})
    return section | {"properties": {key: _field(field) for key, field in fields.items()}}


def _field(strict: Schema) -> Schema:
    notes = {key: strict[key] for key in ("description", "default", "examples") if key in strict}
    if notes.get("default") in (None, [], {}, "") or "$ref" in strict:
        notes.pop("default", None)
    return notes | _value(strict)


def _value(strict: Schema) -> Schema:
    kind = strict.get("type")
    if "anyOf" in strict:
        choices = [choice for choice in strict["anyOf"] if choice.get("type") != "null"]
        forms = [_value(each) for each in [c for c in choices if "$ref" in c] or choices]
        return forms[0] if len(forms) == 1 else {"anyOf": forms}
    if "$ref" in strict:
        return {"allOf": [{"$ref": strict["$ref"]}]}
    if kind == "array" and (item := _value(strict.get("items", {}))):
        return item | {"items": item}  # One item stands for a list of one.
    if isinstance(entry := strict.get("additionalProperties"), dict):
        return {"additionalProperties": _value(entry)}
    if "enum" in strict:
        words = "|".join(map(_any_case, strict["enum"]))
        return {"examples": strict["enum"], "pattern": f"^(({words})([,，、] *|$))+$|{_VARIABLE}"}
    if kind in ("integer", "number"):
        return {"pattern": f"{_NUMBER}|{_VARIABLE}"}
    return {"examples": [True, False]} if kind == "boolean" else {}


def _any_case(word: object) -> str:
    either = re.sub("[a-z]", lambda match: f"[{match[0]}{match[0].upper()}]", str(word))
    return re.sub("[-_]", "[-_ ]", either)


def _lines(value: Any, indent: str = "", *, expand: bool = False) -> str:
    """JSON that breaks its lines only down to the keys of the matrix."""
    if not (expand or (isinstance(value, dict) and "properties" in value)):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + " "
    entries = (
        f'{inner}"{key}": {_lines(each, inner, expand=key in ("properties", "definitions"))}'
        for key, each in value.items()
    )
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
