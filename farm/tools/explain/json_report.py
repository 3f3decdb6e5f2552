"""JSON that users send: the report of docs/explain.md, Android Studio's export, or any other."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from farm.errors import InputError
from farm.facts import Graph, Library
from farm.matrix import chips
from farm.storage import refuse_newer
from farm.tools.explain.free_text import MB, Stated

FORMAT = 1
Megabytes = Annotated[float, Field(ge=0, le=2**24)]


class JsonReport(BaseModel):
    """Unknown keys are ignored, so that an app may add its own."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    soc_model: str = ""
    platform: str = ""
    model: str = ""
    firmware: str = ""
    build: str = ""
    tier: str = ""
    adapters: tuple[str, ...] = ()
    available_mb: tuple[Megabytes, ...] = ()
    cache_files: int | None = None
    events: tuple[dict[str, Any], ...] = ()
    log: str = ""


def split_reports(text: str) -> list[str]:
    """Each object of a JSON list, or of JSON lines. A damaged one takes the rest of the text."""
    parts, end, decoder = [], 0, json.JSONDecoder(strict=False)
    while (start := text.find("{", end)) >= 0:
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)
        parts.append(text[start:end])
    return parts


def read_json(text: str) -> tuple[Stated | None, str]:
    """The facts that it states, if it is our report, and the text that is left to read."""
    is_studio, is_ours = '"logcatMessages"' in text, '"farm_report"' in text
    try:
        data, end = json.JSONDecoder(strict=False).raw_decode(text)
        if text[end:].strip() and not is_ours:
            return None, text
        if isinstance(data, dict) and "farm_report" in data:
            return _from_report(data)
        return None, "\n".join(_from_studio(data) if is_studio else _flat("", data))
    except ValidationError as error:
        first = error.errors()[0]
        message = f"the JSON report's {'.'.join(map(str, first['loc']))} is wrong: {first['msg']}"
        raise InputError(message, "Compare it with the JSON report in docs/explain.md.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if not (is_studio or is_ours):
            return None, text
        what = "Android Studio export" if is_studio else "JSON report"
        fix = "Ask for it again, or copy its lines into a text file."
        raise InputError(f"a damaged {what}: {error}", fix) from None


def _from_report(data: dict[str, Any]) -> tuple[Stated, str]:
    refuse_newer("the report", int(data["farm_report"]), FORMAT)
    report = JsonReport.model_validate(_given(data))
    events = [(event.get("event"), _given(event)) for event in report.events]
    libraries = [_LIBRARY.validate_python(each) for kind, each in events if kind == "library"]
    graphs = [_GRAPH.validate_python(each) for kind, each in events if kind == "graph"]
    ends = [(kind, each) for kind, each in events if kind in ("done", "error")]
    worked = ends[-1][0] == "done" if ends else None
    part = chips.family(report.soc_model[:6])
    stated = Stated(
        platform=chips.family(report.platform) or (part if chips.candidates(part) else ""),
        soc_model=report.soc_model,
        model=report.model,
        firmware=report.firmware,
        build=report.build,
        tier=report.tier,
        library=libraries[-1] if libraries else None,
        adapters=tuple(name.rpartition("/")[2] for name in report.adapters),
        graphs=tuple(graphs),
        available=tuple(int(amount * MB) for amount in report.available_mb),
        cache_files=report.cache_files,
        worked=worked,
    )
    error = {} if worked or not ends else ends[-1][1]
    code = f" (result code {error['code']}, from the model)" if "code" in error else ""
    return stated, f"{report.log}\n{error.get('message', '')}{code}"


_LIBRARY, _GRAPH = TypeAdapter(Library), TypeAdapter(Graph)


def _given(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


def _from_studio(data: dict[str, Any]) -> Iterator[str]:
    for entry in data["logcatMessages"]:
        head = entry["header"]
        start = f"0.000 {head['pid']}-0/{head.get('applicationId') or '?'} {head['logLevel'][0]}"
        yield from (f"{start}/{head['tag']}: {line}" for line in entry["message"].split("\n"))


def _flat(key: str, value: object) -> Iterator[str]:
    """An app's own JSON, as `key: value` lines that the reader of free text knows."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(name, item)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield ", ".join(_flat(key, item))
    elif isinstance(value, list):
        yield f"{key}: [{', '.join(map(str, value))}]"
    elif value is not None:
        yield str(value) if "\n" in str(value) else f"{key}: {value}"
