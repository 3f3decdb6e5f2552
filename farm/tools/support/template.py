"""The support list in the app's own format, from a Jinja template."""

from __future__ import annotations

import json
import traceback
from pathlib import Path

import jinja2

from farm.errors import InputError
from farm.text import read_text
from farm.tools.support.listing import SupportList

_LARGEST = 1024**2
_FIX = "Correct the template. `farm support --json` shows every name that it can use."


class Template:
    """Values are escaped for JSON, XML or HTML if the file's name has that ending anywhere."""

    def __init__(self, path: Path) -> None:
        self._path = path
        endings = {ending.lower() for ending in path.suffixes}
        self._is_json = ".json" in endings
        environment = jinja2.Environment(
            autoescape=bool(endings & {".html", ".xml"}),
            undefined=jinja2.StrictUndefined,
            finalize=_inside_json if self._is_json else None,
            keep_trailing_newline=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
        try:
            self._template = environment.from_string(read_text(path, _LARGEST))
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{path}:{error.lineno}: {error.message}", _FIX) from None

    def render(self, listed: SupportList) -> str:
        try:
            text = self._template.render(listed.model_dump(mode="json"))
        except Exception as error:  # A template's expressions can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), 1)
            raise InputError(f"{self._path}:{line}: {error}", _FIX) from None
        try:
            if self._is_json:
                json.loads(text)
        except json.JSONDecodeError as error:
            near = " ".join(text[max(0, error.pos - 30) : error.pos + 30].split())
            raise InputError(
                f"{self._path} does not give JSON: {error.msg}, near {near!r}",
                "Check the commas, and write lists and mappings with `| tojson`.",
            ) from None
        return text


def _inside_json(value: object) -> object:
    if isinstance(value, str) and not hasattr(value, "__html__"):  # `tojson` marks its result so.
        return json.dumps(value, ensure_ascii=False)[1:-1]
    return json.dumps(value) if value is None or isinstance(value, bool) else value
