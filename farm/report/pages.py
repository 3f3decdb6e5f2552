"""What the report and the review page share: one file, no network, and the reader's language."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from farm import language
from farm.outputs import page_mark
from farm.report import digest, text

SCRIPT_TEXT = re.compile(r'\b_\("([^"\\]+)"')
"""How a script marks text for the catalogue."""


def part(name: str) -> str:
    return (files("farm.report") / "page" / name).read_text(encoding="utf-8")


def render(
    kind: str,
    template: str,
    styles: Sequence[str],
    scripts: Sequence[str],
    data: Mapping[str, Any],
    **values: object,
) -> str:
    """The template extends `page`. The scripts are joined into one, and find `data` in `run`."""
    style, script = "".join(styles), "".join(scripts)
    messages = {english: language._(english) for english in SCRIPT_TEXT.findall(script)}
    environment = jinja2.Environment(
        loader=jinja2.DictLoader({"page": part("page.html")}),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.legal(value) if type(value) is str else value,
    )
    environment.filters["prose"] = _prose
    environment.globals |= {"_": language._, "digest": digest, "text": text}
    stored = json.dumps({**data, "messages": messages}, separators=(",", ":"), default=str)
    return environment.from_string(template).render(
        values,
        language=language.current(),
        generator=page_mark(kind),
        style=style,
        script=script,
        policy="default-src 'none'; img-src data: 'self' file:; media-src 'self' file:; "
        f"style-src {_hash(style)}; script-src {_hash(script)}; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'",
        data=stored.replace("<", "\\u003c"),
    )


def _prose(words: str, limit: int = 700) -> Markup:
    """What our messages put between backticks is shown as code."""
    parts = re.split("`([^`]+)`", text.legal(words))
    marked = "".join(f"\0{part}\1" if n % 2 else part for n, part in enumerate(parts))
    # Shortening may cut one end of a pair away, and must leave no backtick behind.
    safe = re.sub("\0([^\0\1]*)\1", r"<code>\1</code>", str(escape(text.shorten(marked, limit))))
    return Markup(re.sub("[\0\1]", "", safe))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
