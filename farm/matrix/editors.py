"""The JSON Schema for editors: the settings' own, widened to the forms that the loader takes."""

from __future__ import annotations

import ast
import inspect
import itertools
import json
import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from farm.matrix.schema import Matrix

Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_FILLED = {"Matrix": "path", "Chip": "id", "Profile": "name"}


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
        result.pop("description", None)
        return result

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text() -> str:
    strict = Matrix.model_json_schema(schema_generator=_Documented)
    sections = {"Matrix": strict, **strict.pop("$defs")}
    for name, key in _FILLED.items():
        del sections[name]["properties"][key]
    for section in sections.values():
        for key, field in section.get("properties", {}).items():
            section["properties"][key] = _widen_field(field, key in section.get("required", ()))
    _add_shorthands(sections)
    top = sections.pop("Matrix") | {"title": "dimensity-farm matrix"}
    top["patternProperties"] = {"^x-": {"description": "Ignored: a place for anchors."}}
    document = {"$schema": "http://json-schema.org/draft-07/schema#", **top, "$defs": sections}
    text = json.dumps(document, indent=1, ensure_ascii=False)
    return text.replace('"$defs"', '"definitions"').replace("#/$defs/", "#/definitions/") + "\n"


def _widen_field(field: Schema, required: bool) -> Schema:
    notes = {key: field.pop(key) for key in ("description", "default") if key in field}
    if notes.get("default") in (None, [], {}, "") or "$ref" in field:
        notes.pop("default", None)
    forms = _forms(field)
    if not required and {"type": "null"} not in forms:
        forms.append({"type": "null"})
    return notes | {"anyOf": forms}


def _forms(schema: Schema) -> list[Schema]:
    """Each way to write a value of this schema."""
    kind = schema.get("type")
    if "anyOf" in schema:
        return [form for choice in schema["anyOf"] for form in _forms(choice)]
    if kind == "array" and schema.get("items"):
        items = _forms(schema["items"])
        return [schema | {"items": {"anyOf": items}}, *items]
    if "enum" in schema or ("const" in schema and kind == "string"):
        words = "|".join(map(_any_case, schema.get("enum") or [schema["const"]]))
        typed = {"type": "string", "pattern": rf"^(({words})([,，、] *|$))+$|\$\{{"}
        return [schema, typed]
    if kind in ("integer", "number"):
        return [schema, {"type": "string", "pattern": r"^-?[0-9０-９.]+ *(%|°C|℃)?$|\$\{"}]
    if kind == "boolean":
        words = "|".join(map(_any_case, ("true", "false", "yes", "no", "on", "off", "是", "否")))
        return [schema, {"type": "string", "pattern": f"^({words})$"}, _VARIABLE]
    return [schema]


def _any_case(word: object) -> str:
    either = re.sub("[a-z]", lambda match: f"[{match[0]}{match[0].upper()}]", str(word))
    return re.sub("[-_]", "[-_ ]", either)


def _add_shorthands(sections: dict[str, Schema]) -> None:
    def allow(section: str, key: str, *forms: Schema) -> None:
        sections[section]["properties"][key]["anyOf"] += forms

    def named(section: str) -> list[Schema]:
        entry = {"anyOf": [{"$ref": f"#/$defs/{section}"}, _SCALAR]}
        mapping = {"type": "object", "additionalProperties": entry}
        single = mapping | {"maxProperties": 1}
        with_id = {"type": "object", "required": ["id"]}
        items = {"anyOf": [entry, single, with_id]}
        return [mapping, {"type": "array", "items": items}, {"type": ["string", "number"]}]

    sections["Matrix"]["properties"]["chips"]["anyOf"] = named("Chip")
    sections["ModelSettings"]["properties"]["tiers"]["anyOf"] = named("Tier")
    sections["Tier"].pop("required")
    sections["Profile"]["type"] = ["object", "null"]
    sections["Selector"]["type"] = ["object", "string", "number", "boolean"]
    sections["Step"]["type"] = ["object", "string"]
    prompt = {"anyOf": [{"$ref": "#/$defs/Prompt"}, _SCALAR]}
    allow("ModelSettings", "prompts", {"type": "array", "items": prompt}, _SCALAR)
    allow("Matrix", "virtual", *_forms({"type": "boolean"}), {"type": "array"})
    allow("Profile", "checks", {"const": "all"})
