"""`report.html`: one file that works offline. The top is HTML; a script draws the rest."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from farm.report import digest, text
from farm.report.faults import faults
from farm.report.page_data import page_data
from farm.results.store import EVIDENCE
from farm.results.summary import Summary
from farm.results.support import support
from farm.storage import write_atomic
from farm.words import some

_PAGE = files("farm.report") / "page"
_SCRIPTS = ("base", "address", "charts", "compare", "cell", "gallery", "grid", "usage", "start")
_STYLES = ("base", "page", "dialog")
_MARKER = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def write(summary: Summary, folder: Path) -> None:
    """The page loads a marker with this run's name, to learn whether its evidence is beside it."""
    marker = ""
    if any(cell.paths for cell in summary.cells) and (folder / EVIDENCE).is_dir():
        marker = f"{EVIDENCE}/run-{hashlib.sha256(summary.run_id.encode()).hexdigest()[:16]}.svg"
        write_atomic(folder / marker, _MARKER)
    write_atomic(folder / "report.html", _render(summary, folder, marker))


def _render(summary: Summary, folder: Path, marker: str) -> str:
    found = faults(summary)
    data = {**page_data(summary, found, folder), "marker": marker}
    style = "".join(_read(f"{name}.css") for name in _STYLES)
    script = "".join(_read(f"{name}.js") for name in _SCRIPTS)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.legal(value) if type(value) is str else value,
    )
    environment.filters["prose"] = _prose
    return environment.from_string(_read("report.html")).render(
        summary=summary,
        faults=found,
        support=support(summary),
        digest=digest,
        text=text,
        some=some,
        style=style,
        script=script,
        policy="default-src 'none'; img-src data: 'self' file:; media-src 'self' file:; "
        f"style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
        data=json.dumps(data, separators=(",", ":"), default=str).replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _prose(words: str) -> Markup:
    """What our messages put between backticks is shown as code."""
    safe = escape(text.shorten(text.legal(words), 700))
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(safe)))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
