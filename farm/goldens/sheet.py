"""The contact sheet: each candidate beside the golden that it would replace, in one HTML file."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence

from jinja2 import Environment
from PIL import Image

from farm.errors import FarmError
from farm.goldens.plan import Decision
from farm.images.decode import Pixels, decode

_SIDE = 256
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Golden candidates</title>
<style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
main { display: flex; flex-wrap: wrap; gap: 16px }
section { width: 520px; padding: 12px; border: 2px solid #8886; overflow-wrap: anywhere }
section.refuse { border-color: #d33 }
h2 { margin: 0; font-size: 1em; max-height: 4em; overflow: auto }
div { display: flex; gap: 8px }
figure { margin: 0; width: 256px }
img { width: 256px; height: 256px; object-fit: contain; background: #8882 }
</style>
<h1>Golden candidates</h1>
<p>The image check finds known kinds of damage. Only you can tell that each new picture shows what
its prompt asks for.</p>
<main>
{% for decision, pictures in rows %}{% set made = decision.candidate.provenance %}
<section class="{{ decision.action }}">
<h2>{{ made.prompt }}</h2>
<p>{{ made.tier }}, seed {{ made.seed }}, {{ made.steps }} steps, from {{ made.chip }}
{{ "(virtual)" if made.virtual }}
{{ "as its pin" if made.pin else "for it alone" if made.for_chip else "for all chips" }}
{% for name, value in made.options.items() %}<br>{{ name }}: {{ value }}{% endfor %}
{% for name, hash in made.inputs.items() %}<br>{{ name }}: file {{ hash[:8] }}{% endfor %}
<br> <code>--image {{ made.sha256[:8] }}</code></p>
<div>{% for label, source in pictures %}<figure><figcaption>{{ label }}</figcaption>
{% if source %}<img alt="{{ label }}" src="{{ source }}">{% else %}none{% endif %}
</figure>{% endfor %}</div>
<p><b>{{ decision.action }}</b> {{ decision.reason }}</p>
</section>
{% endfor %}
</main></html>
"""


def render(decisions: Sequence[Decision]) -> str:
    rows = [(one, [("old", _old(one)), ("new", _new(one))]) for one in decisions]
    return Environment(autoescape=True).from_string(_PAGE).render(rows=rows)


def _old(decision: Decision) -> str:
    return _inline(decision.old.read()[1]) if decision.old else ""


def _new(decision: Decision) -> str:
    try:
        return _inline(decode(decision.candidate.read()))
    except FarmError:  # The decision's reason says why.
        return ""


def _inline(pixels: Pixels) -> str:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((2 * _SIDE, 2 * _SIDE))
    picture.save(file, "JPEG", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
